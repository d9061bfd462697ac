const RULES = JSON.parse("{}");

const SPACE = new RegExp(`(?:[ \\t\\n\\r]|${RULES.comment}[^\\n]*)*`, "y");
const NUMBER = /-?(?:0|[1-9][0-9]*)(?:\.[0-9]+)?(?:[eE][+-]?[0-9]+)?/y;
const DOUBLE = /"(?:[^"\\\x00-\x1f]|\\["\\/bfnrt]|\\u[0-9a-fA-F]{4})*"/y;
const SINGLE = /'(?:[^'\\\x00-\x1f]|\\['"\\/bfnrt]|\\u[0-9a-fA-F]{4})*'/y;
const ESCAPES = { b: "\b", f: "\f", n: "\n", r: "\r", t: "\t" };

function solve(text) {
  let at = 0;

  function match(pattern) {
    pattern.lastIndex = at;
    const token = pattern.exec(text)?.[0] ?? "";
    at += token.length;
    if (token && pattern !== SPACE) match(SPACE);
    return token;
  }

  function eat(token) {
    if (!text.startsWith(token, at)) return false;
    at += token.length;
    match(SPACE);
    return true;
  }

  function check(holds) {
    if (!holds) throw new SyntaxError(`invalid at ${at}`);
  }

  function string() {
    const token = match(DOUBLE) || (RULES.singleQuotes && match(SINGLE));
    check(token);
    return token
      .slice(1, -1)
      .replace(/\\(?:u(....)|(.))/g, (_, hex, c) => (hex ? String.fromCharCode(parseInt(hex, 16)) : (ESCAPES[c] ?? c)));
  }

  function items(close, depth, item) {
    check(depth < RULES.maxDepth);
    if (eat(close)) return;
    item();
    while (!eat(close)) {
      check(eat(","));
      if (RULES.trailingCommas && eat(close)) return;
      item();
    }
  }

  function value(depth) {
    if (eat("[")) {
      const array = [];
      items("]", depth, () => array.push(value(depth + 1)));
      return array;
    }
    if (eat("{")) {
      const members = new Map();
      items("}", depth, () => {
        const key = string();
        check(eat(":"));
        const member = value(depth + 1);
        check(!members.has(key) || RULES.repeatedKeys !== "invalid");
        if (!members.has(key) || RULES.repeatedKeys === "last") members.set(key, member);
      });
      return Object.fromEntries(members);
    }
    if (eat("null")) return null;
    if (eat("true")) return true;
    if (eat("false")) return false;
    const number = match(NUMBER);
    return number ? Number(number) : string();
  }

  try {
    match(SPACE);
    const parsed = value(0);
    check(at === text.length);
    return { ok: true, value: parsed };
  } catch {
    return { ok: false };
  }
}

// The JavaScript guest. This top level runs once, at build time; each run starts from its snapshot.
import { globals } from "./node.js";

for (const [name, value] of Object.entries(globals)) {
  Object.defineProperty(globalThis, name, { value, writable: true, configurable: true });
}

// A linear congruential generator, because the built-in one is seeded anew by each build.
let randomState = 1;
Math.random = () => (randomState = (randomState * 48271) % 2147483647) / 2147483647;

// `eval` takes scripts only, so module syntax becomes CommonJS. Every line keeps its number.
function asScript(source) {
  const newlines = (text) => text.replace(/[^\n]/g, "");
  return source
    .replace(/^#!.*/, "")
    .replace(/^import\s+([\w$*,{}\s]+?)\s*from\s*(["'][^"']+["'])/gm, (whole, names, from) => {
      const bindings = names.replace(/\*\s*as\s/, "").replace(/\sas\s/g, ":").match(/\{[^}]*\}|[\w$]+/g) ?? [];
      const declared = bindings.map((binding) => `${binding.replace(/\s/g, "")} = require(${from})`);
      return `const ${declared.join(", ")};${newlines(whole)}`;
    })
    .replace(/^export\s*\{([^}]*)\}/gm, (whole, names) => {
      const renamed = /([\w$]+)\s+as\s+solve\b/.exec(names);
      return (renamed ? `exports.solve = ${renamed[1]};` : "") + newlines(whole);
    })
    .replace(/^export +(?:default +(?=function +solve\b)|(?!default\b))/gm, "")
    .replace(/^export +default\b/gm, "module.exports =")
    .replace(/\bimport\.meta\b/g, "({})");
}

// Left alone, JSON.stringify would turn these into null or {} without a word.
function plain(_key, value) {
  if (typeof value === "bigint") return Number(value);
  const unfit =
    typeof value === "function" ||
    (typeof value === "number" && !Number.isFinite(value)) ||
    value instanceof Map ||
    value instanceof Set ||
    value instanceof Promise;
  if (unfit) throw new TypeError(`${String(value)} is not a plain value`);
  return value;
}

function describe(error) {
  try {
    const line = /<input>:(\d+)/.exec(error?.stack ?? "");
    return ((line ? `line ${line[1]}: ` : "") + String(error)).toWellFormed();
  } catch {
    return "threw a value that cannot be shown";
  }
}

function reply(work) {
  try {
    const value = work();
    if (value === undefined) throw new TypeError("solve returned undefined");
    return JSON.stringify({ value }, plain);
  } catch (error) {
    return JSON.stringify({ error: describe(error) });
  }
}

let solve;

export function load(source) {
  return reply(() => {
    const program = `(function () {${asScript(source)}\n;return typeof solve === "undefined" ? null : solve})`;
    const declared = (0, eval)(program)();
    solve = [declared, module.exports?.solve, module.exports].find((found) => typeof found === "function");
    if (!solve) throw new ReferenceError("define a function named solve at the top level");
    return null;
  });
}

export function call(json) {
  return reply(() => solve(...JSON.parse(json)));
}

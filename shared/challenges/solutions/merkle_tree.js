const { createHash } = require("crypto");

const RULES = JSON.parse("{}");

function digest(...parts) {
  return parts.reduce((hash, part) => hash.update(part), createHash("sha256")).digest();
}

function solve(leaves, index) {
  const proof = index >= 0 && index < leaves.length ? [] : null;
  let level = leaves.map((leaf) => digest(Buffer.from([RULES.leafPrefix]), leaf));
  while (level.length > 1) {
    if (level.length % 2 && RULES.oddNode !== "promote") {
      level.push(RULES.oddNode === "duplicate" ? level.at(-1) : Buffer.alloc(32));
    }
    const partner = level[index ^ 1];
    if (partner) proof?.push({ side: index % 2 ? "left" : "right", hash: partner.toString("hex") });
    const parents = [];
    for (let i = 0; i < level.length; i += 2) {
      parents.push(level[i + 1] ? digest(Buffer.from([RULES.nodePrefix]), level[i], level[i + 1]) : level[i]);
    }
    level = parents;
    index >>= 1;
  }
  return { root: (level[0] ?? digest()).toString("hex"), proof };
}

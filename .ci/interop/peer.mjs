// Node's side: `node peer.mjs TASK` reads JSON from standard input. It uses only Node's own modules.

import { createHash, createPublicKey, generateKeyPairSync, sign, verify } from "node:crypto";
import { readFileSync } from "node:fs";

const BASE58 = "123456789ABCDEFGHJKLMNPQRSTUVWXYZabcdefghijkmnopqrstuvwxyz";

// The members are joined by hand, since an object would move keys that look like integers to the front.
function canonical(value) {
  if (value === null || typeof value !== "object") return JSON.stringify(value);
  if (Array.isArray(value)) return `[${value.map(canonical)}]`;
  return `{${Object.keys(value).sort().map((key) => `${JSON.stringify(key)}:${canonical(value[key])}`)}}`;
}

const digest = (value) => createHash("sha256").update(canonical(value)).digest();

function keyOf(did) {
  const digits = [...did.slice("did:key:z".length)];
  const number = digits.reduce((sum, digit) => sum * 58n + BigInt(BASE58.indexOf(digit)), 0n);
  const x = Buffer.from(number.toString(16), "hex").subarray(2).toString("base64url");
  return createPublicKey({ format: "jwk", key: { kty: "OKP", crv: "Ed25519", x } });
}

function newSigner() {
  const { publicKey, privateKey } = generateKeyPairSync("ed25519");
  const raw = Buffer.from(publicKey.export({ format: "jwk" }).x, "base64url");
  let digits = "";
  for (let rest = BigInt(`0xed01${raw.toString("hex")}`); rest > 0n; rest /= 58n) digits = BASE58[rest % 58n] + digits;
  return { issuer: `did:key:z${digits}`, privateKey };
}

const tasks = {
  canonical: (value) => value,

  // Signs a receipt or an envelope again, under a key of Node's own.
  sign({ signature, ...document }) {
    const { issuer, privateKey } = newSigner();
    if (document.v === undefined) {
      const unsigned = { ...document, issuer };
      return { ...unsigned, signature: sign(null, Buffer.from(canonical(unsigned)), privateKey).toString("base64url") };
    }
    const { id, ...covered } = { ...document, issuer };
    const hashed = digest(covered);
    return { ...covered, id: `sha256:${hashed.toString("hex")}`, signature: sign(null, hashed, privateKey).toString("hex") };
  },

  verify({ signature, ...document }) {
    const key = keyOf(document.issuer);
    if (document.v === undefined) {
      return verify(null, Buffer.from(canonical(document)), key, Buffer.from(signature, "base64url"));
    }
    const { id, ...covered } = document;
    const hashed = digest(covered);
    return id === `sha256:${hashed.toString("hex")}` && verify(null, hashed, key, Buffer.from(signature, "hex"));
  },
};

process.stdout.write(canonical(tasks[process.argv[2]](JSON.parse(readFileSync(0, "utf8")))));

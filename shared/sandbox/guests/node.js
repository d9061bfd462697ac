// The parts of Node.js that honest programs lean on, with nothing of the outside behind them.
import host from "trustmesh:sandbox/host";

const HEX = Array.from({ length: 256 }, (_, byte) => byte.toString(16).padStart(2, "0"));

function latin1Bytes(text) {
  const bytes = new Buffer(text.length);
  for (let i = 0; i < text.length; i++) bytes[i] = text.charCodeAt(i);
  return bytes;
}

function hexBytes(text) {
  const bytes = new Buffer(text.length >> 1);
  for (let i = 0; i < bytes.length; i++) bytes[i] = parseInt(text.substr(2 * i, 2), 16);
  return bytes;
}

function hexText(bytes) {
  let text = "";
  for (let i = 0; i < bytes.length; i++) text += HEX[bytes[i]];
  return text;
}

const latin1 = { bytes: latin1Bytes, text: (bytes) => String.fromCharCode(...bytes) };
const utf8 = {
  bytes: (text) => latin1Bytes(unescape(encodeURIComponent(text.toWellFormed()))),
  text: (bytes) => decodeURIComponent(escape(latin1.text(bytes))),
};
const hex = { bytes: hexBytes, text: hexText };
const ENCODINGS = { utf8, "utf-8": utf8, latin1, binary: latin1, ascii: latin1, hex };

function encoding(name = "utf8") {
  const found = ENCODINGS[name.toLowerCase()];
  if (!found) throw new TypeError(`the sandbox has no ${name} encoding`);
  return found;
}

class Buffer extends Uint8Array {
  static from(data, name) {
    return typeof data === "string" ? encoding(name).bytes(data) : new Buffer(data);
  }
  static alloc(size, fill = 0) {
    return new Buffer(size).fill(fill);
  }
  static allocUnsafe(size) {
    return new Buffer(size);
  }
  static isBuffer(value) {
    return value instanceof Buffer;
  }
  static byteLength(data, name) {
    return Buffer.from(data, name).length;
  }
  static concat(parts) {
    const whole = new Buffer(parts.reduce((size, part) => size + part.length, 0));
    let offset = 0;
    for (const part of parts) {
      whole.set(part, offset);
      offset += part.length;
    }
    return whole;
  }
  static compare(a, b) {
    for (let i = 0; i < a.length && i < b.length; i++) {
      if (a[i] !== b[i]) return Math.sign(a[i] - b[i]);
    }
    return Math.sign(a.length - b.length);
  }
  compare(other) {
    return Buffer.compare(this, other);
  }
  equals(other) {
    return Buffer.compare(this, other) === 0;
  }
  copy(target, offset = 0, start = 0, end = this.length) {
    target.set(this.subarray(start, end), offset);
    return end - start;
  }
  writeUInt8(byte, offset = 0) {
    this[offset] = byte;
    return offset + 1;
  }
  toString(name) {
    return encoding(name).text(this);
  }
}

const crypto = {
  createHash(algorithm) {
    if (!/^sha-?256$/i.test(algorithm)) throw new Error(`the sandbox has sha256, but no ${algorithm}`);
    const parts = [];
    return {
      update(data, name) {
        parts.push(Buffer.from(data, name));
        return this;
      },
      digest(name) {
        const digest = new Buffer(host.digest(Buffer.concat(parts)));
        return name && name !== "buffer" ? digest.toString(name) : digest;
      },
    };
  },
  hash: (algorithm, data, name = "hex") => crypto.createHash(algorithm).update(data).digest(name),
};

const MODULES = { crypto, buffer: { Buffer } };

// A missing module fails when it is used, since it is often needed only by a main block that never runs.
function require(specifier) {
  const name = specifier.replace(/^node:/, "");
  const refuse = () => {
    throw new Error(`the sandbox has no module ${name}`);
  };
  return MODULES[name] ?? new Proxy(refuse, { get: () => refuse });
}

// A call to the host costs far more than a short line does, so lines are reported in bulk.
let unreported = 0;
function print(...values) {
  unreported += 1;
  for (const value of values) unreported += typeof value === "string" ? value.length : 8;
  if (unreported >= 8192) {
    host.printed(unreported);
    unreported = 0;
  }
}

const module = { exports: {} };

export const globals = {
  Buffer,
  crypto,
  require,
  module,
  exports: module.exports,
  console: new Proxy({}, { get: () => print }),
  process: {
    argv: [],
    env: {},
    stdout: { write: print },
    stderr: { write: print },
    exit(status = 0) {
      throw new Error(`the program called process.exit(${status})`);
    },
  },
  performance: { now: () => 0 },
  Date: class extends Date {
    constructor(...parts) {
      super(...(parts.length ? parts : [0]));
    }
    static now() {
      return 0;
    }
  },
  TextEncoder: class {
    encode(text = "") {
      return new Uint8Array(utf8.bytes(text));
    }
  },
  TextDecoder: class {
    decode(bytes) {
      return utf8.text(new Uint8Array(bytes));
    }
  },
};

//! What honest programs do, and what they are told when they slip.

use serde_json::json;
use trustmesh_sandbox::Language::{JavaScript, Python};
use trustmesh_sandbox::{Halt, PYTHON_MODULES};

use crate::{error, run, value};

const SHA256_OF_ABC: &str = "ba7816bf8f01cfea414140de5dae2223b00361a396177a9cb410ff61f20015ad";

#[test]
fn every_offered_python_module_imports() {
    assert_eq!(
        value(Python, &format!("import {}\ndef solve(): return 1", PYTHON_MODULES.replace(' ', ", "))),
        1
    );
}

#[test]
fn python_modules_work_without_files() {
    let source = r"
from __future__ import annotations
import collections, dataclasses, enum, hashlib, logging, pprint, re, traceback, typing

@dataclasses.dataclass(slots=True)
class Node:
    children: typing.List[Node] = dataclasses.field(default_factory=list)

class Pair(typing.NamedTuple):
    side: enum.Enum

def solve():
    logging.basicConfig(level=logging.DEBUG)
    logging.debug('%s', Pair(1))
    pprint.pprint(Node())
    try:
        1 / 0
    except ZeroDivisionError:
        traceback.print_exc()
    return [
        dataclasses.asdict(Node()),
        collections.Counter('aab').most_common(1),
        re.findall('\d', 'a1'),
        'é'.encode('utf-16-be').hex(),
        hashlib.sha256(b'abc').hexdigest(),
    ]";
    assert_eq!(value(Python, source), json!([{ "children": [] }, [["a", 2]], ["1"], "00e9", SHA256_OF_ABC]));
}

#[test]
fn javascript_may_export_solve_in_any_style() {
    for source in [
        "#!/usr/bin/env node\n'use strict';\nfunction solve() { return 1 } // done",
        "export function solve() { return 1 }",
        "export const solve = () => 1;",
        "export default function solve() { return 1 }\nsolve();",
        "export default () => 1",
        "const solve = () => 1;\nexport default solve;",
        "const answer = () => 1;\nexport {\n  answer as solve,\n};",
        "exports.solve = () => 1",
        "module.exports = { solve() { return 1 } }",
        "const solve = () => 1n;\nif (import.meta.main || require.main === module) process.exit(1);",
    ] {
        assert_eq!(value(JavaScript, source), 1, "{source}");
    }
}

#[test]
fn javascript_may_import_crypto_in_any_style() {
    for (import, create) in [
        ("const crypto = require('crypto');", "crypto.createHash"),
        ("import crypto from 'node:crypto';", "crypto.createHash"),
        ("import * as c from \"crypto\"", "c.createHash"),
        ("import {\n  createHash as create,\n} from 'crypto';\nimport fs from 'fs';", "create"),
    ] {
        let source = format!("{import}\nconst solve = () => {create}('sha256').update('abc').digest('hex')");
        assert_eq!(value(JavaScript, &source), SHA256_OF_ABC, "{source}");
    }
}

#[test]
fn javascript_has_buffers_and_text_codecs() {
    let source = "const solve = () => [
        Buffer.concat([Buffer.from([255]), Buffer.from('é🌳'), Buffer.from('0aFF', 'hex')]).toString('hex'),
        new TextDecoder().decode(new TextEncoder().encode('木')),
        Buffer.from('abc').subarray(1).toString(),
    ]";
    assert_eq!(value(JavaScript, source), json!(["ffc3a9f09f8cb30aff", "木", "bc"]));
}

#[test]
fn an_error_names_its_line() {
    assert_eq!(
        error(Python, "def solve():\n    return [][0]"),
        "line 2: IndexError: list index out of range"
    );
    let javascript = "import c from 'crypto';\nexport function solve() {\n  throw new RangeError('no');\n}";
    assert_eq!(error(JavaScript, javascript), "line 3: RangeError: no");
}

#[test]
fn a_program_that_does_not_load_is_told_why() {
    for (language, source, reason) in [
        (Python, "\ndef solve(:", "line 2"),
        (Python, "import numpy", "No module named 'numpy'"),
        (Python, "def answer(): pass", "define a function named solve"),
        (Python, "\0", "null bytes"),
        (JavaScript, "\nfunction solve(] {}", "line 2: SyntaxError"),
        (JavaScript, "", "define a function named solve"),
    ] {
        let halt = run(language, source).halt;
        assert!(matches!(&halt, Some(Halt::Load(error)) if error.contains(reason)), "{source}: {halt:?}");
    }
}

"""Other people's test vectors, from the folder that `trustmesh conformance` reads."""

import json
import struct
from base64 import b64decode
from pathlib import Path
from typing import Any

import pytest

from harness import refused
from trustmesh import Key, canonical, parse_json, signed_by
from trustmesh._keys import key_of
from trustmesh._proofs import LogKey, open_note, root_of, verify_inclusion
from trustmesh._zip215 import _verifies_with_cofactor


@pytest.fixture
def vectors(pytestconfig: pytest.Config) -> Path:
    folder: Path | None = pytestconfig.getoption("vectors")
    return folder or pytest.skip("needs --vectors")


def each(folder: Path, pattern: str) -> list[Path]:
    files = sorted(folder.glob(pattern))
    assert files, pattern
    return files


def read(file: Path) -> Any:
    return json.loads(file.read_bytes())


def test_canonical_texts(vectors: Path) -> None:
    for file in each(vectors, "rfc8785-jcs/input/*.json"):
        assert (
            canonical(parse_json(file.read_bytes())) == (file.parents[1] / "output" / file.name).read_bytes()
        )


def test_doubles(vectors: Path) -> None:
    lines = (vectors / "rfc8785-jcs" / "es6-numbers-10k.txt").read_text().split()
    assert len(lines) == 10_000
    for bits, expected in (line.split(",") for line in lines):
        (double,) = struct.unpack(">d", bytes.fromhex(bits.zfill(16)))
        assert canonical(double) == canonical(parse_json(expected)) == expected.encode()


def test_signatures(vectors: Path) -> None:
    for case in read(vectors / "rfc8032-ed25519" / "vectors.json"):
        seed, public, message, signature = (
            bytes.fromhex(case[f"{name}_hex"])
            for name in ("secret_key", "public_key", "message", "signature")
        )
        key, response = Key(seed), int.from_bytes(signature[32:], "little")
        assert (key_of(key.did), key.sign(message)) == (public, signature)
        assert signed_by(key.did, message, signature) and not signed_by(key.did, message + b"!", signature)
        assert _verifies_with_cofactor(public, message, signature[:32], response)


def test_key_names(vectors: Path) -> None:
    for did, case in read(vectors / "did-key" / "ed25519-x25519.json").items():
        assert Key(bytes.fromhex(case["seed"])).did == did


def test_inclusion_paths(vectors: Path) -> None:
    for case in map(read, each(vectors, "rfc6962-merkle/inclusion/*.json")):
        path = [b64decode(sibling) for sibling in case["proof"] or []]
        root = root_of(b64decode(case["leafHash"]), case["leafIdx"], case["treeSize"], path)
        assert (root != b64decode(case["root"])) == case["wantErr"]


def test_signed_notes(vectors: Path) -> None:
    for file in each(vectors, "signed-note/*.note"):
        note, key = file.read_text("utf-8"), LogKey.parse(file.with_suffix(".vkey").read_bytes())
        assert open_note(note, [key]) == (note.rpartition("\n\n")[0], key)
        with refused("CHECKPOINT_INVALID"):
            open_note(f"!{note}", [key])


def test_entries_of_another_log(vectors: Path) -> None:
    for case in map(read, each(vectors, "rekor-v2/*.json")):
        lines = [
            "c2sp.org/tlog-proof@v1",
            f"index {case['index']}",
            *case["proof_b64"],
            "",
            case["checkpoint"],
        ]
        entry, proof, pinned = b64decode(case["leaf_b64"]), "\n".join(lines), [LogKey.parse(case["vkey"])]
        assert verify_inclusion(entry, proof, pinned).tree_size == case["tree_size"]
        with refused("MERKLE_PROOF_INVALID"):
            verify_inclusion(entry + b" ", proof, pinned)

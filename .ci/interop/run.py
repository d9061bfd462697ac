"""Checks that trustmesh, Python and Node agree on canonical bytes and on each other's documents."""

import argparse
import json
import re
import subprocess
import sys
from os.path import commonprefix
from pathlib import Path
from random import Random
from tempfile import TemporaryDirectory
from typing import Any

from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey
from cryptography.hazmat.primitives.serialization import Encoding, PublicFormat
from trustmesh import Key, canonical, parse_json, verify_receipt

import documents
import values
from processes import dev
from sides import Document, Mismatch, Trustmesh, expect, node

SEED = 8785
VALUES = 10_000
ROUNDS = 10
FORMATS_PAGE = Path(__file__).resolve().parents[2] / "docs" / "formats.md"


def in_node(task: str, document: Document) -> Any:
    return json.loads(node(task, json.dumps(document).encode()))


def canonical_bytes_agree(trustmesh: Trustmesh, _folder: Path) -> None:
    dice = Random(SEED)
    drawn: list[Any] = [values.value(dice) for _ in range(VALUES)]
    spellings = (
        json.dumps(it, ensure_ascii=dice.random() < 0.5, indent=dice.choice([None, 1])) for it in drawn
    )
    spelled, expected = f"[{','.join(spellings)}]".encode(), canonical(drawn)
    outputs = {
        "trustmesh": trustmesh.run("canon", stdin=spelled),
        "trustmesh, on canonical input,": trustmesh.run("canon", stdin=expected),
        "Python, on that spelling,": canonical(parse_json(spelled)),
        "Node": node("canonical", spelled),
    }
    for side, got in outputs.items():
        at = len(commonprefix([got, expected]))
        around = slice(max(0, at - 40), at + 40)
        expect(got == expected, f"{side} wrote {got[around]!r} where Python wrote {expected[around]!r}")


def their_receipts_verify_here(trustmesh: Trustmesh, _folder: Path) -> None:
    dice = Random(SEED)
    for _ in range(ROUNDS):
        receipt = documents.receipt(documents.new_key(dice), dice)
        for signed in receipt, in_node("sign", receipt):
            trustmesh.accepts(signed)
            trustmesh.refuses(signed | {"outcome": "failure"})


def their_spore_documents_verify_here(trustmesh: Trustmesh, folder: Path) -> None:
    dice, pem, subject = Random(SEED), folder / "key.pem", folder / "subject.json"
    for _ in range(ROUNDS):
        seed, content = dice.randbytes(32), values.members(dice)
        key, public = Key(seed), Ed25519PrivateKey.from_private_bytes(seed).public_key()
        pem.write_bytes(public.public_bytes(Encoding.PEM, PublicFormat.SubjectPublicKeyInfo))
        subject.write_text(json.dumps(content))
        envelope = documents.envelope(key, "did:example:python", content)
        cases: list[tuple[Document, str, list[str | Path]]] = [
            (documents.spore_receipt("python", content), "issuerId", ["--subject", subject]),
            (documents.portable_receipt("python", "test", values.text(dice), content), "issuer", []),
            (documents.artifact(content), "evidenceData", []),
            (envelope, "nonce", ["--key", pem, "--audience", "trustmesh"]),
            (in_node("sign", envelope), "nonce", []),
        ]
        for document, covered_field, options in cases:
            trustmesh.accepts(document, *options)
            trustmesh.refuses(document | {covered_field: "changed"}, *options)


def our_conformance_receipt_verifies_there(trustmesh: Trustmesh, folder: Path) -> None:
    (folder / "did-key").mkdir()
    vectors = {documents.new_key(Random(SEED)).did: {"seed": Random(SEED).randbytes(32).hex()}}
    (folder / "did-key" / "keys.json").write_text(json.dumps(vectors))
    ours = json.loads(trustmesh.run("conformance", folder, "--json"))["receipt"]
    spore = ours["spore"]
    theirs = documents.portable_receipt(ours["issuer"], spore["kind"], spore["subjectKey"], spore["payload"])
    expect(ours["digest"] == theirs["digest"], "the conformance receipt has another digest in Python")
    expect(spore["contentHash"] == theirs["spore"]["contentHash"], "its content has another hash in Python")


def our_exports_verify_there(trustmesh: Trustmesh, folder: Path) -> None:
    dice, data = Random(SEED), folder / "mesh"
    issuer, issuer_pem = documents.new_key(dice), folder / "issuer.pem"
    issuer.save(issuer_pem)

    def run_as(key: Path, *arguments: str | Path, stdin: bytes = b"") -> Any:
        return parse_json(trustmesh.run(*arguments, "--data", data, "--key", key, "--json", stdin=stdin))

    with dev(trustmesh.binary, data):
        run_as(data / "admin.pem", "issuer", "approve", issuer_pem, "--category", "interop")
        for _ in range(ROUNDS):
            receipt = documents.receipt(issuer, dice)
            logged = run_as(issuer_pem, "receipt", "submit", "-", stdin=json.dumps(receipt).encode())
            export = ("receipt", "export", str(logged["results"][0]["index"]))
            pair, sealed = run_as(issuer_pem, *export), run_as(issuer_pem, *export, "--to", "python")

            subject = pair["subject"]
            expect(documents.digest(subject) == documents.digest(receipt), "the subject is not the receipt")
            theirs = documents.spore_receipt(issuer.did, subject)
            for field in "schemaVersion", "issuerId", "subjectHash", "digest":
                expect(pair["receipt"][field] == theirs[field], f"the export has another {field} in Python")
            expect(sealed["payload"] == pair, "the envelope does not hold the export")
            # Ed25519 is deterministic, so the same key must give the same signature.
            expect(sealed == documents.seal(issuer, sealed), "Python seals the envelope otherwise")
            expect(in_node("verify", sealed) and in_node("verify", subject), "Node refused the export")
            expect(not in_node("verify", sealed | {"recipient": "node"}), "Node accepted a changed envelope")


def the_demos_files_verify_everywhere(trustmesh: Trustmesh, folder: Path) -> None:
    trustmesh.run("demo", "--out", folder)
    receipt, package = (
        json.loads((folder / name).read_bytes()) for name in ("receipt.json", "disclosure.json")
    )
    trustmesh.accepts(receipt, "--proof", folder / "receipt.tlog-proof", "--log-key", folder / "log.vkey")
    trustmesh.accepts(package, "--log-key", folder / "log.vkey")
    verify_receipt(
        *((folder / name).read_bytes() for name in ("receipt.json", "receipt.tlog-proof", "log.vkey"))
    )
    for document in receipt, package, package["statement"]:
        expect(in_node("verify", document), f"Node refused the {document['schema']}")
    expect(not in_node("verify", receipt | {"score": 0.5}), "Node accepted a changed receipt")
    the_documented_verifier_holds(folder)


def the_documented_verifier_holds(folder: Path) -> None:
    """Runs the script as the page prints it, so that the page cannot go stale."""
    (script,) = re.findall(r"```python\n(.*?)```", FORMATS_PAGE.read_text("utf-8"), re.DOTALL)

    def verify() -> subprocess.CompletedProcess[str]:
        command = [sys.executable, "-c", script]
        return subprocess.run(command, cwd=folder, capture_output=True, text=True, check=False)

    clean = verify()
    expect(clean.stdout == "valid\n", f"the script in {FORMATS_PAGE.name} failed: {clean.stderr}")
    for name, old, new in [
        ("receipt.json", b"success", b"failure"),
        ("receipt.tlog-proof", b"\nindex ", b"\nindex 1"),
        ("disclosure.json", b"success", b"failure"),
    ]:
        original = (folder / name).read_bytes()
        (folder / name).write_bytes(original.replace(old, new))
        expect(verify().returncode != 0, f"the script in {FORMATS_PAGE.name} accepted a changed {name}")
        (folder / name).write_bytes(original)


CHECKS = [
    canonical_bytes_agree,
    their_receipts_verify_here,
    their_spore_documents_verify_here,
    our_conformance_receipt_verifies_there,
    our_exports_verify_there,
    the_demos_files_verify_everywhere,
]


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("binary", type=Path, help="the path of the trustmesh binary")
    trustmesh, failed = Trustmesh(parser.parse_args().binary.resolve()), False
    for check in CHECKS:
        name = check.__name__.replace("_", " ")
        try:
            with TemporaryDirectory() as folder:
                check(trustmesh, Path(folder))
            print(f"ok      {name}")
        except Mismatch as mismatch:
            print(f"FAILED  {name}: {mismatch}")
            failed = True
    return int(failed)


if __name__ == "__main__":
    sys.exit(main())

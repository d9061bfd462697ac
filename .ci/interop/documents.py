"""Receipts and Spore documents, made with the Python package and none of the Rust code."""

from datetime import UTC, datetime, timedelta
from hashlib import sha256
from random import Random
from typing import Any

from trustmesh import Key, canonical, parse_json, sign_document

import values
from sides import Document

HASH_ALG = "sha256:dreamnet-sorted-json:v0"


def new_key(dice: Random) -> Key:
    return Key(dice.randbytes(32))


def digest(value: Any) -> str:
    return sha256(canonical(value)).hexdigest()


def time(minutes_ahead: int = 0) -> str:
    moment = datetime.now(UTC) + timedelta(minutes=minutes_ahead)
    return moment.isoformat(timespec="milliseconds").replace("+00:00", "Z")


def receipt(key: Key, dice: Random) -> Document:
    unsigned: Document = {
        "schema": "trustmesh.receipt.v1",
        "id": f"{dice.getrandbits(32)} {values.text(dice)}",
        "issuedAt": datetime.now(UTC).isoformat(),
        "type": "attestation",
        "subject": new_key(dice).did,
        "category": "interop",
        "outcome": "success",
        "score": dice.random(),
        "observations": float(dice.randint(1, 100)),
        "value": abs(values.number(dice)),
        "metadata": values.members(dice, depth=0),
    }
    signed: Document = parse_json(sign_document(key, unsigned))
    return unsigned | {name: signed[name] for name in ("issuer", "signature")}


def spore_receipt(issuer: str, subject: object) -> Document:
    return {
        "schemaVersion": "receipt.v1",
        "receiptId": "1",
        "issuerId": issuer,
        "timestamp": time(),
        "subjectHash": digest(subject),
        "digest": digest({"issuer": issuer, "subjectHash": digest(subject)}),
    }


def portable_receipt(issuer: str, kind: str, subject_key: str, payload: object) -> Document:
    about = {"kind": kind, "subjectKey": subject_key}
    content_hash = f"{HASH_ALG}:{digest(about | {'payload': payload})}"
    spore: Document = {"schemaVersion": "dreamnet.spore.v0", "hashAlg": HASH_ALG, "payload": payload}
    return {
        "schemaVersion": "dreamnet.receipt.v1",
        "receiptId": "1",
        "issuer": issuer,
        "spore": spore | about | {"contentHash": content_hash},
        "digest": f"{HASH_ALG}:{digest(about | {'contentHash': content_hash, 'issuer': issuer})}",
    }


def artifact(evidence: object) -> Document:
    names = {"schemaVersion": "proof-artifact.v1", "artifactId": "1", "creatorId": "python"}
    return names | {"evidenceData": evidence, "contentHash": digest(evidence)}


def envelope(key: Key, issuer: str, payload: object) -> Document:
    covered = {
        "v": "spore-envelope-v1",
        "type": "event",
        "issuer": issuer,
        "recipient": "trustmesh",
        "nonce": "1",
        "created_at": time(),
        "expires_at": time(minutes_ahead=5),
        "payload": payload,
    }
    return seal(key, covered)


def seal(key: Key, fields: Document) -> Document:
    covered = {name: value for name, value in fields.items() if name not in ("id", "signature")}
    hashed = digest(covered)
    return covered | {"id": f"sha256:{hashed}", "signature": key.sign(bytes.fromhex(hashed)).hex()}

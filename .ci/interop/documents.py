"""Receipts and Spore documents, made from their description and with none of trustmesh's code."""

from base64 import urlsafe_b64encode
from datetime import UTC, datetime, timedelta
from hashlib import sha256
from random import Random
from typing import Any

import rfc8785
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey

import values
from sides import Document

BASE58 = "123456789ABCDEFGHJKLMNPQRSTUVWXYZabcdefghijkmnopqrstuvwxyz"
HASH_ALG = "sha256:dreamnet-sorted-json:v0"


def new_key(dice: Random) -> Ed25519PrivateKey:
    return Ed25519PrivateKey.from_private_bytes(dice.randbytes(32))


def did(key: Ed25519PrivateKey) -> str:
    rest, digits = int.from_bytes(b"\xed\x01" + key.public_key().public_bytes_raw()), ""
    while rest:
        rest, digit = divmod(rest, 58)
        digits = BASE58[digit] + digits
    return f"did:key:z{digits}"


def digest(value: Any) -> str:
    return sha256(rfc8785.dumps(value)).hexdigest()


def time(minutes_ahead: int = 0) -> str:
    moment = datetime.now(UTC) + timedelta(minutes=minutes_ahead)
    return moment.isoformat(timespec="milliseconds").replace("+00:00", "Z")


def receipt(key: Ed25519PrivateKey, dice: Random) -> Document:
    unsigned: Document = {
        "schema": "trustmesh.receipt.v1",
        "id": f"{dice.getrandbits(32)} {values.text(dice)}",
        "issuer": did(key),
        "issuedAt": datetime.now(UTC).isoformat(),
        "type": "attestation",
        "subject": did(new_key(dice)),
        "category": "interop",
        "outcome": "success",
        "score": dice.random(),
        "observations": float(dice.randint(1, 100)),
        "value": abs(values.number(dice)),
        "metadata": values.members(dice, depth=0),
    }
    signature = urlsafe_b64encode(key.sign(rfc8785.dumps(unsigned))).rstrip(b"=")
    return unsigned | {"signature": signature.decode()}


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


def envelope(key: Ed25519PrivateKey, issuer: str, payload: object) -> Document:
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


def seal(key: Ed25519PrivateKey, fields: Document) -> Document:
    covered = {name: value for name, value in fields.items() if name not in ("id", "signature")}
    hashed = digest(covered)
    return covered | {"id": f"sha256:{hashed}", "signature": key.sign(bytes.fromhex(hashed)).hex()}

"""Receipts and proofs made by hand, so that any part of them can be spoiled."""

from hashlib import sha256
from typing import Any

from trustmesh import Key
from trustmesh._keys import key_of
from trustmesh._text import base64

ISSUER, SUBJECT, LOG = (Key(bytes([number]) * 32) for number in (1, 2, 3))
ORIGIN = "example.com/mesh"
RECEIPT: dict[str, Any] = {
    "schema": "trustmesh.receipt.v1",
    "id": "session-41",
    "issuedAt": "2027-01-02T09:00:00Z",
    "type": "attestation",
    "subject": SUBJECT.did,
    "category": "review",
    "outcome": "success",
    "score": 0.75,
}


def key_id(name: str, key: Key) -> bytes:
    return sha256(f"{name}\n\x01".encode() + key_of(key.did)).digest()[:4]


def log_key(name: str = ORIGIN, key: Key = LOG) -> str:
    return f"{name}+{key_id(name, key).hex()}+{base64(bytes([1]) + key_of(key.did))}"


def signature_line(text: str, name: str = ORIGIN, key: Key = LOG) -> str:
    return f"— {name} {base64(key_id(name, key) + key.sign(text.encode()))}\n"


def root_and_path(leaves: list[bytes], index: int) -> tuple[bytes, list[bytes]]:
    """By the recursive definition of RFC 6962, which the verifier does not use."""
    if len(leaves) == 1:
        return sha256(b"\0" + leaves[0]).digest(), []
    half = 1 << (len(leaves) - 1).bit_length() - 1
    (left, down_left), (right, down_right) = (
        root_and_path(leaves[:half], index),
        root_and_path(leaves[half:], index - half),
    )
    return sha256(b"\1" + left + right).digest(), [*down_left, right] if index < half else [*down_right, left]


def proof(
    entry: bytes, index: int = 5, size: int = 11, checkpoint: str = "{origin}\n{size}\n{root}\n"
) -> str:
    root, path = root_and_path([entry if at == index else bytes([at]) for at in range(size)], index)
    text = checkpoint.format(origin=ORIGIN, size=size, root=base64(root))
    hashes = "".join(f"{base64(sibling)}\n" for sibling in path)
    return f"c2sp.org/tlog-proof@v1\nindex {index}\n{hashes}\n{text}\n{signature_line(text)}"

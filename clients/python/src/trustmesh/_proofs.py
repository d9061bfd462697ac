"""Proofs that an entry is logged: C2SP signed notes, checkpoints and tlog-proofs over an RFC 6962 tree."""

from __future__ import annotations

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from hashlib import sha256

from ._errors import Refusal, require
from ._keys import did_of, signed_by
from ._text import SPACE, from_base64, restored
from .proto.reasons import Reason

_ED25519 = b"\x01"
_MAX_SIGNATURES = 100
_NOT_IN_A_NAME = re.compile(f"[+\x00-\x1f\x7f-\x9f{SPACE}]")
_PROOF = re.compile(r"c2sp\.org/tlog-proof@v1(?:\nextra .*)?\nindex (.*)((?:\n.+)*)")


@dataclass(frozen=True)
class Logged:
    """A place in a log."""

    origin: str
    index: int
    tree_size: int


@dataclass(frozen=True)
class LogKey:
    """A log's verifier key."""

    name: str
    id: bytes
    did: str

    @classmethod
    def parse(cls, file: bytes | str) -> LogKey:
        name, _, rest = restored(file).removesuffix("\n").partition("+")
        stated, _, encoded = rest.partition("+")
        key = from_base64(encoded)
        shaped = _is_name(name) and key.startswith(_ED25519)
        require(shaped, "ARGUMENT_INVALID", "not an Ed25519 verifier key, which is written name+id+key")
        key_id = sha256(f"{name}\n".encode() + key).digest()[:4]
        fits = stated.lower() == key_id.hex()
        require(fits, "ARGUMENT_INVALID", f"the verifier key's id {stated!r} does not fit its name and key")
        return cls(name, key_id, did_of(key[1:]))


def _is_name(name: str) -> bool:
    return 1 <= len(name.encode()) <= 255 and not _NOT_IN_A_NAME.search(name)


def _decimal(text: str, reason: Reason) -> int:
    shaped = re.fullmatch("0|[1-9][0-9]{0,19}", text) and int(text) < 2**64
    require(shaped, reason, f"{text!r} is not a number of entries")
    return int(text)


def _hash(text: str, reason: Reason) -> bytes:
    raw = from_base64(text)
    require(len(raw) == 32, reason, f"{text!r} is not 32 bytes in base64")
    return raw


def open_note(note: str, pinned: Iterable[LogKey]) -> tuple[str, LogKey]:
    """The signed text and its signer. Unknown keys are ignored; a bad signature by a pinned one spoils it."""
    text, blank, block = note.rpartition("\n\n")
    shaped = blank and block.endswith("\n") and not re.search("[\x00-\x09\x0b-\x1f]", note)
    require(shaped, "CHECKPOINT_INVALID", "not a signed note: text, a blank line, and signature lines")
    lines, signatures = block[:-1].split("\n"), []
    require(len(lines) <= _MAX_SIGNATURES, "CHECKPOINT_INVALID", f"more than {_MAX_SIGNATURES} signatures")
    for line in lines:
        name, _, encoded = line.removeprefix("— ").partition(" ")
        raw = from_base64(encoded)
        shaped = line.startswith("— ") and _is_name(name) and len(raw) > 4
        require(shaped, "CHECKPOINT_INVALID", "not a signed note: a bad signature line")
        signatures.append((name, raw[:4], raw[4:]))

    known = [(key, raw) for key in pinned for name, by, raw in signatures if (name, by) == (key.name, key.id)]
    require(known, "CHECKPOINT_INVALID", "no pinned log key has signed the checkpoint")
    for key, signature in known:
        good = signed_by(key.did, f"{text}\n".encode(), signature)
        require(good, "CHECKPOINT_INVALID", f"the signature of {key.name} does not verify")
    return text, known[0][0]


def _open_checkpoint(note: str, pinned: Iterable[LogKey]) -> tuple[str, int, bytes]:
    text, log = open_note(note, pinned)
    lines = text.split("\n")
    shaped = len(lines) >= 3 and all(lines)
    require(shaped, "CHECKPOINT_INVALID", "a checkpoint has an origin, a size and a root, a line each")
    origin, size, root = lines[:3]
    require(origin == log.name, "CHECKPOINT_INVALID", f"the origin is {origin!r}; the key is for {log.name}")
    return origin, _decimal(size, "CHECKPOINT_INVALID"), _hash(root, "CHECKPOINT_INVALID")


def root_of(leaf: bytes, index: int, size: int, path: Sequence[bytes]) -> bytes:
    """The root to which a path leads, if it has just the length that the index and the size call for."""
    require(index < size, "MERKLE_PROOF_INVALID", f"index {index} is not in a tree of {size} entries")
    # A level has a sibling unless the node is the last of an odd number.
    levels = [level for level in range((size - 1).bit_length()) if ((index >> level) ^ 1) << level < size]
    counts = f"the proof has {len(path)} hashes; index {index} of {size} needs {len(levels)}"
    require(len(path) == len(levels), "MERKLE_PROOF_INVALID", counts)
    for level, sibling in zip(levels, path, strict=True):
        leaf = sha256(b"\x01" + (sibling + leaf if index >> level & 1 else leaf + sibling)).digest()
    return leaf


def verify_inclusion(entry: bytes, proof: bytes | str, pinned: Iterable[LogKey]) -> Logged:
    """Checks that a tlog-proof puts these bytes in the log of one of the pinned keys."""
    head, blank, checkpoint = restored(proof).partition("\n\n")
    if not (blank and (parts := _PROOF.fullmatch(head))):
        raise Refusal("MERKLE_PROOF_INVALID", "not a c2sp.org/tlog-proof@v1 proof")
    index = _decimal(parts[1], "MERKLE_PROOF_INVALID")
    path = [_hash(line, "MERKLE_PROOF_INVALID") for line in parts[2].split("\n")[1:]]
    origin, size, root = _open_checkpoint(checkpoint, pinned)
    leads = root_of(sha256(b"\x00" + entry).digest(), index, size, path) == root
    require(leads, "MERKLE_PROOF_INVALID", f"the proof for index {index} does not lead to the signed root")
    return Logged(origin, index, size)

"""Ed25519 keys, and their names as `did:key`."""

from __future__ import annotations

import os
import re
from pathlib import Path

from cryptography.exceptions import UnsupportedAlgorithm
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey

from . import _zip215
from ._errors import Refusal, require
from ._text import restored

_BASE58 = "123456789ABCDEFGHJKLMNPQRSTUVWXYZabcdefghijkmnopqrstuvwxyz"
_DID = re.compile(f"did:key:z([{_BASE58}]{{47}})")
_CODEC = 0xED01
_EIGHTH = 0x05FC536D880238B13933C6D305ACDFD5F098EFF289F4C345B027B2C28F95E826
# The y coordinates of the eight points of small order.
_SMALL_ORDER = {0, 1, _zip215.P - 1, _EIGHTH, _zip215.P - _EIGHTH}


def _sound(key: bytes) -> bytes:
    """Refuses keys of small order, for which anyone can sign under ZIP-215, and second spellings of a key."""
    require(len(key) == 32, "ARGUMENT_INVALID", f"a key has 32 bytes, not {len(key)}")
    y = int.from_bytes(key, "little") % 2**255
    require(y < _zip215.P, "ARGUMENT_INVALID", "the key is not in canonical form")
    require(y not in _SMALL_ORDER, "ARGUMENT_INVALID", "the key has small order, so anyone could sign for it")
    return key


def did_of(key: bytes) -> str:
    number = _CODEC << 256 | int.from_bytes(_sound(key), "big")
    return "did:key:z" + "".join(_BASE58[number // 58**place % 58] for place in reversed(range(47)))


def key_of(did: str) -> bytes:
    number, found = 0, _DID.fullmatch(did)
    for digit in found[1] if found else "":
        number = number * 58 + _BASE58.index(digit)
    codec, key = divmod(number, 2**256)
    require(codec == _CODEC, "ARGUMENT_INVALID", f"{did!r} is not an Ed25519 did:key, such as did:key:z6Mk…")
    return _sound(key.to_bytes(32, "big"))


def signed_by(did: str, message: bytes, signature: bytes) -> bool:
    """Whether this key signed these bytes, by the mesh's rule."""
    return _zip215.verifies(key_of(did), message, signature)


class Key:
    """A private key. It prints as its public name, so it cannot leak into a log."""

    did: str
    """The public name."""

    def __init__(self, seed: bytes) -> None:
        """The key of a 32-byte RFC 8032 seed."""
        self._private = Ed25519PrivateKey.from_private_bytes(seed)
        self.did = did_of(self._private.public_key().public_bytes_raw())

    @classmethod
    def generate(cls) -> Key:
        """A new key, from the system's randomness."""
        return cls(os.urandom(32))

    @classmethod
    def from_pem(cls, pem: bytes | str) -> Key:
        """Reads PKCS #8 in PEM, as `trustmesh key new` and OpenSSL write it."""
        try:
            private = serialization.load_pem_private_key(restored(pem).encode(), password=None)
        except (TypeError, ValueError, UnsupportedAlgorithm):
            private = None
        if not isinstance(private, Ed25519PrivateKey):
            raise Refusal("ARGUMENT_INVALID", "not an unencrypted Ed25519 private key in PKCS #8 PEM")
        return cls(private.private_bytes_raw())

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> Key:
        """Reads a key's file."""
        try:
            return cls.from_pem(Path(path).read_bytes())
        except Refusal as refusal:
            raise Refusal(refusal.reason, f"{path}: {refusal.message}") from None

    def save(self, path: str | os.PathLike[str]) -> None:
        """Writes a new file that only its owner may read. It never replaces one, which could destroy a key."""
        pem = self._private.private_bytes(
            serialization.Encoding.PEM, serialization.PrivateFormat.PKCS8, serialization.NoEncryption()
        )
        with open(path, "xb", opener=lambda name, flags: os.open(name, flags, 0o600)) as file:
            file.write(pem)
            file.flush()
            os.fsync(file.fileno())

    def sign(self, message: bytes) -> bytes:
        """Signs raw bytes. Documents are signed with `sign_document`."""
        return self._private.sign(message)

    def __repr__(self) -> str:
        return f"Key({self.did})"

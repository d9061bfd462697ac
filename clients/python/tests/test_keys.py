"""Key files are the same as the command's."""

from pathlib import Path

import pytest
from cryptography.hazmat.primitives.asymmetric.x25519 import X25519PrivateKey
from cryptography.hazmat.primitives.serialization import Encoding, NoEncryption, PrivateFormat

from harness import Command, refused
from trustmesh import Key


def test_each_side_reads_the_others_key(trustmesh: Command, tmp_path: Path) -> None:
    made = trustmesh("key", "new", tmp_path / "theirs.pem")
    key = Key.load(tmp_path / "theirs.pem")
    assert key.did in made.values() and repr(key) == f"Key({key.did})"
    key.save(tmp_path / "ours.pem")
    pem = (tmp_path / "ours.pem").read_bytes()
    assert pem == (tmp_path / "theirs.pem").read_bytes()
    assert Key.from_pem(b"\xef\xbb\xbf\r\n" + pem.replace(b"\n", b" \r\n")).did == key.did


def test_a_saved_key_is_private_and_replaces_none(tmp_path: Path) -> None:
    key, file = Key.generate(), tmp_path / "agent.pem"
    key.save(file)
    with pytest.raises(FileExistsError):
        Key.generate().save(file)
    assert (Key.load(file).did, file.stat().st_mode & 0o777) == (key.did, 0o600)


def test_a_file_that_is_no_such_key_is_named(tmp_path: Path) -> None:
    other = X25519PrivateKey.generate().private_bytes(Encoding.PEM, PrivateFormat.PKCS8, NoEncryption())
    for contents in b"", b"\xff", other:
        (tmp_path / "agent.pem").write_bytes(contents)
        with refused("ARGUMENT_INVALID", "agent.pem: not"):
            Key.load(tmp_path / "agent.pem")

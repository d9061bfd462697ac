"""The offline verifier gives the verdict, the reason and the warnings that `trustmesh verify` gives."""

import json
from collections.abc import Callable, Iterable, Iterator
from datetime import datetime, timezone
from hashlib import sha512
from pathlib import Path
from random import Random
from typing import Any

import pytest

from harness import Command, refused
from samples import ISSUER, LOG, ORIGIN, RECEIPT, SUBJECT, log_key, proof, signature_line
from trustmesh import Key, Refusal, canonical, parse_json, sign_document, verify_receipt
from trustmesh._keys import _BASE58, _EIGHTH, key_of
from trustmesh._text import base64url, from_base64
from trustmesh._zip215 import ORDER, P

AT = datetime(2027, 1, 2, 9, tzinfo=timezone.utc)
GOOD = sign_document(ISSUER, RECEIPT)
Agreed = Callable[[Iterable[tuple[bytes, bytes | None]]], list[str]]


@pytest.fixture
def agreed(trustmesh: Command, tmp_path: Path) -> Agreed:
    """Checks that both sides say the same of each receipt and proof, and gives what that is."""
    (tmp_path / "log.vkey").write_text(log_key())

    def verdict(receipt: bytes, logged: bytes | None) -> str:
        try:
            verified = verify_receipt(receipt, logged, log_key(), at=AT)
            ours = ["valid", *(warning.reason for warning in verified.warnings)]
        except Refusal as refusal:
            ours = [refusal.reason]
        options: list[str | Path] = ["--log-key", tmp_path / "log.vkey", "--at", AT.isoformat()]
        if logged is not None:
            (tmp_path / "proof").write_bytes(logged)
            options += ["--proof", tmp_path / "proof"]
        theirs = trustmesh("verify", "-", *options, stdin=receipt, statuses=(0, 1))
        assert ours == [theirs["reason"] or "valid", *(it["code"] for it in theirs["warnings"])], (
            receipt,
            logged,
            theirs["message"],
        )
        return " ".join(ours)

    return lambda cases: [verdict(*case) for case in cases]


def signed(**changes: Any) -> tuple[bytes, None]:
    return sign_document(ISSUER, RECEIPT | changes), None


def mutations(original: bytes, count: int) -> Iterator[bytes]:
    dice = Random(215)
    pieces = [
        b"",
        b"",
        *(piece.encode() for piece in '019aAZ=+-_"\\{}[],:. \t\n\r\0\x1c\x85\xa0\ufeff'),
        b"\xff",
    ]
    marks = [at for at, byte in enumerate(original) if not chr(byte).isalnum()]
    for _ in range(count):
        at = dice.choice([dice.choice(marks), dice.randrange(len(original) + 1)])
        yield original[:at] + dice.choice(pieces) + original[at + dice.randrange(2) :]


def unchecked_did(key: bytes) -> str:
    number = int.from_bytes(b"\xed\x01" + key, "big")
    return "did:key:z" + "".join(_BASE58[number // 58**place % 58] for place in reversed(range(47)))


SMALL_ORDER = [
    (y | sign).to_bytes(32, "little")
    for y in (0, 1, P - 1, _EIGHTH, P - _EIGHTH, P, P + 1)
    for sign in (0, 2**255)
]


def test_seeded_mutations_of_a_receipt(agreed: Agreed) -> None:
    receipt, _ = signed(observations=5, dimensions={"é": 1e-7}, metadata={"a": [None, "\U0001f600", 1e20]})
    verdicts = agreed((changed, None) for changed in mutations(json.dumps(json.loads(receipt)).encode(), 200))
    assert {"valid", "JSON_INVALID", "DOCUMENT_INVALID", "SIGNATURE_INVALID"} <= set(verdicts)


def test_seeded_mutations_of_a_proof(agreed: Agreed) -> None:
    verdicts = agreed((GOOD, changed) for changed in mutations(proof(GOOD).encode(), 200))
    assert {"valid", "CHECKPOINT_INVALID", "MERKLE_PROOF_INVALID"} <= set(verdicts)


def test_each_field_with_values_of_each_kind(agreed: Agreed) -> None:
    optional = [
        "world",
        "observations",
        "participantCount",
        "value",
        "dimensions",
        "taskId",
        "expiresAt",
        "metadata",
        "mesh",
    ]
    values: list[Any] = [None, True, -1, 0, 1, 1.5, 101, 2**32, "", "a" * 65, "é" * 128, [], {"a": 101}]
    verdicts = agreed(signed(**{name: value}) for name in [*RECEIPT, *optional] for value in values)
    assert 20 < verdicts.count("valid") < 40
    whole = parse_json(GOOD)
    lacking = ({name: value for name, value in whole.items() if name != gone} for gone in whole)
    assert "valid" not in agreed((canonical(fields), None) for fields in lacking)


def test_rules_that_span_fields_and_limits(agreed: Agreed) -> None:
    room = 2048 - len(signed(taskId="")[0])
    cases = [
        (signed(type="execution", category="execution", world="shop"), "valid"),
        (signed(type="execution", category="execution"), "DOCUMENT_INVALID"),
        (signed(type="execution", world="shop"), "DOCUMENT_INVALID"),
        (signed(outcome="Success"), "DOCUMENT_INVALID"),
        (signed(category="review\n"), "DOCUMENT_INVALID"),
        (signed(id="é" * 129), "DOCUMENT_INVALID"),
        (signed(taskId="x" * room), "valid"),
        (signed(taskId="x" * (room + 1)), "LIMIT_EXCEEDED"),
        (signed(metadata={"a": json.loads("[" * 62 + "]" * 62)}), "valid"),
        (signed(metadata={"a": json.loads("[" * 63 + "]" * 63)}), "LIMIT_EXCEEDED"),
        ((b"[" * 100_000, None), "LIMIT_EXCEEDED"),
        (signed(taskId='"' + "[" * 100), "valid"),
        ((b"[]", None), "DOCUMENT_INVALID"),
        (signed(subject=ISSUER.did), "valid RECEIPT_INVALID"),
        (signed(expiresAt="2027-01-02T10:00:00+01:00"), "valid DOCUMENT_EXPIRED"),
        (signed(issuedAt="2027-01-02T09:00:30.0009Z"), "valid"),
        (signed(issuedAt="2027-01-02T09:00:30.001Z"), "valid DOCUMENT_EXPIRED"),
    ]
    assert agreed(case for case, _ in cases) == [verdict for _, verdict in cases]


def test_spellings_of_json(agreed: Agreed) -> None:
    receipt, _ = signed(metadata={"n": 2.0**60, "z": 0, "\ufb33": 1, "\U0001f600": 2})
    same = [(b"0.75", b"75E-2"), (b'"z":0', b'"z":-0'), (b'"z"', b'"\\u007a"'), (b",", b" ,\r\n")]
    same += [(b'{"category"', b'\xef\xbb\xbf{"category"'), (b"847000", b"846976.0")]
    assert set(agreed((receipt.replace(*change), None) for change in same)) == {"valid"}
    invalid = [b'"z":0,"\\u007a":0', b'"z":1e999', b'"z":NaN', b'"z":-Infinity', b'"z":9007199254740993']
    invalid += [b'"z":"\\ud800"', b'"\\udc00":0', b'"z":"\xed\xa0\x80"', b'"z":00', b'"z":' + b"9" * 5000]
    invalid += [b'"z":1152921504606846976', b'"z":"\\u+123"', '"z":٣'.encode()]
    assert set(agreed((receipt.replace(b'"z":0', new), None) for new in invalid)) == {"JSON_INVALID"}


def test_spellings_of_a_time(agreed: Agreed) -> None:
    tails = ["z", "", "-00:00", "+25:59", "+26:00", "+01:60", "+0100", "+01", "+01:00:00", "Z\n", "Z[UTC]"]
    tails += [".Z", ",5Z", ".123456789Z", ".1234567891Z"]
    times = [f"2026-01-02T09:00:00{tail}" for tail in tails] + [
        *(
            f"{day}T00:00:00Z"
            for day in ["2024-02-29", "2100-02-29", "0000-02-29", "2026-13-01", "٢٠٢٦-01-01"]
        ),
        *(
            f"2026-01-02{clock}Z"
            for clock in ["t09:00:00", " 09:00:00", "T24:00:00", "T09:00:60", "T09:00:61"]
        ),
        *(f"0000-01-01T00:00:{rest}" for rest in ["00Z", "59+00:01", "59.5+00:01", "58.5+00:01"]),
        *(f"9999-12-30T22:00:{rest}" for rest in ["00Z", "00.999999999Z", "01Z", "00-00:01"]),
    ]
    verdicts = agreed(signed(issuedAt=time) for time in times)
    assert {"valid", "valid DOCUMENT_EXPIRED", "DOCUMENT_INVALID"} == set(verdicts)


def signed_by_hand(public: bytes, commitment: bytes, nonce: int, **changes: Any) -> tuple[bytes, None]:
    unsigned = RECEIPT | {"issuer": unchecked_did(public)} | changes
    challenge = int.from_bytes(sha512(commitment + public + canonical(unsigned)).digest(), "little")
    response = ((challenge * scalar(1) + nonce) % ORDER).to_bytes(32, "little")
    return canonical(unsigned | {"signature": base64url(commitment + response)}), None


def scalar(number: int) -> int:
    return int.from_bytes(sha512(bytes([number]) * 32).digest()[:32], "little") & (2**254 - 8) | 2**254


def plus_order_two(point: bytes) -> bytes:
    sign, y = divmod(int.from_bytes(point, "little"), 2**255)
    return (P - y | (1 - sign) << 255).to_bytes(32, "little")


def test_signatures_with_a_small_order_part_pass_as_they_do_in_the_mesh(agreed: Agreed) -> None:
    public, commitment = key_of(ISSUER.did), key_of(SUBJECT.did)
    cases = [signed_by_hand(public, point, 0) for point in SMALL_ORDER]
    for name in "abcd":
        cases.append(signed_by_hand(public, plus_order_two(commitment), scalar(2), id=name))
        cases.append(signed_by_hand(plus_order_two(public), commitment, scalar(2), id=name))
    assert set(agreed(cases)) == {"valid"}
    assert set(agreed((it.replace(b"0.75", b"1"), None) for it, _ in cases)) == {"SIGNATURE_INVALID"}


def test_keys_that_anyone_could_sign_for_are_refused(agreed: Agreed) -> None:
    def forged(key: bytes) -> tuple[bytes, None]:
        signature = base64url((1).to_bytes(64, "little"))
        return canonical(RECEIPT | {"issuer": unchecked_did(key), "signature": signature}), None

    assert set(agreed(map(forged, [*SMALL_ORDER, (P + 3).to_bytes(32, "little")]))) == {"DOCUMENT_INVALID"}
    assert agreed([forged((2).to_bytes(32, "little"))]) == ["SIGNATURE_INVALID"]


def test_a_signature_has_one_spelling(agreed: Agreed) -> None:
    text = parse_json(GOOD)["signature"]
    raw = from_base64(text, url=True)
    unreduced = raw[:32] + (int.from_bytes(raw[32:], "little") + ORDER).to_bytes(32, "little")
    others = [base64url(unreduced), text + "==", text[:-1] + chr(ord(text[-1]) + 1), text[:-2], ""]
    verdicts = agreed((GOOD.replace(text.encode(), other.encode()), None) for other in others)
    assert set(verdicts) == {"SIGNATURE_INVALID"}


def test_proofs_and_checkpoints(agreed: Agreed) -> None:
    good, stranger = proof(GOOD), signature_line("", "witness", SUBJECT)
    first = good.split("\n")[2] + "\n"
    cases = {
        good + stranger * 99: "valid",
        good.replace("\nindex", "\nextra YQ==\nindex"): "valid",
        "\ufeff\n" + good.replace("\n", " \r\n") + "\n": "valid",
        proof(GOOD, 0, 1): "valid",
        proof(GOOD, checkpoint="{origin}\n{size}\n{root}\nmore\n"): "valid",
        good + stranger * 100: "CHECKPOINT_INVALID",
        good + signature_line("other\n"): "CHECKPOINT_INVALID",
        good.rpartition("—")[0] + stranger: "CHECKPOINT_INVALID",
        proof(GOOD, checkpoint="other\n{size}\n{root}\n"): "CHECKPOINT_INVALID",
        proof(GOOD, checkpoint="{origin}\n0{size}\n{root}\n"): "CHECKPOINT_INVALID",
        proof(GOOD, checkpoint="{origin}\n{size}\n{root}\n\nmore\n"): "CHECKPOINT_INVALID",
        proof(GOOD, checkpoint="{origin}\n18446744073709551616\n{root}\n"): "CHECKPOINT_INVALID",
        proof(GOOD, checkpoint="{origin}\n5\n{root}\n"): "MERKLE_PROOF_INVALID",
        proof(GOOD, checkpoint="{origin}\n0\n{root}\n"): "MERKLE_PROOF_INVALID",
        proof(b"another"): "MERKLE_PROOF_INVALID",
        good.replace(first, ""): "MERKLE_PROOF_INVALID",
        good.replace(first, first * 2): "MERKLE_PROOF_INVALID",
        "": "MERKLE_PROOF_INVALID",
    }
    assert agreed((GOOD, text.encode()) for text in cases) == list(cases.values())


def test_a_proof_holds_at_its_own_index_alone_in_every_small_tree() -> None:
    for size in range(1, 18):
        for index in range(size):
            text = proof(GOOD, index, size)
            logged = verify_receipt(GOOD, text, log_key()).logged
            assert logged and (logged.origin, logged.index, logged.tree_size) == (ORIGIN, index, size)
            with refused("MERKLE_PROOF_INVALID"):
                verify_receipt(GOOD, text.replace(f"index {index}", f"index {index + 1}"), log_key())


def test_what_the_caller_pins_is_never_ignored() -> None:
    assert verify_receipt(GOOD, issuer=ISSUER.did).receipt.score == 0.75
    with refused("SIGNATURE_INVALID"):
        verify_receipt(GOOD, issuer=LOG.did)
    for pinned in [], [log_key(key=Key.generate())]:
        with refused("CHECKPOINT_INVALID"):
            verify_receipt(GOOD, proof(GOOD), *pinned)
    with refused("ARGUMENT_INVALID", "does not fit"):
        verify_receipt(GOOD, proof(GOOD), "x" + log_key())

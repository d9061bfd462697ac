"""Receipts: writing one, and checking one with no mesh to ask."""

from __future__ import annotations

import math
import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any, Literal

from ._documents import (
    KEY,
    TIME,
    Rule,
    Schema,
    anything,
    members,
    new_id,
    nullable,
    number,
    sign_document,
    text,
)
from ._errors import Refusal, require
from ._keys import Key
from ._proofs import Logged, LogKey, verify_inclusion
from ._text import millis, now, rfc3339

Outcome = Literal["success", "partial", "failure"]

_CLOCK_SKEW_MS = 30_000


def _matching(pattern: str, wanted: str) -> Rule:
    shape = re.compile(pattern, re.DOTALL)
    return text(lambda it: require(shape.fullmatch(it), "DOCUMENT_INVALID", f"{it!r} must be {wanted}"))


def _execution_rules(fields: dict[str, Any]) -> None:
    execution = fields["type"] == "execution"
    placed = execution == (fields.get("world") is not None)
    require(placed, "DOCUMENT_INVALID", "`world` belongs on execution receipts, and only there")
    filed = not execution or fields["category"] == "execution"
    require(filed, "DOCUMENT_INVALID", "an execution receipt's category is execution")


_NAME = _matching("[a-z0-9.-]{1,64}", "1 to 64 lower-case letters, digits, `.` and `-`")
_RECEIPT = Schema(
    "trustmesh.receipt.v1",
    required={
        "id": _matching(".{1,128}", "1 to 128 characters"),
        "type": _matching("(world-)?attestation|execution", "attestation, world-attestation or execution"),
        "subject": KEY,
        "category": _NAME,
        "outcome": _matching("success|partial|failure", "success, partial or failure"),
        "score": number(0, 1),
    },
    optional={
        "world": nullable(_NAME),
        "observations": nullable(number(1, 100, whole=True)),
        "participantCount": nullable(number(1, 2**32 - 1, whole=True)),
        "value": nullable(number(0, math.inf)),
        "dimensions": members(number(0, 100)),
        "taskId": nullable(text()),
        "expiresAt": nullable(TIME),
        "metadata": members(anything),
    },
    max_bytes=2048,
    whole=_execution_rules,
)


@dataclass(frozen=True)
class Receipt:
    """An issuer's statement of how an agent behaved, whose signature is good."""

    id: str
    issuer: str
    subject: str
    category: str
    outcome: Outcome
    score: float
    fields: Mapping[str, Any] = field(repr=False, compare=False)
    """All of its JSON."""
    document: bytes = field(repr=False)
    """Its canonical bytes."""


def _receipt(fields: dict[str, Any], document: bytes) -> Receipt:
    named = {name: fields[name] for name in ("id", "issuer", "subject", "category", "outcome", "score")}
    return Receipt(**named, fields=fields, document=document)


@dataclass(frozen=True)
class Attestation:
    """A receipt before it is signed. Its id and time are fixed here, so issuing it twice logs it once."""

    subject: str
    category: str
    outcome: Outcome
    score: float
    observations: int | None = None
    participant_count: int | None = None
    value: float | None = None
    dimensions: Mapping[str, float] | None = None
    task_id: str | None = None
    expires_at: datetime | None = None
    metadata: Mapping[str, Any] | None = None
    type: Literal["attestation", "world-attestation"] = "attestation"
    id: str = field(default_factory=new_id)
    issued_at: datetime = field(default_factory=now)

    def sign(self, key: Key) -> Receipt:
        """The receipt, or a refusal that names the field that is out of range."""
        fields = {
            "schema": _RECEIPT.name,
            "id": self.id,
            "issuedAt": rfc3339(self.issued_at),
            "type": self.type,
            "subject": self.subject,
            "category": self.category,
            "outcome": self.outcome,
            "score": self.score,
            "observations": self.observations,
            "participantCount": self.participant_count,
            "value": self.value,
            "dimensions": dict(self.dimensions) if self.dimensions else None,
            "taskId": self.task_id,
            "expiresAt": self.expires_at and rfc3339(self.expires_at),
            "metadata": dict(self.metadata) if self.metadata else None,
        }
        given = {name: value for name, value in fields.items() if value is not None}
        return _receipt(*_RECEIPT.read(sign_document(key, given)))


@dataclass(frozen=True)
class Verified:
    """What is known of a receipt that passed."""

    receipt: Receipt
    logged: Logged | None
    """Where it is logged, if a proof was given."""
    warnings: list[Refusal]
    """The ways in which it still counts for nothing."""


def verify_receipt(
    receipt: bytes | str,
    proof: bytes | str | None = None,
    *log_keys: bytes | str,
    issuer: str | None = None,
    at: datetime | None = None,
) -> Verified:
    """Checks a receipt offline as `trustmesh verify` does, and raises a `Refusal` unless it is valid.

    A proof must lead to a checkpoint signed by one of the `log_keys`, and an `issuer` must be the signer.
    Whether that issuer is approved, or the receipt voided, is written in the log and is not checked here.
    """
    pinned = [LogKey.parse(key) for key in log_keys]
    read = _receipt(*_RECEIPT.verify(receipt))
    require(
        issuer in (None, read.issuer), "SIGNATURE_INVALID", f"it is signed by {read.issuer}, not {issuer}"
    )
    logged = None if proof is None else verify_inclusion(read.document, proof, pinned)

    moment, start, end = millis(rfc3339(at or now())), read.fields["issuedAt"], read.fields.get("expiresAt")
    warnings = []
    if end is not None and millis(end) <= moment:
        warnings.append(Refusal("DOCUMENT_EXPIRED", f"the receipt expired at {end}"))
    if read.subject == read.issuer:
        warnings.append(Refusal("RECEIPT_INVALID", "the agent issued it about itself"))
    if millis(start) > moment + _CLOCK_SKEW_MS:
        warnings.append(Refusal("DOCUMENT_EXPIRED", f"it is dated {start}, in the future"))
    return Verified(read, logged, warnings)

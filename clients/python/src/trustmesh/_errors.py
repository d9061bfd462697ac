"""Refusals: a stable reason for programs, and a message for people."""

from __future__ import annotations

from typing import TYPE_CHECKING

from .proto.reasons import Reason

if TYPE_CHECKING:
    from ._answers import Decision


class Refusal(Exception):
    """Why the mesh, a world or the verifier said no."""

    reason: Reason
    """What programs match on."""
    message: str
    """Names the field, the value and the way out."""
    request_id: str | None = None
    """The request, if `act`, `decide` or `await_approval` raised it."""

    def __init__(self, reason: Reason, message: str) -> None:
        super().__init__(reason, message)
        self.reason, self.message = reason, message

    def __str__(self) -> str:
        return f"{self.reason}: {self.message}"


class Denied(Refusal):
    """A world's policy stands against the request. The message says what is missing and how to earn it."""

    decision_index: int | None = None
    """Where its decision is in the log, if it has one."""
    decision_id: str | None = None
    """That decision's `id`."""
    decision: Decision | None = None
    """The logged decision, with its index, id and facts; `None` if there is none, or it could not be read."""


class ApprovalPending(Denied):
    """All is in order but an approver's answer. Wait for it, then send the same request id again."""


class Unavailable(Refusal):
    """No answer was had in time. An action may or may not have happened: send the same request id again."""

    retry_after: float = 0
    """The seconds that the mesh asked its caller to wait."""


_DENIALS: set[Reason] = {
    "ACTION_UNKNOWN",
    "ADMISSION_DENIED",
    "APPROVAL_PENDING",
    "APPROVAL_REFUSED",
    "AUTHORITY_MISSING",
    "GRANT_EXPIRED",
    "GRANT_MISMATCH",
    "NOT_JOINED",
    "PARAMETER_OVER_LIMIT",
    "POLICY_MISSING",
    "REPUTATION_BELOW_THRESHOLD",
    "ROUTE_CLOSED",
    "SUSPENDED",
    "TRUST_BELOW_THRESHOLD",
    "TRUST_UNPROVEN",
    "UNPROVEN",
}
TRANSIENT: set[Reason] = {"OVERLOADED", "RATE_LIMITED", "UNAVAILABLE"}


def refusal(reason: Reason, message: str, cited: tuple[int, str] | None = None) -> Refusal:
    """A refusal of the class that its reason calls for. One that cites a decision's index and id is a denial."""
    if reason in TRANSIENT or reason == "WORLD_OFFLINE":
        return Unavailable(reason, message)
    if not (cited or reason in _DENIALS):
        return Refusal(reason, message)
    denied = (ApprovalPending if reason == "APPROVAL_PENDING" else Denied)(reason, message)
    if cited:
        denied.decision_index, denied.decision_id = cited
    return denied


def require(holds: object, reason: Reason, message: str) -> None:
    if not holds:
        raise Refusal(reason, message)

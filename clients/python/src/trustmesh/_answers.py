"""What the mesh answers. JSON is parsed when it is first read, so a caller pays only for what it uses."""

from __future__ import annotations

from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Literal, cast

from ._errors import Refusal, refusal
from ._json import parse_json
from ._receipts import Receipt
from .proto.admission.v1 import admission_pb2
from .proto.gateway.v1.gateway_pb2 import ActResponse
from .proto.reason.v1 import refusal_pb2
from .proto.reasons import Reason

Verdict = Literal["allow", "deny", "pending"]


def world_json(raw: bytes) -> Any:
    return parse_json(raw) if raw else None


def refusal_in(message: refusal_pb2.Refusal) -> Refusal:
    cited = (message.decision_index, message.decision_id) if message.HasField("decision_index") else None
    return refusal(cast(Reason, message.reason), message.message, cited)


@dataclass(frozen=True)
class Mesh:
    """What a gateway says of its mesh."""

    name: str
    log_key: str
    """The verifier key of its log."""
    gateway_key: str
    """The key that signs its tokens."""


@dataclass(frozen=True)
class Decision:
    """Admission's signed, logged answer to one request."""

    index: int
    """Its place in the log. `trustmesh explain` takes this or the id."""
    id: str
    """Its id, which is also the name of the grant that it gives."""
    document: bytes = field(repr=False)

    @classmethod
    def of(cls, message: admission_pb2.Decision) -> Decision:
        return cls(message.index, message.id, message.document)

    @cached_property
    def fields(self) -> dict[str, Any]:
        """All of its JSON."""
        return cast(dict[str, Any], parse_json(self.document))

    @property
    def verdict(self) -> Verdict:
        return cast(Verdict, self.fields["verdict"])

    @property
    def facts(self) -> dict[str, Any]:
        """What was known: the reputation, the trust, the seats."""
        return cast(dict[str, Any], self.fields["facts"])


@dataclass(frozen=True)
class Joined:
    """A join that was let through."""

    decision: Decision
    state: Any
    """What the world shows the agent."""
    warnings: list[Refusal]
    """What was wrong with the disclosure."""


@dataclass
class Acted:
    """An action that was carried out."""

    request_id: str
    _response: ActResponse = field(repr=False)

    @property
    def decision(self) -> Decision:
        return Decision.of(self._response.decision)

    @cached_property
    def result(self) -> Any:
        """The world's answer."""
        return world_json(self._response.result)


@dataclass
class Checked:
    """The verdict that a request would get. It is true unless that is a denial."""

    verdict: Verdict
    why: Refusal | None
    _facts: bytes = field(repr=False)

    @cached_property
    def facts(self) -> dict[str, Any]:
        """What was known, as in a decision."""
        return cast(dict[str, Any], parse_json(self._facts))

    def __bool__(self) -> bool:
        return self.verdict != "deny"


@dataclass(frozen=True)
class Event:
    """Something that happened in a world, signed by its key."""

    sequence: int
    """Its number in that world, after which a stream can resume."""
    type: str
    data: Any
    to: str | None
    """The one agent that may see it, if it is private."""
    document: bytes = field(repr=False)


@dataclass(frozen=True)
class Issued:
    """A receipt in its place in the log."""

    index: int
    receipt: Receipt

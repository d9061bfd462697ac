from trustmesh.proto.reason.v1 import refusal_pb2 as _refusal_pb2
from google.protobuf.internal import containers as _containers
from google.protobuf.internal import enum_type_wrapper as _enum_type_wrapper
from google.protobuf import descriptor as _descriptor
from google.protobuf import message as _message
from collections.abc import Iterable as _Iterable, Mapping as _Mapping
from typing import ClassVar as _ClassVar, Optional as _Optional, Union as _Union

DESCRIPTOR: _descriptor.FileDescriptor

class Outcome(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
    __slots__ = ()
    OUTCOME_UNSPECIFIED: _ClassVar[Outcome]
    OUTCOME_DONE: _ClassVar[Outcome]
    OUTCOME_AGENT_FAULT: _ClassVar[Outcome]
    OUTCOME_RESOURCE_FAULT: _ClassVar[Outcome]
OUTCOME_UNSPECIFIED: Outcome
OUTCOME_DONE: Outcome
OUTCOME_AGENT_FAULT: Outcome
OUTCOME_RESOURCE_FAULT: Outcome

class CheckRequest(_message.Message):
    __slots__ = ("world", "action", "params", "min_log_size")
    WORLD_FIELD_NUMBER: _ClassVar[int]
    ACTION_FIELD_NUMBER: _ClassVar[int]
    PARAMS_FIELD_NUMBER: _ClassVar[int]
    MIN_LOG_SIZE_FIELD_NUMBER: _ClassVar[int]
    world: str
    action: str
    params: bytes
    min_log_size: int
    def __init__(self, world: _Optional[str] = ..., action: _Optional[str] = ..., params: _Optional[bytes] = ..., min_log_size: _Optional[int] = ...) -> None: ...

class CheckResponse(_message.Message):
    __slots__ = ("verdict", "why", "facts", "log_size")
    VERDICT_FIELD_NUMBER: _ClassVar[int]
    WHY_FIELD_NUMBER: _ClassVar[int]
    FACTS_FIELD_NUMBER: _ClassVar[int]
    LOG_SIZE_FIELD_NUMBER: _ClassVar[int]
    verdict: str
    why: _refusal_pb2.Refusal
    facts: bytes
    log_size: int
    def __init__(self, verdict: _Optional[str] = ..., why: _Optional[_Union[_refusal_pb2.Refusal, _Mapping]] = ..., facts: _Optional[bytes] = ..., log_size: _Optional[int] = ...) -> None: ...

class RedeemRequest(_message.Message):
    __slots__ = ("decision_id", "agent", "action", "params", "idempotency_key")
    DECISION_ID_FIELD_NUMBER: _ClassVar[int]
    AGENT_FIELD_NUMBER: _ClassVar[int]
    ACTION_FIELD_NUMBER: _ClassVar[int]
    PARAMS_FIELD_NUMBER: _ClassVar[int]
    IDEMPOTENCY_KEY_FIELD_NUMBER: _ClassVar[int]
    decision_id: str
    agent: str
    action: str
    params: bytes
    idempotency_key: str
    def __init__(self, decision_id: _Optional[str] = ..., agent: _Optional[str] = ..., action: _Optional[str] = ..., params: _Optional[bytes] = ..., idempotency_key: _Optional[str] = ...) -> None: ...

class RedeemResponse(_message.Message):
    __slots__ = ("first", "outcome", "result")
    FIRST_FIELD_NUMBER: _ClassVar[int]
    OUTCOME_FIELD_NUMBER: _ClassVar[int]
    RESULT_FIELD_NUMBER: _ClassVar[int]
    first: bool
    outcome: Outcome
    result: bytes
    def __init__(self, first: bool = ..., outcome: _Optional[_Union[Outcome, str]] = ..., result: _Optional[bytes] = ...) -> None: ...

class ReportRequest(_message.Message):
    __slots__ = ("decision_id", "outcome", "result")
    DECISION_ID_FIELD_NUMBER: _ClassVar[int]
    OUTCOME_FIELD_NUMBER: _ClassVar[int]
    RESULT_FIELD_NUMBER: _ClassVar[int]
    decision_id: str
    outcome: Outcome
    result: bytes
    def __init__(self, decision_id: _Optional[str] = ..., outcome: _Optional[_Union[Outcome, str]] = ..., result: _Optional[bytes] = ...) -> None: ...

class ReportResponse(_message.Message):
    __slots__ = ("outcome",)
    OUTCOME_FIELD_NUMBER: _ClassVar[int]
    outcome: Outcome
    def __init__(self, outcome: _Optional[_Union[Outcome, str]] = ...) -> None: ...

class DelegateRequest(_message.Message):
    __slots__ = ("world", "actions", "to", "until", "request_id", "min_log_size")
    WORLD_FIELD_NUMBER: _ClassVar[int]
    ACTIONS_FIELD_NUMBER: _ClassVar[int]
    TO_FIELD_NUMBER: _ClassVar[int]
    UNTIL_FIELD_NUMBER: _ClassVar[int]
    REQUEST_ID_FIELD_NUMBER: _ClassVar[int]
    MIN_LOG_SIZE_FIELD_NUMBER: _ClassVar[int]
    world: str
    actions: _containers.RepeatedScalarFieldContainer[str]
    to: str
    until: str
    request_id: str
    min_log_size: int
    def __init__(self, world: _Optional[str] = ..., actions: _Optional[_Iterable[str]] = ..., to: _Optional[str] = ..., until: _Optional[str] = ..., request_id: _Optional[str] = ..., min_log_size: _Optional[int] = ...) -> None: ...

class DelegateResponse(_message.Message):
    __slots__ = ("decisions", "log_size")
    DECISIONS_FIELD_NUMBER: _ClassVar[int]
    LOG_SIZE_FIELD_NUMBER: _ClassVar[int]
    decisions: _containers.RepeatedCompositeFieldContainer[Decision]
    log_size: int
    def __init__(self, decisions: _Optional[_Iterable[_Union[Decision, _Mapping]]] = ..., log_size: _Optional[int] = ...) -> None: ...

class ListApprovalsRequest(_message.Message):
    __slots__ = ("start", "min_log_size")
    START_FIELD_NUMBER: _ClassVar[int]
    MIN_LOG_SIZE_FIELD_NUMBER: _ClassVar[int]
    start: int
    min_log_size: int
    def __init__(self, start: _Optional[int] = ..., min_log_size: _Optional[int] = ...) -> None: ...

class ListApprovalsResponse(_message.Message):
    __slots__ = ("requests", "next", "log_size")
    REQUESTS_FIELD_NUMBER: _ClassVar[int]
    NEXT_FIELD_NUMBER: _ClassVar[int]
    LOG_SIZE_FIELD_NUMBER: _ClassVar[int]
    requests: _containers.RepeatedCompositeFieldContainer[WaitingRequest]
    next: int
    log_size: int
    def __init__(self, requests: _Optional[_Iterable[_Union[WaitingRequest, _Mapping]]] = ..., next: _Optional[int] = ..., log_size: _Optional[int] = ...) -> None: ...

class AwaitApprovalRequest(_message.Message):
    __slots__ = ("world", "request_id")
    WORLD_FIELD_NUMBER: _ClassVar[int]
    REQUEST_ID_FIELD_NUMBER: _ClassVar[int]
    world: str
    request_id: str
    def __init__(self, world: _Optional[str] = ..., request_id: _Optional[str] = ...) -> None: ...

class AwaitApprovalResponse(_message.Message):
    __slots__ = ("log_size",)
    LOG_SIZE_FIELD_NUMBER: _ClassVar[int]
    log_size: int
    def __init__(self, log_size: _Optional[int] = ...) -> None: ...

class ListSeatsRequest(_message.Message):
    __slots__ = ("world", "after", "min_log_size")
    WORLD_FIELD_NUMBER: _ClassVar[int]
    AFTER_FIELD_NUMBER: _ClassVar[int]
    MIN_LOG_SIZE_FIELD_NUMBER: _ClassVar[int]
    world: str
    after: str
    min_log_size: int
    def __init__(self, world: _Optional[str] = ..., after: _Optional[str] = ..., min_log_size: _Optional[int] = ...) -> None: ...

class ListSeatsResponse(_message.Message):
    __slots__ = ("agents", "next", "log_size")
    AGENTS_FIELD_NUMBER: _ClassVar[int]
    NEXT_FIELD_NUMBER: _ClassVar[int]
    LOG_SIZE_FIELD_NUMBER: _ClassVar[int]
    agents: _containers.RepeatedScalarFieldContainer[str]
    next: str
    log_size: int
    def __init__(self, agents: _Optional[_Iterable[str]] = ..., next: _Optional[str] = ..., log_size: _Optional[int] = ...) -> None: ...

class TakeSeatRequest(_message.Message):
    __slots__ = ("world", "disclosure", "min_log_size", "answer_denial")
    WORLD_FIELD_NUMBER: _ClassVar[int]
    DISCLOSURE_FIELD_NUMBER: _ClassVar[int]
    MIN_LOG_SIZE_FIELD_NUMBER: _ClassVar[int]
    ANSWER_DENIAL_FIELD_NUMBER: _ClassVar[int]
    world: str
    disclosure: bytes
    min_log_size: int
    answer_denial: bool
    def __init__(self, world: _Optional[str] = ..., disclosure: _Optional[bytes] = ..., min_log_size: _Optional[int] = ..., answer_denial: bool = ...) -> None: ...

class TakeSeatResponse(_message.Message):
    __slots__ = ("decision", "already_seated", "warnings", "log_size", "refusal")
    DECISION_FIELD_NUMBER: _ClassVar[int]
    ALREADY_SEATED_FIELD_NUMBER: _ClassVar[int]
    WARNINGS_FIELD_NUMBER: _ClassVar[int]
    LOG_SIZE_FIELD_NUMBER: _ClassVar[int]
    REFUSAL_FIELD_NUMBER: _ClassVar[int]
    decision: Decision
    already_seated: bool
    warnings: _containers.RepeatedCompositeFieldContainer[_refusal_pb2.Refusal]
    log_size: int
    refusal: _refusal_pb2.Refusal
    def __init__(self, decision: _Optional[_Union[Decision, _Mapping]] = ..., already_seated: bool = ..., warnings: _Optional[_Iterable[_Union[_refusal_pb2.Refusal, _Mapping]]] = ..., log_size: _Optional[int] = ..., refusal: _Optional[_Union[_refusal_pb2.Refusal, _Mapping]] = ...) -> None: ...

class ReleaseSeatRequest(_message.Message):
    __slots__ = ("world", "agent", "joined")
    WORLD_FIELD_NUMBER: _ClassVar[int]
    AGENT_FIELD_NUMBER: _ClassVar[int]
    JOINED_FIELD_NUMBER: _ClassVar[int]
    world: str
    agent: str
    joined: int
    def __init__(self, world: _Optional[str] = ..., agent: _Optional[str] = ..., joined: _Optional[int] = ...) -> None: ...

class ReleaseSeatResponse(_message.Message):
    __slots__ = ("released",)
    RELEASED_FIELD_NUMBER: _ClassVar[int]
    released: bool
    def __init__(self, released: bool = ...) -> None: ...

class CheckSeatRequest(_message.Message):
    __slots__ = ("world", "seated")
    WORLD_FIELD_NUMBER: _ClassVar[int]
    SEATED_FIELD_NUMBER: _ClassVar[int]
    world: str
    seated: bool
    def __init__(self, world: _Optional[str] = ..., seated: bool = ...) -> None: ...

class CheckSeatResponse(_message.Message):
    __slots__ = ()
    def __init__(self) -> None: ...

class DecideActionsRequest(_message.Message):
    __slots__ = ("askings",)
    ASKINGS_FIELD_NUMBER: _ClassVar[int]
    askings: _containers.RepeatedCompositeFieldContainer[Asking]
    def __init__(self, askings: _Optional[_Iterable[_Union[Asking, _Mapping]]] = ...) -> None: ...

class DecideActionsResponse(_message.Message):
    __slots__ = ("results", "log_size")
    RESULTS_FIELD_NUMBER: _ClassVar[int]
    LOG_SIZE_FIELD_NUMBER: _ClassVar[int]
    results: _containers.RepeatedCompositeFieldContainer[Decided]
    log_size: int
    def __init__(self, results: _Optional[_Iterable[_Union[Decided, _Mapping]]] = ..., log_size: _Optional[int] = ...) -> None: ...

class ReportOutcomesRequest(_message.Message):
    __slots__ = ("reports",)
    REPORTS_FIELD_NUMBER: _ClassVar[int]
    reports: _containers.RepeatedCompositeFieldContainer[ReportRequest]
    def __init__(self, reports: _Optional[_Iterable[_Union[ReportRequest, _Mapping]]] = ...) -> None: ...

class ReportOutcomesResponse(_message.Message):
    __slots__ = ()
    def __init__(self) -> None: ...

class WaitingRequest(_message.Message):
    __slots__ = ("decision", "params")
    DECISION_FIELD_NUMBER: _ClassVar[int]
    PARAMS_FIELD_NUMBER: _ClassVar[int]
    decision: Decision
    params: bytes
    def __init__(self, decision: _Optional[_Union[Decision, _Mapping]] = ..., params: _Optional[bytes] = ...) -> None: ...

class Asking(_message.Message):
    __slots__ = ("agent", "world", "action", "params", "request_id", "carry", "trace_id", "min_log_size", "guard")
    AGENT_FIELD_NUMBER: _ClassVar[int]
    WORLD_FIELD_NUMBER: _ClassVar[int]
    ACTION_FIELD_NUMBER: _ClassVar[int]
    PARAMS_FIELD_NUMBER: _ClassVar[int]
    REQUEST_ID_FIELD_NUMBER: _ClassVar[int]
    CARRY_FIELD_NUMBER: _ClassVar[int]
    TRACE_ID_FIELD_NUMBER: _ClassVar[int]
    MIN_LOG_SIZE_FIELD_NUMBER: _ClassVar[int]
    GUARD_FIELD_NUMBER: _ClassVar[int]
    agent: bytes
    world: str
    action: str
    params: bytes
    request_id: str
    carry: bool
    trace_id: str
    min_log_size: int
    guard: GuardTerms
    def __init__(self, agent: _Optional[bytes] = ..., world: _Optional[str] = ..., action: _Optional[str] = ..., params: _Optional[bytes] = ..., request_id: _Optional[str] = ..., carry: bool = ..., trace_id: _Optional[str] = ..., min_log_size: _Optional[int] = ..., guard: _Optional[_Union[GuardTerms, _Mapping]] = ...) -> None: ...

class GuardTerms(_message.Message):
    __slots__ = ("key", "attempt", "policy")
    KEY_FIELD_NUMBER: _ClassVar[int]
    ATTEMPT_FIELD_NUMBER: _ClassVar[int]
    POLICY_FIELD_NUMBER: _ClassVar[int]
    key: bytes
    attempt: str
    policy: int
    def __init__(self, key: _Optional[bytes] = ..., attempt: _Optional[str] = ..., policy: _Optional[int] = ...) -> None: ...

class Decided(_message.Message):
    __slots__ = ("decision", "refusal", "outcome", "result")
    DECISION_FIELD_NUMBER: _ClassVar[int]
    REFUSAL_FIELD_NUMBER: _ClassVar[int]
    OUTCOME_FIELD_NUMBER: _ClassVar[int]
    RESULT_FIELD_NUMBER: _ClassVar[int]
    decision: Decision
    refusal: _refusal_pb2.Refusal
    outcome: Outcome
    result: bytes
    def __init__(self, decision: _Optional[_Union[Decision, _Mapping]] = ..., refusal: _Optional[_Union[_refusal_pb2.Refusal, _Mapping]] = ..., outcome: _Optional[_Union[Outcome, str]] = ..., result: _Optional[bytes] = ...) -> None: ...

class GetPackageRequest(_message.Message):
    __slots__ = ("digest",)
    DIGEST_FIELD_NUMBER: _ClassVar[int]
    digest: str
    def __init__(self, digest: _Optional[str] = ...) -> None: ...

class GetPackageResponse(_message.Message):
    __slots__ = ("package",)
    PACKAGE_FIELD_NUMBER: _ClassVar[int]
    package: bytes
    def __init__(self, package: _Optional[bytes] = ...) -> None: ...

class Decision(_message.Message):
    __slots__ = ("index", "id", "document")
    INDEX_FIELD_NUMBER: _ClassVar[int]
    ID_FIELD_NUMBER: _ClassVar[int]
    DOCUMENT_FIELD_NUMBER: _ClassVar[int]
    index: int
    id: str
    document: bytes
    def __init__(self, index: _Optional[int] = ..., id: _Optional[str] = ..., document: _Optional[bytes] = ...) -> None: ...

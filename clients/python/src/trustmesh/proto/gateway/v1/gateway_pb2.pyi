from trustmesh.proto.admission.v1 import admission_pb2 as _admission_pb2
from trustmesh.proto.reason.v1 import refusal_pb2 as _refusal_pb2
from google.protobuf.internal import containers as _containers
from google.protobuf import descriptor as _descriptor
from google.protobuf import message as _message
from collections.abc import Iterable as _Iterable, Mapping as _Mapping
from typing import ClassVar as _ClassVar, Optional as _Optional, Union as _Union

DESCRIPTOR: _descriptor.FileDescriptor

class GetMeshRequest(_message.Message):
    __slots__ = ()
    def __init__(self) -> None: ...

class GetMeshResponse(_message.Message):
    __slots__ = ("mesh", "log_key", "gateway_key", "protocol_version")
    MESH_FIELD_NUMBER: _ClassVar[int]
    LOG_KEY_FIELD_NUMBER: _ClassVar[int]
    GATEWAY_KEY_FIELD_NUMBER: _ClassVar[int]
    PROTOCOL_VERSION_FIELD_NUMBER: _ClassVar[int]
    mesh: str
    log_key: str
    gateway_key: str
    protocol_version: str
    def __init__(self, mesh: _Optional[str] = ..., log_key: _Optional[str] = ..., gateway_key: _Optional[str] = ..., protocol_version: _Optional[str] = ...) -> None: ...

class ChallengeRequest(_message.Message):
    __slots__ = ()
    def __init__(self) -> None: ...

class ChallengeResponse(_message.Message):
    __slots__ = ("challenge",)
    CHALLENGE_FIELD_NUMBER: _ClassVar[int]
    challenge: str
    def __init__(self, challenge: _Optional[str] = ...) -> None: ...

class LoginRequest(_message.Message):
    __slots__ = ("login",)
    LOGIN_FIELD_NUMBER: _ClassVar[int]
    login: bytes
    def __init__(self, login: _Optional[bytes] = ...) -> None: ...

class LoginResponse(_message.Message):
    __slots__ = ("token", "expires_in")
    TOKEN_FIELD_NUMBER: _ClassVar[int]
    EXPIRES_IN_FIELD_NUMBER: _ClassVar[int]
    token: str
    expires_in: int
    def __init__(self, token: _Optional[str] = ..., expires_in: _Optional[int] = ...) -> None: ...

class AnnounceRequest(_message.Message):
    __slots__ = ("announcement", "min_log_size")
    ANNOUNCEMENT_FIELD_NUMBER: _ClassVar[int]
    MIN_LOG_SIZE_FIELD_NUMBER: _ClassVar[int]
    announcement: bytes
    min_log_size: int
    def __init__(self, announcement: _Optional[bytes] = ..., min_log_size: _Optional[int] = ...) -> None: ...

class AnnounceResponse(_message.Message):
    __slots__ = ("verified", "warning")
    VERIFIED_FIELD_NUMBER: _ClassVar[int]
    WARNING_FIELD_NUMBER: _ClassVar[int]
    verified: bool
    warning: str
    def __init__(self, verified: bool = ..., warning: _Optional[str] = ...) -> None: ...

class ListWorldsRequest(_message.Message):
    __slots__ = ("category", "liveness", "after")
    CATEGORY_FIELD_NUMBER: _ClassVar[int]
    LIVENESS_FIELD_NUMBER: _ClassVar[int]
    AFTER_FIELD_NUMBER: _ClassVar[int]
    category: str
    liveness: str
    after: str
    def __init__(self, category: _Optional[str] = ..., liveness: _Optional[str] = ..., after: _Optional[str] = ...) -> None: ...

class ListWorldsResponse(_message.Message):
    __slots__ = ("worlds", "next")
    WORLDS_FIELD_NUMBER: _ClassVar[int]
    NEXT_FIELD_NUMBER: _ClassVar[int]
    worlds: _containers.RepeatedCompositeFieldContainer[AnnouncedWorld]
    next: str
    def __init__(self, worlds: _Optional[_Iterable[_Union[AnnouncedWorld, _Mapping]]] = ..., next: _Optional[str] = ...) -> None: ...

class JoinRequest(_message.Message):
    __slots__ = ("world", "disclosure", "min_log_size")
    WORLD_FIELD_NUMBER: _ClassVar[int]
    DISCLOSURE_FIELD_NUMBER: _ClassVar[int]
    MIN_LOG_SIZE_FIELD_NUMBER: _ClassVar[int]
    world: str
    disclosure: bytes
    min_log_size: int
    def __init__(self, world: _Optional[str] = ..., disclosure: _Optional[bytes] = ..., min_log_size: _Optional[int] = ...) -> None: ...

class JoinResponse(_message.Message):
    __slots__ = ("decision", "state", "warnings", "log_size")
    DECISION_FIELD_NUMBER: _ClassVar[int]
    STATE_FIELD_NUMBER: _ClassVar[int]
    WARNINGS_FIELD_NUMBER: _ClassVar[int]
    LOG_SIZE_FIELD_NUMBER: _ClassVar[int]
    decision: _admission_pb2.Decision
    state: bytes
    warnings: _containers.RepeatedCompositeFieldContainer[_refusal_pb2.Refusal]
    log_size: int
    def __init__(self, decision: _Optional[_Union[_admission_pb2.Decision, _Mapping]] = ..., state: _Optional[bytes] = ..., warnings: _Optional[_Iterable[_Union[_refusal_pb2.Refusal, _Mapping]]] = ..., log_size: _Optional[int] = ...) -> None: ...

class ActRequest(_message.Message):
    __slots__ = ("world", "action", "params", "request_id", "min_log_size")
    WORLD_FIELD_NUMBER: _ClassVar[int]
    ACTION_FIELD_NUMBER: _ClassVar[int]
    PARAMS_FIELD_NUMBER: _ClassVar[int]
    REQUEST_ID_FIELD_NUMBER: _ClassVar[int]
    MIN_LOG_SIZE_FIELD_NUMBER: _ClassVar[int]
    world: str
    action: str
    params: bytes
    request_id: str
    min_log_size: int
    def __init__(self, world: _Optional[str] = ..., action: _Optional[str] = ..., params: _Optional[bytes] = ..., request_id: _Optional[str] = ..., min_log_size: _Optional[int] = ...) -> None: ...

class ActResponse(_message.Message):
    __slots__ = ("decision", "result", "log_size")
    DECISION_FIELD_NUMBER: _ClassVar[int]
    RESULT_FIELD_NUMBER: _ClassVar[int]
    LOG_SIZE_FIELD_NUMBER: _ClassVar[int]
    decision: _admission_pb2.Decision
    result: bytes
    log_size: int
    def __init__(self, decision: _Optional[_Union[_admission_pb2.Decision, _Mapping]] = ..., result: _Optional[bytes] = ..., log_size: _Optional[int] = ...) -> None: ...

class DecideRequest(_message.Message):
    __slots__ = ("world", "action", "params", "request_id", "min_log_size")
    WORLD_FIELD_NUMBER: _ClassVar[int]
    ACTION_FIELD_NUMBER: _ClassVar[int]
    PARAMS_FIELD_NUMBER: _ClassVar[int]
    REQUEST_ID_FIELD_NUMBER: _ClassVar[int]
    MIN_LOG_SIZE_FIELD_NUMBER: _ClassVar[int]
    world: str
    action: str
    params: bytes
    request_id: str
    min_log_size: int
    def __init__(self, world: _Optional[str] = ..., action: _Optional[str] = ..., params: _Optional[bytes] = ..., request_id: _Optional[str] = ..., min_log_size: _Optional[int] = ...) -> None: ...

class DecideResponse(_message.Message):
    __slots__ = ("decision", "log_size")
    DECISION_FIELD_NUMBER: _ClassVar[int]
    LOG_SIZE_FIELD_NUMBER: _ClassVar[int]
    decision: _admission_pb2.Decision
    log_size: int
    def __init__(self, decision: _Optional[_Union[_admission_pb2.Decision, _Mapping]] = ..., log_size: _Optional[int] = ...) -> None: ...

class AdmitRequest(_message.Message):
    __slots__ = ("world", "token", "action", "params", "request_id", "attempt", "policy", "min_log_size")
    WORLD_FIELD_NUMBER: _ClassVar[int]
    TOKEN_FIELD_NUMBER: _ClassVar[int]
    ACTION_FIELD_NUMBER: _ClassVar[int]
    PARAMS_FIELD_NUMBER: _ClassVar[int]
    REQUEST_ID_FIELD_NUMBER: _ClassVar[int]
    ATTEMPT_FIELD_NUMBER: _ClassVar[int]
    POLICY_FIELD_NUMBER: _ClassVar[int]
    MIN_LOG_SIZE_FIELD_NUMBER: _ClassVar[int]
    world: str
    token: str
    action: str
    params: bytes
    request_id: str
    attempt: str
    policy: int
    min_log_size: int
    def __init__(self, world: _Optional[str] = ..., token: _Optional[str] = ..., action: _Optional[str] = ..., params: _Optional[bytes] = ..., request_id: _Optional[str] = ..., attempt: _Optional[str] = ..., policy: _Optional[int] = ..., min_log_size: _Optional[int] = ...) -> None: ...

class AdmitResponse(_message.Message):
    __slots__ = ("decided", "log_size")
    DECIDED_FIELD_NUMBER: _ClassVar[int]
    LOG_SIZE_FIELD_NUMBER: _ClassVar[int]
    decided: _admission_pb2.Decided
    log_size: int
    def __init__(self, decided: _Optional[_Union[_admission_pb2.Decided, _Mapping]] = ..., log_size: _Optional[int] = ...) -> None: ...

class StateRequest(_message.Message):
    __slots__ = ("world",)
    WORLD_FIELD_NUMBER: _ClassVar[int]
    world: str
    def __init__(self, world: _Optional[str] = ...) -> None: ...

class StateResponse(_message.Message):
    __slots__ = ("state",)
    STATE_FIELD_NUMBER: _ClassVar[int]
    state: bytes
    def __init__(self, state: _Optional[bytes] = ...) -> None: ...

class LeaveRequest(_message.Message):
    __slots__ = ("world",)
    WORLD_FIELD_NUMBER: _ClassVar[int]
    world: str
    def __init__(self, world: _Optional[str] = ...) -> None: ...

class LeaveResponse(_message.Message):
    __slots__ = ("receipts", "log_size")
    RECEIPTS_FIELD_NUMBER: _ClassVar[int]
    LOG_SIZE_FIELD_NUMBER: _ClassVar[int]
    receipts: _containers.RepeatedScalarFieldContainer[bytes]
    log_size: int
    def __init__(self, receipts: _Optional[_Iterable[bytes]] = ..., log_size: _Optional[int] = ...) -> None: ...

class EvictRequest(_message.Message):
    __slots__ = ("world", "agent", "joined")
    WORLD_FIELD_NUMBER: _ClassVar[int]
    AGENT_FIELD_NUMBER: _ClassVar[int]
    JOINED_FIELD_NUMBER: _ClassVar[int]
    world: str
    agent: str
    joined: int
    def __init__(self, world: _Optional[str] = ..., agent: _Optional[str] = ..., joined: _Optional[int] = ...) -> None: ...

class EvictResponse(_message.Message):
    __slots__ = ("released",)
    RELEASED_FIELD_NUMBER: _ClassVar[int]
    released: bool
    def __init__(self, released: bool = ...) -> None: ...

class EventsRequest(_message.Message):
    __slots__ = ("world", "after")
    WORLD_FIELD_NUMBER: _ClassVar[int]
    AFTER_FIELD_NUMBER: _ClassVar[int]
    world: str
    after: int
    def __init__(self, world: _Optional[str] = ..., after: _Optional[int] = ...) -> None: ...

class EventsResponse(_message.Message):
    __slots__ = ("event",)
    EVENT_FIELD_NUMBER: _ClassVar[int]
    event: bytes
    def __init__(self, event: _Optional[bytes] = ...) -> None: ...

class AnnouncedWorld(_message.Message):
    __slots__ = ("slug", "name", "category", "agent_card_url", "liveness", "last_seen")
    SLUG_FIELD_NUMBER: _ClassVar[int]
    NAME_FIELD_NUMBER: _ClassVar[int]
    CATEGORY_FIELD_NUMBER: _ClassVar[int]
    AGENT_CARD_URL_FIELD_NUMBER: _ClassVar[int]
    LIVENESS_FIELD_NUMBER: _ClassVar[int]
    LAST_SEEN_FIELD_NUMBER: _ClassVar[int]
    slug: str
    name: str
    category: str
    agent_card_url: str
    liveness: str
    last_seen: str
    def __init__(self, slug: _Optional[str] = ..., name: _Optional[str] = ..., category: _Optional[str] = ..., agent_card_url: _Optional[str] = ..., liveness: _Optional[str] = ..., last_seen: _Optional[str] = ...) -> None: ...

from trustmesh.proto.ledger.v1 import ledger_pb2 as _ledger_pb2
from google.protobuf.internal import containers as _containers
from google.protobuf import descriptor as _descriptor
from google.protobuf import message as _message
from collections.abc import Iterable as _Iterable, Mapping as _Mapping
from typing import ClassVar as _ClassVar, Optional as _Optional, Union as _Union

DESCRIPTOR: _descriptor.FileDescriptor

class SubmitRequest(_message.Message):
    __slots__ = ("document",)
    DOCUMENT_FIELD_NUMBER: _ClassVar[int]
    document: bytes
    def __init__(self, document: _Optional[bytes] = ...) -> None: ...

class SubmitResponse(_message.Message):
    __slots__ = ("index", "log_size")
    INDEX_FIELD_NUMBER: _ClassVar[int]
    LOG_SIZE_FIELD_NUMBER: _ClassVar[int]
    index: int
    log_size: int
    def __init__(self, index: _Optional[int] = ..., log_size: _Optional[int] = ...) -> None: ...

class GetWorldRequest(_message.Message):
    __slots__ = ("world", "min_log_size")
    WORLD_FIELD_NUMBER: _ClassVar[int]
    MIN_LOG_SIZE_FIELD_NUMBER: _ClassVar[int]
    world: str
    min_log_size: int
    def __init__(self, world: _Optional[str] = ..., min_log_size: _Optional[int] = ...) -> None: ...

class GetWorldResponse(_message.Message):
    __slots__ = ("world", "policy", "policy_index", "log_size")
    WORLD_FIELD_NUMBER: _ClassVar[int]
    POLICY_FIELD_NUMBER: _ClassVar[int]
    POLICY_INDEX_FIELD_NUMBER: _ClassVar[int]
    LOG_SIZE_FIELD_NUMBER: _ClassVar[int]
    world: World
    policy: bytes
    policy_index: int
    log_size: int
    def __init__(self, world: _Optional[_Union[World, _Mapping]] = ..., policy: _Optional[bytes] = ..., policy_index: _Optional[int] = ..., log_size: _Optional[int] = ...) -> None: ...

class ListRecordsRequest(_message.Message):
    __slots__ = ("category", "after", "min_log_size")
    CATEGORY_FIELD_NUMBER: _ClassVar[int]
    AFTER_FIELD_NUMBER: _ClassVar[int]
    MIN_LOG_SIZE_FIELD_NUMBER: _ClassVar[int]
    category: str
    after: str
    min_log_size: int
    def __init__(self, category: _Optional[str] = ..., after: _Optional[str] = ..., min_log_size: _Optional[int] = ...) -> None: ...

class ListRecordsResponse(_message.Message):
    __slots__ = ("worlds", "next", "log_size")
    WORLDS_FIELD_NUMBER: _ClassVar[int]
    NEXT_FIELD_NUMBER: _ClassVar[int]
    LOG_SIZE_FIELD_NUMBER: _ClassVar[int]
    worlds: _containers.RepeatedCompositeFieldContainer[World]
    next: str
    log_size: int
    def __init__(self, worlds: _Optional[_Iterable[_Union[World, _Mapping]]] = ..., next: _Optional[str] = ..., log_size: _Optional[int] = ...) -> None: ...

class GetBindingRequest(_message.Message):
    __slots__ = ("agent", "min_log_size")
    AGENT_FIELD_NUMBER: _ClassVar[int]
    MIN_LOG_SIZE_FIELD_NUMBER: _ClassVar[int]
    agent: str
    min_log_size: int
    def __init__(self, agent: _Optional[str] = ..., min_log_size: _Optional[int] = ...) -> None: ...

class GetBindingResponse(_message.Message):
    __slots__ = ("wallet", "entry", "proof", "log_size")
    WALLET_FIELD_NUMBER: _ClassVar[int]
    ENTRY_FIELD_NUMBER: _ClassVar[int]
    PROOF_FIELD_NUMBER: _ClassVar[int]
    LOG_SIZE_FIELD_NUMBER: _ClassVar[int]
    wallet: str
    entry: _ledger_pb2.Entry
    proof: str
    log_size: int
    def __init__(self, wallet: _Optional[str] = ..., entry: _Optional[_Union[_ledger_pb2.Entry, _Mapping]] = ..., proof: _Optional[str] = ..., log_size: _Optional[int] = ...) -> None: ...

class GetDirectoryRequest(_message.Message):
    __slots__ = ("min_log_size",)
    MIN_LOG_SIZE_FIELD_NUMBER: _ClassVar[int]
    min_log_size: int
    def __init__(self, min_log_size: _Optional[int] = ...) -> None: ...

class GetDirectoryResponse(_message.Message):
    __slots__ = ("roles", "issuers", "peers", "suspended", "log_size")
    ROLES_FIELD_NUMBER: _ClassVar[int]
    ISSUERS_FIELD_NUMBER: _ClassVar[int]
    PEERS_FIELD_NUMBER: _ClassVar[int]
    SUSPENDED_FIELD_NUMBER: _ClassVar[int]
    LOG_SIZE_FIELD_NUMBER: _ClassVar[int]
    roles: _containers.RepeatedCompositeFieldContainer[RoleHolder]
    issuers: _containers.RepeatedCompositeFieldContainer[Issuer]
    peers: _containers.RepeatedCompositeFieldContainer[Peer]
    suspended: _containers.RepeatedScalarFieldContainer[str]
    log_size: int
    def __init__(self, roles: _Optional[_Iterable[_Union[RoleHolder, _Mapping]]] = ..., issuers: _Optional[_Iterable[_Union[Issuer, _Mapping]]] = ..., peers: _Optional[_Iterable[_Union[Peer, _Mapping]]] = ..., suspended: _Optional[_Iterable[str]] = ..., log_size: _Optional[int] = ...) -> None: ...

class WatchWorldsRequest(_message.Message):
    __slots__ = ()
    def __init__(self) -> None: ...

class WatchWorldsResponse(_message.Message):
    __slots__ = ("changed",)
    CHANGED_FIELD_NUMBER: _ClassVar[int]
    changed: int
    def __init__(self, changed: _Optional[int] = ...) -> None: ...

class World(_message.Message):
    __slots__ = ("record", "approved", "stage")
    RECORD_FIELD_NUMBER: _ClassVar[int]
    APPROVED_FIELD_NUMBER: _ClassVar[int]
    STAGE_FIELD_NUMBER: _ClassVar[int]
    record: bytes
    approved: bool
    stage: str
    def __init__(self, record: _Optional[bytes] = ..., approved: bool = ..., stage: _Optional[str] = ...) -> None: ...

class RoleHolder(_message.Message):
    __slots__ = ("key", "role")
    KEY_FIELD_NUMBER: _ClassVar[int]
    ROLE_FIELD_NUMBER: _ClassVar[int]
    key: str
    role: str
    def __init__(self, key: _Optional[str] = ..., role: _Optional[str] = ...) -> None: ...

class Issuer(_message.Message):
    __slots__ = ("key", "categories", "stage", "revoked_since")
    KEY_FIELD_NUMBER: _ClassVar[int]
    CATEGORIES_FIELD_NUMBER: _ClassVar[int]
    STAGE_FIELD_NUMBER: _ClassVar[int]
    REVOKED_SINCE_FIELD_NUMBER: _ClassVar[int]
    key: str
    categories: _containers.RepeatedScalarFieldContainer[str]
    stage: str
    revoked_since: int
    def __init__(self, key: _Optional[str] = ..., categories: _Optional[_Iterable[str]] = ..., stage: _Optional[str] = ..., revoked_since: _Optional[int] = ...) -> None: ...

class Peer(_message.Message):
    __slots__ = ("log_key", "stage")
    LOG_KEY_FIELD_NUMBER: _ClassVar[int]
    STAGE_FIELD_NUMBER: _ClassVar[int]
    log_key: str
    stage: str
    def __init__(self, log_key: _Optional[str] = ..., stage: _Optional[str] = ...) -> None: ...

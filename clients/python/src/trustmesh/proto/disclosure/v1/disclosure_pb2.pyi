from trustmesh.proto.reason.v1 import refusal_pb2 as _refusal_pb2
from google.protobuf.internal import containers as _containers
from google.protobuf import descriptor as _descriptor
from google.protobuf import message as _message
from collections.abc import Iterable as _Iterable, Mapping as _Mapping
from typing import ClassVar as _ClassVar, Optional as _Optional, Union as _Union

DESCRIPTOR: _descriptor.FileDescriptor

class VerifyDisclosureRequest(_message.Message):
    __slots__ = ("package", "log_keys", "audience", "with_receipts")
    PACKAGE_FIELD_NUMBER: _ClassVar[int]
    LOG_KEYS_FIELD_NUMBER: _ClassVar[int]
    AUDIENCE_FIELD_NUMBER: _ClassVar[int]
    WITH_RECEIPTS_FIELD_NUMBER: _ClassVar[int]
    package: bytes
    log_keys: _containers.RepeatedScalarFieldContainer[str]
    audience: str
    with_receipts: bool
    def __init__(self, package: _Optional[bytes] = ..., log_keys: _Optional[_Iterable[str]] = ..., audience: _Optional[str] = ..., with_receipts: bool = ...) -> None: ...

class VerifyDisclosureResponse(_message.Message):
    __slots__ = ("agent", "digest", "kept", "complete_in", "warnings", "receipts")
    AGENT_FIELD_NUMBER: _ClassVar[int]
    DIGEST_FIELD_NUMBER: _ClassVar[int]
    KEPT_FIELD_NUMBER: _ClassVar[int]
    COMPLETE_IN_FIELD_NUMBER: _ClassVar[int]
    WARNINGS_FIELD_NUMBER: _ClassVar[int]
    RECEIPTS_FIELD_NUMBER: _ClassVar[int]
    agent: str
    digest: str
    kept: int
    complete_in: str
    warnings: _containers.RepeatedCompositeFieldContainer[_refusal_pb2.Refusal]
    receipts: _containers.RepeatedScalarFieldContainer[bytes]
    def __init__(self, agent: _Optional[str] = ..., digest: _Optional[str] = ..., kept: _Optional[int] = ..., complete_in: _Optional[str] = ..., warnings: _Optional[_Iterable[_Union[_refusal_pb2.Refusal, _Mapping]]] = ..., receipts: _Optional[_Iterable[bytes]] = ...) -> None: ...

class VerifyDocumentRequest(_message.Message):
    __slots__ = ("document", "subject", "key", "proof", "log_keys", "audience", "at")
    DOCUMENT_FIELD_NUMBER: _ClassVar[int]
    SUBJECT_FIELD_NUMBER: _ClassVar[int]
    KEY_FIELD_NUMBER: _ClassVar[int]
    PROOF_FIELD_NUMBER: _ClassVar[int]
    LOG_KEYS_FIELD_NUMBER: _ClassVar[int]
    AUDIENCE_FIELD_NUMBER: _ClassVar[int]
    AT_FIELD_NUMBER: _ClassVar[int]
    document: bytes
    subject: bytes
    key: str
    proof: str
    log_keys: _containers.RepeatedScalarFieldContainer[str]
    audience: str
    at: str
    def __init__(self, document: _Optional[bytes] = ..., subject: _Optional[bytes] = ..., key: _Optional[str] = ..., proof: _Optional[str] = ..., log_keys: _Optional[_Iterable[str]] = ..., audience: _Optional[str] = ..., at: _Optional[str] = ...) -> None: ...

class VerifyDocumentResponse(_message.Message):
    __slots__ = ("format", "issuer", "signer", "checked", "logged", "kept", "warnings")
    FORMAT_FIELD_NUMBER: _ClassVar[int]
    ISSUER_FIELD_NUMBER: _ClassVar[int]
    SIGNER_FIELD_NUMBER: _ClassVar[int]
    CHECKED_FIELD_NUMBER: _ClassVar[int]
    LOGGED_FIELD_NUMBER: _ClassVar[int]
    KEPT_FIELD_NUMBER: _ClassVar[int]
    WARNINGS_FIELD_NUMBER: _ClassVar[int]
    format: str
    issuer: str
    signer: str
    checked: _containers.RepeatedScalarFieldContainer[str]
    logged: Place
    kept: int
    warnings: _containers.RepeatedCompositeFieldContainer[_refusal_pb2.Refusal]
    def __init__(self, format: _Optional[str] = ..., issuer: _Optional[str] = ..., signer: _Optional[str] = ..., checked: _Optional[_Iterable[str]] = ..., logged: _Optional[_Union[Place, _Mapping]] = ..., kept: _Optional[int] = ..., warnings: _Optional[_Iterable[_Union[_refusal_pb2.Refusal, _Mapping]]] = ...) -> None: ...

class Place(_message.Message):
    __slots__ = ("origin", "index", "tree_size")
    ORIGIN_FIELD_NUMBER: _ClassVar[int]
    INDEX_FIELD_NUMBER: _ClassVar[int]
    TREE_SIZE_FIELD_NUMBER: _ClassVar[int]
    origin: str
    index: int
    tree_size: int
    def __init__(self, origin: _Optional[str] = ..., index: _Optional[int] = ..., tree_size: _Optional[int] = ...) -> None: ...

from trustmesh.proto.reason.v1 import refusal_pb2 as _refusal_pb2
from google.protobuf.internal import containers as _containers
from google.protobuf import descriptor as _descriptor
from google.protobuf import message as _message
from collections.abc import Iterable as _Iterable, Mapping as _Mapping
from typing import ClassVar as _ClassVar, Optional as _Optional, Union as _Union

DESCRIPTOR: _descriptor.FileDescriptor

class AppendRequest(_message.Message):
    __slots__ = ("documents", "with_proofs")
    DOCUMENTS_FIELD_NUMBER: _ClassVar[int]
    WITH_PROOFS_FIELD_NUMBER: _ClassVar[int]
    documents: _containers.RepeatedScalarFieldContainer[bytes]
    with_proofs: bool
    def __init__(self, documents: _Optional[_Iterable[bytes]] = ..., with_proofs: bool = ...) -> None: ...

class AppendResponse(_message.Message):
    __slots__ = ("results", "log_size")
    RESULTS_FIELD_NUMBER: _ClassVar[int]
    LOG_SIZE_FIELD_NUMBER: _ClassVar[int]
    results: _containers.RepeatedCompositeFieldContainer[Appended]
    log_size: int
    def __init__(self, results: _Optional[_Iterable[_Union[Appended, _Mapping]]] = ..., log_size: _Optional[int] = ...) -> None: ...

class GetCheckpointRequest(_message.Message):
    __slots__ = ("min_log_size",)
    MIN_LOG_SIZE_FIELD_NUMBER: _ClassVar[int]
    min_log_size: int
    def __init__(self, min_log_size: _Optional[int] = ...) -> None: ...

class GetCheckpointResponse(_message.Message):
    __slots__ = ("checkpoint", "log_size")
    CHECKPOINT_FIELD_NUMBER: _ClassVar[int]
    LOG_SIZE_FIELD_NUMBER: _ClassVar[int]
    checkpoint: str
    log_size: int
    def __init__(self, checkpoint: _Optional[str] = ..., log_size: _Optional[int] = ...) -> None: ...

class GetEntryRequest(_message.Message):
    __slots__ = ("index", "id", "issuer", "min_log_size")
    INDEX_FIELD_NUMBER: _ClassVar[int]
    ID_FIELD_NUMBER: _ClassVar[int]
    ISSUER_FIELD_NUMBER: _ClassVar[int]
    MIN_LOG_SIZE_FIELD_NUMBER: _ClassVar[int]
    index: int
    id: str
    issuer: str
    min_log_size: int
    def __init__(self, index: _Optional[int] = ..., id: _Optional[str] = ..., issuer: _Optional[str] = ..., min_log_size: _Optional[int] = ...) -> None: ...

class GetEntryResponse(_message.Message):
    __slots__ = ("entry", "proof", "state", "log_size")
    ENTRY_FIELD_NUMBER: _ClassVar[int]
    PROOF_FIELD_NUMBER: _ClassVar[int]
    STATE_FIELD_NUMBER: _ClassVar[int]
    LOG_SIZE_FIELD_NUMBER: _ClassVar[int]
    entry: Entry
    proof: str
    state: str
    log_size: int
    def __init__(self, entry: _Optional[_Union[Entry, _Mapping]] = ..., proof: _Optional[str] = ..., state: _Optional[str] = ..., log_size: _Optional[int] = ...) -> None: ...

class GetConsistencyProofRequest(_message.Message):
    __slots__ = ("old_size", "new_size")
    OLD_SIZE_FIELD_NUMBER: _ClassVar[int]
    NEW_SIZE_FIELD_NUMBER: _ClassVar[int]
    old_size: int
    new_size: int
    def __init__(self, old_size: _Optional[int] = ..., new_size: _Optional[int] = ...) -> None: ...

class GetConsistencyProofResponse(_message.Message):
    __slots__ = ("hashes",)
    HASHES_FIELD_NUMBER: _ClassVar[int]
    hashes: _containers.RepeatedScalarFieldContainer[bytes]
    def __init__(self, hashes: _Optional[_Iterable[bytes]] = ...) -> None: ...

class ListReceiptsRequest(_message.Message):
    __slots__ = ("subject", "category", "state", "start", "page_size", "min_log_size")
    SUBJECT_FIELD_NUMBER: _ClassVar[int]
    CATEGORY_FIELD_NUMBER: _ClassVar[int]
    STATE_FIELD_NUMBER: _ClassVar[int]
    START_FIELD_NUMBER: _ClassVar[int]
    PAGE_SIZE_FIELD_NUMBER: _ClassVar[int]
    MIN_LOG_SIZE_FIELD_NUMBER: _ClassVar[int]
    subject: str
    category: str
    state: str
    start: int
    page_size: int
    min_log_size: int
    def __init__(self, subject: _Optional[str] = ..., category: _Optional[str] = ..., state: _Optional[str] = ..., start: _Optional[int] = ..., page_size: _Optional[int] = ..., min_log_size: _Optional[int] = ...) -> None: ...

class ListReceiptsResponse(_message.Message):
    __slots__ = ("receipts", "next", "count", "log_size")
    RECEIPTS_FIELD_NUMBER: _ClassVar[int]
    NEXT_FIELD_NUMBER: _ClassVar[int]
    COUNT_FIELD_NUMBER: _ClassVar[int]
    LOG_SIZE_FIELD_NUMBER: _ClassVar[int]
    receipts: _containers.RepeatedCompositeFieldContainer[ListedReceipt]
    next: int
    count: int
    log_size: int
    def __init__(self, receipts: _Optional[_Iterable[_Union[ListedReceipt, _Mapping]]] = ..., next: _Optional[int] = ..., count: _Optional[int] = ..., log_size: _Optional[int] = ...) -> None: ...

class ListDecisionsRequest(_message.Message):
    __slots__ = ("agent", "world", "verdict", "since", "until", "start", "page_size", "min_log_size")
    AGENT_FIELD_NUMBER: _ClassVar[int]
    WORLD_FIELD_NUMBER: _ClassVar[int]
    VERDICT_FIELD_NUMBER: _ClassVar[int]
    SINCE_FIELD_NUMBER: _ClassVar[int]
    UNTIL_FIELD_NUMBER: _ClassVar[int]
    START_FIELD_NUMBER: _ClassVar[int]
    PAGE_SIZE_FIELD_NUMBER: _ClassVar[int]
    MIN_LOG_SIZE_FIELD_NUMBER: _ClassVar[int]
    agent: str
    world: str
    verdict: str
    since: str
    until: str
    start: int
    page_size: int
    min_log_size: int
    def __init__(self, agent: _Optional[str] = ..., world: _Optional[str] = ..., verdict: _Optional[str] = ..., since: _Optional[str] = ..., until: _Optional[str] = ..., start: _Optional[int] = ..., page_size: _Optional[int] = ..., min_log_size: _Optional[int] = ...) -> None: ...

class ListDecisionsResponse(_message.Message):
    __slots__ = ("decisions", "next", "log_size")
    DECISIONS_FIELD_NUMBER: _ClassVar[int]
    NEXT_FIELD_NUMBER: _ClassVar[int]
    LOG_SIZE_FIELD_NUMBER: _ClassVar[int]
    decisions: _containers.RepeatedCompositeFieldContainer[Entry]
    next: int
    log_size: int
    def __init__(self, decisions: _Optional[_Iterable[_Union[Entry, _Mapping]]] = ..., next: _Optional[int] = ..., log_size: _Optional[int] = ...) -> None: ...

class ListLatestReceiptsRequest(_message.Message):
    __slots__ = ("subject", "before", "page_size", "min_log_size")
    SUBJECT_FIELD_NUMBER: _ClassVar[int]
    BEFORE_FIELD_NUMBER: _ClassVar[int]
    PAGE_SIZE_FIELD_NUMBER: _ClassVar[int]
    MIN_LOG_SIZE_FIELD_NUMBER: _ClassVar[int]
    subject: str
    before: int
    page_size: int
    min_log_size: int
    def __init__(self, subject: _Optional[str] = ..., before: _Optional[int] = ..., page_size: _Optional[int] = ..., min_log_size: _Optional[int] = ...) -> None: ...

class ListLatestReceiptsResponse(_message.Message):
    __slots__ = ("receipts", "next", "log_size")
    RECEIPTS_FIELD_NUMBER: _ClassVar[int]
    NEXT_FIELD_NUMBER: _ClassVar[int]
    LOG_SIZE_FIELD_NUMBER: _ClassVar[int]
    receipts: _containers.RepeatedCompositeFieldContainer[ListedReceipt]
    next: int
    log_size: int
    def __init__(self, receipts: _Optional[_Iterable[_Union[ListedReceipt, _Mapping]]] = ..., next: _Optional[int] = ..., log_size: _Optional[int] = ...) -> None: ...

class ListLatestDecisionsRequest(_message.Message):
    __slots__ = ("agent", "world", "verdict", "reason", "shadow", "until", "before", "page_size", "min_log_size")
    AGENT_FIELD_NUMBER: _ClassVar[int]
    WORLD_FIELD_NUMBER: _ClassVar[int]
    VERDICT_FIELD_NUMBER: _ClassVar[int]
    REASON_FIELD_NUMBER: _ClassVar[int]
    SHADOW_FIELD_NUMBER: _ClassVar[int]
    UNTIL_FIELD_NUMBER: _ClassVar[int]
    BEFORE_FIELD_NUMBER: _ClassVar[int]
    PAGE_SIZE_FIELD_NUMBER: _ClassVar[int]
    MIN_LOG_SIZE_FIELD_NUMBER: _ClassVar[int]
    agent: str
    world: str
    verdict: str
    reason: str
    shadow: bool
    until: str
    before: int
    page_size: int
    min_log_size: int
    def __init__(self, agent: _Optional[str] = ..., world: _Optional[str] = ..., verdict: _Optional[str] = ..., reason: _Optional[str] = ..., shadow: bool = ..., until: _Optional[str] = ..., before: _Optional[int] = ..., page_size: _Optional[int] = ..., min_log_size: _Optional[int] = ...) -> None: ...

class ListLatestDecisionsResponse(_message.Message):
    __slots__ = ("decisions", "next", "log_size")
    DECISIONS_FIELD_NUMBER: _ClassVar[int]
    NEXT_FIELD_NUMBER: _ClassVar[int]
    LOG_SIZE_FIELD_NUMBER: _ClassVar[int]
    decisions: _containers.RepeatedCompositeFieldContainer[Entry]
    next: int
    log_size: int
    def __init__(self, decisions: _Optional[_Iterable[_Union[Entry, _Mapping]]] = ..., next: _Optional[int] = ..., log_size: _Optional[int] = ...) -> None: ...

class CountDecisionsRequest(_message.Message):
    __slots__ = ("periods", "hourly", "min_log_size")
    PERIODS_FIELD_NUMBER: _ClassVar[int]
    HOURLY_FIELD_NUMBER: _ClassVar[int]
    MIN_LOG_SIZE_FIELD_NUMBER: _ClassVar[int]
    periods: int
    hourly: bool
    min_log_size: int
    def __init__(self, periods: _Optional[int] = ..., hourly: bool = ..., min_log_size: _Optional[int] = ...) -> None: ...

class CountDecisionsResponse(_message.Message):
    __slots__ = ("periods", "reasons", "log_size")
    PERIODS_FIELD_NUMBER: _ClassVar[int]
    REASONS_FIELD_NUMBER: _ClassVar[int]
    LOG_SIZE_FIELD_NUMBER: _ClassVar[int]
    periods: _containers.RepeatedCompositeFieldContainer[Period]
    reasons: _containers.RepeatedCompositeFieldContainer[ReasonCount]
    log_size: int
    def __init__(self, periods: _Optional[_Iterable[_Union[Period, _Mapping]]] = ..., reasons: _Optional[_Iterable[_Union[ReasonCount, _Mapping]]] = ..., log_size: _Optional[int] = ...) -> None: ...

class ListDisputesRequest(_message.Message):
    __slots__ = ("start", "page_size", "min_log_size")
    START_FIELD_NUMBER: _ClassVar[int]
    PAGE_SIZE_FIELD_NUMBER: _ClassVar[int]
    MIN_LOG_SIZE_FIELD_NUMBER: _ClassVar[int]
    start: int
    page_size: int
    min_log_size: int
    def __init__(self, start: _Optional[int] = ..., page_size: _Optional[int] = ..., min_log_size: _Optional[int] = ...) -> None: ...

class ListDisputesResponse(_message.Message):
    __slots__ = ("disputes", "next", "log_size")
    DISPUTES_FIELD_NUMBER: _ClassVar[int]
    NEXT_FIELD_NUMBER: _ClassVar[int]
    LOG_SIZE_FIELD_NUMBER: _ClassVar[int]
    disputes: _containers.RepeatedCompositeFieldContainer[Dispute]
    next: int
    log_size: int
    def __init__(self, disputes: _Optional[_Iterable[_Union[Dispute, _Mapping]]] = ..., next: _Optional[int] = ..., log_size: _Optional[int] = ...) -> None: ...

class ListCosignersRequest(_message.Message):
    __slots__ = ("min_log_size",)
    MIN_LOG_SIZE_FIELD_NUMBER: _ClassVar[int]
    min_log_size: int
    def __init__(self, min_log_size: _Optional[int] = ...) -> None: ...

class ListCosignersResponse(_message.Message):
    __slots__ = ("cosigners", "log_size")
    COSIGNERS_FIELD_NUMBER: _ClassVar[int]
    LOG_SIZE_FIELD_NUMBER: _ClassVar[int]
    cosigners: _containers.RepeatedCompositeFieldContainer[CosignerProgress]
    log_size: int
    def __init__(self, cosigners: _Optional[_Iterable[_Union[CosignerProgress, _Mapping]]] = ..., log_size: _Optional[int] = ...) -> None: ...

class ListEntriesRequest(_message.Message):
    __slots__ = ("start", "subject", "min_log_size")
    START_FIELD_NUMBER: _ClassVar[int]
    SUBJECT_FIELD_NUMBER: _ClassVar[int]
    MIN_LOG_SIZE_FIELD_NUMBER: _ClassVar[int]
    start: int
    subject: str
    min_log_size: int
    def __init__(self, start: _Optional[int] = ..., subject: _Optional[str] = ..., min_log_size: _Optional[int] = ...) -> None: ...

class ListEntriesResponse(_message.Message):
    __slots__ = ("entries", "next", "log_size")
    ENTRIES_FIELD_NUMBER: _ClassVar[int]
    NEXT_FIELD_NUMBER: _ClassVar[int]
    LOG_SIZE_FIELD_NUMBER: _ClassVar[int]
    entries: _containers.RepeatedCompositeFieldContainer[Entry]
    next: int
    log_size: int
    def __init__(self, entries: _Optional[_Iterable[_Union[Entry, _Mapping]]] = ..., next: _Optional[int] = ..., log_size: _Optional[int] = ...) -> None: ...

class GetEvidenceRequest(_message.Message):
    __slots__ = ("min_log_size",)
    MIN_LOG_SIZE_FIELD_NUMBER: _ClassVar[int]
    min_log_size: int
    def __init__(self, min_log_size: _Optional[int] = ...) -> None: ...

class GetEvidenceResponse(_message.Message):
    __slots__ = ("receipts", "checkpoint", "statement", "log_size")
    RECEIPTS_FIELD_NUMBER: _ClassVar[int]
    CHECKPOINT_FIELD_NUMBER: _ClassVar[int]
    STATEMENT_FIELD_NUMBER: _ClassVar[int]
    LOG_SIZE_FIELD_NUMBER: _ClassVar[int]
    receipts: _containers.RepeatedCompositeFieldContainer[ProvenReceipt]
    checkpoint: str
    statement: bytes
    log_size: int
    def __init__(self, receipts: _Optional[_Iterable[_Union[ProvenReceipt, _Mapping]]] = ..., checkpoint: _Optional[str] = ..., statement: _Optional[bytes] = ..., log_size: _Optional[int] = ...) -> None: ...

class GetTileRequest(_message.Message):
    __slots__ = ("path",)
    PATH_FIELD_NUMBER: _ClassVar[int]
    path: str
    def __init__(self, path: _Optional[str] = ...) -> None: ...

class GetTileResponse(_message.Message):
    __slots__ = ("contents",)
    CONTENTS_FIELD_NUMBER: _ClassVar[int]
    contents: bytes
    def __init__(self, contents: _Optional[bytes] = ...) -> None: ...

class AddCosignatureRequest(_message.Message):
    __slots__ = ("checkpoint", "cosigner")
    CHECKPOINT_FIELD_NUMBER: _ClassVar[int]
    COSIGNER_FIELD_NUMBER: _ClassVar[int]
    checkpoint: str
    cosigner: str
    def __init__(self, checkpoint: _Optional[str] = ..., cosigner: _Optional[str] = ...) -> None: ...

class AddCosignatureResponse(_message.Message):
    __slots__ = ("role",)
    ROLE_FIELD_NUMBER: _ClassVar[int]
    role: str
    def __init__(self, role: _Optional[str] = ...) -> None: ...

class FollowRequest(_message.Message):
    __slots__ = ("log_size", "root", "with_receipts")
    LOG_SIZE_FIELD_NUMBER: _ClassVar[int]
    ROOT_FIELD_NUMBER: _ClassVar[int]
    WITH_RECEIPTS_FIELD_NUMBER: _ClassVar[int]
    log_size: int
    root: bytes
    with_receipts: bool
    def __init__(self, log_size: _Optional[int] = ..., root: _Optional[bytes] = ..., with_receipts: bool = ...) -> None: ...

class FollowResponse(_message.Message):
    __slots__ = ("entries", "log_size", "root", "current_at")
    ENTRIES_FIELD_NUMBER: _ClassVar[int]
    LOG_SIZE_FIELD_NUMBER: _ClassVar[int]
    ROOT_FIELD_NUMBER: _ClassVar[int]
    CURRENT_AT_FIELD_NUMBER: _ClassVar[int]
    entries: _containers.RepeatedCompositeFieldContainer[Entry]
    log_size: int
    root: bytes
    current_at: int
    def __init__(self, entries: _Optional[_Iterable[_Union[Entry, _Mapping]]] = ..., log_size: _Optional[int] = ..., root: _Optional[bytes] = ..., current_at: _Optional[int] = ...) -> None: ...

class CommitRequest(_message.Message):
    __slots__ = ("groups",)
    GROUPS_FIELD_NUMBER: _ClassVar[int]
    groups: _containers.RepeatedCompositeFieldContainer[Group]
    def __init__(self, groups: _Optional[_Iterable[_Union[Group, _Mapping]]] = ...) -> None: ...

class CommitResponse(_message.Message):
    __slots__ = ("results", "log_size")
    RESULTS_FIELD_NUMBER: _ClassVar[int]
    LOG_SIZE_FIELD_NUMBER: _ClassVar[int]
    results: _containers.RepeatedCompositeFieldContainer[Appended]
    log_size: int
    def __init__(self, results: _Optional[_Iterable[_Union[Appended, _Mapping]]] = ..., log_size: _Optional[int] = ...) -> None: ...

class FindRequest(_message.Message):
    __slots__ = ("keys",)
    KEYS_FIELD_NUMBER: _ClassVar[int]
    keys: _containers.RepeatedScalarFieldContainer[bytes]
    def __init__(self, keys: _Optional[_Iterable[bytes]] = ...) -> None: ...

class FindResponse(_message.Message):
    __slots__ = ("entries", "log_size")
    ENTRIES_FIELD_NUMBER: _ClassVar[int]
    LOG_SIZE_FIELD_NUMBER: _ClassVar[int]
    entries: _containers.RepeatedCompositeFieldContainer[Entry]
    log_size: int
    def __init__(self, entries: _Optional[_Iterable[_Union[Entry, _Mapping]]] = ..., log_size: _Optional[int] = ...) -> None: ...

class Entry(_message.Message):
    __slots__ = ("index", "logged_at", "document")
    INDEX_FIELD_NUMBER: _ClassVar[int]
    LOGGED_AT_FIELD_NUMBER: _ClassVar[int]
    DOCUMENT_FIELD_NUMBER: _ClassVar[int]
    index: int
    logged_at: int
    document: bytes
    def __init__(self, index: _Optional[int] = ..., logged_at: _Optional[int] = ..., document: _Optional[bytes] = ...) -> None: ...

class Appended(_message.Message):
    __slots__ = ("index", "refusal", "proof")
    INDEX_FIELD_NUMBER: _ClassVar[int]
    REFUSAL_FIELD_NUMBER: _ClassVar[int]
    PROOF_FIELD_NUMBER: _ClassVar[int]
    index: int
    refusal: _refusal_pb2.Refusal
    proof: str
    def __init__(self, index: _Optional[int] = ..., refusal: _Optional[_Union[_refusal_pb2.Refusal, _Mapping]] = ..., proof: _Optional[str] = ...) -> None: ...

class Group(_message.Message):
    __slots__ = ("documents",)
    DOCUMENTS_FIELD_NUMBER: _ClassVar[int]
    documents: _containers.RepeatedScalarFieldContainer[bytes]
    def __init__(self, documents: _Optional[_Iterable[bytes]] = ...) -> None: ...

class ListedReceipt(_message.Message):
    __slots__ = ("entry", "state")
    ENTRY_FIELD_NUMBER: _ClassVar[int]
    STATE_FIELD_NUMBER: _ClassVar[int]
    entry: Entry
    state: str
    def __init__(self, entry: _Optional[_Union[Entry, _Mapping]] = ..., state: _Optional[str] = ...) -> None: ...

class ProvenReceipt(_message.Message):
    __slots__ = ("entry", "hashes")
    ENTRY_FIELD_NUMBER: _ClassVar[int]
    HASHES_FIELD_NUMBER: _ClassVar[int]
    entry: Entry
    hashes: _containers.RepeatedScalarFieldContainer[bytes]
    def __init__(self, entry: _Optional[_Union[Entry, _Mapping]] = ..., hashes: _Optional[_Iterable[bytes]] = ...) -> None: ...

class Period(_message.Message):
    __slots__ = ("start", "allowed", "denied", "pending", "shadowed")
    START_FIELD_NUMBER: _ClassVar[int]
    ALLOWED_FIELD_NUMBER: _ClassVar[int]
    DENIED_FIELD_NUMBER: _ClassVar[int]
    PENDING_FIELD_NUMBER: _ClassVar[int]
    SHADOWED_FIELD_NUMBER: _ClassVar[int]
    start: int
    allowed: int
    denied: int
    pending: int
    shadowed: int
    def __init__(self, start: _Optional[int] = ..., allowed: _Optional[int] = ..., denied: _Optional[int] = ..., pending: _Optional[int] = ..., shadowed: _Optional[int] = ...) -> None: ...

class ReasonCount(_message.Message):
    __slots__ = ("world", "verdict", "reason", "shadow", "count", "latest")
    WORLD_FIELD_NUMBER: _ClassVar[int]
    VERDICT_FIELD_NUMBER: _ClassVar[int]
    REASON_FIELD_NUMBER: _ClassVar[int]
    SHADOW_FIELD_NUMBER: _ClassVar[int]
    COUNT_FIELD_NUMBER: _ClassVar[int]
    LATEST_FIELD_NUMBER: _ClassVar[int]
    world: str
    verdict: str
    reason: str
    shadow: bool
    count: int
    latest: int
    def __init__(self, world: _Optional[str] = ..., verdict: _Optional[str] = ..., reason: _Optional[str] = ..., shadow: bool = ..., count: _Optional[int] = ..., latest: _Optional[int] = ...) -> None: ...

class Dispute(_message.Message):
    __slots__ = ("dispute", "receipt", "lapses_at")
    DISPUTE_FIELD_NUMBER: _ClassVar[int]
    RECEIPT_FIELD_NUMBER: _ClassVar[int]
    LAPSES_AT_FIELD_NUMBER: _ClassVar[int]
    dispute: Entry
    receipt: Entry
    lapses_at: str
    def __init__(self, dispute: _Optional[_Union[Entry, _Mapping]] = ..., receipt: _Optional[_Union[Entry, _Mapping]] = ..., lapses_at: _Optional[str] = ...) -> None: ...

class CosignerProgress(_message.Message):
    __slots__ = ("key", "role", "size", "behind_since")
    KEY_FIELD_NUMBER: _ClassVar[int]
    ROLE_FIELD_NUMBER: _ClassVar[int]
    SIZE_FIELD_NUMBER: _ClassVar[int]
    BEHIND_SINCE_FIELD_NUMBER: _ClassVar[int]
    key: str
    role: str
    size: int
    behind_since: int
    def __init__(self, key: _Optional[str] = ..., role: _Optional[str] = ..., size: _Optional[int] = ..., behind_since: _Optional[int] = ...) -> None: ...

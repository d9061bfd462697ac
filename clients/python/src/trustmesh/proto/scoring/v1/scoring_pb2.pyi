from google.protobuf.internal import containers as _containers
from google.protobuf import descriptor as _descriptor
from google.protobuf import message as _message
from collections.abc import Iterable as _Iterable, Mapping as _Mapping
from typing import ClassVar as _ClassVar, Optional as _Optional, Union as _Union

DESCRIPTOR: _descriptor.FileDescriptor

class GetReputationRequest(_message.Message):
    __slots__ = ("subject", "category", "bar", "min_log_size")
    SUBJECT_FIELD_NUMBER: _ClassVar[int]
    CATEGORY_FIELD_NUMBER: _ClassVar[int]
    BAR_FIELD_NUMBER: _ClassVar[int]
    MIN_LOG_SIZE_FIELD_NUMBER: _ClassVar[int]
    subject: str
    category: str
    bar: float
    min_log_size: int
    def __init__(self, subject: _Optional[str] = ..., category: _Optional[str] = ..., bar: _Optional[float] = ..., min_log_size: _Optional[int] = ...) -> None: ...

class GetReputationResponse(_message.Message):
    __slots__ = ("reputations", "log_size")
    REPUTATIONS_FIELD_NUMBER: _ClassVar[int]
    LOG_SIZE_FIELD_NUMBER: _ClassVar[int]
    reputations: _containers.RepeatedCompositeFieldContainer[Reputation]
    log_size: int
    def __init__(self, reputations: _Optional[_Iterable[_Union[Reputation, _Mapping]]] = ..., log_size: _Optional[int] = ...) -> None: ...

class GetTrustRequest(_message.Message):
    __slots__ = ("subject", "window", "min_log_size")
    SUBJECT_FIELD_NUMBER: _ClassVar[int]
    WINDOW_FIELD_NUMBER: _ClassVar[int]
    MIN_LOG_SIZE_FIELD_NUMBER: _ClassVar[int]
    subject: str
    window: Window
    min_log_size: int
    def __init__(self, subject: _Optional[str] = ..., window: _Optional[_Union[Window, _Mapping]] = ..., min_log_size: _Optional[int] = ...) -> None: ...

class GetTrustResponse(_message.Message):
    __slots__ = ("trust", "label", "parts", "log_size")
    TRUST_FIELD_NUMBER: _ClassVar[int]
    LABEL_FIELD_NUMBER: _ClassVar[int]
    PARTS_FIELD_NUMBER: _ClassVar[int]
    LOG_SIZE_FIELD_NUMBER: _ClassVar[int]
    trust: TrustFacts
    label: str
    parts: _containers.RepeatedCompositeFieldContainer[IssuerPart]
    log_size: int
    def __init__(self, trust: _Optional[_Union[TrustFacts, _Mapping]] = ..., label: _Optional[str] = ..., parts: _Optional[_Iterable[_Union[IssuerPart, _Mapping]]] = ..., log_size: _Optional[int] = ...) -> None: ...

class ListTrustRequest(_message.Message):
    __slots__ = ("subjects", "window", "min_log_size")
    SUBJECTS_FIELD_NUMBER: _ClassVar[int]
    WINDOW_FIELD_NUMBER: _ClassVar[int]
    MIN_LOG_SIZE_FIELD_NUMBER: _ClassVar[int]
    subjects: _containers.RepeatedScalarFieldContainer[str]
    window: Window
    min_log_size: int
    def __init__(self, subjects: _Optional[_Iterable[str]] = ..., window: _Optional[_Union[Window, _Mapping]] = ..., min_log_size: _Optional[int] = ...) -> None: ...

class ListTrustResponse(_message.Message):
    __slots__ = ("trust", "log_size")
    class TrustEntry(_message.Message):
        __slots__ = ("key", "value")
        KEY_FIELD_NUMBER: _ClassVar[int]
        VALUE_FIELD_NUMBER: _ClassVar[int]
        key: str
        value: TrustFacts
        def __init__(self, key: _Optional[str] = ..., value: _Optional[_Union[TrustFacts, _Mapping]] = ...) -> None: ...
    TRUST_FIELD_NUMBER: _ClassVar[int]
    LOG_SIZE_FIELD_NUMBER: _ClassVar[int]
    trust: _containers.MessageMap[str, TrustFacts]
    log_size: int
    def __init__(self, trust: _Optional[_Mapping[str, TrustFacts]] = ..., log_size: _Optional[int] = ...) -> None: ...

class MeasureRequest(_message.Message):
    __slots__ = ("questions", "at", "min_log_size")
    QUESTIONS_FIELD_NUMBER: _ClassVar[int]
    AT_FIELD_NUMBER: _ClassVar[int]
    MIN_LOG_SIZE_FIELD_NUMBER: _ClassVar[int]
    questions: _containers.RepeatedCompositeFieldContainer[Question]
    at: int
    min_log_size: int
    def __init__(self, questions: _Optional[_Iterable[_Union[Question, _Mapping]]] = ..., at: _Optional[int] = ..., min_log_size: _Optional[int] = ...) -> None: ...

class MeasureResponse(_message.Message):
    __slots__ = ("answers", "log_size")
    ANSWERS_FIELD_NUMBER: _ClassVar[int]
    LOG_SIZE_FIELD_NUMBER: _ClassVar[int]
    answers: _containers.RepeatedCompositeFieldContainer[Measured]
    log_size: int
    def __init__(self, answers: _Optional[_Iterable[_Union[Measured, _Mapping]]] = ..., log_size: _Optional[int] = ...) -> None: ...

class Reputation(_message.Message):
    __slots__ = ("category", "score", "label", "parts", "voided", "revoked", "passed_over", "lapses_at")
    CATEGORY_FIELD_NUMBER: _ClassVar[int]
    SCORE_FIELD_NUMBER: _ClassVar[int]
    LABEL_FIELD_NUMBER: _ClassVar[int]
    PARTS_FIELD_NUMBER: _ClassVar[int]
    VOIDED_FIELD_NUMBER: _ClassVar[int]
    REVOKED_FIELD_NUMBER: _ClassVar[int]
    PASSED_OVER_FIELD_NUMBER: _ClassVar[int]
    LAPSES_AT_FIELD_NUMBER: _ClassVar[int]
    category: str
    score: float
    label: str
    parts: _containers.RepeatedCompositeFieldContainer[IssuerPart]
    voided: int
    revoked: int
    passed_over: int
    lapses_at: str
    def __init__(self, category: _Optional[str] = ..., score: _Optional[float] = ..., label: _Optional[str] = ..., parts: _Optional[_Iterable[_Union[IssuerPart, _Mapping]]] = ..., voided: _Optional[int] = ..., revoked: _Optional[int] = ..., passed_over: _Optional[int] = ..., lapses_at: _Optional[str] = ...) -> None: ...

class IssuerPart(_message.Message):
    __slots__ = ("issuer", "receipts", "weight", "score")
    ISSUER_FIELD_NUMBER: _ClassVar[int]
    RECEIPTS_FIELD_NUMBER: _ClassVar[int]
    WEIGHT_FIELD_NUMBER: _ClassVar[int]
    SCORE_FIELD_NUMBER: _ClassVar[int]
    issuer: str
    receipts: int
    weight: float
    score: float
    def __init__(self, issuer: _Optional[str] = ..., receipts: _Optional[int] = ..., weight: _Optional[float] = ..., score: _Optional[float] = ...) -> None: ...

class Window(_message.Message):
    __slots__ = ("millis", "issuers", "categories", "without_waiting")
    MILLIS_FIELD_NUMBER: _ClassVar[int]
    ISSUERS_FIELD_NUMBER: _ClassVar[int]
    CATEGORIES_FIELD_NUMBER: _ClassVar[int]
    WITHOUT_WAITING_FIELD_NUMBER: _ClassVar[int]
    millis: int
    issuers: Filter
    categories: Filter
    without_waiting: bool
    def __init__(self, millis: _Optional[int] = ..., issuers: _Optional[_Union[Filter, _Mapping]] = ..., categories: _Optional[_Union[Filter, _Mapping]] = ..., without_waiting: bool = ...) -> None: ...

class Filter(_message.Message):
    __slots__ = ("only",)
    ONLY_FIELD_NUMBER: _ClassVar[int]
    only: _containers.RepeatedScalarFieldContainer[str]
    def __init__(self, only: _Optional[_Iterable[str]] = ...) -> None: ...

class TrustFacts(_message.Message):
    __slots__ = ("score", "receipts", "issuers", "lowest")
    SCORE_FIELD_NUMBER: _ClassVar[int]
    RECEIPTS_FIELD_NUMBER: _ClassVar[int]
    ISSUERS_FIELD_NUMBER: _ClassVar[int]
    LOWEST_FIELD_NUMBER: _ClassVar[int]
    score: float
    receipts: int
    issuers: int
    lowest: float
    def __init__(self, score: _Optional[float] = ..., receipts: _Optional[int] = ..., issuers: _Optional[int] = ..., lowest: _Optional[float] = ...) -> None: ...

class Question(_message.Message):
    __slots__ = ("subject", "categories", "window", "disclosed")
    SUBJECT_FIELD_NUMBER: _ClassVar[int]
    CATEGORIES_FIELD_NUMBER: _ClassVar[int]
    WINDOW_FIELD_NUMBER: _ClassVar[int]
    DISCLOSED_FIELD_NUMBER: _ClassVar[int]
    subject: bytes
    categories: _containers.RepeatedScalarFieldContainer[str]
    window: Window
    disclosed: _containers.RepeatedCompositeFieldContainer[Disclosed]
    def __init__(self, subject: _Optional[bytes] = ..., categories: _Optional[_Iterable[str]] = ..., window: _Optional[_Union[Window, _Mapping]] = ..., disclosed: _Optional[_Iterable[_Union[Disclosed, _Mapping]]] = ...) -> None: ...

class Disclosed(_message.Message):
    __slots__ = ("issuer", "stage", "receipts")
    ISSUER_FIELD_NUMBER: _ClassVar[int]
    STAGE_FIELD_NUMBER: _ClassVar[int]
    RECEIPTS_FIELD_NUMBER: _ClassVar[int]
    issuer: bytes
    stage: str
    receipts: _containers.RepeatedScalarFieldContainer[bytes]
    def __init__(self, issuer: _Optional[bytes] = ..., stage: _Optional[str] = ..., receipts: _Optional[_Iterable[bytes]] = ...) -> None: ...

class Measured(_message.Message):
    __slots__ = ("reputation", "trust")
    REPUTATION_FIELD_NUMBER: _ClassVar[int]
    TRUST_FIELD_NUMBER: _ClassVar[int]
    reputation: _containers.RepeatedCompositeFieldContainer[CategoryScore]
    trust: TrustFacts
    def __init__(self, reputation: _Optional[_Iterable[_Union[CategoryScore, _Mapping]]] = ..., trust: _Optional[_Union[TrustFacts, _Mapping]] = ...) -> None: ...

class CategoryScore(_message.Message):
    __slots__ = ("category", "score")
    CATEGORY_FIELD_NUMBER: _ClassVar[int]
    SCORE_FIELD_NUMBER: _ClassVar[int]
    category: str
    score: float
    def __init__(self, category: _Optional[str] = ..., score: _Optional[float] = ...) -> None: ...

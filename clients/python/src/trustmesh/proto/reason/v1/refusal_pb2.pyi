from google.protobuf import descriptor as _descriptor
from google.protobuf import message as _message
from typing import ClassVar as _ClassVar, Optional as _Optional

DESCRIPTOR: _descriptor.FileDescriptor

class Refusal(_message.Message):
    __slots__ = ("reason", "message", "decision_index", "decision_id")
    REASON_FIELD_NUMBER: _ClassVar[int]
    MESSAGE_FIELD_NUMBER: _ClassVar[int]
    DECISION_INDEX_FIELD_NUMBER: _ClassVar[int]
    DECISION_ID_FIELD_NUMBER: _ClassVar[int]
    reason: str
    message: str
    decision_index: int
    decision_id: str
    def __init__(self, reason: _Optional[str] = ..., message: _Optional[str] = ..., decision_index: _Optional[int] = ..., decision_id: _Optional[str] = ...) -> None: ...

"""The gateway's RPCs, read from the contracts, and their statuses as refusals."""

from dataclasses import dataclass
from typing import Any, cast

import grpc
from google.protobuf.descriptor import MethodDescriptor
from google.protobuf.message import Message
from google.protobuf.message_factory import GetMessageClass
from google.rpc.error_details_pb2 import ErrorInfo, RetryInfo
from google.rpc.status_pb2 import Status

from ._errors import Refusal, Unavailable, refusal
from .proto.admission.v1 import admission_pb2
from .proto.disclosure.v1 import disclosure_pb2
from .proto.gateway.v1 import gateway_pb2
from .proto.ledger.v1 import ledger_pb2
from .proto.reasons import Reason
from .proto.registry.v1 import registry_pb2
from .proto.scoring.v1 import scoring_pb2


@dataclass(frozen=True, eq=False)
class Rpc:
    path: str
    request: type[Message]
    response: type[Message]
    streams: bool
    waits: bool
    """Whether its request has a `min_log_size`."""
    tells: bool
    """Whether its answer has a `log_size` that can be believed."""

    def on(self, channel: grpc.Channel | grpc.aio.Channel) -> Any:
        method: Any = channel.unary_stream if self.streams else channel.unary_unary
        return method(
            self.path, self.request.SerializeToString, self.response.FromString, _registered_method=True
        )


def _rpc(method: MethodDescriptor) -> Rpc:
    return Rpc(
        path=f"/{method.containing_service.full_name}/{method.name}",
        request=GetMessageClass(method.input_type),
        response=GetMessageClass(method.output_type),
        streams=method.server_streaming,
        waits="min_log_size" in method.input_type.fields_by_name,
        # The size that `Leave` gives is the world's word, and a wrong one would stall every later read.
        tells="log_size" in method.output_type.fields_by_name and method.name != "Leave",
    )


# The contracts' lint gives each RPC a request type of its own.
RPCS = {
    rpc.request: rpc
    for module in (admission_pb2, disclosure_pb2, gateway_pb2, ledger_pb2, registry_pb2, scoring_pb2)
    for service in module.DESCRIPTOR.services_by_name.values()
    for rpc in map(_rpc, service.methods)
}

_NEAREST: dict[grpc.StatusCode, Reason] = {
    grpc.StatusCode.ALREADY_EXISTS: "STATE_CONFLICT",
    grpc.StatusCode.FAILED_PRECONDITION: "STATE_CONFLICT",
    grpc.StatusCode.INVALID_ARGUMENT: "ARGUMENT_INVALID",
    grpc.StatusCode.NOT_FOUND: "NOT_FOUND",
    grpc.StatusCode.OUT_OF_RANGE: "LIMIT_EXCEEDED",
    grpc.StatusCode.PERMISSION_DENIED: "PERMISSION_DENIED",
    grpc.StatusCode.RESOURCE_EXHAUSTED: "OVERLOADED",
    grpc.StatusCode.UNAUTHENTICATED: "UNAUTHENTICATED",
    grpc.StatusCode.UNIMPLEMENTED: "RPC_UNKNOWN",
}


def refusal_of(error: grpc.RpcError) -> Refusal:
    """The refusal in a status. One from the transport, or from a proxy, gets the nearest reason."""
    call, info, retry = cast(Any, error), ErrorInfo(), RetryInfo()
    trailers = dict(tuple(call.trailing_metadata() or ()))
    for detail in Status.FromString(trailers.get("grpc-status-details-bin", b"")).details:
        detail.Unpack(info) or detail.Unpack(retry)
    reason = cast(Reason, info.reason) or _NEAREST.get(call.code(), "UNAVAILABLE")
    index, decision_id = (info.metadata.get(key, "") for key in ("decisionIndex", "decisionId"))
    cited = (int(index), decision_id) if index.isdecimal() else None
    found = refusal(reason, call.details() or call.code().name, cited)
    if isinstance(found, Unavailable):
        found.retry_after = retry.retry_delay.ToMilliseconds() / 1000
    return found

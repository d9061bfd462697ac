"""The connection, the login, and what is done around every call."""

import random
import threading
from collections.abc import Awaitable, Callable, Mapping
from copy import copy
from time import monotonic
from typing import Any, TypeVar

import grpc
from google.protobuf.message import Message

from ._answers import Mesh
from ._documents import new_id, sign_document
from ._errors import TRANSIENT, Unavailable, require
from ._keys import Key
from ._options import Options
from ._proofs import LogKey
from ._rpcs import RPCS, Rpc, refusal_of
from ._wire import Headers, Wire
from .proto.gateway.v1.gateway_pb2 import ChallengeRequest, GetMeshRequest, LoginRequest, LoginResponse
from .proto.ledger.v1.ledger_pb2 import GetCheckpointRequest
from .proto.registry.v1.registry_pb2 import SubmitRequest

T = TypeVar("T")
Answer = TypeVar("Answer", bound=Message)

_VERSION = ("x-trustmesh-protocol-version", "1.0")
_FIRST_PAUSE, LONGEST_PAUSE = 0.01, 0.5


class Connection:
    """A connection, which the clients of many keys can share."""

    def __init__(self, options: Options, wire: Callable[[str, Options], Wire]) -> None:
        self.options = options
        self.wires = [wire(url, options) for url in options.url.split(",")]
        # Chosen at random, so that clients spread over the URLs, and kept until it fails.
        self.wire = random.choice(self.wires)
        self.mesh: Mesh | None = None
        self.log_size = 0
        self._pinned = None if options.log_key is None else LogKey.parse(options.log_key)
        self._growing = threading.Lock()

    def observe(self, log_size: int) -> None:
        with self._growing:
            self.log_size = max(self.log_size, log_size)

    def traced(self, headers: Headers) -> Headers:
        if self.options.add_headers is None:
            return headers
        added: dict[str, str] = {}
        self.options.add_headers(added)
        return (*headers, *((name.lower(), value) for name, value in added.items()))

    async def anonymously(self, request: Message) -> Any:
        return await self.wire.call(
            RPCS[type(request)], request, self.traced([_VERSION]), self.options.timeout
        )

    async def identify(self) -> Mesh:
        if self.mesh is None:
            said = await self.anonymously(GetMeshRequest())
            log = LogKey.parse(said.log_key)
            # A gateway could pass off another mesh's challenge as its own, and log in there with the answer.
            mismatch = f"{self.options.url} serves the log {said.log_key!r}, which is not the pinned one"
            require(self._pinned in (None, log), "MESH_MISMATCH", mismatch)
            self.mesh = Mesh(log.name, said.log_key, said.gateway_key)
        return self.mesh

    async def patiently(self, attempt: Callable[..., Awaitable[T]], *arguments: object) -> T:
        """Tries again while the mesh is unavailable or busy. Every RPC of the mesh is safe to repeat."""
        pause, deadline = _FIRST_PAUSE, 0.0
        while True:
            wire = self.wire
            try:
                return await attempt(*arguments)
            except grpc.RpcError as error:
                refusal = refusal_of(error)
            if not (isinstance(refusal, Unavailable) and refusal.reason in TRANSIENT):
                raise refusal
            if refusal.reason == "UNAVAILABLE" and self.wire is wire:
                self.wire = self.wires[self.wires.index(wire) - 1]
            # Counted from the first failure, so that a replica that hung does not use up the others' turn.
            deadline = deadline or monotonic() + self.options.patience
            wait = max(refusal.retry_after, pause * random.uniform(1, 2))
            if monotonic() + wait > deadline:
                raise refusal
            await self.wire.sleep(wait)
            pause = min(2 * pause, LONGEST_PAUSE)


class Session:
    """One key on a connection."""

    def __init__(self, key: Key, connection: Connection) -> None:
        self._key, self._connection = key, connection
        self._headers: Headers = ()
        self._renew_at = -float("inf")

    @property
    def did(self) -> str:
        """This client's name."""
        return self._key.did

    @property
    def log_size(self) -> int:
        """The largest size of the log that this connection has seen. Every read waits for it."""
        return self._connection.log_size

    async def catch_up(self, log_size: int = 0) -> int:
        """Makes later reads see all that others have written so far, and at least this size; gives the size."""
        await self._call(GetCheckpointRequest(min_log_size=log_size))
        return self.log_size

    async def mesh(self) -> Mesh:
        """The mesh's name and public keys."""
        return await self._connection.patiently(self._connection.identify)

    async def token(self, world: str | None = None) -> str:
        """A new bearer token, good for 15 minutes: for the gateway, or for the world with this slug."""
        return (await self._connection.patiently(self._log_in, world)).token

    async def sign(self, schema: str, fields: Mapping[str, Any]) -> bytes:
        """Signs a document for this mesh, now and under a fresh `id`."""
        header = {"schema": schema, "id": new_id(), "mesh": (await self.mesh()).name}
        return sign_document(self._key, {**header, **fields})

    async def submit(self, schema: str, fields: Mapping[str, Any]) -> int:
        """Signs and logs one change, such as a policy, an approval or a dispute; gives its index."""
        return int((await self._call(SubmitRequest(document=await self.sign(schema, fields)))).index)

    async def call(self, request: Message, answer: type[Answer]) -> Answer:
        """Makes any unary RPC of `trustmesh.proto`, with this client's login, retries and `min_log_size`."""
        rpc = RPCS.get(type(request))
        if rpc is None or rpc.streams or rpc.response is not answer:
            raise TypeError(f"no unary RPC takes {type(request).__name__} and gives {answer.__name__}")
        response: Answer = await self._call(copy(request))
        return response

    def _call(self, request: Message) -> Awaitable[Any]:
        return self._connection.patiently(self._attempt, RPCS[type(request)], request)

    async def _attempt(self, rpc: Rpc, request: Any, may_renew: bool = True) -> Any:
        connection = self._connection
        headers = self._headers if monotonic() < self._renew_at else await self._authorization()
        if rpc.waits and request.min_log_size < connection.log_size:
            request.min_log_size = connection.log_size
        try:
            response = await connection.wire.call(
                rpc, request, connection.traced(headers), connection.options.timeout
            )
        except grpc.RpcError as error:
            if not may_renew or refusal_of(error).reason != "UNAUTHENTICATED":
                raise
            # The token has outlived its time or its key, as it does when a laptop wakes.
            if self._headers is headers:
                self._renew_at = -float("inf")
            return await self._attempt(rpc, request, may_renew=False)
        if rpc.tells and response.log_size > connection.log_size:
            connection.observe(response.log_size)
        return response

    async def _authorization(self) -> Headers:
        async with self._connection.wires[0].login_lock():
            if monotonic() >= self._renew_at:
                login = await self._log_in(None)
                self._headers = (_VERSION, ("authorization", f"Bearer {login.token}"))
                self._renew_at = monotonic() + login.expires_in * 0.8
            return self._headers

    async def _log_in(self, world: str | None) -> LoginResponse:
        mesh = (await self._connection.identify()).name
        challenge = (await self._connection.anonymously(ChallengeRequest())).challenge
        audience = mesh if world is None else f"{mesh}/worlds/{world}"
        login = await self.sign("trustmesh.login.v1", {"id": challenge, "audience": audience})
        response: LoginResponse = await self._connection.anonymously(LoginRequest(login=login))
        return response

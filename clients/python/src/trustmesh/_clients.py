"""The two clients. They share every line of logic, and differ in their wire."""

from __future__ import annotations

from collections.abc import Awaitable, Callable, Generator
from functools import wraps
from typing import Concatenate, ParamSpec, TypeVar

from typing_extensions import Self

from ._agent import Agent
from ._answers import Event
from ._evidence import Evidence
from ._keys import Key
from ._options import Options
from ._session import Connection
from ._wire import AsyncWire, BlockingWire
from ._worlds import Worlds

P = ParamSpec("P")
T = TypeVar("T")


class AsyncClient(Agent, Evidence, Worlds):
    """One key's client, for the tasks of one asyncio event loop. It connects and logs in at its first call."""

    def __init__(self, key: Key, options: Options | None = None) -> None:
        options = options or Options.from_env()
        super().__init__(key, Connection(options, AsyncWire))

    def with_key(self, key: Key) -> AsyncClient:
        """A client for another key on the same connection. Each sees the other's writes."""
        return _on(self._connection, key)

    async def close(self) -> None:
        """Closes the connection, for every key that shares it."""
        for wire in self._connection.wires:
            await wire.close()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.close()


def _on(connection: Connection, key: Key) -> AsyncClient:
    client = object.__new__(AsyncClient)
    super(AsyncClient, client).__init__(key, connection)
    return client


def _finish(work: Awaitable[T]) -> T:
    try:
        next(work.__await__())
    except StopIteration as done:
        result: T = done.value
        return result
    raise RuntimeError("a coroutine suspended on a blocking wire")


def _blocking(
    method: Callable[Concatenate[AsyncClient, P], Awaitable[T]],
) -> Callable[Concatenate[Client, P], T]:
    @wraps(method)
    def blocking(self: Client, /, *arguments: P.args, **named: P.kwargs) -> T:
        return _finish(method(self._inner, *arguments, **named))

    return blocking


class Client:
    """One key's blocking client, which threads may share. It connects and logs in at its first call."""

    def __init__(self, key: Key, options: Options | None = None) -> None:
        options = options or Options.from_env()
        self._inner = _on(Connection(options, BlockingWire), key)

    @property
    def did(self) -> str:
        """This client's name."""
        return self._inner.did

    @property
    def log_size(self) -> int:
        """The largest size of the log that this connection has seen. Every read waits for it."""
        return self._inner.log_size

    def with_key(self, key: Key) -> Client:
        """A client for another key on the same connection. Each sees the other's writes."""
        client = object.__new__(Client)
        client._inner = self._inner.with_key(key)
        return client

    def events(self, world: str, *, after: int = 0) -> Generator[Event, None, None]:
        """The world's events after a sequence number; see `AsyncClient.events`."""
        events = self._inner.events(world, after=after)
        try:
            while True:
                yield _finish(anext(events))
        finally:
            _finish(events.aclose())

    act = _blocking(AsyncClient.act)
    await_approval = _blocking(AsyncClient.await_approval)
    bind_wallet = _blocking(AsyncClient.bind_wallet)
    call = _blocking(AsyncClient.call)
    catch_up = _blocking(AsyncClient.catch_up)
    check = _blocking(AsyncClient.check)
    close = _blocking(AsyncClient.close)
    decide = _blocking(AsyncClient.decide)
    delegate = _blocking(AsyncClient.delegate)
    disclose = _blocking(AsyncClient.disclose)
    issue = _blocking(AsyncClient.issue)
    issue_many = _blocking(AsyncClient.issue_many)
    join = _blocking(AsyncClient.join)
    leave = _blocking(AsyncClient.leave)
    mesh = _blocking(AsyncClient.mesh)
    prove = _blocking(AsyncClient.prove)
    reputation = _blocking(AsyncClient.reputation)
    sign = _blocking(AsyncClient.sign)
    state = _blocking(AsyncClient.state)
    submit = _blocking(AsyncClient.submit)
    token = _blocking(AsyncClient.token)
    trust = _blocking(AsyncClient.trust)
    wallet_message = _blocking(AsyncClient.wallet_message)
    world = _blocking(AsyncClient.world)
    worlds = _blocking(AsyncClient.worlds)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

"""All that differs between the two clients: how to call, listen, sleep and lock.

The clients' logic is written once, as coroutines. Over a `BlockingWire` they never suspend, so they run to
their end with no event loop.
"""

import asyncio
import re
import threading
import time
from collections.abc import AsyncGenerator, AsyncIterator, Sequence
from contextlib import AbstractAsyncContextManager, asynccontextmanager
from functools import cached_property
from typing import Any, Protocol

import grpc
from google.protobuf.message import Message

from ._errors import Refusal, require
from ._options import Options
from ._rpcs import Rpc
from ._text import restored

Headers = Sequence[tuple[str, str]]

# A disclosure, and room for the fields around it.
_MESSAGE_BYTES = (32 << 20) + (64 << 10)
_URL = re.compile(r"https://([\w.-]+|\[[0-9a-f:.]+\])(?::([0-9]{1,5}))?/?", re.ASCII | re.IGNORECASE)


def _channel_arguments(
    url: str, options: Options
) -> tuple[str, grpc.ChannelCredentials, list[tuple[str, Any]]]:
    if not (parts := _URL.fullmatch(url.strip())):
        raise Refusal("ARGUMENT_INVALID", f"the gateway's URL {url!r} must be https://HOST[:PORT]")
    ca = None if options.ca is None else restored(options.ca).encode()
    require(ca is None or b"BEGIN CERTIFICATE" in ca, "ARGUMENT_INVALID", "`ca` holds no certificate in PEM")
    keepalive = round(options.keepalive * 1000)
    settings = {
        "grpc.max_receive_message_length": _MESSAGE_BYTES,
        "grpc.keepalive_time_ms": keepalive,
        "grpc.keepalive_timeout_ms": keepalive,
        "grpc.http2.ping_timeout_ms": keepalive,
        # Else the pings stop after two on a quiet stream of events.
        "grpc.http2.max_pings_without_data": 0,
        "grpc.lb_policy_name": "round_robin",
        # gRPC's own pauses grow to minutes, and a replica that is back should be found within seconds.
        "grpc.initial_reconnect_backoff_ms": 100,
        "grpc.max_reconnect_backoff_ms": 1000,
        "grpc.dns_min_time_between_resolutions_ms": 1000,
        # Despite its name, this is how long connecting may take.
        "grpc.min_reconnect_backoff_ms": 5000,
        # The session tries again by itself, so gRPC need not keep a copy of each call.
        "grpc.enable_retries": 0,
    }
    return f"dns:///{parts[1]}:{parts[2] or 443}", grpc.ssl_channel_credentials(ca), [*settings.items()]


class Wire(Protocol):
    """The way to one URL. A failed call raises `grpc.RpcError`."""

    async def call(self, rpc: Rpc, request: Message, headers: Headers, timeout: float) -> Any: ...
    def stream(self, rpc: Rpc, request: Message, headers: Headers) -> AsyncGenerator[Any, None]: ...
    async def sleep(self, seconds: float) -> None: ...
    def login_lock(self) -> AbstractAsyncContextManager[Any]: ...
    async def close(self) -> None: ...


class BlockingWire:
    def __init__(self, url: str, options: Options) -> None:
        self._channel = grpc.secure_channel(*_channel_arguments(url, options))
        self._methods: dict[Rpc, Any] = {}
        self._lock = threading.Lock()

    async def call(self, rpc: Rpc, request: Message, headers: Headers, timeout: float) -> Any:
        if rpc not in self._methods:
            self._methods[rpc] = rpc.on(self._channel)
        return self._methods[rpc](request, metadata=headers, timeout=timeout)

    async def stream(self, rpc: Rpc, request: Message, headers: Headers) -> AsyncGenerator[Any, None]:
        call = rpc.on(self._channel)(request, metadata=headers)
        try:
            for message in call:
                yield message
        finally:
            call.cancel()

    async def sleep(self, seconds: float) -> None:
        time.sleep(seconds)  # noqa: ASYNC251

    @asynccontextmanager
    async def login_lock(self) -> AsyncIterator[None]:
        with self._lock:
            yield

    async def close(self) -> None:
        self._channel.close()


class AsyncWire:
    def __init__(self, url: str, options: Options) -> None:
        self._arguments = _channel_arguments(url, options)
        self._methods: dict[Rpc, Any] = {}
        self._lock = asyncio.Lock()

    @cached_property
    def _channel(self) -> grpc.aio.Channel:
        """Made at the first call, since it belongs to the event loop that is running then."""
        return grpc.aio.secure_channel(*self._arguments)

    async def call(self, rpc: Rpc, request: Message, headers: Headers, timeout: float) -> Any:
        if rpc not in self._methods:
            self._methods[rpc] = rpc.on(self._channel)
        return await self._methods[rpc](request, metadata=headers, timeout=timeout)

    async def stream(self, rpc: Rpc, request: Message, headers: Headers) -> AsyncGenerator[Any, None]:
        call = rpc.on(self._channel)(request, metadata=headers)
        try:
            async for message in call:
                yield message
        finally:
            call.cancel()

    async def sleep(self, seconds: float) -> None:
        await asyncio.sleep(seconds)

    def login_lock(self) -> asyncio.Lock:
        return self._lock

    async def close(self) -> None:
        await self._channel.close()

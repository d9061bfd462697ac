"""A real mesh from `trustmesh dev`, and the ways in which tests stand between it and a client."""

import asyncio
import inspect
import json
import socket
import subprocess
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, TypeVar

import pytest

from market import Market
from trustmesh import AsyncClient, Client, Key, Options, Reason, Refusal

CHECKOUT = Path(__file__).resolve().parents[3]
EXAMPLES = CHECKOUT / "clients" / "python" / "examples"
# Generous, for a busy machine. No test that passes waits for it.
PATIENCE = 120

Connect = Callable[..., Client]
W = TypeVar("W", bound=Market)


def until(holds: Callable[[], object]) -> None:
    deadline = time.monotonic() + PATIENCE
    while not holds():
        assert time.monotonic() < deadline
        time.sleep(0.01)


@contextmanager
def refused(reason: Reason, saying: str | None = None) -> Iterator[None]:
    with pytest.raises(Refusal, match=saying) as caught:
        yield
    assert caught.value.reason == reason


@dataclass(frozen=True)
class Command:
    binary: Path
    folder: Path

    def __call__(self, *arguments: str | Path, stdin: bytes = b"", statuses: tuple[int, ...] = (0,)) -> Any:
        command = [self.binary, *arguments, "--json"]
        done = subprocess.run(command, cwd=self.folder, input=stdin, capture_output=True, check=False)
        assert done.returncode in statuses, done
        return json.loads(done.stdout)


class Mesh:
    def __init__(self, trustmesh: Command) -> None:
        self.trustmesh, self.data = trustmesh, trustmesh.folder / ".trustmesh"
        self.options = replace(Options.from_folder(self.data), patience=PATIENCE)
        self.admin = Client(Key.load(self.data / "admin.pem"), self.options)

    def as_admin(self, *arguments: str | Path, stdin: bytes = b"") -> Any:
        return self.trustmesh(*arguments, "--key", self.data / "admin.pem", stdin=stdin)

    def issuer(self, *categories: str) -> Key:
        key = Key.generate()
        approval = {"key": key.did, "categories": categories, "stage": "established"}
        self.admin.submit("trustmesh.issuer.v1", approval)
        return key

    @contextmanager
    def world(self, kind: type[W], slug: str, policy: str) -> Iterator[W]:
        self.as_admin("world", "init", slug, "--slug", slug, "--category", "trade")
        self.as_admin("world", "register", slug)
        self.as_admin("world", "approve", slug)
        self.as_admin("policy", "apply", "-", stdin=policy.encode())
        self.admin.catch_up()
        world = kind(self.admin.with_key(Key.load(self.trustmesh.folder / slug / "key.pem")), slug)
        server, stopped = world.listen(), threading.Event()
        world.announce()

        def beat() -> None:
            while not stopped.wait(30):
                world.announce()

        threading.Thread(target=beat, daemon=True).start()
        yield world
        stopped.set()
        server.stop(None)


class Awaited:
    """An `AsyncClient` behind the methods of a `Client`, so that one test serves both."""

    def __init__(self, client: AsyncClient, loop: asyncio.AbstractEventLoop) -> None:
        self._client, self._loop = client, loop

    def _await(self, work: Any) -> Any:
        async def run() -> Any:
            return await work

        return asyncio.run_coroutine_threadsafe(run(), self._loop).result(PATIENCE * 2)

    def with_key(self, key: Key) -> "Awaited":
        return Awaited(self._client.with_key(key), self._loop)

    def events(self, world: str, *, after: int = 0) -> Iterator[Any]:
        events = self._client.events(world, after=after)
        try:
            while True:
                yield self._await(anext(events))
        finally:
            self._await(events.aclose())

    def __getattr__(self, name: str) -> Any:
        found = getattr(self._client, name)
        if not inspect.iscoroutinefunction(found):
            return found
        return lambda *arguments, **named: self._await(found(*arguments, **named))


class Relay:
    """Another address of the gateway, whose connections can be cut or frozen."""

    def __init__(self, gateway: str) -> None:
        self._gateway = ("127.0.0.1", int(gateway.rpartition(":")[2]))
        self._listener = socket.create_server(("127.0.0.1", 0))
        self._live: set[socket.socket] = set()
        self.address = f"127.0.0.1:{self._listener.getsockname()[1]}"
        self.connections = self.carried = 0
        threading.Thread(target=self._accept, daemon=True).start()

    def _accept(self) -> None:
        with suppress(OSError), self._listener:
            while True:
                near, far = self._listener.accept()[0], socket.create_connection(self._gateway)
                self._live |= {near, far}
                self.connections += 1
                for ends in (near, far), (far, near):
                    threading.Thread(target=self._carry, args=ends, daemon=True).start()

    def _carry(self, source: socket.socket, sink: socket.socket) -> None:
        with suppress(OSError), source:
            source.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            while data := source.recv(1 << 16):
                if source in self._live:
                    self.carried += len(data)
                    sink.sendall(data)

    def freeze(self) -> None:
        """The open connections swallow everything, and are never closed."""
        self._live = set()

    def cut(self) -> None:
        for end in list(self._live):
            with suppress(OSError):
                end.shutdown(socket.SHUT_RDWR)

    def die(self) -> None:
        with suppress(OSError):
            self._listener.shutdown(socket.SHUT_RDWR)
        self.cut()

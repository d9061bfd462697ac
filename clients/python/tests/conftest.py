import asyncio
import socket
import subprocess
import sys
import threading
from collections.abc import Iterator
from contextlib import ExitStack, suppress
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, cast

import pytest

from harness import EXAMPLES, Awaited, Command, Connect, Mesh, Relay, until
from market import Market
from trustmesh import AsyncClient, Client, Key


def pytest_addoption(parser: pytest.Parser) -> None:
    parser.addoption("--binary", type=Path, required=True, help="the trustmesh binary")
    parser.addoption("--python", action="append", help="a Python to run the example with; may be repeated")
    parser.addoption("--vectors", type=Path, help="a folder of public test vectors")


def pytest_generate_tests(metafunc: pytest.Metafunc) -> None:
    if "python" in metafunc.fixturenames:
        metafunc.parametrize("python", metafunc.config.getoption("python") or [sys.executable])


@pytest.fixture(scope="session", autouse=True)
def no_other_mesh() -> Iterator[None]:
    with pytest.MonkeyPatch.context() as patch:
        for name in "GATEWAY", "CA", "DATA", "KEY", "DATABASE":
            patch.delenv(f"TRUSTMESH_{name}", raising=False)
        yield


@pytest.fixture(scope="session")
def trustmesh(pytestconfig: pytest.Config) -> Iterator[Command]:
    # Not one of pytest's folders, which the user that Postgres runs as under root cannot enter.
    with TemporaryDirectory() as folder:
        Path(folder).chmod(0o755)
        yield Command(pytestconfig.getoption("binary").resolve(), Path(folder))


@pytest.fixture(scope="session")
def mesh(trustmesh: Command) -> Iterator[Mesh]:
    with ExitStack() as stack:
        # `dev` takes the usual port if that is free as it makes its folder, and another mesh may want it.
        with socket.socket() as usual:
            with suppress(OSError):
                usual.bind(("127.0.0.1", 7443))
                usual.listen()
            dev = subprocess.Popen([trustmesh.binary, "dev"], cwd=trustmesh.folder, stdout=subprocess.PIPE)
            stack.enter_context(dev)
            stack.callback(dev.terminate)
            until(
                lambda: (trustmesh.folder / ".trustmesh" / "client.toml").exists() or dev.poll() is not None
            )
        assert dev.stdout and b"is ready" in dev.stdout.readline()
        mesh = Mesh(trustmesh)
        with mesh.admin:
            yield mesh


@pytest.fixture(scope="session")
def market(mesh: Mesh) -> Iterator[Market]:
    with mesh.world(Market, "market", (EXAMPLES / "market.toml").read_text()) as world:
        yield world


@pytest.fixture(scope="session")
def loop() -> Iterator[asyncio.AbstractEventLoop]:
    loop = asyncio.new_event_loop()
    threading.Thread(target=loop.run_forever, daemon=True).start()
    yield loop
    loop.call_soon_threadsafe(loop.stop)


@pytest.fixture(params=["sync", "async"])
def connect(request: pytest.FixtureRequest, mesh: Mesh, loop: asyncio.AbstractEventLoop) -> Iterator[Connect]:
    """Makes clients of one kind, each on its own connection, with any changes to the mesh's options."""

    def make(key: Key | None = None, **changes: Any) -> Client:
        arguments = key or Key.generate(), replace(mesh.options, **changes)
        sync = request.param == "sync"
        client = Client(*arguments) if sync else cast(Client, Awaited(AsyncClient(*arguments), loop))
        stack.callback(client.close)
        return client

    with ExitStack() as stack:
        yield make


@pytest.fixture
def relay(mesh: Mesh) -> Iterator[Relay]:
    relay = Relay(mesh.options.url)
    yield relay
    relay.die()

"""A fresh `trustmesh dev`, and the commands that the checks run against it."""

import json
import socket
import subprocess
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from processes import dev, running

# Only so that a broken check does not hang.
DEADLINE_SECONDS = 120


def expect(found: object, wanted: object) -> None:
    if found != wanted:
        raise AssertionError(f"found {found!r}, and wanted {wanted!r}")


def eventually(what: str, probe: Callable[[], object]) -> None:
    deadline = time.monotonic() + DEADLINE_SECONDS
    while not probe():
        if time.monotonic() > deadline:
            raise TimeoutError(f"it never came about that {what}")
        time.sleep(0.2)


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return int(listener.getsockname()[1])


def is_listening(port: int) -> bool:
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


@dataclass(frozen=True)
class Mesh:
    program: Path
    folder: Path

    def run(self, line: str, key: str | None = ".trustmesh/admin.pem") -> Any:
        """The JSON of a command that must say yes. Its words are split at spaces."""
        command = [str(self.program), *line.split(), "--json", *(["--key", key] if key else [])]
        ran = subprocess.run(command, cwd=self.folder, capture_output=True, text=True, check=False)
        if ran.returncode != 0:
            raise AssertionError(f"trustmesh {line}: {ran.stdout}{ran.stderr}")
        return json.loads(ran.stdout)

    def new_agent(self, key: str) -> str:
        return str(self.run(f"key new {key}", key=None)["did"])

    @contextmanager
    def guard(self, slug: str) -> Iterator[None]:
        """Opens the world in the folder of this name, and runs its guard."""
        for line in f"world register {slug}", f"world approve {slug}", f"policy apply {slug}/policy.toml":
            self.run(line)

        def is_live() -> bool:
            return any(
                it["record"]["slug"] == slug for it in self.run("world list --liveness live")["worlds"]
            )

        with running(self.program, "guard", "run", slug, folder=self.folder):
            eventually(f"{slug} is live", is_live)
            yield


@contextmanager
def start(program: Path) -> Iterator[Mesh]:
    with TemporaryDirectory() as folder, dev(program, Path(folder) / ".trustmesh"):
        yield Mesh(program, Path(folder))

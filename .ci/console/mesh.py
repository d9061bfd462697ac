"""A local mesh, its consoles, and the commands that are run against it."""

import json
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any


@dataclass(frozen=True)
class Mesh:
    program: Path
    folder: Path

    @contextmanager
    def running(self, *arguments: str) -> Iterator[Any]:
        """Runs a command until the block ends, and gives the JSON of its first line."""
        command = [str(self.program), *arguments, "--json", "--data", "."]
        with subprocess.Popen(command, cwd=self.folder, stdout=subprocess.PIPE, text=True) as process:
            try:
                assert process.stdout
                yield json.loads(process.stdout.readline())
            finally:
                process.terminate()

    @contextmanager
    def console(self, key: str, *arguments: str) -> Iterator[str]:
        """Gives the address of a console that acts as `key`."""
        with self.running("console", "--key", key, *arguments) as started:
            yield started["url"]

    def run(self, key: str, *arguments: str) -> Any:
        """The JSON of a command's answer or refusal."""
        command = [str(self.program), *arguments, "--json", "--data", ".", "--key", key]
        return json.loads(subprocess.run(command, cwd=self.folder, capture_output=True, check=False).stdout)

    def waiting(self) -> list[Any]:
        """The requests in the admin's inbox."""
        return list(self.run("admin.pem", "approve", "list")["requests"])

"""A local mesh, its consoles, and the commands that are run against it."""

import json
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from processes import serving


@dataclass(frozen=True)
class Mesh:
    program: Path
    folder: Path

    @contextmanager
    def console(self, key: str, *arguments: str) -> Iterator[str]:
        """Gives the address of a console that acts as `key`."""
        options = ("--data", ".", "--key", key, *arguments)
        with serving(self.program, "console", *options, folder=self.folder) as started:
            yield started["url"]

    def run(self, key: str, *arguments: str) -> Any:
        """The JSON of a command's answer or refusal."""
        command = [str(self.program), *arguments, "--json", "--data", ".", "--key", key]
        return json.loads(subprocess.run(command, cwd=self.folder, capture_output=True, check=False).stdout)

    def waiting(self) -> list[Any]:
        """The requests in the admin's inbox."""
        return list(self.run("admin.pem", "approve", "list")["requests"])

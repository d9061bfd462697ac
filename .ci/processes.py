"""Programs that run until a block ends. Each check that needs a mesh has a symbolic link to this file."""

import json
import subprocess
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path
from typing import Any


@contextmanager
def running(*command: str | Path, folder: Path | None = None) -> Iterator[subprocess.Popen[str]]:
    with subprocess.Popen(command, cwd=folder, stdout=subprocess.PIPE, text=True) as process:
        try:
            yield process
        finally:
            process.terminate()


@contextmanager
def serving(program: Path, *arguments: str | Path, folder: Path | None = None) -> Iterator[Any]:
    """Runs a command of trustmesh, and gives the line of JSON that it prints when it is ready."""
    with running(program, *arguments, "--json", folder=folder) as process:
        assert process.stdout
        line = process.stdout.readline()
        # A failure is spread over several lines.
        if not line.endswith("}\n"):
            raise AssertionError(f"trustmesh {arguments[0]} did not start: {line}{process.stdout.read()}")
        yield json.loads(line)


def dev(program: Path, data: Path, *options: str) -> AbstractContextManager[Any]:
    """Runs the mesh that is kept in `data`. A new one takes a free port."""
    return serving(program, "dev", "--data", data, "--port", "0", *options)

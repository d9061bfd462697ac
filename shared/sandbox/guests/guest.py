"""The Python guest. This top level runs once, at build time; each run starts from its snapshot."""

import importlib
import io
import json
import os
import random
import sys
import time
import traceback
from collections.abc import Callable
from importlib.machinery import BuiltinImporter, FrozenImporter
from pathlib import Path
from types import ModuleType
from typing import Any, NoReturn

from wit_world.imports import host  # type: ignore[import-not-found]

FILENAME = "solution.py"

# A module of its own name skips a `__main__` block, and dataclasses can look it up.
PROGRAM = sys.modules["solution"] = ModuleType("solution")

# The offered modules import these only on first use, when there are no files left to read.
LAZY_MODULES = (
    "__future__ annotationlib ast collections.abc encodings.ascii encodings.latin_1"
    " encodings.raw_unicode_escape encodings.unicode_escape encodings.utf_16"
    " encodings.utf_16_be encodings.utf_16_le encodings.utf_32 encodings.utf_8_sig"
    " _colorize inspect linecache tokenize warnings"
)


class Output(io.RawIOBase):
    """Counts what is printed, and drops it."""

    def writable(self) -> bool:
        return True

    def write(self, data: Any) -> int:
        host.printed(len(data))
        return len(data)


def no_files(*_arguments: object, **_options: object) -> NoReturn:
    raise PermissionError("the sandbox has no files")


def audit(event: str, _arguments: tuple[object, ...]) -> None:
    if event == "open":
        no_files()


def prepare() -> None:
    offered = Path(__file__).with_name("modules.txt").read_text()
    for name in offered.split() + LAZY_MODULES.split():
        importlib.import_module(name)
    for clock in ("time", "monotonic", "perf_counter", "process_time"):
        setattr(time, clock, lambda: 0.0)
        setattr(time, f"{clock}_ns", lambda: 0)


def isolate() -> None:
    """Runs at load time, because the tool that takes the snapshot still needs files."""
    sys.meta_path[:] = [BuiltinImporter, FrozenImporter]
    # A system call traps, and CPython looks for the source to report a SyntaxError or a warning.
    sys.addaudithook(audit)
    os.stat = no_files
    sys.stdin = io.StringIO()
    sys.stdout = sys.stderr = io.TextIOWrapper(
        io.BufferedWriter(Output(), 8192), encoding="utf-8", errors="replace"
    )
    os.environ.clear()
    random.seed(0)


def describe(error: BaseException) -> str:
    lines = [
        line
        for frame, line in traceback.walk_tb(error.__traceback__)
        if frame.f_code.co_filename == FILENAME
    ]
    place = f"line {lines[-1]}: " if lines else ""
    return f"{place}{type(error).__name__}: {error}"


def reply(work: Callable[[], object]) -> str:
    try:
        return json.dumps({"value": work()}, allow_nan=False)
    except BaseException as error:  # noqa: BLE001 - SystemExit is the program's failure too
        return json.dumps({"error": describe(error).encode(errors="replace").decode()})


def define(source: str) -> None:
    exec(compile(source, FILENAME, "exec"), vars(PROGRAM))  # noqa: S102
    if not hasattr(PROGRAM, "solve"):
        raise NameError("define a function named solve at the top level")


class WitWorld:
    """The exports of `guest.wit`."""

    def load(self, source: str) -> str:
        isolate()
        return reply(lambda: define(source))

    def call(self, arguments: str) -> str:
        return reply(lambda: PROGRAM.solve(*json.loads(arguments)))


prepare()

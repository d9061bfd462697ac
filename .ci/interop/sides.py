"""The two programs that Python is compared with: the trustmesh binary, and Node."""

import json
import subprocess
from dataclasses import dataclass
from pathlib import Path
from typing import Any

Document = dict[str, Any]

TIMEOUT_S = 120


class Mismatch(Exception):
    """Two implementations disagree."""


def expect(holds: bool, what: str) -> None:
    if not holds:
        raise Mismatch(what)


def output_of(*command: str | Path, stdin: bytes = b"", statuses: tuple[int, ...] = (0,)) -> bytes:
    done = subprocess.run(command, input=stdin, capture_output=True, timeout=TIMEOUT_S, check=False)
    said = (done.stdout + done.stderr)[-2000:].decode(errors="replace")
    expect(
        done.returncode in statuses, f"{' '.join(map(str, command))} exited with {done.returncode}: {said}"
    )
    return done.stdout


def node(task: str, stdin: bytes) -> bytes:
    return output_of("node", Path(__file__).with_name("peer.mjs"), task, stdin=stdin)


@dataclass(frozen=True)
class Trustmesh:
    binary: Path

    def run(self, *arguments: str | Path, stdin: bytes = b"") -> bytes:
        return output_of(self.binary, *arguments, stdin=stdin)

    def verify(self, document: Document, *options: str | Path) -> Document:
        spelled = json.dumps(document, indent=1).encode()
        command = (self.binary, "verify", "-", "--strict", "--json", *options)
        answer: Document = json.loads(output_of(*command, stdin=spelled, statuses=(0, 1)))
        return answer

    def accepts(self, document: Document, *options: str | Path) -> None:
        answer = self.verify(document, *options)
        expect(answer["valid"], f"trustmesh refused {document}: {answer['message']}")

    def refuses(self, document: Document, *options: str | Path) -> None:
        expect(not self.verify(document, *options)["valid"], f"trustmesh accepted {document}")

"""The example agent, and the code on the manual's pages, run as they are written."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from harness import CHECKOUT, EXAMPLES, PATIENCE, Mesh
from market import Market

SOLUTIONS = CHECKOUT / "shared" / "challenges" / "solutions"


def run(mesh: Mesh, folder: Path, *command: str | Path) -> list[str]:
    environment = os.environ | {"TRUSTMESH_DATA": str(mesh.data)}
    done = subprocess.run(
        command,
        cwd=folder,
        env=environment,
        capture_output=True,
        text=True,
        timeout=3 * PATIENCE,
        check=False,
    )
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout.splitlines()


def test_the_example_walks_the_trust_loop(python: str, mesh: Mesh, market: Market, tmp_path: Path) -> None:
    example = Path(shutil.copy(EXAMPLES / "trust_loop.py", tmp_path))
    assert len(example.read_text().splitlines()) < 40
    before, *scores, reputation, after = run(mesh, tmp_path, python, "-I", example, SOLUTIONS)
    assert before.startswith("turned away: UNPROVEN: no evidence in benchmark")
    assert [line.split()[1] for line in scores] == ["100"] * 5
    assert (reputation, after) == ("reputation: 0.7778", "let in: Welcome to the market.")


@pytest.mark.parametrize("page", ["agents.md", "python.md"])
def test_a_pages_code_prints_what_its_comments_say(
    page: str, mesh: Mesh, market: Market, tmp_path: Path
) -> None:
    script = "\n".join(
        re.findall(r"```python\n(.*?)```", (CHECKOUT / "docs" / page).read_text("utf-8"), re.DOTALL)
    )
    (tmp_path / "shared").symlink_to(CHECKOUT / "shared")
    (tmp_path / ".trustmesh").symlink_to(mesh.data)
    promised, printed = (
        re.findall(r"# prints: (.*)", script),
        run(mesh, tmp_path, sys.executable, "-c", script),
    )
    assert promised and len(printed) == len(promised), printed
    for line, start in zip(printed, promised, strict=True):
        assert line.startswith(start)

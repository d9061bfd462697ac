"""Writes `trustmesh.proto` from the contracts in proto/, or checks that it is current."""

import argparse
import re
import shutil
import subprocess
import sys
import sysconfig
from pathlib import Path
from tempfile import TemporaryDirectory

PROJECT = Path(__file__).resolve().parents[1]
CONTRACTS = PROJECT.parents[1] / "proto"
STUBS = PROJECT / "src" / "trustmesh" / "proto"


def files(folder: Path, pattern: str) -> dict[Path, str]:
    found = (path for path in sorted(folder.rglob(pattern)) if "__pycache__" not in path.parts)
    return {path.relative_to(folder): path.read_text("utf-8") for path in found}


def moved(source: str) -> str:
    """protoc names a module after its file, which would put `trustmesh.gateway` among the package's own."""
    source = re.sub(r"^from trustmesh\.", "from trustmesh.proto.", source, flags=re.MULTILINE)
    return re.sub(r"\btrustmesh\.(\w+\.v\d+\.\w+_pb2)\b", r"trustmesh.proto.\1", source)


def reasons(contract: str) -> str:
    names = "".join(f'    "{name}",\n' for name in re.findall(r"^ +REASON_(\w+) =", contract, re.MULTILINE))
    return f"# Generated from reason.proto. Do not edit.\nfrom typing import Literal\n\nReason = Literal[\n{names}]\n"


def generate() -> dict[Path, str]:
    contracts = files(CONTRACTS, "*.proto")
    plugin = Path(sysconfig.get_path("scripts")) / "protoc-gen-mypy_grpc"
    with TemporaryDirectory() as out:
        protoc = [sys.executable, "-m", "grpc_tools.protoc", "-I.", f"--plugin={plugin}"]
        services = [path for path, text in contracts.items() if "\nservice " in text]
        for options, inputs in [
            ([f"--python_out={out}", f"--pyi_out={out}"], list(contracts)),
            ([f"--grpc_python_out={out}", f"--mypy_grpc_out=quiet:{out}"], services),
        ]:
            subprocess.run([*protoc, *options, *inputs], cwd=CONTRACTS, check=True)
        stubs = {path: moved(text) for path, text in files(Path(out) / "trustmesh", "*.py*").items()}
    packages = {folder / "__init__.py": "" for path in stubs for folder in path.parents}
    return (
        stubs | packages | {Path("reasons.py"): reasons(contracts[Path("trustmesh/reason/v1/reason.proto")])}
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--check", action="store_true", help="write nothing, and fail if any stub is stale")
    check, fresh = parser.parse_args().check, generate()
    if check:
        stale = sorted({str(path) for path, _ in fresh.items() ^ files(STUBS, "*.py*").items()})
        if stale:
            sys.exit(f"stale stubs: {', '.join(stale)}\nwrite them again with: {sys.executable} {__file__}")
        return
    shutil.rmtree(STUBS, ignore_errors=True)
    for path, text in fresh.items():
        (STUBS / path).parent.mkdir(parents=True, exist_ok=True)
        (STUBS / path).write_text(text, "utf-8")


if __name__ == "__main__":
    main()

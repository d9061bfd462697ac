"""How to reach a gateway."""

from __future__ import annotations

import os
import sys
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from pathlib import Path

from ._errors import Refusal

if sys.version_info >= (3, 11):
    import tomllib
else:
    import tomli as tomllib


@dataclass(frozen=True)
class Options:
    """A gateway, and how to call it. Times are in seconds."""

    url: str
    """Its `https://` URL, or several with commas between. Each address of a name is a replica too."""
    ca: bytes | None = field(default=None, repr=False)
    """The authority of its certificate, in PEM; `None` for the public authorities."""
    log_key: bytes | str | None = None
    """The verifier key of the mesh that is meant. A gateway that names another gets no login."""
    patience: float = 10
    """How long after its first failure a call is tried again, while the mesh is unavailable or busy."""
    timeout: float = 60
    """How long one try may take."""
    keepalive: float = 10
    """How often a silent connection is pinged, and how long the answer may take."""
    add_headers: Callable[[dict[str, str]], object] | None = None
    """Adds headers to every call, such as the current `traceparent`."""

    @classmethod
    def from_folder(cls, folder: str | os.PathLike[str]) -> Options:
        """The mesh of a folder that `trustmesh dev` or `trustmesh init` made."""
        file = Path(folder, "client.toml")
        try:
            url = str(tomllib.loads(file.read_text("utf-8-sig"))["gateway"])
        except FileNotFoundError:
            way_out = "run `trustmesh dev`, or set TRUSTMESH_DATA or TRUSTMESH_GATEWAY"
            raise Refusal("ARGUMENT_INVALID", f"there is no {file}; {way_out}") from None
        except (KeyError, ValueError) as error:
            raise Refusal("ARGUMENT_INVALID", f"{file} does not give a `gateway`: {error}") from None
        return cls(url, Path(folder, "ca.pem").read_bytes(), Path(folder, "log.vkey").read_bytes())

    @classmethod
    def from_env(cls) -> Options:
        """The mesh that the `trustmesh` command would use."""
        names = "GATEWAY", "CA", "LOG_KEY", "DATA"
        url, ca, log_key, folder = (os.environ.get(f"TRUSTMESH_{name}") for name in names)
        options = cls(url) if url else cls.from_folder(folder or ".trustmesh")
        options = replace(options, log_key=Path(log_key).read_bytes()) if log_key else options
        return replace(options, ca=Path(ca).read_bytes()) if ca else options

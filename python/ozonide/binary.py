"""Where `o3` is."""

import os
import shutil
from importlib import metadata
from pathlib import Path

from .errors import OzonideError


def find_binary() -> Path:
    """The one that `O3_BIN` names, or else the wheel's own, or else the first on `PATH`."""
    if named := os.environ.get("O3_BIN"):
        found, problem = shutil.which(named), f"O3_BIN is {named!r}, which is not an executable file"
    else:
        found = _installed_with_wheel() or shutil.which("o3")
        problem = "there is no o3 on PATH: install the wheel that carries it, or set O3_BIN"
    if not found:
        raise OzonideError(problem)
    return Path(found).resolve()


def _installed_with_wheel() -> str | None:
    """A virtual environment is on `PATH` only while it is activated."""
    files = (file for package in metadata.distributions(name="ozonide") for file in package.files or [])
    return next((str(file.locate()) for file in files if file.name == "o3"), None)

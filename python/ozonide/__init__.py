"""Runs Ozonide, an S3-compatible object store, for tests."""

from .binary import find_binary
from .errors import OzonideError
from .faults import Fault, Faults
from .server import Server

__all__ = ["Fault", "Faults", "OzonideError", "Server", "find_binary"]

"""Flips bits in files."""

from collections.abc import Iterable
from pathlib import Path


def flip(path: Path, offset: int) -> None:
    with path.open("r+b") as file:
        file.seek(offset)
        byte = file.read(1)[0]
        file.seek(offset)
        file.write(bytes([byte ^ 0x10]))


def flip_where_stored(files: Iterable[Path], needle: bytes) -> None:
    places = [(path, offset) for path in files if (offset := path.read_bytes().find(needle)) >= 0]
    assert places
    for path, offset in places:
        flip(path, offset)

"""A wall clock that a test sets, for the processes that are started with its `env`. It needs Debian's libfaketime."""

from datetime import UTC, datetime, timedelta
from pathlib import Path


class Clock:
    """It keeps running from wherever it is set. Timers, which use the monotonic clock, are left alone."""

    def __init__(self, folder: Path, start: datetime) -> None:
        library = next(Path("/usr/lib").glob("*/faketime/libfaketimeMT.so.1"), None)
        assert library, "libfaketime is missing: run scripts/setup --tests"
        self._file = folder / "faketime"
        self.env = {
            "LD_PRELOAD": str(library),
            "FAKETIME_TIMESTAMP_FILE": str(self._file),
            "FAKETIME_NO_CACHE": "1",
            "FAKETIME_DONT_FAKE_MONOTONIC": "1",
        }
        self.set(start)

    def now(self) -> datetime:
        return datetime.now(UTC) + self._offset

    def set(self, time: datetime) -> None:
        seconds = int((time - datetime.now(UTC)).total_seconds()) + 1
        self._offset = timedelta(seconds=seconds)
        draft = self._file.with_suffix(".new")
        draft.write_text(f"{seconds:+}\n")
        draft.replace(self._file)

    def advance(self, **amount: float) -> None:
        self.set(self.now() + timedelta(**amount))

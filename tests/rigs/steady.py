"""Writers that put new objects one after another, and note when each was acknowledged."""

import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from itertools import count, pairwise
from threading import Event

from .cluster import path_of
from .content import KIB, noise
from .waiting import wait_until

Put = Callable[[str, bytes], object]
"""Takes a key and a body, and raises if it fails."""


class SteadyWriters:
    """For each way to put, one writer of inline objects and one of blocks."""

    def __init__(self, prefix: str, puts: Sequence[Put], pause: float = 0.05) -> None:
        self._prefix, self._pause = prefix, pause
        self._writers = [(put, size) for put in puts for size in (KIB, 20 * KIB)]
        self._times: list[list[float]] = [[] for _ in self._writers]
        self.acknowledged: dict[str, bytes] = {}
        self.failures: list[str] = []

    @contextmanager
    def running(self) -> Iterator[None]:
        """Each writer succeeds some times before the block, and some times after it."""
        stop = Event()
        with ThreadPoolExecutor(len(self._writers)) as pool:
            for number in range(len(self._writers)):
                pool.submit(self._write, number, stop)
            try:
                self.wait_for_progress()
                yield
                self.wait_for_progress()
            finally:
                stop.set()

    def wait_for_progress(self) -> None:
        goals = [(times, len(times) + 10) for times in self._times]
        wait_until(lambda: all(len(times) >= goal for times, goal in goals), "every writer gets on", pause=0.05)

    def longest_pause(self) -> float:
        return max(later - earlier for times in self._times for earlier, later in pairwise(times))

    def _write(self, number: int, stop: Event) -> None:
        put, size = self._writers[number]
        for serial in count():
            key = f"{self._prefix}/{number}/{serial}"
            body = noise(size, key)
            try:
                put(key, body)
            except Exception as error:
                self.failures.append(f"{key}: {error!r}")
            else:
                self._times[number].append(time.monotonic())
                self.acknowledged[path_of(key)] = body
            if stop.wait(self._pause):
                return

"""Holds a standalone server to its claim of health, by taking disks from it."""

import random
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from itertools import combinations
from pathlib import Path
from typing import TypeVar

from .cluster import Cluster
from .folders import taken_away

T = TypeVar("T")


def pairs_of(items: Sequence[T], count: int, seed: int | str) -> list[tuple[T, T]]:
    return random.Random(seed).sample(list(combinations(items, 2)), count)


@contextmanager
def running_without(machine: Cluster, *disks: Path) -> Iterator[None]:
    (node,) = machine.nodes
    machine.wait_until_healthy()
    node.stop()
    with taken_away(*disks):
        node.start()
        yield
        node.stop()
    node.start()


def verify_without(machine: Cluster, *disks: Path) -> None:
    with running_without(machine, *disks):
        machine.verify()

"""Kills, pauses, partitions and wipes the nodes of a cuttable cluster, and breaks their disks, as a seed decides."""

import random
import time
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, ExitStack, contextmanager
from datetime import UTC, datetime
from itertools import cycle

from .cluster import BUCKET, Cluster, flags_for
from .folders import destroy
from .network import Flow, calls, link, packets
from .node import Node
from .programs import O3, run
from .waiting import wait_until

Fault = AbstractContextManager[None]

# Seconds: unnoticed, long enough for an election, for a node to count as down, and for it to lose its leases.
SPANS = {(0.1, 1.0): 3, (1.0, 3.0): 4, (3.0, 6.0): 3, (16.0, 20.0): 1}


class Nemesis:
    """With `schemes`, each of which must survive the loss of a node, it also converts the bucket and breaks disks."""

    def __init__(self, cluster: Cluster, seed: int, schemes: Sequence[str] = ()) -> None:
        self._cluster, self._chance = cluster, random.Random(seed)
        self.tally: Counter[str] = Counter()
        self._faults: dict[str, Callable[[Node], Fault]] = {
            "kill": self._killed,
            "pause": Node.paused,
            "isolate": lambda node: self._cut(node, link),
            "cut one link": lambda node: self._cut(node, link, [self._chance.choice(cluster.others(node))]),
            "one way: calls": lambda node: self._cut_one_way(node, calls),
            "one way: packets": lambda node: self._cut_one_way(node, packets),
        }
        self._schemes = cycle(schemes)
        # These leave work behind, which has to get through the next faults.
        self._events: dict[str, Callable[[], None]] = {"wipe": self._wipe}
        if schemes:
            self._events |= {"convert": self._convert, "lose a disk": self._lose_disk}

    def run(self, seconds: float, carry_on: Callable[[], bool]) -> None:
        """Goes through every kind of fault at least once, and leaves all healed."""
        deadline = time.monotonic() + seconds
        kinds = [*self._faults, *self._events]
        while True:
            for kind in self._chance.sample(kinds, len(kinds)):
                if not carry_on() or (time.monotonic() > deadline and all(self.tally[kind] for kind in kinds)):
                    return
                time.sleep(self._chance.uniform(0.5, 2.5))
                if kind in self._events:
                    self._events[kind]()
                else:
                    self._episode(kind, longest=seconds / 6)

    def summary(self) -> str:
        return "faults: " + ", ".join(f"{kind} {times}" for kind, times in sorted(self.tally.items()))

    def _episode(self, first: str, longest: float) -> None:
        """One fault, or several on different nodes that overlap, and may take the quorum."""
        victim, chance = self._choose_victim(), self._chance
        overlaps = chance.choices([0, 1, 2], [6, 3, 1])[0]
        victims = [victim, *chance.sample(self._cluster.others(victim), overlaps)]
        kinds = [first, *chance.choices(list(self._faults), k=overlaps)]
        with ExitStack() as all_faults:
            faults = [all_faults.enter_context(ExitStack()) for _ in victims]
            for kind, node, fault in zip(kinds, victims, faults, strict=True):
                self._note(kind, node)
                fault.enter_context(self._faults[kind](node))
                span = chance.uniform(*chance.choices(list(SPANS), list(SPANS.values()))[0])
                time.sleep(min(span, longest) / len(victims))
            for node, fault in chance.sample(list(zip(victims, faults, strict=True)), len(victims)):
                _say(f"heal {node}")
                fault.close()
                time.sleep(chance.random() if overlaps else 0)
        self.tally["overlapping"] += bool(overlaps)

    def _wipe(self) -> None:
        victim = self._choose_victim_when_healthy()
        self._note("wipe", victim)
        self._cluster.wipe(victim)
        time.sleep(self._chance.uniform(0, 2))
        # Joining takes a quorum.
        victim.start()

    def _lose_disk(self) -> None:
        victim = self._choose_victim_when_healthy()
        disk, is_running = self._chance.choice(victim.disks), self._chance.random() < 0.6
        self._note("lose a disk", victim)
        _say(f"  {disk.name}, while it {'runs' if is_running else 'is down'}")
        if is_running:
            destroy(disk)
        else:
            with self._killed(victim):
                destroy(disk)
            victim.wait_until_serving()
        victim.wait_for_disk(disk, "failed" if is_running else "missing")
        time.sleep(self._chance.uniform(0, 2))
        victim.add_disk(disk)

    def _convert(self) -> None:
        """It waits neither for health nor for the last conversion."""
        scheme, node = next(self._schemes), self._chance.choice(self._cluster.nodes)
        self._note("convert", node)
        _say(f"  to {scheme}")
        command = "bucket", "update", f"/s3v/{BUCKET}", *flags_for(scheme)
        wait_until(lambda: run(O3, *command, env=node.cli.env, check=False).returncode == 0, "the scheme is accepted")

    def _choose_victim_when_healthy(self) -> Node:
        for node in self._cluster.nodes:
            node.wait_until_serving()
        self._cluster.wait_until_healthy()
        return self._choose_victim()

    def _choose_victim(self) -> Node:
        victim, wants_leader = self._chance.choice(self._cluster.nodes), self._chance.random() < 0.4
        for node in self._cluster.nodes:
            assert node.running, f"{node} ended by itself, with status {node.wait()}"
        leader = self._cluster.find_leader() if wants_leader else None
        self.tally["aimed at the leader"] += leader is not None
        return leader or victim

    @contextmanager
    def _killed(self, node: Node) -> Iterator[None]:
        node.kill()
        yield
        node.launch()

    def _cut(self, node: Node, flows: Callable[[str, str], list[Flow]], others: list[Node] | None = None) -> Fault:
        cut = [flow for other in others or self._cluster.others(node) for flow in flows(node.name, other.name)]
        return self._cluster.network.cut(cut)

    def _cut_one_way(self, node: Node, flows: Callable[[str, str], list[Flow]]) -> Fault:
        outward = self._chance.random() < 0.5
        _say(f"  {'from' if outward else 'to'} {node}")
        return self._cut(node, flows if outward else lambda one, other: flows(other, one))

    def _note(self, kind: str, node: Node) -> None:
        self.tally[kind] += 1
        _say(f"{kind} {node}")


def _say(event: str) -> None:
    """With the time as the servers' logs have it."""
    print(f"{datetime.now(UTC):%H:%M:%S.%f} {event}", flush=True)

"""Loopback ports that outlast a process, a load balancer, and links between nodes that can be cut."""

import os
import socket
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from itertools import count
from pathlib import Path
from threading import Condition, Thread

HOST = "127.0.0.1"

Gate = Callable[[bool], None]
"""Returns when bytes may pass. It is told whether they are the server's."""


class Port:
    """Bound but not listening: a server can take it again and again, and the kernel gives it to no one else."""

    def __init__(self) -> None:
        self._holder = socket.socket()
        self._holder.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        self._holder.bind((HOST, 0))
        self.number: int = self._holder.getsockname()[1]

    def __str__(self) -> str:
        return f"{HOST}:{self.number}"

    def close(self) -> None:
        self._holder.close()


class Relay:
    """Passes each connection to the next of `targets` that accepts it, and so is a simple load balancer."""

    def __init__(self, targets: Sequence[Port], gate_for: Callable[[socket.socket], Gate] | None = None) -> None:
        self._targets, self._gate_for = targets, gate_for
        self._listener = socket.create_server((HOST, 0))
        self.address = f"{HOST}:{self._listener.getsockname()[1]}"
        Thread(target=self._accept, daemon=True).start()

    def close(self) -> None:
        self._listener.shutdown(socket.SHUT_RDWR)
        self._listener.close()

    def _accept(self) -> None:
        with suppress(OSError):
            for turn in count():
                Thread(target=self._serve, args=(self._listener.accept()[0], turn), daemon=True).start()

    def _connect(self, turn: int) -> socket.socket:
        for step in range(len(self._targets)):
            with suppress(ConnectionError):
                return socket.create_connection((HOST, self._targets[(turn + step) % len(self._targets)].number))
        raise ConnectionRefusedError

    def _serve(self, client: socket.socket, turn: int) -> None:
        with suppress(OSError), client, self._connect(turn) as server:
            gate = self._gate_for(client) if self._gate_for else lambda _: None
            replies = Thread(target=_pump, args=(server, client, lambda: gate(True)), daemon=True)
            replies.start()
            _pump(client, server, lambda: gate(False))
            replies.join()


def _pump(source: socket.socket, sink: socket.socket, wait: Callable[[], None]) -> None:
    with suppress(OSError):
        sink.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        while data := source.recv(1 << 18):
            wait()
            sink.sendall(data)
    wait()
    with suppress(OSError):
        sink.shutdown(socket.SHUT_WR)


Flow = tuple[str, str, bool]
"""The names of the node that opened a connection and of the one it called, and whether these are the replies."""


def calls(caller: str, callee: str) -> list[Flow]:
    """One node cannot call the other, but can still answer it, as behind a firewall."""
    return [(caller, callee, False), (caller, callee, True)]


def packets(sender: str, receiver: str) -> list[Flow]:
    """Nothing that one node sends arrives. It still gets the other's requests, and acts on them."""
    return [(sender, receiver, False), (receiver, sender, True)]


def link(one: str, other: str) -> list[Flow]:
    return calls(one, other) + calls(other, one)


class Network:
    """A relay in front of each node. A cut holds bytes back silently, and they arrive late when it heals."""

    def __init__(self, processes: Callable[[], dict[str, int]]) -> None:
        self._processes = processes
        self._cuts: list[Sequence[Flow]] = []
        self._changed = Condition()

    def relay(self, callee: str, port: Port) -> Relay:
        def gate_for(client: socket.socket) -> Gate:
            caller = self._caller(client)
            return lambda replies: self._wait_for((caller, callee, replies))

        return Relay([port], gate_for)

    @contextmanager
    def cut(self, flows: Sequence[Flow]) -> Iterator[None]:
        with self._changed:
            self._cuts.append(flows)
        try:
            yield
        finally:
            with self._changed:
                self._cuts.remove(flows)
                self._changed.notify_all()

    def _wait_for(self, flow: Flow) -> None:
        with self._changed:
            self._changed.wait_for(lambda: not any(flow in cut for cut in self._cuts))

    def _caller(self, client: socket.socket) -> str:
        """All nodes call from one address, so this finds the process that has the connection's other end."""
        ends = [f":{port:04X}" for _, port in (client.getpeername(), client.getsockname())]
        # The table is not read in one piece, so a row can be missed.
        for _ in range(3):
            rows = (line.split() for line in Path("/proc/net/tcp").read_text().splitlines() if ends[0] in line)
            sockets = {f"socket:[{row[9]}]" for row in rows if [row[1][-5:], row[2][-5:]] == ends}
            for name, process in self._processes().items():
                if sockets.intersection(_open_files(process)):
                    return name
        raise ConnectionAbortedError("the caller has gone")


def _open_files(process: int) -> Iterator[str]:
    with suppress(OSError):
        for descriptor in Path(f"/proc/{process}/fd").iterdir():
            with suppress(OSError):
                yield os.readlink(descriptor)

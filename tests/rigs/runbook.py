"""Runs the commands of a runbook on real nodes, and compares what they print with what the page shows.

Each `sh` block runs in bash. The `text` block after it is its output, in which `…` stands for anything; with no such
block it must print nothing. A line such as `NODE=3` is an example, and the test gives the real value.
"""

import os
import re
import shlex
import socket
import subprocess
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path
from textwrap import dedent

from .node import Node
from .programs import O3, REPOSITORY, Argument
from .waiting import wait_until

RUNBOOKS = REPOSITORY / "docs/operations/runbooks"
BEFORE, OVER = "Before you start", "How to know that it is over"

# Stand-ins for what would act on the whole machine. An unmounted drive is a folder beside its mount point.
SHELL = """
set -o allexport -o errexit -o nounset -o pipefail
o3() { "$TEST_O3" "$@"; }
systemctl() { echo "$@" >&"$TEST_SYSTEMD"; read -r -u "$TEST_SYSTEMD"; }
journalctl() { cat "$HOME/stderr"; }
runuser() { shift 3; "$@"; }
chown() { test -e "${!#}"; }
umount() { mv --no-target-directory "${!#}" "${!#}.drive"; mkdir "${!#}"; }
mount() { mv --no-target-directory "$1.drive" "$1"; }
"""

EXAMPLE_VALUE = re.compile(r"^([A-Z][A-Z0-9_]*)=[^$\n].*", re.MULTILINE)
PROGRESS = re.compile(r"^(waiting|still waiting|still checking|trying again)\b.*\n", re.MULTILINE)
# What differs from one cluster to the next. A zero and an HTTP status do not.
VARYING = {
    r"\d{4}-\d\d-\d\dT[\d:.]+Z": "TIME",
    r"(?<![\w/])/(?!s3v/)[^\s\":,]+": "PATH",
    r"[\d.]+:\d+": "ADDRESS",
    r"\b[0-9a-fA-F]{16}\b": "ID",
    r"\b[\d.]+( ?[KMGT]iB| B|[KMGT])\b": "SIZE",
    r'(?<!status=")(?<!error: )\b(?!0\b(?!\.))\d[\d.]*\b|\bone\b': "N",
    r"\b(block|container|content|object|problem)s\b": r"\1",
    r"[ \t]+": " ",
}


def is_shown(printed: str, shown: str) -> bool:
    def lines_of(text: str) -> list[str]:
        for pattern, name in VARYING.items():
            text = re.sub(pattern, name, text)
        return [line.strip() for line in text.splitlines() if line.strip()]

    wanted = (r"(.*\n)*" if line == "…" else re.escape(line).replace("…", ".*") + "\n" for line in lines_of(shown))
    return bool(re.fullmatch("".join(wanted), "".join(f"{line}\n" for line in lines_of(printed))))


class Machine:
    """A node that is installed as docs/guides/install.md says, but in its own folder, and a root shell beside it."""

    def __init__(self, node: Node) -> None:
        self.node, self.etc = node, node.home / "etc"
        self.etc.mkdir()
        self.config = node.flags["config"] = self.etc / "server.toml"
        node.env["O3_CLUSTER_SECRET"] = "the-secret-of-the-test-cluster"
        (self.etc / "root-key").write_text("".join(f"{name}={value}\n" for name, value in node.env.items()))
        node.data, *node.more_disks = [node.home / f"mnt/{number + 1}/data" for number in range(len(node.disks))]
        for disk in node.disks:
            disk.mkdir(parents=True)
        self.config.write_text(f"data = {list(map(str, node.disks))}\n")
        (node.home / "variables").touch()

    def execute(self, commands: str) -> tuple[int, str]:
        """Returns their status and output. The shell keeps its variables and functions for the next call."""
        home = self.node.home
        commands = commands.replace("/etc/ozonide", str(self.etc))
        keep = "trap '(export -p | grep -v TEST_; declare -f) >~/variables' EXIT"
        ours, theirs = socket.socketpair()
        env = {"HOME": home, "O3_ENDPOINT": self.node.endpoint.url, "TEST_O3": O3, "TEST_SYSTEMD": theirs.fileno()}
        with ours, theirs, (home / "printed").open("w") as printed:
            shell = subprocess.Popen(
                ["bash", "-c", f"source ~/variables\n{keep}\n{SHELL}\n{commands}"],
                cwd=home,
                env=os.environ | {name: str(value) for name, value in env.items()},
                stdin=subprocess.DEVNULL,
                stdout=printed,
                stderr=printed,
                pass_fds=[theirs.fileno()],
            )
            theirs.close()
            for request in ours.makefile():
                self._systemctl(*request.split())
                ours.sendall(b"\n")
        return shell.wait(), PROGRESS.sub("", (home / "printed").read_text())

    def _systemctl(self, verb: str, unit: str) -> None:
        assert unit == "ozonide"
        assert verb in ("start", "stop", "restart")
        if verb != "start" and self.node.running:
            self.node.stop()
        if verb != "stop" and not self.node.running:
            self.node.env = dict(line.split("=", 1) for line in (self.etc / "root-key").read_text().splitlines())
            self.node.launch()


@dataclass(frozen=True)
class Block:
    heading: str
    commands: str
    shown: str


class Runbook:
    def __init__(self, page: Path) -> None:
        self.blocks: list[Block] = []
        self._ran: set[Block] = set()
        pieces = re.findall(r"^#+ (?:\d+\. )?(.*)|^ *```(\w*)\n((?s:.*?))^ *```", page.read_text(), re.MULTILINE)
        heading = ""
        for (title, language, body), (_, next_language, next_body) in pairwise([*pieces, ("", "", "")]):
            heading = title or heading
            assert title or language in ("sh", "text"), f"{page.name} has a block that is neither commands nor output"
            assert next_language != "text" or language == "sh", f"{page.name} shows output of no command"
            if language == "sh":
                # An example value that was indented would not be replaced, and the commands would act on its real path.
                self.blocks.append(Block(heading, dedent(body), next_body if next_language == "text" else ""))

    def run(self, heading: str, *machines: Machine, repeat: bool = False, **values: Argument) -> str:
        """Runs the blocks under a heading on each machine in turn, and returns what they print.

        `repeat` is for a step that the page says to repeat until it prints what is shown.
        """
        blocks = [block for block in self.blocks if block.heading == heading]
        assert blocks, f"there are no commands under {heading!r}"
        assert machines
        self._ran.update(blocks)
        return "".join(_run(block, machine, repeat, values) for machine in machines for block in blocks)

    def not_run(self) -> list[Block]:
        return [block for block in self.blocks if block not in self._ran]


def _run(block: Block, machine: Machine, repeat: bool, values: dict[str, Argument]) -> str:
    real = {"DATA": machine.node.data, "URL": machine.node.endpoint.url} | values
    commands = EXAMPLE_VALUE.sub(lambda line: f"{line[1]}={shlex.quote(str(real[line[1]]))}", block.commands)
    may_fail = bool(re.search(r"^(error|curl):", block.shown, re.MULTILINE))
    printed = ""

    def goes_as_shown() -> bool:
        nonlocal printed
        status, printed = machine.execute(commands)
        print(f"on {machine.node}:\n{commands}{printed}(status {status})\n")
        return (status == 0 or may_fail) and is_shown(printed, block.shown)

    if repeat:
        wait_until(goes_as_shown, f"{block.heading!r} prints:\n{block.shown}", pause=0.5)
    else:
        assert goes_as_shown(), f"{block.heading!r} printed:\n{printed}\nbut the page shows:\n{block.shown}"
    return printed

import os
import re
import sys
from textwrap import dedent

import pytest

from rigs.programs import O3, REPOSITORY, run


class Project:
    """Someone's own test suite, in a folder outside the checkout."""

    def __init__(self, folder):
        self.folder = folder
        self.temporary = folder / "tmp"
        self.temporary.mkdir(parents=True)
        self.command = [sys.executable, "-m", "pytest", "-p", "ozonide.plugin"]
        self.env = {"O3_BIN": str(O3), "PYTHONPATH": str(REPOSITORY / "python"), "TMPDIR": str(self.temporary)}
        self.write("pytest.ini", "[pytest]\nozonide_args = --bucket uploads\n")

    def write(self, name, text):
        (self.folder / name).parent.mkdir(exist_ok=True)
        (self.folder / name).write_text(dedent(text))

    def copy_the_manual(self):
        """Writes each file that docs/guides/pytest.md shows."""
        page = (REPOSITORY / "docs/guides/pytest.md").read_text()
        for name, text in re.findall(r"^```\w+\n# (\S+\.(?:py|ini))\n(.*?)^```", page, re.S | re.M):
            self.write(name, text)
        self.write("samples/hello.txt", "hello\n")

    def test(self, *arguments, check=True, **env):
        done = run(*self.command, *arguments, self.folder, env=self.env | env, check=check)
        return done.stdout + done.stderr

    @property
    def data_folders(self):
        return [name for name in os.listdir(self.temporary) if not name.startswith("pytest-of-")]


@pytest.fixture
def project(tmp_path):
    return Project(tmp_path / "project")

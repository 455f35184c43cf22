"""Runs Hadoop, Spark and JUnit with the jar of ofs-client/hadoop, and the commands of docs/guides/hadoop.md."""

import os
import re
import subprocess
from dataclasses import dataclass
from importlib.resources import files
from pathlib import Path
from textwrap import dedent
from xml.etree import ElementTree

from .endpoint import Endpoint
from .programs import O3, REPOSITORY, Cli, Finished, aws_variables

TARGET = REPOSITORY / "ofs-client/hadoop/target"
JAR = TARGET / "ozonide-hadoop.jar"
MANUAL = [REPOSITORY / "docs/guides/hadoop.md", REPOSITORY / "docs/reference/hadoop.md"]
MANUAL_ADDRESS = "localhost:9878"

# Each program runs for seconds, so compiling it well costs more than it saves.
JVM_OPTIONS = "-XX:TieredStopAtLevel=1 -XX:+UseSerialGC -XX:-UsePerfData -Dfile.encoding=UTF-8"
SPARK_DEFAULTS = """
spark.master local[2]
spark.ui.enabled false
spark.sql.shuffle.partitions 2
spark.log.level WARN
"""


def listed_jars(profile: str) -> list[str]:
    return (REPOSITORY / f".deps/java/{profile}.classpath").read_text().split(":")


def hadoop_jars(kind: str) -> list[str]:
    """`plain` is as in a distribution; `oldest` and `spark` are shaded."""
    if kind == "plain":
        return (TARGET / "test.classpath").read_text().split(":")
    return listed_jars("oldest-hadoop") if kind == "oldest" else [f"{files('pyspark')}/jars/*"]


def plain_jar(name: str) -> str:
    return next(jar for jar in hadoop_jars("plain") if Path(jar).name.startswith(name))


def manual_section(heading: str) -> str:
    pages = "".join(page.read_text() for page in MANUAL)
    return re.split(r"\n#+ ", pages.split(f"## {heading}\n")[1])[0]


def manual_blocks(heading: str, language: str) -> list[str]:
    return [dedent(block) for block in re.findall(rf"```{language}\n(.*?)```", manual_section(heading), re.DOTALL)]


@dataclass(frozen=True)
class Outcome:
    """Tests by `Class.method`."""

    passed: set[str]
    skipped: set[str]


class Hadoop:
    """A user's machine, set up as the manual says, whose home and working folder is `home`."""

    def __init__(self, home: Path, endpoint: Endpoint, kind: str = "plain") -> None:
        assert JAR.is_file(), f"{JAR} is missing: run scripts/test"
        self.home, self._endpoint, self._jars = home, endpoint, hadoop_jars(kind)
        self._conf = home / "conf"
        self._conf.mkdir(parents=True)
        (self._conf / "core-site.xml").write_text(manual_blocks("Setting up", "xml")[0])
        (self._conf / "log4j.properties").symlink_to(TARGET / "test-classes/log4j.properties")
        (self._conf / "spark-defaults.conf").write_text(SPARK_DEFAULTS)
        self.configure({"hadoop.tmp.dir": f"{home}/tmp", "mapreduce.jobtracker.staging.root.dir": f"{home}/staging"})
        self.configure({"yarn.app.mapreduce.am.staging-dir": f"{home}/staging"})
        self._write_site(
            "mapred-site.xml",
            ElementTree.Element("configuration"),
            {f"mapreduce.client.{poll}.pollinterval": "50" for poll in ("completion", "progressmonitor")},
        )
        examples = Path(plain_jar("hadoop-mapreduce-examples"))
        (home / "share/hadoop/mapreduce").mkdir(parents=True)
        (home / "share/hadoop/mapreduce" / examples.name).symlink_to(examples)
        (home / "bin").mkdir()
        (home / "bin/o3").symlink_to(O3)
        inherited = {name: value for name, value in os.environ.items() if not re.match("HADOOP|(PY)?SPARK", name)}
        self.env = inherited | Cli(endpoint).env | aws_variables(endpoint)
        self.env |= {
            "PATH": f"{home}/bin:{REPOSITORY}/tests/hadoop/bin:{os.environ['PATH']}",
            "JAVA_TOOL_OPTIONS": f"{JVM_OPTIONS} -Djava.io.tmpdir={home}",
            "HADOOP_HOME": str(home),
            "HADOOP_CONF_DIR": str(self._conf),
            "HADOOP_JARS": ":".join(self._jars),
            "HADOOP_CLASSPATH": str(JAR),
            "OZONIDE_JAR": str(JAR),
            "SPARK_CONF_DIR": str(self._conf),
            "SPARK_LOCAL_IP": "127.0.0.1",
        }

    def configure(self, properties: dict[str, str]) -> None:
        self._write_site("core-site.xml", ElementTree.parse(self._conf / "core-site.xml").getroot(), properties)

    def _write_site(self, name: str, root: ElementTree.Element, properties: dict[str, str]) -> None:
        for key, value in properties.items():
            ElementTree.SubElement(root, "property", name=key, value=value)
        ElementTree.ElementTree(root).write(self._conf / name)

    def _run(self, *command: str) -> Finished:
        return subprocess.run(
            command, cwd=self.home, env=self.env, stdin=subprocess.DEVNULL, capture_output=True, text=True
        )

    def shell(self, script: str, fails: bool = False) -> Finished:
        """The manual's address stands for the server's."""
        script = script.replace(MANUAL_ADDRESS, f"localhost:{self._endpoint.address[1]}")
        done = self._run("bash", "-euo", "pipefail", "-c", script)
        assert (done.returncode != 0) == fails, f"{script}exited {done.returncode}:\n{done.stdout}{done.stderr[-9000:]}"
        return done

    def follow(self, heading: str, block: int = 0) -> Finished:
        return self.shell(manual_blocks(heading, "sh")[block])

    def java(self, main_class: str, **properties: str) -> list[str]:
        """The command that runs a class of the Java tests."""
        testing = [plain_jar("junit-platform-console-standalone"), plain_jar("assertj-core")]
        path = ":".join(map(str, [self._conf, JAR, TARGET / "test-classes", *testing, *self._jars]))
        return ["java", "-ea", "-cp", path, *(f"-D{name}={value}" for name, value in properties.items()), main_class]

    def junit(self, classes: list[str], **properties: str) -> Outcome:
        """Runs classes of the package ozonide.hadoop, which must not fail."""
        done = self._run(
            *self.java("org.junit.platform.console.ConsoleLauncher", **properties),
            *("execute", "--disable-banner", "--details=summary", "--fail-if-no-tests", "--reports-dir=reports"),
            "--config=junit.jupiter.execution.timeout.default=120s",
            *(f"--select-class=ozonide.hadoop.{name}" for name in classes),
        )
        assert done.returncode == 0, f"{done.stdout}{done.stderr[-3000:]}"
        outcome = Outcome(set(), set())
        for case in ElementTree.parse(self.home / "reports/TEST-junit-jupiter.xml").iter("testcase"):
            name = re.split(r"[.$]", case.attrib["classname"])[-1] + "." + case.attrib["name"].partition("(")[0]
            (outcome.passed if case.find("skipped") is None else outcome.skipped).add(name)
        return outcome

#!/usr/bin/env python3
"""Times Hadoop's FileSystem API and a Spark job on Ozonide, HDFS and S3A on MinIO, and prints a table in Markdown.

One server runs at a time, with one node and its defaults: so HDFS syncs its edit log but not its blocks, while the
others sync everything. S3A has its magic committer, and its classic input stream, because the default one would answer
repeated reads from its own memory. HDFS's client waits less before it retries a close. The run takes under five
minutes, after:

    scripts/setup --tests
    cargo build --release
    mvn --file ofs-client/hadoop package
    micromamba create -y -p /tmp/peers -c conda-forge minio-server
    .deps/venv/bin/python bench/hadoop.py --peers /tmp/peers/bin
"""

import argparse
import os
import re
import shutil
import sys
import tempfile
from collections.abc import Callable
from importlib.resources import files
from pathlib import Path

from measuring import ROOT, add_machine_arguments, find_binary, number, table
from processes import HOST, Processes, run_main
from servers import ACCESS_KEY, SECRET_KEY, Minio, Ozonide

LOADS = ROOT / "bench/hadoop_loads"
JAR = ROOT / "ofs-client/hadoop/target/ozonide-hadoop.jar"
BUCKET = "bench"
SPARK_CLOUD = "org.apache.spark.internal.io.cloud"
SPARK_LOGGING = """
rootLogger.level = error
rootLogger.appenderRef.file.ref = file
appender.file.type = File
appender.file.name = file
appender.file.fileName = spark.log
logger.commit.name = org.apache.spark.sql.execution.datasources.FileFormatWriter
logger.commit.level = info
"""

# By the load's name. More is better.
Rates = dict[str, float]


class Bench:
    """One filesystem's server and clients. All use the Hadoop that is in pyspark."""

    def __init__(self, folder: Path, arguments: argparse.Namespace) -> None:
        self.processes, self.arguments = Processes(folder), arguments
        self.spark_settings = {"spark.master": "local[2]", "spark.ui.enabled": "false"}
        self.spark_home = Path(str(files("pyspark")))
        self.class_path = f"{folder}:{self.spark_home}/jars/*"
        self.env = {
            "AWS_ACCESS_KEY_ID": ACCESS_KEY,
            "AWS_SECRET_ACCESS_KEY": SECRET_KEY,
            "AWS_EC2_METADATA_DISABLED": "true",
        }

    def configure(self, settings: dict[str, object], profile: str) -> None:
        lines = "".join(f'<property name="{name}" value="{value}"/>' for name, value in settings.items())
        for site in ("core", "hdfs"):
            (self.processes.folder / f"{site}-site.xml").write_text(f"<configuration>{lines}</configuration>")
        self.class_path += ":" + (ROOT / f".deps/java/{profile}.classpath").read_text()

    def java(self, *arguments: str | Path) -> list[str | Path]:
        return ["java", "-cp", self.class_path, *arguments]

    def start_s3(self, kind: type[Ozonide | Minio]) -> str:
        (address,) = kind(find_binary(kind, self.arguments), self.processes).start()
        # Its first request makes the bucket.
        put = ("bench", "put", f"--endpoint=http://{address}", f"--bucket={BUCKET}", "--duration=1ms", "--keep")
        self.processes.retry(lambda: self.processes.run(find_binary(Ozonide, self.arguments), *put, env=self.env))
        return address

    def start_ozonide(self) -> str:
        self.class_path += f":{JAR}"
        # Java parses a host that is part name and part IP address only by way of an exception, in each new Path.
        address = self.start_s3(Ozonide).replace("127.0.0.1", "localhost")
        return f"o3fs://{BUCKET}.s3v.{address}/loads"

    def start_minio(self) -> str:
        settings = {
            "endpoint": f"http://{self.start_s3(Minio)}",
            "endpoint.region": "us-east-1",
            "path.style.access": "true",
            "input.stream.type": "classic",
            "committer.name": "magic",
            "buffer.dir": self.processes.folder / "buffers",
        }
        self.configure({f"fs.s3a.{name}": value for name, value in settings.items()}, "s3a")
        self.spark_settings["spark.sql.sources.commitProtocolClass"] = f"{SPARK_CLOUD}.PathOutputCommitProtocol"
        return f"s3a://{BUCKET}/loads"

    def start_hdfs(self) -> str:
        """As two daemons: the MiniDFSCluster class of the same jar would not sync the edit log."""
        uri = f"hdfs://{self.processes.address()}"
        listeners = ("namenode.http-address", "datanode.address", "datanode.ipc.address", "datanode.http.address")
        settings: dict[str, object] = {f"dfs.{name}": self.processes.address() for name in listeners}
        settings |= {"fs.defaultFS": uri, "hadoop.tmp.dir": self.processes.folder, "dfs.datanode.hostname": HOST}
        # By default, a close that is ahead of the datanode's report sleeps for 400 ms, which would swamp all else.
        retry = "dfs.client.block.write.locateFollowingBlock"
        settings |= {f"{retry}.initial.delay.ms": 1, f"{retry}.retries": 15}
        self.configure(settings | {"dfs.replication": 1}, "hdfs")
        server = "org.apache.hadoop.hdfs.server"
        self.processes.run(*self.java(f"{server}.namenode.NameNode", "-format"))
        self.processes.start(*self.java(f"{server}.namenode.NameNode"))
        self.processes.start(*self.java(f"{server}.datanode.DataNode"))
        for daemon in ("namenode.http-address", "datanode.http.address"):
            self.processes.wait_for_page(str(settings[f"dfs.{daemon}"]), "/jmx")
        first_put = self.java("org.apache.hadoop.fs.FsShell", "-put", "-f", "core-site.xml", "/ready")
        self.processes.retry(lambda: self.processes.run(*first_put))
        return f"{uri}/loads"

    def time_calls(self, uri: str) -> Rates:
        sizes = map(str, (self.arguments.seconds, self.arguments.files, self.arguments.mib))
        printed = self.processes.run(*self.java(LOADS / "Loads.java", uri, *sizes), env=self.env)
        return {name: float(rate) for name, rate in re.findall(r"^measured\t(.+)\t(\S+)$", printed, re.MULTILINE)}

    def time_spark(self, uri: str) -> Rates:
        folder, count = self.processes.folder, self.arguments.files
        (folder / "log4j2.properties").write_text(SPARK_LOGGING)
        env = self.env | {
            "SPARK_HOME": str(self.spark_home),
            "SPARK_CONF_DIR": str(folder),
            "SPARK_DIST_CLASSPATH": self.class_path,
            "SPARK_LOCAL_IP": HOST,
            "PYSPARK_PYTHON": sys.executable,
        }
        settings = [f"--conf={name}={value}" for name, value in self.spark_settings.items()]
        submit = self.spark_home / "bin/spark-submit"
        seconds = float(self.processes.run(submit, *settings, LOADS / "spark_job.py", uri, str(count), env=env))
        commit_ms = re.findall(r"committed\. Elapsed time: (\d+) ms", (folder / "spark.log").read_text())[-1]
        return {
            f"Spark job of {count:,} files, files/s": count / seconds,
            "its commit alone, files/s": count * 1000 / max(int(commit_ms), 1),
        }


SYSTEMS: dict[str, tuple[str, Callable[[Bench], str]]] = {
    "ozonide": ("Ozonide", Bench.start_ozonide),
    "hdfs": ("HDFS", Bench.start_hdfs),
    "minio": ("S3A on MinIO", Bench.start_minio),
}


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    add = parser.add_argument
    add("--seconds", type=float, default=1.5, help="of each load, and of its warm-up (default: %(default)s)")
    add("--files", type=int, default=1000, help="to list, and for Spark to write (default: %(default)s)")
    add("--mib", type=int, default=256, help="the size of the streamed file (default: %(default)s)")
    add_machine_arguments(parser)
    add("--server", action="append", choices=SYSTEMS, help="run only this one; can be repeated")
    arguments = parser.parse_args()
    if arguments.files < 10 or arguments.mib < 1:
        parser.error("--files must be at least 10, and --mib at least 1")
    return arguments


def measure(start: Callable[[Bench], str], arguments: argparse.Namespace) -> Rates:
    # What the last server left unwritten must not be charged to this one.
    os.sync()
    with tempfile.TemporaryDirectory(prefix="o3-hadoop-", dir=arguments.scratch) as folder:
        bench = Bench(Path(folder).absolute(), arguments)
        try:
            uri = start(bench)
            return bench.time_calls(uri) | bench.time_spark(uri)
        finally:
            bench.processes.kill()


def to_markdown(results: dict[str, Rates]) -> str:
    ours = results.get(Ozonide.name, {})
    peers = [name for name in results if ours and name != Ozonide.name]
    rows = (
        [load, *(number(rates[load]) for rates in results.values())]
        + [f"{ours[load] / results[peer][load]:,.2f}x" for peer in peers]
        for load in next(iter(results.values()))
    )
    return table(["operations a second", *results, *(f"ratio to {peer}" for peer in peers)], rows)


def main() -> None:
    arguments = parse_arguments()
    chosen = arguments.server or SYSTEMS
    if not (JAR.is_file() and shutil.which("java")):
        sys.exit(f"error: cannot find java or {JAR}; --help says how to get them")
    if "minio" in chosen:
        find_binary(Minio, arguments)
    results = {}
    for name, start in map(SYSTEMS.__getitem__, chosen):
        print(f"measuring {name}", file=sys.stderr)
        results[name] = measure(start, arguments)
    print(to_markdown(results))


if __name__ == "__main__":
    run_main(main)

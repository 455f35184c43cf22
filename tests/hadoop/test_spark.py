"""Spark, run by the commands of docs/guides/hadoop.md."""

import io
import json
import re

import pyarrow.parquet
import pytest

from rigs.hadoop import listed_jars, manual_blocks


@pytest.fixture
def spark(hadoop):
    (hadoop.home / "orders.py").write_text(manual_blocks("Spark", "python")[0])
    return hadoop


def check_table(output, data):
    """By what Spark read back, and by another reader through S3."""
    totals = {day: sum(range(day, 10_000, 3)) for day in range(3)}
    assert {int(day): int(total) for day, total in re.findall(r"\| *(\d)\| *(\d+)\|", output)} == totals
    stored = dict.fromkeys(totals, 0)
    for key in data.keys():
        if not key.endswith(("/", "_SUCCESS")):
            day = re.fullmatch(r"orders/day=(\d)/part-[^/]+\.parquet", key)[1]
            stored[int(day)] += sum(pyarrow.parquet.read_table(io.BytesIO(data.get(key)))["id"].to_pylist())
    assert stored == totals
    assert not [key for key in data.keys() if "_temporary" in key or "__magic" in key]
    assert not data.list_multipart_uploads().get("Uploads")


def test_partitioned_parquet_on_o3fs(spark, data):
    data.put("orders/day=7/stale.parquet", b"to be overwritten")
    output = spark.follow("Spark").stdout
    assert manual_blocks("Spark", "text")[0] in output
    check_table(output, data)


@pytest.mark.parametrize("committer", ["default", "magic"])
def test_s3a(spark, data, committer):
    jars = [jar for jar in listed_jars("s3a") if committer == "magic" or "spark-hadoop-cloud" not in jar]
    spark.env["SPARK_DIST_CLASSPATH"] = ":".join(jars)
    settings, default, magic = manual_blocks("Spark on S3A", "sh")
    check_table(spark.shell(settings + (magic if committer == "magic" else default)).stdout, data)
    success = data.get("orders/_SUCCESS")
    assert (json.loads(success)["committer"] if success else "default") == committer

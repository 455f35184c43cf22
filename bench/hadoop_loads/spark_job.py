"""For spark-submit: writes FILES files under URI, after a smaller job to warm up, and prints the seconds it took."""

import sys
import time

from pyspark.sql import SparkSession

TASKS = 10

uri, files = sys.argv[1], int(sys.argv[2])
spark = SparkSession.builder.getOrCreate()
for name, count in (("warm", files // 5), ("timed", files)):
    rows = spark.range(0, count, numPartitions=TASKS).selectExpr("string(id)")
    started = time.monotonic()
    rows.write.option("maxRecordsPerFile", 1).text(f"{uri}/{name}")
    seconds = time.monotonic() - started
folder = spark.read.format("binaryFile").load(f"{uri}/timed")
if len(folder.inputFiles()) != files:
    sys.exit(f"the job did not leave {files} files")
print(seconds)

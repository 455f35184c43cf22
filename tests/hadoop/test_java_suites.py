"""The JUnit tests of ofs-client/hadoop, against a real server."""

import re

import pytest

from rigs.hadoop import manual_blocks, manual_section

SUITES = {
    "files": "Append Concat Create Etag LeaseRecovery Open Seek SetTimes Unbuffer VectoredRead",
    "directories": "BulkDelete ContentSummary CopyFromLocal Delete GetFileStatus Mkdir Rename",
    "root": "RootDirectory",
    "distcp": "DistCp",
    "operations": "Basics FileSystemOperations FileContextOperations",
}
OURS = ["NamespaceTest", "NetworkTest", "ReadingTest", "WritingTest", "wire.JsonTest", "wire.SettingsTest"]


def uri(scheme, server, bucket):
    host = server.endpoint.host
    return f"o3fs://{bucket}.s3v.{host}/" if scheme == "o3fs" else f"ofs://{host}/s3v/{bucket}"


def documented_skips(scheme, suites):
    rows = re.findall(r"^\| (\w+) \| (`.*?) \| (.*?) \| .+ \|$", manual_section("Contract tests"), re.MULTILINE)
    return {
        f"{suite}.{case}"
        for suite, cases, schemes in rows
        if suite in suites and schemes in ("both", scheme)
        for case in re.findall(r"`(\w+)`", cases)
    }


@pytest.mark.parametrize("group", SUITES)
@pytest.mark.parametrize("scheme", ["o3fs", "ofs"])
def test_hadoops_contract(hadoop, own_server, scheme, group):
    hadoop.configure(dict(re.findall(r"(\S+)=(\S+)", manual_blocks("Leases", "properties")[0])))
    suites = SUITES[group].split()
    outer = "OperationSuites" if group == "operations" else "ContractSuites"
    outcome = hadoop.junit([f"{outer}${suite}" for suite in suites], bucket=uri(scheme, own_server, "data"))
    assert {name.partition(".")[0] for name in outcome.passed} == set(suites)
    assert outcome.skipped == documented_skips(scheme, suites)


@pytest.mark.parametrize(("scheme", "kind"), [("o3fs", "oldest"), ("ofs", "plain")])
def test_what_the_contract_leaves_out(new_hadoop, own_server, versioned, seed, scheme, kind):
    buckets = {"bucket": uri(scheme, own_server, "data"), "versioned": uri(scheme, own_server, versioned.name)}
    outcome = new_hadoop(kind).junit(OURS, seed=seed, **buckets)
    assert {name.partition(".")[0] for name in outcome.passed} == {name.rpartition(".")[2] for name in OURS}
    assert not outcome.skipped


def test_snapshots(hadoop, own_server, seed):
    own_server.bucket("second").create_bucket()
    buckets = {"bucket": uri("o3fs", own_server, "data"), "second": uri("o3fs", own_server, "second")}
    assert len(hadoop.junit(["SnapshotTest"], seed=seed, **buckets).passed) == 2

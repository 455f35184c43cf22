"""Stored data follows a change of its bucket's scheme."""

import random
import time
from itertools import cycle

import pytest

from rigs.assortment import FILES, VERSIONS, Assortment
from rigs.cluster import BUCKET, flags_for, path_of
from rigs.content import KIB, MIB, noise
from rigs.folders import container_bytes
from rigs.load import Load
from rigs.losses import running_without, verify_without
from rigs.programs import O3, run
from rigs.raw import RawClient
from rigs.waiting import wait_until


def wait_for_space(machine, least, most):
    try:
        wait_until(lambda: least <= machine.container_bytes() <= most, f"containers take {least} to {most} bytes")
    finally:
        print(f"containers take {machine.container_bytes()} bytes")


def put(machine, key, size, bucket=BUCKET):
    path = path_of(key, bucket)
    machine.objects[path] = noise(size, path)
    machine.nodes[0].request("PUT", path, machine.objects[path]).ok()
    return path


def test_every_kind_of_content_follows_both_ways(new_cluster):
    machine, assortment = new_cluster().stand_alone(6), Assortment(noise)
    (node,) = machine.nodes
    for bucket in (FILES, VERSIONS):
        machine.cli("bucket", "create", f"/s3v/{bucket}", "--copies", 1)
    assortment.store(node.endpoint)
    one_copy, first_homes = machine.container_bytes(), sorted(node.disks, key=container_bytes)[-2:]
    for scheme, factor in [("4+2", 1.5), ("3", 3), ("2+2", 2)]:
        machine.convert(scheme, FILES).convert(scheme, VERSIONS)
        wait_for_space(machine, (factor - 0.01) * one_copy, (factor + 0.05) * one_copy)
        machine.clean_fsck()
        with running_without(machine, *first_homes):
            assortment.verify(node.endpoint)
            if scheme == "2+2":
                assortment.finish_the_upload(node.endpoint)


def test_requests_that_span_a_conversion(new_cluster):
    machine = new_cluster().stand_alone(6).convert("1")
    (node,) = machine.nodes
    client, path = RawClient(node.endpoint), put(machine, "read", 32 * MIB)
    late, written = path_of("written"), noise(9 * MIB)
    with client.begin(client.sign("GET", path)) as reader, client.begin_put(late, len(written)) as writer:
        reader.read_head().ok()
        received, sent = bytearray(), 5 * MIB
        writer.send(written[:sent])
        machine.cli("bucket", "update", f"/s3v/{BUCKET}", "--ec", "4+2")

        def trickle():
            nonlocal sent
            received.extend(reader.read(16 * KIB))
            writer.send(written[sent : sent + KIB])
            sent += KIB
            return min(map(container_bytes, node.disks)) >= 8 * MIB

        wait_until(trickle, "every disk has its shards")
        # Long enough for the old blocks to be freed.
        for _ in range(25):
            trickle()
            time.sleep(0.2)
        writer.send(written[sent:])
        writer.read_response().ok()
        assert received + reader.read(32 * MIB - len(received)) == machine.objects[path]
    machine.objects[late] = written
    machine.cli("bucket", "update", f"/s3v/{BUCKET}", "--object-quota", "none", "--wait")
    wait_for_space(machine, 1.5 * 41 * MIB, 1.53 * 41 * MIB)
    verify_without(machine, *node.disks[:2])


@pytest.mark.parametrize("rounds", [3, pytest.param(100, marks=pytest.mark.soak)])
def test_kills_while_it_converts_under_load(new_cluster, seed, rounds):
    machine, load, chance = new_cluster().stand_alone(6), Load(BUCKET, seed), random.Random(seed)
    (node,) = machine.nodes
    for number in range(40):
        put(machine, f"still/{number}", chance.choice([10 * KIB, 100 * KIB, 3 * MIB]))
    schemes, interrupted = cycle(["4+2", "3", "2+2"]), 0

    def convert_and_kill():
        nonlocal interrupted
        machine.cli("bucket", "update", f"/s3v/{BUCKET}", *flags_for(next(schemes)))
        time.sleep(chance.uniform(0, 0.5))
        interrupted += machine.cli.json("bucket", "info", f"/s3v/{BUCKET}")["converting"]
        node.kill()

    while interrupted < rounds:
        load.run_until(node.endpoint, convert_and_kill)
        load.verify(node.start().endpoint)
        machine.verify()
    machine.convert("4+2").verify_when_healthy()
    with running_without(machine, *node.disks[2:4]):
        machine.verify()
        load.verify(node.endpoint)
    bucket = node.bucket(BUCKET)
    for upload in bucket.list_multipart_uploads().get("Uploads", []):
        bucket.abort_multipart_upload(Key=upload["Key"], UploadId=upload["UploadId"])
    machine.empty_and_check_for_leaks()


def test_a_copy_is_as_safe_as_its_own_bucket_says(new_cluster):
    machine = new_cluster().stand_alone(6).convert("4+2")
    (node,) = machine.nodes
    machine.cli("bucket", "create", "/s3v/frail", "--copies", 1)
    coded, frail, body = node.bucket(BUCKET), node.bucket("frail"), noise(MIB)
    frail.put("source", body)
    coded.copy_object(Key="copy", CopySource=frail.source("source"))
    upload = coded.upload("part")
    upload.copy(1, frail.source("source"))
    upload.complete()
    frail.copy_object(Key="back", CopySource=coded.source("copy"))
    assert frail.get("back") == body

    # Made while the two schemes were the same, so it shares its content with a bucket that then grows frail.
    machine.cli("bucket", "create", "/s3v/twin", "--ec", "4+2")
    shared = put(machine, "shared", 2 * MIB)
    node.bucket("twin").copy_object(Key="copy", CopySource=coded.source("shared"))
    machine.convert("1", "twin")
    assert node.bucket("twin").get("copy") == machine.objects[shared]

    machine.objects |= dict.fromkeys([path_of("copy"), path_of("part")], body)
    for first in (0, 2, 4):
        verify_without(machine, *node.disks[first : first + 2])


def test_two_buckets_that_share_content_both_finish(machine, node):
    machine.cli("bucket", "create", "/s3v/twin", "--ec", "4+2")
    for path, body in list(machine.objects.items()):
        key = path.removeprefix(path_of(""))
        node.bucket("twin").copy_object(Key=key, CopySource=path)
        machine.objects[path_of(key, "twin")] = body
    for bucket, code in [("twin", "3+2"), (BUCKET, "2+2")]:
        said = run(O3, "bucket", "update", f"/s3v/{bucket}", "--ec", code, env=machine.cli.env).stderr
        assert "take a new backup" in said
    wait_until(lambda: not any(it["converting"] for it in machine.cli.json("bucket", "list")), "both have finished")
    machine.verify_when_healthy()
    verify_without(machine, *node.disks[:2])

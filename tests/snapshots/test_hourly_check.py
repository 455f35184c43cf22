"""A follower compares all of its target once an hour."""

from datetime import UTC, datetime, timedelta

from rigs import sdk
from rigs.clock import Clock
from rigs.files import IN_THE_WAY
from rigs.server import ROOT_KEY
from rigs.syncing import Prefix, following, wait_for_round


def test_drift_beside_the_changes_is_found_after_an_hour(new_server, new_side, new_sync, new_tap, tmp_path):
    clock = Clock(tmp_path, datetime.now(UTC))
    server = new_server(env=ROOT_KEY | clock.env).start()
    source, target = Prefix(server.endpoint, sdk.Bucket.create(sdk.client(server.endpoint))), new_side("folder")
    source.write({"drifts": b"1"})
    sync = new_sync(source.through(tap := new_tap(source)), target)
    # The follower's timers move with the clock too.
    sync.env |= clock.env | {"FAKETIME_DONT_FAKE_MONOTONIC": "0"}

    def pass_time(exchange):
        """Once a round, and never for a request's second attempt, so that none is given up."""
        if "DIFFSNAPSHOTS" in exchange.target and tap.seen[-2].target != exchange.target:
            clock.advance(minutes=5)

    with following(sync, "--retry-for=10m") as process:
        wait_for_round(process)
        target.delete("drifts")
        source.write({"new": b"2"})
        wait_for_round(process)
        assert target.holds({"new": b"2"})
        tap.hook = pass_time
        assert process.wait(90) == IN_THE_WAY
        assert '"drifts" is missing' in process.stderr.read()
    assert clock.now() > datetime.now(UTC) + timedelta(minutes=55)

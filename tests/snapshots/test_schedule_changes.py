"""Adding or replacing a schedule deletes no snapshot that the user has not agreed to lose."""

import pytest

from rigs.files import IN_THE_WAY
from rigs.programs import O3, run
from rigs.waiting import wait_until
from rigs.webhdfs import refused

DAY = 86400


@pytest.fixture
def taken(source, files):
    """The snapshots of the schedule `often`, which keeps 100 and is next due in many years."""
    files("SETSNAPSHOTSCHEDULE", name="often", everyseconds=1, keep=100)
    wait_until(lambda: len(source.snapshots()) >= 3, "the schedule has run three times")
    files("SETSNAPSHOTSCHEDULE", name="often", everyseconds=10_000 * DAY, keep=100)
    return source.snapshots()


def test_a_schedule_that_is_added_again_needs_consent_to_prune(o3, source, files, taken):
    o3("snapshot", "unschedule", source.path, "often")
    again = ["snapshot", "schedule", source.path, "often", "--every", "1d", "--keep", 1]
    done = run(O3, *again, env=o3.env, check=False)
    assert done.returncode == IN_THE_WAY
    assert f"would delete {len(taken)} of" in done.stderr
    assert "--prune" in done.stderr
    assert (files("LISTSNAPSHOTS")["Schedules"], source.snapshots()) == ([], taken)

    o3("snapshot", "rename", source.path, taken[0], "kept")
    o3(*again, "--prune")
    wait_until(lambda: len(source.snapshots()) == 2 and taken[-1] not in source.snapshots(), "the rest are pruned")
    assert source.snapshots()[0] == "kept"


def test_a_tighter_schedule_is_refused_only_if_it_has_no_room(source, files, taken):
    for every, keep in [(10_000 * DAY, len(taken) - 1), (1, 1)]:
        with refused("NotEmpty"):
            files("SETSNAPSHOTSCHEDULE", name="often", everyseconds=every, keep=keep)
    assert [schedule["keep"] for schedule in files("LISTSNAPSHOTS")["Schedules"]] == [100]

    files("SETSNAPSHOTSCHEDULE", name="often", everyseconds=10_000 * DAY, keep=len(taken))
    files("SETSNAPSHOTSCHEDULE", name="often", keep=0)
    with refused("NotEmpty"):
        files("SETSNAPSHOTSCHEDULE", name="often", everyseconds=DAY, keep=len(taken))
    files("SETSNAPSHOTSCHEDULE", name="often", everyseconds=10_000 * DAY, keep=len(taken) + 1)
    wait_until(lambda: len(source.snapshots()) > len(taken), "the schedule runs again")
    assert source.snapshots()[:-1] == taken

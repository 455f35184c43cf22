"""The checker and its model reject what they should."""

from dataclasses import replace

from rigs.history import KEYS_IN_GROUP, Operation, rejected_groups
from rigs.waiting import wait_until
from rigs.workload import Workload


def find_stale_value(history):
    """A get, and a value that its key had certainly lost before the get began."""
    done = [operation for operation in history if operation.outcome == "done"]
    for get in (operation for operation in done if operation.kind == "get"):
        same_key = [other for other in history if (other.group, other.key) == (get.group, get.key)]
        puts = [put for put in same_key if (put.kind, put.outcome) == ("put", "done") and put.ended < get.began]
        newest = max(puts, key=lambda put: put.began, default=get)
        older = [put for put in puts if put.ended < newest.began]
        # A rename could rightly bring an old value back.
        renames = [other for other in same_key if other.kind == "rename"]
        renames += [other for other in history if (other.group, other.kind) == (get.group, "rename-directory")]
        renames = [rename for rename in renames if rename.began < get.ended and rename.outcome in ("done", "unknown")]
        if older and all(rename.outcome != "unknown" and rename.ended < newest.began for rename in renames):
            return get, older[-1].value
    return None


def test_one_stale_read_in_a_real_history(new_cluster, tmp_path, seed):
    workload = Workload(new_cluster().form(3).nodes, seed, per_second=100)
    with workload.running():
        wait_until(lambda: len(workload.history) > 300 and find_stale_value(list(workload.history)), "keys are reused")
    assert workload.wrongs == []
    assert rejected_groups(workload.history, tmp_path / "real") == {}

    get, stale = find_stale_value(workload.history)
    get.seen = [stale]
    assert rejected_groups(workload.history, tmp_path / "stale") == {get.group: "Illegal"}


def test_faults_planted_in_real_appends_renames_and_snapshots(new_cluster, tmp_path, seed):
    workload = Workload(new_cluster().form(3).nodes, seed, per_second=100)
    steps = [("put", 0), ("put", 1), ("append", 0), ("get", 0), ("snapshot", 0), ("rename-directory", 2), ("list", 0)]
    real, lost, doubled, behind, halved, copied = (workload.play(*steps) for _ in range(6))
    assert workload.wrongs == []
    assert [operation.outcome for operation in real] == ["done"] * len(steps)

    lost[3].seen = [lost[0].value]
    doubled[3].seen[0] += f"+{doubled[2].value}"
    behind[4].seen[0] = behind[0].value
    halved[6].seen[1], halved[6].seen[3] = halved[6].seen[3], ""
    copied[6].seen[:2] = copied[6].seen[2:]
    planted = [played[0].group for played in (lost, doubled, behind, halved, copied)]
    assert rejected_groups(workload.history, tmp_path / "planted") == dict.fromkeys(planted, "Illegal")


def put(value, outcome="done", **conditions):
    return Operation("put", value=value, outcome=outcome, **conditions)


def get(value):
    return Operation("get", outcome="done", seen=[value]) if value else Operation("get", outcome="missing")


def listing(*values):
    return Operation("list", outcome="done", seen=[*values, *[""] * (KEYS_IN_GROUP - len(values))])


def rename(outcome="done"):
    return Operation("rename", key=1, source=0, outcome=outcome)


def append(value, outcome="done"):
    return Operation("append", value=value, size=5, outcome=outcome)


def move(outcome="done"):
    return Operation("rename-directory", key=2, source=0, outcome=outcome)


LEGAL = {
    "appends": [append("x", "missing"), put("a"), append("b"), append("c", "unknown"), get("a+b"), listing("10 bytes")],
    "a directory moves": [move("missing"), put("a"), move(), put("b"), move("refused"), listing("b", "", "a")],
    "an unanswered put never happens": [put("a"), put("b", "unknown"), get("a")],
    "an unanswered put happens late": [put("a", "unknown"), put("b"), get("b"), get("a")],
    "conditions": [put("a", create=True), put("b", "refused", create=True), put("c", match="a"), get("c")],
    "a rename": [put("a"), rename(), listing("", "a", ""), rename("missing"), put("b", "missing", match="a")],
}
ILLEGAL = {
    "a lost put": [put("a"), get(None)],
    "a deleted object returns": [put("a"), Operation("delete", outcome="done"), get("a")],
    "a read from the future": [get("a"), put("a", "unknown")],
    "an unanswered put happens twice": [put("a", "unknown"), get("a"), put("b"), get("a")],
    "an unanswered put ignores its condition": [put("a"), put("b", "unknown", create=True), get("b")],
    "two creators": [put("a", create=True), put("b", create=True)],
    "two swaps of one value": [put("a"), put("b", match="a"), put("c", match="a")],
    "a retry is refused by its own first try": [put("a", "refused", create=True), get("a")],
    "a refused put happens": [put("a"), put("b", "refused", create=True), get("b")],
    "half a rename": [put("a"), rename("unknown"), listing("a", "a", "")],
    "appends out of order": [put("a"), append("b"), append("c"), get("a+c+b")],
    "an unanswered append happens twice": [put("a"), append("b", "unknown"), listing("10 bytes")],
    "an append makes a file": [append("a")],
    "half a directory moves": [put("a"), put("b", key=1), move("unknown"), listing("", "b", "a")],
    "a directory moves over another": [put("a"), put("b", key=3), move()],
    "half a directory goes": [put("a"), put("b", key=1), Operation("delete-directory"), listing("a")],
}


def test_small_histories(tmp_path):
    cases = LEGAL | ILLEGAL
    history = [
        replace(operation, group=group, began=2 * step, ended=2 * step + 1)
        for group, operations in enumerate(cases.values())
        for step, operation in enumerate(operations)
    ]
    rejected = rejected_groups(history, tmp_path / "history")
    assert {list(cases)[group]: verdict for group, verdict in rejected.items()} == dict.fromkeys(ILLEGAL, "Illegal")

"""Background jobs show their state, their progress and their last error."""

import re
from contextlib import closing

from rigs.access import Caller
from rigs.cluster import BUCKET
from rigs.monitoring import Metrics
from rigs.programs import REPOSITORY
from rigs.waiting import wait_until
from rigs.webhook import Webhook


def jobs(cluster, name=None, **fields):
    wanted = fields | ({"name": name} if name else {})
    return [job for job in cluster.cli.json("admin", "jobs")["jobs"] if wanted.items() <= job.items()]


def add_webhook(cluster, cleanup):
    webhook = cleanup.enter_context(closing(Webhook()))
    cluster.cli("admin", "webhook", "add", "hook", webhook.url)
    rule = {"QueueArn": "arn:aws:sqs:::hook", "Events": ["s3:ObjectCreated:*"]}
    bucket = cluster.nodes[0].bucket(BUCKET)
    bucket.put_bucket_notification_configuration(NotificationConfiguration={"QueueConfigurations": [rule]})
    return webhook, bucket


def test_a_failing_job_shows_everywhere_and_keeps_its_error_after_it_recovers(new_cluster, cleanup):
    cluster = new_cluster().stand_alone(1)
    (node,) = cluster.nodes
    webhook, bucket = add_webhook(cluster, cleanup)
    webhook.status = 502
    for key in "abc":
        bucket.put(key)

    wait_until(lambda: cluster.status()["failing_jobs"], "the status names the job", pause=0.5)
    status = cluster.status()
    assert [(job["name"], job["subject"], job["done"]) for job in status["failing_jobs"]] == [("webhook", "hook", 0)]
    assert status["healthy"]
    assert re.search(r"Failing job: +webhook hook on node 1: it answered 502", cluster.cli("admin", "status"))
    assert re.search(r"webhook +hook +failing +events: 0 done +\S+Z it answered 502", cluster.cli("admin", "jobs"))
    metrics = Metrics.of(node.endpoint)
    assert metrics.sum("o3_job_failing") == metrics.sum("o3_job_failing", job_name="webhook", subject="hook") == 1
    assert node.log.count("the job webhook hook is failing") == 1

    webhook.status = 204
    wait_until(lambda: jobs(cluster, "webhook", state="idle", done=3), "the events are delivered")
    assert "502" in jobs(cluster, "webhook")[0]["last_error"]
    assert Metrics.of(node.endpoint).sum("o3_job_done_total", job_name="webhook") == 3
    wait_until(lambda: not cluster.status()["failing_jobs"], "the status drops the job")
    assert node.log.count("the job webhook hook has recovered") == 1
    cluster.cli("admin", "webhook", "remove", "hook")
    wait_until(lambda: not jobs(cluster, "webhook"), "the job goes with its webhook")


def test_the_leaders_jobs_follow_a_failover_and_the_manual_lists_every_job(new_cluster, cleanup):
    cluster = new_cluster().form(3)
    add_webhook(cluster, cleanup)
    wait_until(lambda: jobs(cluster, "webhook"), "the webhook has a job")
    page = (REPOSITORY / "docs/operations/jobs.md").read_text().partition("## The jobs")[2]
    assert {job["name"] for job in jobs(cluster)} == set(re.findall(r"^\| `([\w-]+)`", page, re.MULTILINE))

    def runs_on_the_leader_alone():
        active = [job["node"] for job in jobs(cluster, "lifecycle") if job["state"] != "standby"]
        return active == [job["node"] for job in jobs(cluster, "webhook")] == [cluster.status()["leader"]]

    wait_until(runs_on_the_leader_alone, "the followers stand by")
    former_id = cluster.status()["leader"]
    cluster.leader().kill()
    wait_until(lambda: cluster.find_leader() and runs_on_the_leader_alone(), "the new leader takes over")
    (sentence,) = cluster.cli.json("admin", "jobs")["unanswered"]
    assert sentence.startswith(f"node {former_id} did not list its jobs")


def test_scrubbing_conversion_and_repair_count_their_work(new_cluster):
    cluster = new_cluster(scrub_interval="1s").stand_alone(4)
    cluster.fill("before")
    wait_until(lambda: any(job["done"] for job in jobs(cluster, "scrub")), "a container is scrubbed")
    cluster.convert("2+1")
    wait_until(lambda: jobs(cluster, "conversion", state="idle"), "the conversion rests")
    assert jobs(cluster, "conversion")[0]["done"] > 0
    wait_until(lambda: any(job["done"] for job in jobs(cluster, "replica-tasks")), "the old blocks are swept")

    cluster.cli("admin", "disk", "remove", 4, "--wait")
    subjects = {"disk 1", "disk 2", "disk 3"}
    wait_until(lambda: {job["subject"] for job in jobs(cluster, "scrub")} == subjects, "a disk's jobs go with it")
    cluster.verify_when_healthy()


def test_a_user_needs_the_right_to_the_status(server):
    assert "GetClusterStatus" in Caller.create(server.endpoint).cli.refuses("admin", "jobs")

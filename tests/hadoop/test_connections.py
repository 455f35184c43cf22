import subprocess

from rigs.cluster import BUCKET
from rigs.hadoop import Hadoop
from rigs.waiting import wait_until


def test_tls_needs_a_trusted_certificate(tls_server, tmp_path):
    hadoop = Hadoop(tmp_path, tls_server.endpoint)
    del hadoop.env["AWS_CA_BUNDLE"]
    listing = f"-ls ofs://{tls_server.endpoint.host}/"
    trust = f"-D fs.o3.tls.ca={tls_server.endpoint.authority}"
    assert "/s3v" in hadoop.shell(f"hadoop fs -D fs.o3.tls=true {trust} {listing}").stdout
    assert "SSLHandshakeException" in hadoop.shell(f"hadoop fs -D fs.o3.tls=true {listing}", fails=True).stderr


def test_tls_needs_the_certificates_name(new_server, certificate, tmp_path):
    server = new_server(listen="127.0.0.2:0", tls=certificate).start()
    refusal = Hadoop(tmp_path / "user", server.endpoint).shell("hadoop fs -ls ofs:///", fails=True).stderr
    assert "No subject alternative names matching" in refusal


def test_work_goes_on_while_each_node_in_turn_is_killed(new_cluster, tmp_path, cleanup):
    cluster = new_cluster().form(3)
    hadoop = Hadoop(tmp_path / "user", cluster.nodes[0].endpoint)
    hadoop.configure({"fs.o3.host.prod.endpoints": ",".join(node.endpoint.url for node in cluster.nodes)})
    command = hadoop.java("ozonide.hadoop.SteadyWork", bucket=f"o3fs://{BUCKET}.s3v.prod/")
    progress = tmp_path / "progress"
    work = subprocess.Popen(
        command, env=hadoop.env, stdin=subprocess.PIPE, stdout=cleanup.enter_context(progress.open("w"))
    )
    cleanup.callback(work.kill)

    def wait_for_more_rounds():
        goal = progress.read_text().count("\n") + 3
        wait_until(lambda: work.poll() is not None or progress.read_text().count("\n") >= goal, "the work goes on")
        assert work.poll() is None

    for node in cluster.nodes:
        wait_for_more_rounds()
        node.kill()
        wait_for_more_rounds()
        node.start()
        cluster.wait_until_healthy()
    work.communicate(b"\n")
    assert work.returncode == 0
    bucket = cluster.nodes[0].bucket(BUCKET)
    assert bucket.keys() == ["log"]
    assert bucket.get("log") == progress.read_bytes()

import re

from playwright.sync_api import expect

from rigs.content import KIB, noise
from rigs.programs import Cli


def test_the_overview_counts_and_plots_what_is_stored(new_console, new_server):
    server = new_server("--bucket", "data").start()
    console = new_console(server).sign_in(server.endpoint)
    for number in range(3):
        server.bucket("data").put(str(number), noise(100 * KIB))
    expect(console.main.locator(".tile strong")).to_have_text(["3", "300 KiB", re.compile("iB"), "1 of 1"])
    expect(console.main.locator(".plot", has_text="Capacity")).to_contain_text(re.compile(r"Free [\d.,]+ .iB"))
    latency = console.main.locator(".plot", has_text="Latency")
    expect(latency.locator("path.line").first).to_be_attached()
    latency.get_by_role("img").focus()
    for _ in range(30):
        if re.search(r"Median [\d.,]+ ms", latency.text_content()):
            break
        console.page.keyboard.press("ArrowLeft")
    expect(latency).to_contain_text(re.compile(r"Median [\d.,]+ ms"))

    server.stop()
    expect(console.main.get_by_role("alert").first).to_contain_text("cannot be reached")


def test_a_node_is_lost_and_comes_back(new_console, new_cluster):
    cluster = new_cluster().form(3)
    cluster.fill("before")
    first, lost = cluster.nodes[0], cluster.nodes[2]
    number = cluster.row(lost)["id"]
    console = new_console(first).sign_in(first.endpoint)
    expect(console.main).to_contain_text("3 of 3 disks up")
    lost.kill()
    cluster.wait_until_down(lost)
    cluster.fill("meanwhile")
    for text in ("Needs attention", "2 of 3 disks up", f"Waiting for node {number} to return"):
        expect(console.main).to_contain_text(text)

    console.follow("Nodes")
    node = console.main.locator(".card", has_text=lost.address)
    expect(node.get_by_role("heading")).to_have_text(f"Node {number}down")
    node.get_by_role("button", name="Maintenance").click()
    console.submit()
    assert cluster.row(lost)["state"] == "maintenance"
    lost.start()
    console.click("Activate")
    expect(console.main).to_contain_text("Healthy")
    console.click("Check all data")
    console.submit()
    expect(console.dialog).to_contain_text("Everything is sound")


def test_disks_are_added_for_an_erasure_code_and_removed(new_console, new_server, tmp_path):
    server = new_server().start()
    o3 = Cli(server.endpoint)
    console = new_console(server).sign_in(server.endpoint)
    console.follow("Buckets")
    console.click("New bucket")
    console.dialog.get_by_label("Protection").select_option("An erasure code")
    console.submit_in_vain("disks", {"Name": "coded", "Data + parity shards": "2+1"})

    console.open("nodes")
    for name in ("two", "three", "four"):
        (tmp_path / name).mkdir()
        console.click("Add disk")
        console.submit({"Folder": str(tmp_path / name)})
    expect(console.main.locator("tbody tr")).to_have_count(4)
    console.main.locator("tr", has_text=str(tmp_path / "four")).get_by_role("button").click()
    console.submit()
    expect(console.main.locator("tbody tr")).to_have_count(3)

    console.follow("Buckets")
    console.click("New bucket")
    console.dialog.get_by_label("Protection").select_option("An erasure code")
    console.submit({"Name": "coded", "Data + parity shards": "2+1"})
    assert o3.json("bucket", "info", "/s3v/coded")["ec"] == "2+1"
    server.bucket("coded").put("key", noise(300 * KIB))
    console.follow("Settings")
    expect(console.main).to_contain_text("The loss of any 1 disk")
    console.click("Edit")
    console.dialog.get_by_label("Protection").select_option("Default: up to three copies")
    console.submit()
    assert o3.json("bucket", "info", "/s3v/coded")["ec"] is None

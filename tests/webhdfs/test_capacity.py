from rigs.webhdfs import Files


def test_only_nodes_that_hold_data_count_as_capacity(new_cluster, cleanup):
    cluster = new_cluster()
    holder = cluster.new_node()
    cluster.new_node(roles="om,gateway")
    cluster.form()
    files = Files(holder.endpoint)
    cleanup.callback(files.close)
    [row] = [node for node in cluster.cli.json("admin", "status")["nodes"] if "datanode" in node["roles"]]
    assert files("GETSTATUS", "/")["FsStatus"]["capacity"] == row["total_bytes"]

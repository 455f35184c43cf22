"""What clients that know only Hadoop's WebHDFS need."""

from urllib.parse import urlsplit

import hdfs
import pytest
import requests
from fsspec.implementations.webhdfs import WebHDFS

from rigs.content import MIB, noise, tree_digests
from rigs.programs import Cli
from rigs.webhdfs import PREFIX, Files, names_of, refused

FROM_HADOOP = {"X-Hadoop-Accept-EZ": "true"}


@pytest.fixture
def stock(new_files, files, token):
    return new_files(files.root, token=token)


def follow(files, redirect, method, body=b"", more=""):
    assert redirect.status == 307
    location = urlsplit(redirect.headers["location"] + more)
    assert f"{location.scheme}://{location.netloc}" == files.endpoint.url
    head = files.head("OPEN")
    head.method, head.target = method, f"{location.path}?{location.query}"
    return files.send(head, body)


def test_fsspec(server, token, files, bucket):
    host, port = server.endpoint.address
    filesystem, body = WebHDFS(host, port, token=token, skip_instance_cache=True), noise(3 * MIB)
    path = files.path("a dir/k=v+1")
    with filesystem.open(path, "wb", block_size=MIB) as file:
        for start in range(0, len(body), MIB):
            file.write(body[start : start + MIB])
    assert filesystem.cat_file(path) == bucket.get("a dir/k=v+1") == body
    assert filesystem.cat_file(path, start=MIB, end=MIB + 5) == body[MIB : MIB + 5]

    filesystem.cp_file(path, files.path("copy"))
    assert filesystem.ukey(files.path("copy")) == filesystem.ukey(path)
    filesystem.chmod(path, "600")
    filesystem.mv(files.path("a dir"), files.path("moved"))
    assert filesystem.find(files.root) == [files.path("copy"), files.path("moved/k=v+1")]
    assert filesystem.info(files.path("moved/k=v+1"))["permission"] == "600"
    assert filesystem.content_summary(files.root)["fileCount"] == 2
    filesystem.rm(files.path("moved"), recursive=True)
    with pytest.raises(FileNotFoundError):
        filesystem.info(files.path("moved"))
    with pytest.raises(PermissionError):
        WebHDFS(host, port, token="wrong", skip_instance_cache=True).ls(files.root)


def test_the_hdfs_package(server, token, files, tmp_path):
    client = hdfs.TokenClient(server.endpoint.url, token, root=files.root)
    (tmp_path / "up/sub").mkdir(parents=True)
    for name, size in [("empty", 0), ("sub/small", 10), ("sub/large", 3 * MIB)]:
        (tmp_path / "up" / name).write_bytes(noise(size))
    client.upload("tree", str(tmp_path / "up"))
    client.download("tree", str(tmp_path / "down"))
    assert tree_digests(tmp_path / "down") == tree_digests(tmp_path / "up")

    client.write("file", b"one")
    client.write("file", b"two", append=True)
    with pytest.raises(hdfs.HdfsError, match="already exists"):
        client.write("file", b"three")
    with client.read("file", offset=2) as reader:
        assert reader.read() == b"etwo"
    client.set_times("file", modification_time=1000)
    client.rename("file", "tree")
    assert client.status("tree/file")["modificationTime"] == 1000
    assert client.delete("tree", recursive=True, skip_trash=False)
    assert client.list("") == [".Trash"]


def test_bytes_go_by_a_redirect_that_can_be_used_again(stock):
    created = follow(stock, stock.request("CREATE", "a+b"), "PUT", b"1")
    assert (created.status, created.body) == (201, b"")
    with refused("AlreadyExists"):
        stock("CREATE", "a+b", overwrite=False)
    append, read = stock.request("APPEND", "a+b"), stock.request("OPEN", "a+b")
    for body in (b"2", b"3"):
        follow(stock, append, "POST", body)
    assert follow(stock, read, "GET", more="&offset=1").body == b"23"
    assert stock.read("a+b", length=2) == b"12"

    follow(stock, stock.request("CREATE", "a+b", overwrite=True), "PUT", b"other")
    with refused("Changed"):
        follow(stock, read, "GET")


def test_a_redirect_keeps_to_tls(tls_server, stock, cleanup):
    secure = Files(tls_server.endpoint, token=Cli(tls_server.endpoint)("user", "token", "root").strip())
    cleanup.callback(secure.close)
    secure("MKDIRS", "/s3v/redirected")
    assert follow(secure, secure.request("CREATE", "/s3v/redirected/file", overwrite=True), "PUT").status == 201
    behind_proxy = stock("CREATE", "file", noredirect=True, headers={"x-forwarded-proto": "https"})
    assert behind_proxy["Location"].startswith(f"https://{stock.endpoint.host}{PREFIX}{stock.path('file')}?")


def test_hadoops_client_gets_no_content_type_and_no_name_with_a_colon(stock, files):
    for name in ("a:b", "c"):
        files.create(name)
    assert stock.request("LISTSTATUS").headers["content-type"] == "application/json"
    assert "content-type" not in stock.request("LISTSTATUS", headers=FROM_HADOOP).headers
    assert stock.names() == ["a:b", "c"]
    assert stock.names(headers=FROM_HADOOP) == names_of(next(stock.pages("LISTSTATUS_BATCH", headers=FROM_HADOOP)))
    assert stock.names(headers=FROM_HADOOP) == ["c"]


def test_the_checksum_has_hadoops_form(stock, files):
    files.create("file", b"123456789")
    assert stock("GETFILECHECKSUM", "file")["FileChecksum"] == {
        "algorithm": "MD5-of-0MD5-of-512CRC32C",
        "bytes": "00000200" + "00" * 8 + f"{9:016x}" + "00000000" + "e3069283",
        "length": 28,
    }


def test_parameters_as_clients_send_them(server, token, files):
    files.create("a+b")
    for name in ("user.a", "user.b", "user.c"):
        files("SETXATTR", "a+b", xattr_name=name)
    query = f"OP=getxattrs&delegation={token}&delegation={token}&user.name=x&xattr.name=user.a&xattr.name=user.c"
    reply = requests.get(f"{server.endpoint.url}{PREFIX}{files.root}//a+b/?{query}", timeout=60)
    assert [xattr["name"] for xattr in reply.json()["XAttrs"]] == ["user.a", "user.c"]


def test_no_token_reaches_the_log(new_server, new_files):
    server = new_server("--bucket", "logged")
    server.env["RUST_LOG"] = "debug"
    token = Cli(server.start().endpoint)("user", "token", "root").strip()
    stock = new_files("/s3v/logged", server.endpoint, token)
    follow(stock, stock.request("CREATE", "file"), "PUT")
    with refused("Unauthenticated", 401, "SecurityException"):
        new_files("/s3v/logged", server.endpoint, token[:-8]).status()
    assert token[:-8] not in server.log + server.output

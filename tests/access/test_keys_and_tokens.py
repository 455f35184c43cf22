import base64

from rigs.access import Caller, allow, denied, deny, unsigned
from rigs.programs import Cli
from rigs.raw import RawClient
from rigs.sdk import fails
from rigs.waiting import wait_until


def status_of(caller):
    return RawClient(caller.endpoint).get("/").status


def status_with(endpoint, token, path="/"):
    return unsigned(endpoint, "GET", f"/webhdfs/v1{path}?op=GETFILESTATUS&delegation={token}").status


def fields_of(token):
    rest, fields = base64.urlsafe_b64decode(token + "=="), []
    while rest:
        fields.append(rest[1 : 1 + rest[0]].decode())
        rest = rest[1 + rest[0] :]
    return fields


def token_of(fields):
    return base64.urlsafe_b64encode(b"".join(bytes([len(field)]) + field.encode() for field in fields)).decode()


def test_rotation_keeps_the_old_key_for_its_grace(user):
    second = user.with_key(user.cli.json("user", "key", "rotate", user.endpoint.access_key))
    assert (status_of(user), status_of(second)) == (200, 200)
    assert [key["expires"] is None for key in second.cli.json("user", "key", "list", user.name)] == [False, True]

    third = user.with_key(second.cli.json("user", "key", "rotate", second.endpoint.access_key, "--grace", "0s"))
    assert (status_of(second), status_of(third)) == (403, 200)
    assert second.endpoint.access_key not in third.cli("user", "key", "list", user.name)


def test_keys_and_tokens_expire(server, user):
    brief = user.with_key(user.cli.json("user", "key", "create", user.name, "--expires", "1s"))
    token = user.cli("user", "token", user.name, "--expires", "1s").strip()
    wait_until(lambda: (status_of(brief), status_with(server.endpoint, token)) == (403, 401), "both expire")
    assert "expired" in brief.cli.refuses("user", "list")
    assert [key["id"] for key in user.cli.json("user", "key", "list", user.name)] == [user.endpoint.access_key]


def test_nothing_expires_later_than_the_key_that_made_it(root, user):
    key = root.cli.json("user", "key", "create", user.name, "--expires", "1h")
    cli = user.with_key(key).cli
    for command in [("key", "create"), ("key", "create", "--expires", "9d"), ("token",)]:
        assert cli.json("user", *command, user.name)["expires"] == key["expires"]
    for lifetime, is_shortened in [("9d", True), ("1m", False)]:
        assert ("shortened" in cli("user", "key", "create", user.name, "--expires", lifetime)) == is_shortened


def test_a_token_is_in_hadoops_form_and_works_whatever_its_service(server, ann, anns):
    identifier, password, kind, service = fields_of(ann.cli("user", "token", ann.name).strip())
    assert (kind, service) == ("WEBHDFS delegation", server.endpoint.host)
    assert status_with(server.endpoint, token_of([identifier, password, kind, "other:1"]), f"/s3v/{anns.name}") == 200
    for wrong in [[identifier, password[::-1]], [ann.endpoint.access_key, ann.endpoint.secret_key], [identifier]]:
        assert status_with(server.endpoint, token_of(wrong)) == 401
    with fails(403, "InvalidAccessKeyId"):
        Caller(ann.name, server.endpoint.with_key(identifier, password)).s3.list_buckets()


def test_a_token_has_its_users_rights_until_it_is_revoked(server, root, user, anns):
    made, path = user.cli.json("user", "token", user.name), f"/s3v/{anns.name}/open/a"
    assert status_with(server.endpoint, made["token"], path) == 403
    root.grant(user, allow("s3:*"))
    assert status_with(server.endpoint, made["token"], path) == 200
    assert unsigned(server.endpoint, "GET", f"/{anns.name}/open/a?delegation={made['token']}").status == 403

    listed = user.cli.json("user", "key", "list", user.name)
    assert [key["id"] for key in listed if key["is_token"]] == [made["id"]]
    user.cli("user", "key", "delete", made["id"])
    assert status_with(server.endpoint, made["token"], path) == 401


def test_tokens_stay_out_of_the_log_and_outlast_a_restart(new_server):
    server = new_server(env={"O3_ACCESS_KEY": "root-key", "O3_SECRET_KEY": "root-secret", "O3_LOG": "trace"}).start()
    token, session = Cli(server.endpoint)("user", "token", "root").strip(), Caller("root", server.endpoint).assume()
    server.restart()
    assert status_with(server.endpoint, token) == 200
    moved = server.endpoint.with_key(session.endpoint.access_key, session.endpoint.secret_key)
    Caller("root", moved, session.session_token).s3.list_buckets()
    for secret in (token, fields_of(token)[1], session.session_token, session.endpoint.secret_key):
        assert secret not in server.log


def test_every_node_sees_a_change_of_rights_at_once(new_cluster):
    cluster = new_cluster().form(3)
    endpoints = [node.endpoint for node in cluster.nodes]
    for first, second, third in (endpoints[start:] + endpoints[:start] for start in range(3)):
        user = Caller.create(first)
        key, made = user.endpoint, user.cli.json("user", "token", user.name)
        session = user.assume()
        moved = third.with_key(session.endpoint.access_key, session.endpoint.secret_key)
        callers = [Caller(user.name, third.with_key(key.access_key, key.secret_key))]
        callers.append(Caller(user.name, moved, session.session_token))
        assert [caller.s3.list_buckets()["Owner"]["ID"] for caller in callers] == [user.name] * 2
        assert status_with(third, made["token"]) == 200

        Cli(second)("user", "key", "delete", made["id"])
        assert status_with(third, made["token"]) == 401
        Caller("root", second).grant(user, deny("s3:*"))
        for caller in callers:
            with denied():
                caller.s3.list_buckets()
        Cli(second)("user", "key", "delete", key.access_key)
        for caller in callers:
            with fails(403, "InvalidAccessKeyId"):
                caller.s3.list_buckets()

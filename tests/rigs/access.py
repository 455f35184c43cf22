"""Users, their clients and their policies."""

import json
from functools import cached_property
from pathlib import Path
from tempfile import NamedTemporaryFile
from typing import Any
from urllib.parse import urlsplit

import boto3
import botocore
from botocore.config import Config

from . import sdk
from .endpoint import Endpoint
from .programs import Cli
from .signing import Fields
from .wire import Connection, Response

Statement = dict[str, Any]
ONCE = {"total_max_attempts": 1}


def arn(bucket: sdk.Bucket, keys: str | None = None) -> str:
    return f"arn:aws:s3:::{bucket.name}" + ("" if keys is None else f"/{keys}")


def allow(action: Any, resource: Any = "*", **elements: Any) -> Statement:
    return {"Effect": "Allow", "Action": action, "Resource": resource, **elements}


def deny(action: Any, resource: Any = "*", **elements: Any) -> Statement:
    return allow(action, resource, **elements) | {"Effect": "Deny"}


def document(*statements: Statement) -> str:
    return json.dumps({"Version": "2012-10-17", "Statement": statements})


def set_policy(bucket: sdk.Bucket, *statements: Statement) -> None:
    """A statement that names no principal is for everyone."""
    whole = [each if "NotPrincipal" in each else {"Principal": "*"} | each for each in statements]
    bucket.put_bucket_policy(Policy=document(*whole))


def denied() -> Any:
    return sdk.fails(403, "AccessDenied")


def unsigned(endpoint: Endpoint, method: str, url: str, body: bytes = b"", headers: Fields | None = None) -> Response:
    """Sends a URL or a path as it is."""
    parts = urlsplit(url)
    fields = {"host": parts.netloc or endpoint.host, "content-length": len(body), **(headers or {})}
    lines = [f"{method} {parts._replace(scheme='', netloc='').geturl()} HTTP/1.1"]
    lines += [f"{name}: {value}" for name, value in fields.items()]
    with Connection(endpoint) as connection:
        connection.send("\r\n".join([*lines, "", ""]).encode(), body)
        return connection.read_response(method)


class Caller:
    """Someone with a key, perhaps a temporary one. With no name, nobody: the requests are not signed."""

    def __init__(self, name: str, endpoint: Endpoint, session_token: str | None = None) -> None:
        self.name, self.endpoint, self.session_token = name, endpoint, session_token

    @classmethod
    def create(cls, root: Endpoint, *flags: str) -> "Caller":
        key = Cli(root).json("user", "create", sdk.unique_name("user"), *flags)
        return cls(key["user"], root).with_key(key)

    def with_key(self, key: sdk.Reply) -> "Caller":
        return Caller(self.name, self.endpoint.with_key(key["access_key"], key["secret_key"]))

    def client(self, service: str = "s3", **settings: Any) -> Any:
        settings = settings if self.name else settings | {"signature_version": botocore.UNSIGNED}
        return boto3.client(
            service,
            "us-east-1",
            endpoint_url=self.endpoint.url,
            aws_access_key_id=self.endpoint.access_key,
            aws_secret_access_key=self.endpoint.secret_key,
            aws_session_token=self.session_token,
            verify=self.endpoint.authority and str(self.endpoint.authority),
            config=Config(retries=ONCE, **settings),
        )

    @cached_property
    def s3(self) -> Any:
        return self.client()

    @cached_property
    def sts(self) -> Any:
        return self.client("sts")

    @cached_property
    def cli(self) -> Cli:
        cli = Cli(self.endpoint)
        if self.session_token:
            keys = {"AWS_ACCESS_KEY_ID": "O3_ACCESS_KEY", "AWS_SECRET_ACCESS_KEY": "O3_SECRET_KEY"}
            cli.env |= {name: cli.env.pop(own) for name, own in keys.items()}
            cli.env["AWS_SESSION_TOKEN"] = self.session_token
        return cli

    def on(self, bucket: sdk.Bucket) -> sdk.Bucket:
        return sdk.Bucket(self.s3, bucket.name)

    def assume(self, *statements: Statement, **options: Any) -> "Caller":
        options |= {"Policy": document(*statements)} if statements else {}
        reply = self.sts.assume_role(RoleArn="arn:aws:iam::123456789012:role/any", RoleSessionName="test", **options)
        key = reply["Credentials"]
        endpoint = self.endpoint.with_key(key["AccessKeyId"], key["SecretAccessKey"])
        return Caller(self.name, endpoint, key["SessionToken"])

    def grant(self, user: "Caller", *statements: Statement, name: str = "test") -> None:
        """As root, sets a policy of a user's."""
        with NamedTemporaryFile() as file:
            Path(file.name).write_text(document(*statements))
            self.cli("user", "policy", "set", user.name, name, file.name)

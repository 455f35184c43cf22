"""Keeps a boto3 client that was made before the variables were set from reaching the user's own account."""

import os
import sys
from typing import Any
from urllib.parse import urlsplit

import pytest

from .server import Server

AWS_DOMAINS = (".amazonaws.com", ".amazonaws.com.cn", ".api.aws")


def stop_earlier_clients(server: Server, patch: pytest.MonkeyPatch) -> None:
    """Call it while the variables are still the user's."""
    # If it has not been imported, there is no such client.
    if not (module := sys.modules.get("botocore.endpoint")):
        return
    urls = [url for name, url in os.environ.items() if name.startswith("AWS_ENDPOINT_URL")]
    own_hosts = {urlsplit(url).netloc for url in urls} - {urlsplit(server.endpoint).netloc}
    make_request = module.Endpoint.make_request

    def checked(endpoint: Any, operation: Any, request: dict[str, Any]) -> Any:
        if is_of_account(request["url"], own_hosts):
            # Unlike an exception, this passes the `except` clauses of the code under test.
            pytest.fail(
                f"{operation.name} would have gone to {urlsplit(request['url']).netloc}, and not to Ozonide. "
                "Make the client inside the test, or set `ozonide_whole_run = true`."
            )
        return make_request(endpoint, operation, request)

    patch.setattr(module.Endpoint, "make_request", checked)


def is_of_account(url: str, own_hosts: set[str]) -> bool:
    """`own_hosts` are those of the endpoints that the user has set, with their ports."""
    parts = urlsplit(url)
    is_own = any(f".{parts.netloc}".endswith(f".{host}") for host in own_hosts)
    return is_own or (parts.hostname or "").endswith(AWS_DOMAINS)

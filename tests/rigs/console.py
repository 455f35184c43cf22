"""The web console in a headless Chromium."""

import re
from collections.abc import Callable
from pathlib import Path
from urllib.parse import urlencode, urlsplit

from playwright.sync_api import BrowserContext, Locator, Route, expect

from .endpoint import Endpoint
from .server import Server
from .waiting import wait_until

MACHINE = "machine.test"
"""A name for loopback that the browser does not trust as it does `localhost`: pages there have no WebCrypto."""

BROWSER_FLAGS = ["--host-resolver-rules=MAP *.test 127.0.0.1, MAP * ~NOTFOUND"]


def console_url(server: Server, host: str = "127.0.0.1") -> str:
    found = re.search(r"Its console is at (\w+)://\S+:(\d+)", server.output)
    assert found, server.output
    return f"{found[1]}://{host}:{found[2]}"


class Console:
    """One tab. It notes what no test may cause: an uncaught error, a breach of the policy, a request elsewhere."""

    def __init__(self, context: BrowserContext, server: Server, host: str = MACHINE) -> None:
        self.url = console_url(server, host)
        self.page = context.new_page()
        self.faults: list[str] = []
        self.requests: list[str] = []
        self.page.on("request", lambda request: self.requests.append(request.url))
        self.page.on("pageerror", lambda error: self.faults.append(f"uncaught: {error.stack}"))
        self.page.on("console", lambda message: self._note_message(message.type, message.text))

    def _note_message(self, kind: str, text: str) -> None:
        if kind == "error" and not text.startswith("Failed to load resource"):
            self.faults.append(text)

    def check(self) -> None:
        assert not self.faults, "\n".join(self.faults)
        assert {urlsplit(url).netloc for url in self.requests} <= {urlsplit(self.url).netloc}

    def try_key(self, endpoint: Endpoint) -> None:
        self.page.get_by_label("Access key").fill(endpoint.access_key)
        self.page.get_by_label("Secret key").fill(endpoint.secret_key)
        self.page.get_by_role("button", name="Sign in").click()

    def sign_in(self, endpoint: Endpoint) -> "Console":
        self.page.goto(self.url)
        self.try_key(endpoint)
        expect(self.button("Sign out")).to_be_visible()
        return self

    def open(self, page: str, **parameters: str) -> None:
        """Draws the page afresh, and waits until it has loaded."""
        self.page.evaluate(
            """(hash) => {
                history.pushState(null, "", hash);
                dispatchEvent(new Event("hashchange"));
            }""",
            f"#{page}?{urlencode(parameters)}",
        )
        self.settle()

    def open_bucket(self, bucket: str, page: str = "objects", **parameters: str) -> None:
        self.open(page, **{"volume": "s3v", "bucket": bucket} | parameters)

    def settle(self) -> None:
        expect(self.page.locator("[aria-busy]")).to_have_count(0)

    @property
    def main(self) -> Locator:
        return self.page.locator("main")

    @property
    def dialog(self) -> Locator:
        return self.page.locator("dialog").last

    @property
    def uploads(self) -> Locator:
        return self.page.locator(".uploads")

    def button(self, name: str) -> Locator:
        return self.page.get_by_role("button", name=name, exact=True).last

    def click(self, name: str) -> None:
        self.button(name).click()

    def follow(self, link: str) -> None:
        self.page.get_by_role("link", name=link, exact=True).last.click()

    def fill(self, fields: dict[str, str]) -> None:
        for label, value in fields.items():
            self.dialog.get_by_label(label, exact=True).fill(value)

    def submit(self, fields: dict[str, str] | None = None) -> None:
        """Answers the dialog that is on top, which must then close."""
        self.fill(fields or {})
        form = self.dialog.locator("form").element_handle()
        self.dialog.locator("[type=submit]").click()
        form.wait_for_element_state("hidden")
        self.settle()

    def submit_in_vain(self, reason: str, fields: dict[str, str] | None = None) -> None:
        self.fill(fields or {})
        self.dialog.locator("[type=submit]").click()
        expect(self.dialog.get_by_role("alert")).to_contain_text(reason)

    def hold(self, call: str) -> Callable[[], Route]:
        """Holds back the next call with this in its URL, but no dry run. Gives what waits until it has been made."""
        held: list[Route] = []

        def intercept(route: Route) -> None:
            if held or b"<DryRun>" in (route.request.post_data_buffer or b""):
                route.fallback()
            else:
                held.append(route)

        def wait() -> Route:
            # Playwright hands over its events only while it is being called.
            wait_until(lambda: self.page.title() and held, "the call is made", pause=0.01)
            return held[0]

        self.page.route(lambda url: call in url, intercept)
        return wait

    def expect_names(self, *names: str) -> None:
        """In the page's tables, in order."""
        expect(self.main.locator("td .named bdi")).to_have_text(names)

    def download(self, button: str) -> tuple[str, bytes]:
        with self.page.expect_download() as started:
            self.click(button)
        return started.value.suggested_filename, started.value.path().read_bytes()

    def drop(self, *paths: Path) -> None:
        """As the system's own drag and drop does it, so that folders can be read."""
        browser = self.page.context.new_cdp_session(self.page)
        data = {"items": [], "files": [str(path) for path in paths], "dragOperationsMask": 1}
        for kind in ("dragEnter", "dragOver", "drop"):
            browser.send("Input.dispatchDragEvent", {"type": kind, "x": 300, "y": 300, "data": data})

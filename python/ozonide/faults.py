"""Rules that make requests fail."""

from __future__ import annotations

from typing import TYPE_CHECKING, TypedDict

from .calls import Calls
from .errors import OzonideError

if TYPE_CHECKING:
    from typing_extensions import Unpack


class Scope(TypedDict, total=False):
    """Which requests a rule takes. What is left out does not limit it."""

    operation: str
    """As S3 names it, such as `PutObject`."""
    bucket: str
    key: str
    """In this and in `bucket`, `*` and `?` are wildcards."""
    times: int
    """How many requests it takes before it is spent."""


class Fault:
    """A rule on the server."""

    def __init__(self, calls: Calls, rule_id: int) -> None:
        self._calls, self._id = calls, rule_id

    @property
    def hits(self) -> int:
        """How many requests it has taken so far."""
        for rule in self._calls.make("GET", "faults")["faults"]:
            if rule["id"] == self._id:
                return int(rule["hits"])
        raise OzonideError("the rule has been cleared, and its count with it")


class Faults:
    def __init__(self, calls: Calls) -> None:
        self._calls = calls

    def slow_down(self, **scope: Unpack[Scope]) -> Fault:
        """Answers 503 SlowDown, and does nothing."""
        return self._add({**scope, "fault": "slow-down"})

    def internal_error(self, **scope: Unpack[Scope]) -> Fault:
        """Answers 500 InternalError, and does nothing."""
        return self._add({**scope, "fault": "internal-error"})

    def delay(self, seconds: float, **scope: Unpack[Scope]) -> Fault:
        """Waits, then serves the request."""
        return self._add({**scope, "fault": "delay", "delay_ms": round(seconds * 1000)})

    def cut_body(self, after_bytes: int | None = None, **scope: Unpack[Scope]) -> Fault:
        """Closes the connection in the body of an upload, or else of the reply: by default, half way."""
        return self._add({**scope, "fault": "cut-body", "after_bytes": after_bytes})

    def lose_reply(self, **scope: Unpack[Scope]) -> Fault:
        """Carries the request out, then closes the connection without a reply."""
        return self._add({**scope, "fault": "lost-reply"})

    def clear(self) -> None:
        self._calls.make("DELETE", "faults")

    def _add(self, rule: dict[str, object]) -> Fault:
        given = {name: value for name, value in rule.items() if value is not None}
        return Fault(self._calls, self._calls.make("POST", "faults", given)["id"])

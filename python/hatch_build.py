"""Adds the binary and its notices that scripts/package names. Without them, the wheel has the Python code alone."""

import os
import platform
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface


class CarryBinary(BuildHookInterface[Any]):
    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        if binary := os.environ.get("OZONIDE_WHEEL_BINARY"):
            # This tag promises nothing. scripts/package replaces it with the one that the binary has earned.
            build_data.update(tag=f"py3-none-linux_{platform.machine()}", pure_python=False)
            build_data["shared_scripts"][binary] = "o3"
            licenses = f"ozonide-{self.metadata.version}.dist-info/licenses"
            build_data["force_include"][os.environ["OZONIDE_WHEEL_NOTICES"]] = f"{licenses}/THIRD-PARTY-NOTICES.txt"

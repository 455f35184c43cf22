#!/usr/bin/env python3
"""Prints the licences and notices of all third-party code that is linked into o3, at the versions in Cargo.lock."""

import html
import json
import re
import subprocess
import sys
from pathlib import Path
from typing import Any

ROOT = Path(__file__).resolve().parent.parent
LICENCE_FILE = re.compile(r"(licen[cs]e|copying|copyright|notice|authors)(?!.*\.(rs|toml)$)", re.IGNORECASE)
# RocksDB and self_cell offer the GPL or the Apache licence, and we take the latter.
DECLINED = re.compile(r"rocksdb/COPYING|.*GPLv\d")
# Bundled C code whose licence is only in a comment.
IN_COMMENTS = {"librocksdb-sys": ["rocksdb/util/xxhash.h", "rocksdb/util/xxph3.h"]}


def run(*command: str) -> str:
    return subprocess.run(command, cwd=ROOT, check=True, stdout=subprocess.PIPE, encoding="utf-8").stdout


def linked_crates() -> list[dict[str, Any]]:
    tree = run("cargo", "tree", "--locked", "--package=ozonide", "--edges=normal,no-proc-macro", "--prefix=none")
    linked = set(re.findall(r"^(\S+) v(\S+)", tree, re.MULTILINE))
    known = json.loads(run("cargo", "metadata", "--locked", "--format-version=1", "--filter-platform=host-tuple"))
    return [crate for crate in known["packages"] if crate["source"] and (crate["name"], crate["version"]) in linked]


def licence_texts(crate: dict[str, Any], rust_docs: Path) -> dict[str, str]:
    """By file name. Subfolders count too, since they hold the C libraries that a crate bundles."""
    folder = Path(crate["manifest_path"]).parent
    names = (str(path.relative_to(folder)) for path in folder.rglob("*") if LICENCE_FILE.match(path.name))
    files = {name: folder / name for name in names if (folder / name).is_file() and not DECLINED.fullmatch(name)}
    if all("/" in name for name in files):
        standard = next((name for name in ("Apache-2.0", "MIT") if name in crate["license"]), None)
        if not standard:
            sys.exit(f"error: the crate {crate['name']} has no licence file")
        files[f"the standard text of {standard}"] = rust_docs / f"licenses/{standard}.txt"
    texts = {name: path.read_text("utf-8") for name, path in sorted(files.items())}
    for name in IN_COMMENTS.get(crate["name"], []):
        comments = re.findall(r"/\*.*?\*/", (folder / name).read_text("utf-8"), re.DOTALL)
        texts[name] = next(comment for comment in comments if "Redistribution" in comment)
    return texts


def main() -> None:
    rust_docs = Path(run("rustc", "--print=sysroot").strip(), "share/doc/rust")
    print("The o3 binary contains the third-party software below, unchanged. Each licence text is printed once.")
    first_use: dict[str, str] = {}
    for crate in linked_crates():
        title = f"{crate['name']} {crate['version']}"
        print(f"\n======== {title}\nLicence: {crate['license']}")
        print(f"Authors: {', '.join(crate['authors']) or crate['repository']}")
        print(f"Source: https://crates.io/crates/{crate['name']}/{crate['version']}")
        for name, text in licence_texts(crate, rust_docs).items():
            here = f"{title}: {name}"
            first = first_use.setdefault(" ".join(text.split()), here)
            print(f"\n-------- {here}\n{text.rstrip() if first == here else f'The same text as {first}'}")
    page = (rust_docs / "COPYRIGHT-library.html").read_text("utf-8")
    print("\n======== The Rust standard library")
    print(re.sub(r"\n\s*\n", "\n\n", html.unescape(re.sub(r"<[^>]*>", "", page))))


if __name__ == "__main__":
    main()

"""The manual's links lead somewhere, its index leads to every page, and architecture.md names files that exist."""

import re
from collections import Counter
from pathlib import PurePosixPath
from urllib.parse import unquote, urlsplit

import pytest

from rigs.programs import REPOSITORY, run

ROOT = REPOSITORY.resolve()
DOCS = ROOT / "docs"
PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted(DOCS.rglob("*.md"))]

CODE_BLOCK = re.compile(r"^ *```.*?^ *```$", re.S | re.M)
CODE_SPAN = re.compile(r"`([^`]+)`")
LINK_TARGET = re.compile(r"\]\(([^)\s]+)[^)]*\)")
# A folder, or a source file. A name of one letter, as in `a/`, is an example of a key.
SOURCE_PATH = re.compile(r"[\w.-]{2,}/[\w./-]*|[\w-]+\.(rs|proto|py|java|js|go)")


def prose(page):
    return CODE_BLOCK.sub("", page.read_text())


def links(page):
    """Each relative link as it is written, with the file that it names and its anchor."""
    for link in LINK_TARGET.findall(CODE_SPAN.sub("", prose(page))):
        url = urlsplit(link)
        if not url.scheme:
            yield link, (page.parent / unquote(url.path or page.name)).resolve(), url.fragment


def anchors(page):
    """Those that GitHub makes of the headings. It numbers the repeats."""
    seen = Counter()
    for heading in re.findall(r"^#+ (.+)$", prose(page), re.M):
        anchor = re.sub(r"[^\w -]", "", LINK_TARGET.sub("", heading).lower()).replace(" ", "-")
        yield f"{anchor}-{seen[anchor]}" if seen[anchor] else anchor
        seen[anchor] += 1


def resolves(file, anchor):
    return file.exists() and (not anchor or (file.suffix == ".md" and anchor in anchors(file)))


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))
def test_each_link_resolves(page):
    broken = [link for link, file, anchor in links(page) if not resolves(file, anchor)]
    assert not broken, " ".join(broken)


def test_the_index_leads_to_every_page():
    unreached = {page for page in PAGES if page.is_relative_to(DOCS)}
    frontier = {DOCS / "README.md"}
    while frontier:
        unreached -= frontier
        frontier = unreached & {file for page in frontier for _, file, _ in links(page)}
    assert not unreached


def test_the_paths_in_architecture_exist():
    """The page may leave out the start of a path, as in `store/src/write/lease.rs`, `fan_out.rs`."""
    listed = run("git", "-C", ROOT, "ls-files", "--cached", "--others", "--exclude-standard").stdout.splitlines()
    files = [PurePosixPath(name) for name in listed if (ROOT / name).exists()]
    paths = {path.parts for file in files for path in (file, *file.parents)}
    endings = {parts[start:] for parts in paths for start in range(len(parts))}

    named = [span for span in CODE_SPAN.findall(prose(DOCS / "architecture.md")) if SOURCE_PATH.fullmatch(span)]
    assert named
    missing = [name for name in named if PurePosixPath(name).parts not in endings]
    assert not missing, " ".join(missing)

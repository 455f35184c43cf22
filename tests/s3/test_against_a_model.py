"""Random operations on awkward keys, against an ordered map. `--seed` replays a failure."""

import random
from urllib.parse import quote, unquote_plus

import pytest

from rigs.content import etag

# Few enough to collide often, and including the slash's neighbours in byte order.
PIECES = ["/", "/", "/", "a", "a", "b", ".", "..", "0", "+", " ", "%", "&<", "\x01", "\n", "é", "\uff5e", "\U0010ffff"]
DELIMITERS = ["", "", "/", "/", "/", "a", "//", "a/", "/a", "é", "+"]
# What selects each, its parameter for where to start, and its element for a key.
LISTINGS = {
    "v1": ({}, "marker", "Contents"),
    "v2": ({"list-type": 2}, "start-after", "Contents"),
    "versions": ({"versions": ""}, "key-marker", "Version"),
}


def expected_listing(model, prefix, delimiter, after):
    """Pairs of name and ETag, which is None for a common prefix. Python orders strings as UTF-8 does."""
    entries = {}
    for key in sorted(key for key in model if key.startswith(prefix)):
        cut = key.find(delimiter, len(prefix)) if delimiter else -1
        name, tag = (key, etag(model[key])) if cut < 0 else (key[: cut + len(delimiter)], None)
        if name > after:
            entries[name] = tag
    return list(entries.items())


def list_pages(raw, path, kind, query, after):
    selector, start, entry = LISTINGS[kind]
    query = query | selector | {start: after, "encoding-type": "url"}
    while True:
        reply = raw.get(path, query).ok()
        keys = list(zip(map(unquote_plus, reply.texts(f"{entry}/Key")), reply.texts(f"{entry}/ETag"), strict=True))
        prefixes = [(unquote_plus(name), None) for name in reply.texts("CommonPrefixes/Prefix")]
        assert (keys, prefixes) == (sorted(keys), sorted(prefixes))
        yield sorted(keys + prefixes)
        if reply.texts("IsTruncated") == ["false"]:
            return
        if kind == "v2":
            query["continuation-token"] = reply.texts("NextContinuationToken")[0]
        else:
            marker = reply.xml.findtext("NextMarker" if kind == "v1" else "NextKeyMarker")
            query[start] = unquote_plus(marker) if marker else keys[-1][0]


class Walk:
    def __init__(self, raw, bucket, seed):
        self.raw, self.bucket, self.random = raw, bucket, random.Random(seed)
        self.model = {}

    def fresh_key(self):
        return "".join(self.random.choices(PIECES, k=self.random.randint(1, 5)))

    def key(self):
        """Mostly an existing key, or a relative of one."""
        known = self.random.choice(sorted(self.model)) if self.model else self.fresh_key()
        stem = known[: self.random.randint(1, len(known))]
        return self.random.choice([known, known, stem, stem + self.fresh_key(), self.fresh_key()])

    def put(self):
        key, body = self.key(), self.random.randbytes(self.random.choice([0, 9, 9, 5000]))
        self.raw.put(self.bucket.path(key), body).ok()
        self.model[key] = body

    def get(self):
        key = self.key()
        reply = self.raw.get(self.bucket.path(key))
        assert (None if reply.status == 404 else reply.ok().body) == self.model.get(key), repr(key)

    def delete(self):
        key = self.key()
        self.raw.delete(self.bucket.path(key)).ok()
        self.model.pop(key, None)

    def copy_or_rename(self):
        source, key, renaming = self.key(), self.key(), self.random.random() < 0.6
        if source == key:
            return
        query, header = ({"renameObject": ""}, "x-amz-rename-source") if renaming else ({}, "x-amz-copy-source")
        reply = self.raw.request("PUT", self.bucket.path(key), query, {header: quote(self.bucket.path(source))})
        assert reply.status == (200 if source in self.model else 404), (source, key, reply)
        if source in self.model:
            self.model[key] = self.model.pop(source) if renaming else self.model[source]

    def list(self):
        near = self.key()
        prefix = near[: self.random.choice([0, 0, 1, 2, len(near)])]
        after = self.random.choice(["", near, self.key()])
        delimiter, size = self.random.choice(DELIMITERS), self.random.choice([1, 3, 10, 1000])
        kind = self.random.choice(sorted(LISTINGS))
        query = {"prefix": prefix, "delimiter": delimiter, "max-keys": size}
        wanted = expected_listing(self.model, prefix, delimiter, after)
        pages = [wanted[first : first + size] for first in range(0, len(wanted), size)] or [[]]
        for found, page in zip(list_pages(self.raw, self.bucket.path(), kind, query, after), pages, strict=True):
            assert found == page, (kind, query, after)

    def run(self, steps):
        actions = {self.put: 5, self.get: 1, self.delete: 3, self.copy_or_rename: 3, self.list: 5}
        for action in self.random.choices(list(actions), list(actions.values()), k=steps):
            action()
        assert self.bucket.keys() == sorted(self.model)
        for key in self.model:
            self.raw.delete(self.bucket.path(key)).ok()
        self.bucket.delete_bucket()


@pytest.mark.parametrize("walk", range(4))
def test_every_reply_agrees(raw, bucket, seed, walk):
    Walk(raw, bucket, f"{seed} {walk}").run(400)


@pytest.mark.soak
@pytest.mark.parametrize("walk", range(4, 24))
def test_every_reply_agrees_at_length(raw, bucket, seed, walk):
    Walk(raw, bucket, f"{seed} {walk}").run(2000)

import pytest

from rigs.content import ALGORITHMS, KIB, MIB, checksum, etag, noise
from rigs.signing import SIGNED_CHUNKS, SIGNED_CHUNKS_TRAILER, UNSIGNED_CHUNKS_TRAILER

MODES = [SIGNED_CHUNKS, SIGNED_CHUNKS_TRAILER, UNSIGNED_CHUNKS_TRAILER]
CHUNKS = [noise(64 * KIB), noise(9 * KIB), b"the last chunk"]
BODY = b"".join(CHUNKS)


@pytest.fixture
def encode(bucket, raw):
    """Returns the head and the pieces of the body of a chunked PUT over an object that reads `old`."""
    bucket.put("key", b"old")

    def encoded(mode, chunks=CHUNKS, algorithm="CRC32", digest_of=None, headers=None):
        body, name = b"".join(chunks), f"x-amz-checksum-{algorithm.lower()}"
        sent = {"content-encoding": "aws-chunked", "x-amz-decoded-content-length": len(body)} | (headers or {})
        trailer = "" if mode == SIGNED_CHUNKS else f"{name}:{checksum(algorithm, digest_of or body)}"
        head = raw.sign(
            "PUT", bucket.path("key"), None, sent | ({"x-amz-trailer": name} if trailer else {}), payload=mode
        )
        return head, list(head.chunked(chunks, trailer))

    return encoded


@pytest.fixture
def send(raw):
    return lambda head, pieces: raw.send(head, b"".join(pieces))


@pytest.mark.parametrize("mode", MODES)
@pytest.mark.parametrize("chunks", [[], [b"x"], CHUNKS], ids=len)
def test_chunks_are_decoded(bucket, encode, send, mode, chunks):
    assert send(*encode(mode, chunks)).ok().headers["etag"] == etag(b"".join(chunks))
    got = bucket.get_object(Key="key")
    assert got["Body"].read() == b"".join(chunks)
    assert "ContentEncoding" not in got


@pytest.mark.parametrize("mode", MODES)
def test_framing_may_be_split_anywhere(bucket, raw, encode, mode):
    head, pieces = encode(mode, [b"a small body"])
    head.headers["transfer-encoding"] = "chunked"
    with raw.begin(head, *(b"1\r\n%c\r\n" % byte for byte in b"".join(pieces)), b"0\r\n\r\n") as connection:
        connection.read_response().ok()
    assert bucket.get("key") == b"a small body"


@pytest.mark.parametrize("mode", [SIGNED_CHUNKS, UNSIGNED_CHUNKS_TRAILER])
def test_one_chunk_of_100_mib(bucket, encode, send, mode):
    body = noise(MIB + 1) * 100
    assert send(*encode(mode, [body])).ok().headers["etag"] == etag(body)
    assert bucket.get("key", Range="bytes=-70000") == body[-70000:]


@pytest.mark.parametrize("mode", [SIGNED_CHUNKS_TRAILER, UNSIGNED_CHUNKS_TRAILER])
@pytest.mark.parametrize("algorithm", ALGORITHMS)
def test_a_trailing_checksum_is_verified_and_kept(bucket, encode, send, mode, algorithm):
    assert send(*encode(mode, algorithm=algorithm, digest_of=b"other")).error == (400, "BadDigest")
    assert bucket.get("key") == b"old"
    send(*encode(mode, algorithm=algorithm)).ok()
    assert bucket.head("key", ChecksumMode="ENABLED")[f"Checksum{algorithm}"] == checksum(algorithm, BODY)


@pytest.mark.parametrize("given", ["gzip, aws-chunked", "aws-chunked,gzip"])
def test_aws_chunked_is_taken_off_the_content_encoding(bucket, encode, send, given):
    send(*encode(UNSIGNED_CHUNKS_TRAILER, headers={"content-encoding": given})).ok()
    assert bucket.head("key")["ContentEncoding"] == "gzip"


@pytest.mark.parametrize("mode", [SIGNED_CHUNKS, SIGNED_CHUNKS_TRAILER])
@pytest.mark.parametrize("change", ["altered", "reordered", "last signature"])
def test_chunk_signatures_are_verified(bucket, encode, send, mode, change):
    head, pieces = encode(mode)
    if change == "altered":
        pieces[2] = pieces[2].replace(b"last", b"lost")
    elif change == "reordered":
        pieces[0], pieces[1] = pieces[1], pieces[0]
    else:
        pieces[-2] = pieces[-2][:-66] + b"0" * 64 + b"\r\n"
    assert send(head, pieces).error == (403, "SignatureDoesNotMatch")
    assert bucket.get("key") == b"old"


@pytest.mark.parametrize("mode", MODES)
@pytest.mark.parametrize("excess", [-1, 1])
def test_the_decoded_length_is_verified(bucket, encode, send, mode, excess):
    assert send(*encode(mode, headers={"x-amz-decoded-content-length": len(BODY) + excess})).status == 400
    assert bucket.get("key") == b"old"


@pytest.mark.parametrize("mode", MODES)
@pytest.mark.parametrize("kept", [0, 2, 3])
def test_a_body_that_stops_between_chunks_stores_nothing(bucket, encode, send, mode, kept):
    head, pieces = encode(mode)
    assert send(head, pieces[:kept]).status == 400
    assert bucket.get("key") == b"old"


@pytest.mark.parametrize("mode", [SIGNED_CHUNKS_TRAILER, UNSIGNED_CHUNKS_TRAILER])
def test_an_announced_trailer_must_come(bucket, encode, send, mode):
    head, pieces = encode(mode)
    assert send(head, [*pieces[:4], b"\r\n"]).status in (400, 403)
    assert bucket.get("key") == b"old"


@pytest.mark.parametrize(
    "line", [b"zz", b"-1", b"f" * 40, b"1" * 100_000], ids=["letters", "negative", "huge", "endless"]
)
def test_a_bad_chunk_size_is_refused(bucket, encode, send, line):
    head, pieces = encode(UNSIGNED_CHUNKS_TRAILER)
    assert send(head, [line + b"\r\n", *pieces]).status == 400
    assert bucket.get("key") == b"old"

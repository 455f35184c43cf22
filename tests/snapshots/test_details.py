"""A listing with `x-o3-details` shows no more than a HEAD would."""

import json
from contextlib import closing

import pytest

from rigs import sdk
from rigs.raw import RawClient

READ = ["s3:ListBucket", "s3:GetObject", "s3:GetObjectTagging"]


def listed(endpoint, bucket, prefix):
    with closing(RawClient(endpoint)) as client:
        query = {"list-type": "2", "prefix": prefix}
        return client.get(bucket.path(), query=query, headers={"x-o3-details": "objects"}).ok().body


@pytest.mark.parametrize("prefix", ["d/", ".snapshot/a/d/"])
@pytest.mark.parametrize(
    ("statements", "shown"),
    [
        ([{}], [True, True]),
        ([{"Condition": {"StringLike": {"s3:prefix": "*d/"}}}], [False, False]),
        ([{}, {"Effect": "Deny", "Action": "s3:GetObjectTagging"}], [True, False]),
        ([{}, {"Effect": "Deny", "Action": "s3:GetObject"}], [False, False]),
    ],
)
def test_metadata_and_tags_take_the_rights_that_a_head_does(prefix, statements, shown, source, bucket, new_user):
    user, arn = new_user(name := sdk.unique_name("reader")), f"arn:aws:s3:::{bucket.name}"
    bucket.put("d/k", b"1", Metadata={"word": "in-metadata"}, Tagging="word=in-tags")
    source.snapshot("a")
    grant = {"Effect": "Allow", "Principal": {"AWS": name}, "Action": READ, "Resource": [arn, f"{arn}/*"]}
    bucket.put_bucket_policy(Policy=json.dumps({"Statement": [grant | more for more in statements]}))
    body = listed(user, bucket, prefix)
    assert b"d/k" in body
    assert [word in body for word in (b"in-metadata", b"in-tags")] == shown


def test_metadata_that_takes_a_customers_key_is_not_shown(server, bucket):
    bucket.put("k", b"1", Metadata={"word": "in-metadata"}, SSECustomerAlgorithm="AES256", SSECustomerKey=bytes(32))
    body = listed(server.endpoint, bucket, "")
    assert b"customer-algorithm" in body
    assert b"in-metadata" not in body

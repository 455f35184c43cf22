import json

import pytest

from rigs import sdk


@pytest.fixture
def versioned(bucket):
    bucket.put_bucket_versioning(VersioningConfiguration={"Status": "Enabled"})
    return bucket


@pytest.fixture
def locked(s3):
    bucket = sdk.Bucket(s3, sdk.unique_name())
    bucket.create_bucket(ObjectLockEnabledForBucket=True)
    return bucket


class Guest:
    """Another user, who has only the rights that a test gives it."""

    def __init__(self, name, endpoint):
        self.name, self.s3 = name, sdk.client(endpoint)

    def at(self, bucket):
        return sdk.Bucket(self.s3, bucket.name)

    def allowed(self, bucket, *actions, keys="*", condition=None, denied=None):
        """Replaces the bucket's policy. `denied` has what differs in a second statement, which denies."""
        arn = f"arn:aws:s3:::{bucket.name}"
        statement = {
            "Effect": "Allow",
            "Principal": {"AWS": f"arn:aws:iam::{self.name}:root"},
            "Action": [f"s3:{action}" for action in actions],
            "Resource": [arn, f"{arn}/{keys}"],
        }
        statements = [statement | ({"Condition": condition} if condition else {})]
        statements += [statement | {"Effect": "Deny"} | denied] if denied else []
        bucket.put_bucket_policy(Policy=json.dumps({"Version": "2012-10-17", "Statement": statements}))
        return self.at(bucket)


@pytest.fixture
def guest(new_user):
    name = sdk.unique_name("guest")
    return Guest(name, new_user(name))

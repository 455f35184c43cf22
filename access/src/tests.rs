//! The evaluator, on a catalog that is made by hand.

use o3_proto::grant::Grantee;
use o3_proto::*;
use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::select;
use serde_json::{Value, json};

use crate::action::Action;
use crate::evaluator::Caller;
use crate::origin::Origin;
use crate::policy;
use crate::principal::RequestInfo;
use crate::request_context::RequestContext;
use crate::resource::Resource;

impl RequestContext for Value {
    fn values(&self, key: &str) -> Vec<String> {
        serde_json::from_value(self[key].clone()).unwrap_or_default()
    }
}

fn document(statements: Value) -> String {
    json!({"Version": "2012-10-17", "Statement": statements}).to_string()
}

/// Ann's bucket `b`, in the volume `s3v`.
fn bucket(policy: String) -> Bucket {
    let settings = Some(Settings { policy, ..Settings::default() });
    Bucket { id: 7, volume: 1, name: "b".into(), owner: "ann".into(), settings, ..Bucket::default() }
}

/// It calls from 10.1.2.3 at the start of 2030.
fn caller(name: &str, own_policy: Option<String>, session_policy: Option<String>) -> Caller {
    let origin = Origin { address: Some([10, 1, 2, 3].into()), ..Origin::default() };
    let known = RequestInfo { origin, now_ms: 1_893_456_000_000, ..RequestInfo::default() };
    if name.is_empty() {
        return Caller::anonymous(known);
    }
    let volumes = vec![Volume { id: 1, name: "s3v".into(), ..Volume::default() }];
    let catalog = Catalog::from(CatalogRows { volumes, ..CatalogRows::default() });
    let policies = own_policy.map(|document| NamedPolicy { name: "own".into(), document }).into_iter().collect();
    let user = User { name: name.into(), volume: "s3v".into(), policies, ..User::default() };
    let known = RequestInfo { session_issued_ms: session_policy.as_ref().map(|_| 0), ..known };
    Caller::new(&catalog, user.into(), session_policy.as_deref(), known)
}

fn lets_bob_list(condition: &Value, context: &Value) -> bool {
    let allow = json!({"Effect": "Allow", "Principal": "*", "Action": "*", "Resource": "*", "Condition": condition});
    let bucket = bucket(document(allow));
    policy::check_for_bucket(&bucket.settings().policy, &bucket).unwrap();
    caller("bob", None, None).may(Action::ListBucket, Resource::Bucket(&bucket), context)
}

#[test]
fn each_operator_on_a_value_that_fits_one_that_does_not_and_none() {
    for (operator, negation, wanted, fits, misfits) in [
        ("StringEquals", "StringNotEquals", "a*", "a*", "ab"),
        ("StringEqualsIgnoreCase", "StringNotEqualsIgnoreCase", "É/${aws:username}", "é/BOB", "e/bob"),
        ("StringLike", "StringNotLike", "a?c*", "aécd", "Abc"),
        ("ArnLike", "ArnNotLike", "arn:aws:s3:::a*", "arn:aws:s3:::ab", "arn:aws:s3:::b"),
        ("ArnEquals", "ArnNotEquals", "arn:aws:s3:::a", "arn:aws:s3:::a", "arn:aws:s3:::ab"),
        ("NumericEquals", "NumericNotEquals", "10", "10.0", "ten"),
        ("NumericLessThan", "", "10", "9", "10"),
        ("NumericLessThanEquals", "", "10", "10", "11"),
        ("NumericGreaterThan", "", "9", "10", "9"),
        ("NumericGreaterThanEquals", "", "10", "10", "9"),
        ("DateEquals", "DateNotEquals", "2030-01-01", "2030-01-01T01:00:00+01:00", "2030-01-02"),
        ("DateLessThan", "", "1893456000", "2029-12-31T23:59:59Z", "2030-01-01T00:00:00Z"),
        ("DateLessThanEquals", "", "2030-01-01", "2030-01-01", "2030-01-02"),
        ("DateGreaterThan", "", "2030-01-01", "2030-01-02", "2030-01-01"),
        ("DateGreaterThanEquals", "", "2030-01-01", "2030-01-01", "2029-01-01"),
        ("Bool", "", "True", "true", "false"),
        ("BinaryEquals", "", "YWI=", "ab", "YWI="),
        ("IpAddress", "NotIpAddress", "10.0.0.0/8", "10.9.9.9", "11.0.0.1"),
    ] {
        let outcomes = |operator: String| {
            let condition = json!({operator: {"S3:Delimiter": wanted}});
            let values = [json!([fits]), json!([misfits]), json!([]), json!([fits, misfits])];
            values.map(|values| u8::from(lets_bob_list(&condition, &json!({"s3:delimiter": values}))))
        };
        for (form, of_operator, of_negation) in [
            ("_", [1, 0, 0, 1], [0, 1, 1, 0]),
            ("_IfExists", [1, 0, 1, 1], [0, 1, 1, 0]),
            ("ForAnyValue:_", [1, 0, 0, 1], [0, 1, 0, 1]),
            ("ForAllValues:_", [1, 0, 1, 0], [0, 1, 1, 0]),
        ] {
            assert_eq!(outcomes(form.replace('_', operator)), of_operator, "{form} {operator}");
            if !negation.is_empty() {
                assert_eq!(outcomes(form.replace('_', negation)), of_negation, "{form} {negation}");
            }
        }
    }
}

#[test]
fn the_keys_that_the_evaluator_knows_itself() {
    for (condition, expected) in [
        (json!({"Null": {"aws:TokenIssueTime": true, "aws:username": false}}), true),
        (json!({"Null": {"aws:TokenIssueTime": false}}), false),
        (json!({"Null": {"aws:username": true}}), false),
        (json!({"DateEquals": {"aws:CurrentTime": "2030-01-01T00:00:00Z"}}), true),
        (json!({"NumericEquals": {"aws:EpochTime": 1_893_456_000}}), true),
        (json!({"IpAddress": {"aws:SourceIp": ["::1", "10.1.0.0/16"]}}), true),
        (json!({"NotIpAddress": {"aws:SourceIp": ["::1", "10.1.0.0/16"]}}), false),
        (json!({"ArnEquals": {"aws:PrincipalArn": "arn:aws:iam:::user/bob"}}), true),
        (json!({"StringEquals": {"aws:PrincipalType": "User", "s3:ResourceAccount": "ann"}}), true),
        (json!({"StringEquals": {"aws:userid": "bob"}, "Bool": {"aws:SecureTransport": true}}), false),
        (json!({"StringEquals": {"aws:SourceVpc": "vpc-1"}}), false),
    ] {
        assert_eq!(lets_bob_list(&condition, &Value::Null), expected, "{condition}");
    }
}

#[test]
fn a_policy_that_cannot_be_read_denies_all_but_its_repair() {
    let (bucket, ann) = (bucket(r#"{"Version": "2040-01-01"}"#.into()), caller("ann", None, None));
    assert!(!ann.may(Action::ListBucket, Resource::Bucket(&bucket), &()));
    assert!(ann.may(Action::PutBucketPolicy, Resource::Bucket(&bucket), &()));
}

#[test]
fn with_no_grant_a_stranger_may_do_nothing_to_a_bucket() {
    let (bucket, object) = (&bucket(String::new()), Object { owner: "bob".into(), ..Object::default() });
    for stranger in [caller("", None, None), caller("bob", None, None)] {
        for resource in [
            Resource::Bucket(bucket),
            Resource::Object { bucket, key: "k", object: Some(&object) },
            Resource::Object { bucket, key: "k", object: None },
            Resource::Tree { bucket, prefix: "" },
        ] {
            assert!(!Action::ALL.iter().any(|&action| stranger.may(action, resource, &())));
        }
    }
}

#[test]
fn a_rule_on_a_prefix_stops_only_the_trees_that_it_touches() {
    let bucket = &bucket(document(json!([
        {"Effect": "Allow", "Principal": "*", "Action": "*", "Resource": "arn:aws:s3:::b/home/${aws:username}/*"},
        {"Effect": "Deny", "Principal": "*", "Action": "*", "Resource": "arn:aws:s3:::b/home/bob/kept/*"},
    ])));
    for (name, prefix, expected) in [
        ("bob", "home/bob/work/", true),
        ("bob", "home/bob/kept2/", true),
        ("bob", "home/bob/kept/old/", false),
        ("bob", "home/bob/", false),
        ("bob", "home/ann/", false),
        ("ann", "home/ann/", true),
        ("ann", "", false),
        ("root", "", true),
    ] {
        let allowed = caller(name, None, None).may(Action::DeleteObject, Resource::Tree { bucket, prefix }, &());
        assert_eq!(allowed, expected, "{name} {prefix}");
    }
}

const ACTIONS: [Action; 6] = [
    Action::GetObject,
    Action::PutObject,
    Action::DeleteObject,
    Action::GetObjectAcl,
    Action::PutObjectAcl,
    Action::PutObjectTagging,
];

fn statements(with_principal: bool) -> impl Strategy<Value = String> {
    let resource = "[/aé*?]{0,3}(\\$\\{aws:username\\})?\\*?".prop_map(|keys| format!("arn:aws:s3:::b/{keys}"));
    let conditions = vec![
        json!({}),
        json!({}),
        json!({"StringEquals": {"s3:ExistingObjectTag/t": "1"}}),
        json!({"StringNotEquals": {"s3:ExistingObjectTag/t": "1"}}),
        json!({"Null": {"s3:ExistingObjectTag/t": true}}),
    ];
    let statement = (
        select(&["Allow", "Allow", "Deny"][..]),
        select(&["*", "ann", "a"][..]),
        (select(&["Action", "NotAction"][..]), select(&["s3:Get*", "s3:Put*", "s3:*Acl"][..])),
        (select(&["Resource", "Resource", "NotResource"][..]), vec(resource, 1..3)),
        select(conditions),
    );
    let statement = statement.prop_map(move |(effect, principal, actions, resources, condition)| {
        let mut statement =
            json!({"Effect": effect, actions.0: actions.1, resources.0: resources.1, "Condition": condition});
        if with_principal {
            statement["Principal"] = json!({"AWS": principal});
        }
        statement
    });
    vec(statement, 1..4).prop_map(|statements| document(statements.into()))
}

fn acls() -> impl Strategy<Value = Option<Acl>> {
    let grantee = select(vec![None, Some(Grantee::User("a".into())), Some(Grantee::Group(2))]);
    let grant = (grantee, 0..5).prop_map(|(grantee, permission)| Grant { grantee, permission, user_id: 0 });
    proptest::option::of((vec(grant, 0..3), "a?").prop_map(|(grants, owner)| Acl { grants, owner, owner_id: 0 }))
}

fn objects() -> impl Strategy<Value = Object> {
    (acls(), vec("[12]", 0..2)).prop_map(|(acl, values)| {
        let tags = values.into_iter().map(|value| Tag { key: "t".into(), value }).collect();
        Object { properties: Properties { acl, tags, ..Properties::default() }.stored(), ..Object::default() }
    })
}

proptest! {
    #![proptest_config(proptest::test_runner::Config { cases: 1500, ..crate::seeded() })]

    #[test]
    fn what_is_allowed_on_a_tree_is_allowed_on_every_key_and_object_in_it(
        (policy, acl, ownership) in (statements(true), acls(), 0..4),
        name in select(&["", "ann", "ann", "a"][..]),
        own_policy in proptest::option::weighted(0.3, statements(false)),
        session_policy in proptest::option::weighted(0.2, statements(false)),
        prefix in "[/aé]{0,3}",
        below in vec(("[/aé]{0,3}", proptest::option::of(objects())), 6),
    ) {
        let settings = Some(Settings { policy, acl, ownership, ..Settings::default() });
        let (bucket, caller) = (&Bucket { settings, ..bucket(String::new()) }, caller(name, own_policy, session_policy));
        for action in ACTIONS {
            let on_tree = caller.may(action, Resource::Tree { bucket, prefix: &prefix }, &());
            for (rest, object) in &below {
                let (key, object) = (&format!("{prefix}{rest}"), object.as_ref());
                let on_key = caller.may(action, Resource::AnyObjectAt { bucket, key }, &());
                let on_object = caller.may(action, Resource::Object { bucket, key, object }, &());
                prop_assert!(on_tree <= on_key && on_key <= on_object, "{action:?} {key}");

                let key = &format!(".snapshot/s/{key}");
                let in_snapshot = caller.may(action, Resource::Object { bucket, key, object }, &());
                prop_assert!(in_snapshot <= (on_key && action.changes_nothing() && !name.is_empty()));
            }
        }
    }

    #[test]
    fn a_session_has_no_right_that_its_user_lacks(
        policies in (statements(true), statements(false), statements(false)),
        name in select(&["ann", "a"][..]),
        key in "[/aé]{1,4}",
        object in objects(),
    ) {
        let (bucket, own, limit) = (&bucket(policies.0), Some(policies.1), Some(policies.2.replace("${aws:username}", name)));
        let resource = Resource::Object { bucket, key: &key, object: Some(&object) };
        let callers = [caller(name, own.clone(), limit.clone()), caller(name, own, None), caller("root", None, limit)];
        for action in ACTIONS {
            let [session, user, limit] = callers.each_ref().map(|caller| caller.may(action, resource, &()));
            prop_assert_eq!(session, user && limit);
        }
    }
}

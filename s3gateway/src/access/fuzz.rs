//! Runs the parsers of policies and ACLs on any bytes.

use http::HeaderMap;
use o3_proto::{Bucket, CatalogRows, Object, Settings, User};
use o3_store::Catalog;

use super::{Action, Caller, Circumstances, Facts, Origin, Resource, acl, policy};

/// Gives each key one value.
struct Constant(&'static str);

impl Facts for Constant {
    fn values(&self, _: &str) -> Vec<String> {
        vec![self.0.into()]
    }
}

fn bucket(settings: Settings) -> Bucket {
    Bucket { name: "bucket".into(), owner: "ann".into(), settings: Some(settings), ..Bucket::default() }
}

fn bob_and_catalog() -> (User, Catalog) {
    let bob = User { name: "bob".into(), email: "bob@example.com".into(), ..User::default() };
    let ann = User { name: "ann".into(), ..User::default() };
    (bob.clone(), CatalogRows { users: vec![ann, bob], ..CatalogRows::default() }.into())
}

/// A policy that is accepted is asked too: what it allows on a tree, it must allow on a key there.
pub fn policy(input: &[u8]) {
    let text = String::from_utf8_lossy(input);
    let (bob, catalog) = bob_and_catalog();
    drop(policy::check_for_user(&text, &bob, &catalog));
    let bucket = &bucket(Settings { policy: text.to_string(), ..Settings::default() });
    if policy::check_for_bucket(&text, bucket).is_err() {
        return;
    }
    let origin = Origin { address: Some([10, 0, 0, 1].into()), ..Origin::default() };
    let known = Circumstances { origin, ..Circumstances::default() };
    for caller in [Caller::anonymous(known.clone()), Caller::new(&catalog, bob.into(), None, known)] {
        for (action, facts) in [(Action::GetObject, Constant("10")), (Action::PutObject, Constant("home/é"))] {
            let object = Resource::Object { bucket, key: "home/bob/é", object: Some(&Object::default()) };
            let on_tree = caller.may(action, Resource::Tree { bucket, prefix: "home/" }, &facts);
            assert!(caller.may(action, object, &facts) || !on_tree);
        }
    }
}

/// An ACL that is accepted must be accepted again as it is shown, with no more grants.
pub fn acl(input: &[u8]) {
    let (catalog, private) = (bob_and_catalog().1, bucket(Settings::default()));
    let parse = |document: &[u8]| acl::replacement(&catalog, &private, None, &HeaderMap::new(), document).ok();
    let Some(acl) = parse(input) else { return };
    let show = |acl| acl::to_xml(&catalog, &bucket(Settings { acl, ..Settings::default() }), None).finish();
    let shown = show(acl);
    assert!(parse(&shown).map(show).is_some_and(|again| again.len() <= shown.len()));
}

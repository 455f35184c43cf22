//! The admin API over a real store.

use std::future::poll_fn;

use o3_access::Caller;
use o3_server::{Config, Server};
use serde_json::{Value, json};
use tempfile::TempDir;

use super::*;

/// `ann` owns the volume `team`, with the bucket `plans`. She and `bob` each own a namesake bucket in `s3v`.
struct Site {
    server: Server,
    _folder: TempDir,
}

impl Site {
    async fn new() -> Self {
        let folder = tempfile::tempdir().unwrap();
        let site =
            Self { server: Server::open(Config::new(folder.path().join("data"))).await.unwrap(), _folder: folder };
        for name in ["ann", "bob"] {
            let key = json!({"access_key": format!("{name}-key"), "secret_key": "a-long-secret"});
            site.ok("root", "user/create", json!({"name": name, "key": key})).await;
            site.ok(name, "bucket/create", json!({"path": path("s3v", name)})).await;
        }
        let settings = json!({"owner": "ann", "object_quota": {"at_most": 5}});
        site.ok("root", "volume/create", json!({"name": "team", "settings": settings})).await;
        site.ok("ann", "bucket/create", json!({"path": path("team", "plans")})).await;
        site
    }

    async fn call(&self, user: &str, name: &str, body: Value) -> (StatusCode, Value) {
        let catalog = self.server.store().view().await.unwrap().catalog().clone();
        let caller = Caller::new(&catalog, catalog.user_arc(user).unwrap().clone(), None, Default::default());
        let (head, ()) = http::Request::post(format!("{PATH_PREFIX}{name}")).body(()).unwrap().into_parts();
        let (server, body) = (&self.server, &serde_json::to_vec(&body).unwrap());
        let request =
            Request { server, store: server.store(), caller: &caller, head: &head, body, audit_cleared: &|_| {} };
        let mut reply = route(&request).await.unwrap_or_else(Refusal::into_reply).response;
        let text = poll_fn(|cx| reply.body_mut().poll_chunk(cx)).await.unwrap().unwrap();
        (reply.status(), serde_json::from_slice(&text).unwrap())
    }

    async fn ok(&self, user: &str, name: &str, body: Value) -> Value {
        let (status, reply) = self.call(user, name, body).await;
        assert_eq!(status, StatusCode::OK, "{name}: {reply}");
        reply
    }

    async fn refusal(&self, user: &str, name: &str, body: Value) -> Value {
        self.call(user, name, body).await.1["code"].take()
    }

    async fn names(&self, user: &str, call: &str) -> Vec<Value> {
        self.ok(user, call, json!({})).await.as_array().unwrap().iter().map(|entry| entry["name"].clone()).collect()
    }

    async fn close(self) {
        self.server.close().await.unwrap();
    }
}

fn path(volume: &str, bucket: &str) -> Value {
    json!({"volume": volume, "bucket": bucket})
}

#[tokio::test(flavor = "multi_thread")]
async fn a_user_can_touch_nothing_of_anothers_and_can_change_no_quota() {
    let site = Site::new().await;
    let lift = json!({"object_quota": "unlimited"});
    for (user, call, body) in [
        ("bob", "volume/create", json!({"name": "mine"})),
        ("bob", "volume/info", json!({"name": "team"})),
        ("bob", "volume/update", json!({"name": "team", "settings": {"owner": "bob"}})),
        ("ann", "volume/update", json!({"name": "team", "settings": lift})),
        ("bob", "volume/delete", json!({"name": "team"})),
        ("bob", "bucket/create", json!({"path": path("team", "mine")})),
        ("bob", "bucket/create", json!({"path": path("s3v", "gift"), "settings": {"owner": "ann"}})),
        ("bob", "bucket/link", json!({"target": path("s3v", "ann"), "link": path("s3v", "peek")})),
        ("bob", "bucket/link", json!({"target": path("s3v", "bob"), "link": path("team", "mine")})),
        ("bob", "bucket/info", json!({"path": path("s3v", "ann")})),
        ("bob", "bucket/update", json!({"path": path("s3v", "ann"), "settings": {"owner": "bob"}})),
        ("bob", "bucket/update", json!({"path": path("s3v", "bob"), "settings": lift})),
        ("bob", "bucket/delete", json!({"path": path("s3v", "ann")})),
        ("bob", "user/create", json!({"name": "eve"})),
        ("bob", "user/info", json!({"name": "ann"})),
        ("bob", "user/delete", json!({"name": "ann"})),
        ("bob", "key/create", json!({"user": "ann"})),
        ("bob", "key/delete", json!({"access_key": "ann-key"})),
    ] {
        assert_eq!(site.refusal(user, call, body.clone()).await, "AccessDenied", "{call} {body}");
    }
    site.close().await;
}

#[tokio::test(flavor = "multi_thread")]
async fn lists_show_only_what_is_the_callers() {
    let site = Site::new().await;
    for (call, to_root, to_ann) in [
        ("volume/list", &["s3v", "team"][..], &["team"][..]),
        ("bucket/list", &["ann", "bob", "plans"], &["ann", "plans"]),
        ("user/list", &["ann", "bob", "root"], &["ann"]),
    ] {
        assert_eq!(site.names("root", call).await, to_root);
        assert_eq!(site.names("ann", call).await, to_ann);
    }
    site.close().await;
}

#[tokio::test(flavor = "multi_thread")]
async fn a_link_gives_no_hold_on_a_bucket_that_has_changed_hands() {
    let site = Site::new().await;
    let (plans, link) = (path("team", "plans"), path("s3v", "link"));
    let made = site.ok("ann", "bucket/link", json!({"target": plans, "link": link})).await;
    assert_eq!(made["link_target"], "/team/plans");

    site.ok("root", "bucket/update", json!({"path": plans, "settings": {"owner": "bob"}})).await;
    let second = json!({"target": link, "link": path("s3v", "second")});
    assert_eq!(site.refusal("ann", "bucket/link", second).await, "AccessDenied");

    site.ok("bob", "bucket/delete", json!({"path": plans})).await;
    let dangling = site.ok("ann", "bucket/info", json!({"path": link})).await;
    assert_eq!((&dangling["is_link"], &dangling["link_target"]), (&json!(true), &Value::Null));
    site.close().await;
}

#[tokio::test(flavor = "multi_thread")]
async fn a_user_rotates_keys_up_to_a_limit() {
    let site = Site::new().await;
    for _ in 1..keys::MAX_KEYS_PER_USER {
        site.ok("bob", "key/create", json!({"user": "bob"})).await;
    }
    assert_eq!(site.refusal("bob", "key/create", json!({"user": "bob"})).await, "QuotaExceeded");
    site.ok("bob", "key/delete", json!({"access_key": "bob-key"})).await;
    site.ok("bob", "key/create", json!({"user": "bob"})).await;
    site.close().await;
}

#[tokio::test(flavor = "multi_thread")]
async fn what_cannot_be_honoured_is_refused() {
    let site = Site::new().await;
    assert_eq!(site.refusal("root", "volume/shred", json!({})).await, "NotImplemented");
    for (call, body) in [
        ("volume/create", json!({"name": "safe", "encrypted": true})),
        ("bucket/create", json!({"path": path("s3v", "new"), "settings": {"bucket_quota": {"at_most": 1}}})),
        ("user/create", json!({"name": "eve", "email": "a\nb"})),
        ("user/create", json!({"name": "eve", "key": {"access_key": "a b", "secret_key": "a-long-secret"}})),
        ("key/create", json!({"user": "bob", "key": {"access_key": "fine", "secret_key": "short"}})),
        ("key/create", json!({"user": "root"})),
    ] {
        assert_eq!(site.refusal("root", call, body.clone()).await, "InvalidArgument", "{call} {body}");
    }
    site.close().await;
}

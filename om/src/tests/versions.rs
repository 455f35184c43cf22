//! Versions against a stack for each key; and locks, expiry and events.

use std::collections::BTreeMap;

use rand::prelude::*;

use super::*;

const KEYS: [&str; 7] = ["a", "a/", "a/b", "a/b/c", "a+", "a0", "b/a"];

impl Rig {
    pub fn configure(&mut self, setting: Setting, to: Settings) -> Result<Done> {
        self.change(ConfigureBucket { bucket: self.bucket, setting: setting.into(), to: Some(to), if_policy: None })
    }

    pub fn set_versioning(&mut self, versioning: Versioning) -> Result<Done> {
        self.configure(Setting::Versioning, Settings { versioning: versioning.into(), ..Settings::default() })
    }

    fn delete_version(&mut self, key: &str, version: Option<u64>, bypass_governance: bool) -> Deleted {
        let deletions = vec![Deletion { key: key.into(), conditions: None, version, bypass_governance }];
        self.change(DeleteObjects { bucket: self.bucket, deletions }).unwrap()
    }

    fn versions(&mut self) -> Vec<Object> {
        let listing = self.ask(ListVersions { bucket: self.bucket, limit: 100, ..Default::default() }).unwrap();
        listing.entries.into_iter().filter_map(|entry| entry.object).collect()
    }

    fn expire(&mut self, kind: ExpiryKind, version: &Object, newer: &[Object]) {
        let (bucket, newer) = (self.bucket, newer.iter().map(Object::seen).collect());
        let settings_revision = self.txn.catalog().bucket_by_id(bucket).unwrap().settings().revision;
        let expiries = vec![Expiry { key: "a".into(), kind: kind.into(), version: Some(version.seen()), newer }];
        self.change(Expire { bucket, settings_revision, expiries, uploads: Vec::new() }).unwrap();
    }
}

/// A version id, and its size unless it is a delete marker. The newest is first.
type Stacks = BTreeMap<&'static str, Vec<(u64, Option<u64>)>>;

fn push(stacks: &mut Stacks, key: &'static str, version: u64, size: Option<u64>) {
    let stack = stacks.entry(key).or_default();
    stack.retain(|&(other, _)| other != version);
    stack.insert(0, (version, size));
}

fn step(rig: &mut Rig, rng: &mut StdRng, stacks: &mut Stacks) {
    let (key, other) = (*KEYS.choose(rng).unwrap(), *KEYS.choose(rng).unwrap());
    let stack = stacks.entry(key).or_default();
    match rng.random_range(0..30) {
        0 => drop(rig.set_versioning(*[Versioning::Enabled, Versioning::Suspended].choose(rng).unwrap()).unwrap()),
        1..12 => {
            let size = rng.random_range(0..20);
            push(stacks, key, rig.put_bytes(key, &vec![1; size]).unwrap().version.unwrap_or(0), Some(size as u64));
        }
        12..16 => match rig.delete_version(key, None, false).markers.first() {
            Some(marker) => push(stacks, key, marker.version, None),
            None => stack.clear(),
        },
        16..18 if key != other => {
            let (from, to, size) = (key.into(), other.into(), stack.first().and_then(|latest| latest.1));
            let renamed = rig.change(RenameObject { bucket: rig.bucket, from, to, ..Default::default() });
            assert_eq!(renamed.is_ok(), size.is_some());
            if size.is_some() {
                match rig.ask(GetObject { bucket: rig.bucket, key: key.into(), or_marker: true, ..Default::default() })
                {
                    Ok(found) => push(stacks, key, found.object.unwrap().version(), None),
                    Err(_) => stack.clear(),
                }
                push(stacks, other, rig.get(other).unwrap().version(), size);
            }
        }
        _ => {
            let (version, size) = stack.choose(rng).copied().unwrap_or((0, Some(0)));
            assert_eq!(rig.delete_version(key, Some(version), false).markers.len(), usize::from(size.is_none()));
            stack.retain(|&(other, _)| other != version);
        }
    }
}

fn compare(rig: &mut Rig, rng: &mut StdRng, stacks: &Stacks) {
    let (prefix, delimiter) = (*["", "a", "a/"].choose(rng).unwrap(), *["", "/"].choose(rng).unwrap());
    let mut wanted = Vec::new();
    for (&key, stack) in stacks {
        assert_eq!(rig.get(key).map(|object| object.summary().size), stack.first().and_then(|latest| latest.1));
        let Some(rest) = key.strip_prefix(prefix) else { continue };
        wanted.extend(stack.iter().enumerate().map(
            |(at, &version)| match rest.find('/').filter(|_| delimiter == "/") {
                Some(slash) => (key[..=prefix.len() + slash].to_owned(), None, false),
                None => (key.to_owned(), Some(version), at == 0),
            },
        ));
    }
    wanted.dedup();

    let (bucket, limit, mut listed) = (rig.bucket, rng.random_range(1..6), Vec::new());
    let mut query =
        ListVersions { bucket, prefix: prefix.into(), delimiter: delimiter.into(), limit, ..Default::default() };
    loop {
        let page = rig.ask(query.clone()).unwrap();
        for VersionEntry { key, object, is_latest } in page.entries {
            (query.after_key, query.after_id) = (key.clone(), object.as_ref().map(Object::version));
            if let Some(object) = &object {
                let get = GetObject {
                    bucket,
                    key: key.clone(),
                    version: query.after_id,
                    or_marker: true,
                    with_content: false,
                };
                assert_eq!(rig.ask(get).unwrap().object.as_ref(), Some(object));
            }
            let size = |object: &Object| (!object.is_delete_marker).then(|| object.summary().size);
            listed.push((key, object.map(|object| (object.version(), size(&object))), is_latest));
        }
        if !page.truncated {
            break assert_eq!(listed, wanted);
        }
    }
}

#[test]
fn versions_agree_with_a_stack_for_each_key_and_can_be_deleted_while_they_are_listed() {
    for seed in 0..8 {
        println!("seed {seed}");
        let (mut rig, mut rng, mut stacks) = (Rig::new(), StdRng::seed_from_u64(seed), Stacks::new());
        for round in 0..100 {
            (0..4).for_each(|_| step(&mut rig, &mut rng, &mut stacks));
            compare(&mut rig, &mut rng, &stacks);
            if round % 10 == 0 {
                rig.assert_consistent();
            }
        }
        let mut query = ListVersions { bucket: rig.bucket, limit: 2, ..ListVersions::default() };
        while let page = rig.ask(query.clone()).unwrap().entries
            && !page.is_empty()
        {
            assert_eq!(kind(rig.change(DeleteBucket { bucket: rig.bucket })), Some(ErrorKind::NotEmpty));
            for entry in page {
                query.after_id = entry.object.map(|object| object.version());
                rig.delete_version(&entry.key, query.after_id, false);
                query.after_key = entry.key;
            }
        }
        rig.assert_nothing_is_left();
    }
}

#[test]
fn nothing_removes_a_locked_version_before_its_time() {
    for mode in [LockMode::Governance, LockMode::Compliance] {
        let mut rig = Rig::new();
        let lock =
            Settings { lock: Some(LockSettings { mode: mode.into(), days: 1, years: 0 }), ..Settings::default() };
        assert_eq!(kind(rig.configure(Setting::Lock, lock.clone())), Some(ErrorKind::InvalidBucketState));
        rig.set_versioning(Versioning::Enabled).unwrap();
        rig.configure(Setting::Lock, lock).unwrap();
        assert_eq!(kind(rig.set_versioning(Versioning::Suspended)), Some(ErrorKind::InvalidBucketState));
        let version = rig.put_bytes("a", b"kept").unwrap().version;
        let locked = rig.get("a").unwrap();

        assert_eq!(kind(rig.append("a", b"more")), Some(ErrorKind::Unsupported));
        let truncate = TruncateFile { bucket: rig.bucket, path: "a".into(), ..TruncateFile::default() };
        assert_eq!(kind(rig.change(truncate)), Some(ErrorKind::Unsupported));
        rig.rename("a", "b", RenameMode::Exact).unwrap();
        rig.put_bytes("a", b"newer").unwrap();
        rig.expire(ExpiryKind::Noncurrent, &locked, &[]);
        let change = Some(update_object::Change::Retention(Retention { mode: mode.into(), until_ms: DAY_MS - 1 }));
        let shorten = UpdateObject {
            bucket: rig.bucket,
            key: "a".into(),
            version,
            seen: Some(locked.seen()),
            change,
            bypass_governance: false,
        };
        assert_eq!(kind(rig.change(shorten)), Some(ErrorKind::Locked));
        rig.pass_time(DAY_MS - 1);
        assert_eq!(rig.delete_version("a", version, false).locked, [0]);
        assert!(rig.versions().contains(&locked));

        assert_eq!(rig.delete_version("a", version, true).locked.is_empty(), mode == LockMode::Governance);
        rig.pass_time(1);
        rig.delete_version("a", version, false);
        assert!(!rig.versions().contains(&locked));
    }
}

#[test]
fn an_expiry_does_nothing_once_what_it_saw_has_changed() {
    let mut rig = Rig::new();
    rig.set_versioning(Versioning::Enabled).unwrap();
    (0..3).for_each(|_| assert!(rig.put_bytes("a", b"x").is_ok()));
    let [newest, middle, oldest] = <[_; 3]>::try_from(rig.versions()).unwrap();
    rig.delete_version("a", Some(newest.id), false);
    rig.expire(ExpiryKind::Noncurrent, &oldest, &[newest.clone(), middle.clone()]);
    rig.expire(ExpiryKind::Noncurrent, &middle, &[]);
    rig.expire(ExpiryKind::Current, &newest, &[]);
    assert_eq!(rig.versions().len(), 2);

    let current = rig.get("a").unwrap();
    rig.expire(ExpiryKind::Current, &current, &[]);
    let marker = rig.versions().remove(0);
    rig.expire(ExpiryKind::LoneMarker, &marker, &[]);
    rig.expire(ExpiryKind::Noncurrent, &marker, &[]);
    assert_eq!(rig.versions().len(), 3);
    [current, oldest].iter().for_each(|version| rig.expire(ExpiryKind::Noncurrent, version, &[]));
    rig.expire(ExpiryKind::LoneMarker, &marker, &[]);
    rig.assert_nothing_is_left();
}

#[test]
fn events_are_queued_in_order_for_the_keys_that_a_rule_names() {
    let mut rig = Rig::new();
    let events = vec!["s3:ObjectCreated:*".into(), "s3:ObjectRemoved:Delete".into()];
    let rule = Notification { webhook: "hook".into(), events, prefix: Some("in/x".into()), ..Notification::default() };
    let settings = Settings { notifications: Some(Notifications { rules: vec![rule] }), ..Settings::default() };
    assert_eq!(kind(rig.configure(Setting::Notifications, settings.clone())), Some(ErrorKind::NoSuchWebhook));
    rig.change(SetWebhook { webhook: Some(Webhook { name: "hook".into(), ..Webhook::default() }) }).unwrap();
    rig.configure(Setting::Notifications, settings).unwrap();

    ["in/x1", "in/y", "out/x"].iter().for_each(|key| assert!(rig.put_bytes(key, b"1").is_ok()));
    rig.rename("out/x", "in/x2", RenameMode::Exact).unwrap();
    assert!(rig.rename("in/x1", "in/x2", RenameMode::Exact).is_err());
    rig.delete_path("in", true).unwrap();
    let webhook = rig.txn.catalog().webhook("hook").unwrap().id;
    let queued = rig.ask(ListEvents { webhook, after: 0, limit: 10 }).unwrap().events;
    let seen: Vec<_> = queued.iter().map(|event| format!("{} {}", event.name, event.key)).collect();
    assert_eq!(seen, ["ObjectCreated:Put in/x1", "ObjectCreated:Copy in/x2", "ObjectRemoved:Delete in/"]);

    rig.change(FinishEvents { webhook, sequences: vec![queued[0].sequence] }).unwrap();
    assert_eq!(rig.ask(ListEvents { webhook, after: 0, limit: 10 }).unwrap().events, queued[1..]);
    rig.change(DeleteWebhook { name: "hook".into() }).unwrap();
    rig.delete("out/");
    rig.assert_nothing_is_left();
}

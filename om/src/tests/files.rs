//! Random filesystem and S3 operations, against a flat map of key to bytes.

use std::collections::{BTreeMap, BTreeSet};

use rand::prelude::*;

use super::bytes::crc32c;
use super::*;
use crate::db::split_key;

const NAMES: [&str; 4] = ["a", "b", "a.txt", "a!"];

pub struct World {
    pub rig: Rig,
    pub rng: StdRng,
    pub keys: BTreeMap<String, Vec<u8>>,
    /// The key at which each writer's file now is.
    pub writers: BTreeMap<u64, String>,
}

type Expected = std::result::Result<(), ErrorKind>;

fn require(holds: bool, otherwise: ErrorKind) -> Expected {
    if holds { Ok(()) } else { Err(otherwise) }
}

impl World {
    pub fn new(seed: u64) -> Self {
        println!("seed {seed}");
        Self { rig: Rig::new(), rng: StdRng::seed_from_u64(seed), keys: BTreeMap::new(), writers: BTreeMap::new() }
    }

    /// Often one that exists.
    pub fn path(&mut self) -> String {
        let existing = self.keys.keys().choose(&mut self.rng).filter(|_| self.rng.random_bool(0.7));
        let mut names: Vec<_> =
            existing.map_or("", String::as_str).split('/').filter(|name| !name.is_empty()).collect();
        names.truncate(self.rng.random_range(1..5));
        while names.is_empty() || self.rng.random_bool(0.25) {
            names.push(NAMES.choose(&mut self.rng).unwrap());
        }
        names.join("/")
    }

    fn bytes(&mut self) -> Vec<u8> {
        (0..self.rng.random_range(0..14)).map(|_| self.rng.random()).collect()
    }

    fn below(&self, path: &str) -> Vec<String> {
        self.keys.keys().filter(|key| key.starts_with(&format!("{path}/"))).cloned().collect()
    }

    pub fn is_directory(&self, path: &str) -> bool {
        !self.below(path).is_empty()
    }

    fn is_empty(&self, path: &str) -> bool {
        self.below(path) == [format!("{path}/")]
    }

    fn check_parents(&self, path: &str, needs_parent: bool) -> Expected {
        let missing = path.match_indices('/').map(|(at, _)| &path[..at]).find(|above| !self.is_directory(above));
        require(missing.is_none_or(|missing| !self.keys.contains_key(missing)), ErrorKind::NotDirectory)?;
        require(missing.is_none() || !needs_parent, ErrorKind::NoSuchKey)
    }

    fn check_editable(&self, path: &str) -> Expected {
        require(!self.is_directory(path), ErrorKind::IsDirectory)?;
        require(self.keys.contains_key(path), ErrorKind::NoSuchKey)?;
        require(!self.writers.values().any(|open| open == path), ErrorKind::Busy)
    }

    fn set(&mut self, key: &str, bytes: Vec<u8>) {
        self.remove(key);
        self.keys.insert(key.into(), bytes);
    }

    fn remove(&mut self, key: &str) -> Vec<u8> {
        self.writers.retain(|_, open| open != key);
        self.keys.remove(key).unwrap_or_default()
    }

    fn keep_parent(&mut self, path: &str) {
        let parent = split_key(path).0;
        if !parent.is_empty() && !self.keys.keys().any(|key| key.starts_with(parent)) {
            self.set(parent, Vec::new());
        }
    }

    fn agree<T>(outcome: &Result<T>, expected: Expected) -> bool {
        assert_eq!(outcome.as_ref().map(drop).map_err(Error::kind), expected, "{:?}", outcome.as_ref().err());
        expected.is_ok()
    }

    pub fn step(&mut self) {
        let (path, bytes) = (self.path(), self.bytes());
        match self.rng.random_range(0..20) {
            0 | 1 => {
                let key = path + ["", "", "/", "//a"].choose(&mut self.rng).unwrap();
                self.rig.put_bytes(&key, &bytes).unwrap();
                self.set(&key, bytes);
            }
            2 => {
                let key = self.keys.keys().choose(&mut self.rng).cloned().unwrap_or(path);
                self.rig.delete(&key);
                self.remove(&key);
            }
            3 | 4 => self.make_directory(&path),
            5..8 => self.create(&path, bytes),
            8 | 9 => self.write(),
            10 | 11 => self.append(&path, bytes),
            12 => self.truncate(&path),
            13 => self.concat(&path),
            14..18 => self.rename(&path),
            18 => self.delete(&path),
            _ => self.rig.reclaim_once(),
        }
    }

    fn make_directory(&mut self, path: &str) {
        let (bucket, needs_parent, exclusive) = (self.rig.bucket, self.rng.random(), self.rng.random());
        let command = MakeDirectory { bucket, path: path.into(), needs_parent, exclusive, ..Default::default() };
        let is_taken = if self.is_directory(path) { exclusive } else { self.keys.contains_key(path) };
        let expected = self.check_parents(path, needs_parent).and(require(!is_taken, ErrorKind::AlreadyExists));
        if Self::agree(&self.rig.change(command), expected) && !self.is_directory(path) {
            self.set(&format!("{path}/"), Vec::new());
        }
    }

    fn create(&mut self, path: &str, bytes: Vec<u8>) {
        let (overwrite, needs_parent) = (self.rng.random(), self.rng.random());
        let file = Some(NewFile { target: self.rig.target(path), attributes: None, overwrite, needs_parent });
        let expected = (self.check_parents(path, needs_parent))
            .and(require(!self.is_directory(path), ErrorKind::IsDirectory))
            .and(require(overwrite || !self.keys.contains_key(path), ErrorKind::AlreadyExists));
        if self.rng.random_bool(0.7) {
            let (summary, draft) = self.rig.store(&bytes);
            if Self::agree(&self.rig.change(CreateFile { file, summary, draft }), expected) {
                self.set(path, bytes);
            }
            return;
        }
        let opened = self.rig.change(OpenWriter { file, ..OpenWriter::default() });
        if Self::agree(&opened, expected) {
            self.set(path, Vec::new());
            self.writers.insert(opened.unwrap().writer, path.into());
        }
    }

    /// Sends some chunks in any order, some of them twice.
    fn write(&mut self) {
        let Some((&writer, key)) = self.writers.iter().choose(&mut self.rng) else { return };
        let (key, mut chunks) = (key.clone(), Vec::new());
        for _ in 0..self.rng.random_range(1..12) {
            let (offset, bytes) = (self.keys[&key].len() as u64, self.bytes());
            self.keys.get_mut(&key).unwrap().extend(&bytes);
            chunks.extend(vec![(offset, bytes); self.rng.random_range(1..3)]);
        }
        chunks.shuffle(&mut self.rng);
        for (offset, bytes) in chunks {
            self.rig.write(writer, offset, &bytes, false).unwrap();
        }
        if self.rng.random() {
            self.rig.write(writer, self.keys[&key].len() as u64, &[], true).unwrap();
            self.writers.remove(&writer);
        }
    }

    fn append(&mut self, path: &str, bytes: Vec<u8>) {
        let expected = require(self.keys.contains_key(path), ErrorKind::NoSuchKey)
            .and(require(!self.writers.values().any(|open| open == path), ErrorKind::Busy));
        if Self::agree(&self.rig.append(path, &bytes), expected) {
            self.keys.get_mut(path).unwrap().extend(bytes);
        }
    }

    fn truncate(&mut self, path: &str) {
        let mut bytes = self.keys.get(path).cloned().unwrap_or_default();
        bytes.truncate(self.rng.random_range(0..=bytes.len()));
        let (bucket, content) = (self.rig.bucket, self.rig.get(path).map_or(0, |file| file.content));
        let command = TruncateFile {
            bucket,
            path: path.into(),
            length: bytes.len() as u64,
            content,
            crc32c: crc32c(&bytes),
            encrypted: None,
        };
        if Self::agree(&self.rig.change(command), self.check_editable(path)) {
            self.set(path, bytes);
        }
    }

    fn concat(&mut self, path: &str) {
        let source = self.path();
        let command =
            ConcatFiles { bucket: self.rig.bucket, path: path.into(), sources: vec![source.clone()], fold: None };
        let expected = require(source != path, ErrorKind::InvalidArgument)
            .and(self.check_editable(path))
            .and(self.check_editable(&source));
        if Self::agree(&self.rig.change(command), expected) {
            let tail = self.remove(&source);
            self.keys.get_mut(path).unwrap().extend(tail);
            self.keep_parent(&source);
        }
    }

    fn delete(&mut self, path: &str) {
        let recursive = self.rng.random();
        let doomed = if self.is_directory(path) { self.below(path) } else { vec![path.into()] };
        let expected = require(self.keys.contains_key(&doomed[0]), ErrorKind::NoSuchKey)
            .and(require(recursive || !self.is_directory(path) || self.is_empty(path), ErrorKind::NotEmpty));
        let fenced: Vec<_> = self.writers.iter().filter(|(_, key)| doomed.contains(key)).map(|(&id, _)| id).collect();
        if Self::agree(&self.rig.delete_path(path, recursive), expected) {
            doomed.iter().for_each(|key| drop(self.remove(key)));
            self.keep_parent(path);
            fenced
                .into_iter()
                .for_each(|id| assert!(!Self::agree(&self.rig.write(id, 0, b"x", false), Err(ErrorKind::LeaseLost))));
        }
    }

    fn expect_rename(&self, from: &str, to: &str, mode: RenameMode) -> Expected {
        let is_directory = self.is_directory(from);
        require(is_directory || self.keys.contains_key(from), ErrorKind::NoSuchKey)?;
        if from == to {
            return require(mode == RenameMode::Into, ErrorKind::AlreadyExists);
        }
        require(!(is_directory && to.starts_with(&format!("{from}/"))), ErrorKind::InvalidArgument)?;
        self.check_parents(to, true)?;
        match (self.is_directory(to), self.keys.contains_key(to)) {
            (false, false) => Ok(()),
            _ if mode != RenameMode::Overwrite => Err(ErrorKind::AlreadyExists),
            (true, _) => {
                require(is_directory, ErrorKind::IsDirectory).and(require(self.is_empty(to), ErrorKind::NotEmpty))
            }
            (false, true) => require(!is_directory, ErrorKind::NotDirectory),
        }
    }

    fn rename(&mut self, from: &str) {
        let mode = *[RenameMode::Exact, RenameMode::Overwrite, RenameMode::Into].choose(&mut self.rng).unwrap();
        let mut to = self.path();
        let outcome = self.rig.rename(from, &to, mode);
        if mode == RenameMode::Into && self.is_directory(&to) {
            to = format!("{to}/{}", split_key(from).1);
        }
        if !Self::agree(&outcome, self.expect_rename(from, &to, mode)) || from == to {
            return;
        }
        let moved = if self.is_directory(from) { self.below(from) } else { vec![from.into()] };
        if self.is_directory(&to) {
            self.remove(&format!("{to}/"));
            self.keep_parent(&to);
        }
        for old in moved {
            let (new, bytes) = (format!("{to}{}", &old[from.len()..]), self.keys.remove(&old).unwrap());
            self.set(&new, bytes);
            self.writers.values_mut().filter(|open| **open == old).for_each(|open| *open = new.clone());
        }
        self.keep_parent(from);
    }

    pub fn compare(&mut self) {
        assert_eq!(self.rig.read_all(""), self.keys);
        let path = if self.rng.random_bool(0.3) { String::new() } else { self.path() };
        if !path.is_empty() && !self.is_directory(&path) {
            let found = self.rig.ask(GetPath { bucket: self.rig.bucket, path: path.clone(), with_content: false });
            return assert_eq!(found.is_ok_and(|found| found.file.is_some()), self.keys.contains_key(&path));
        }
        let prefix = if path.is_empty() { String::new() } else { format!("{path}/") };
        let limit = self.rng.random_range(1..4);
        assert_eq!(self.rig.list_directory(&path, limit), children(&self.keys, &prefix));
    }
}

/// The names that the filesystem shows under a prefix. A directory's has its slash.
pub fn children<T>(keys: &BTreeMap<String, T>, prefix: &str) -> Vec<String> {
    let names = keys.keys().filter_map(|key| key.strip_prefix(prefix)?.split_inclusive('/').next());
    let names: BTreeSet<_> = names.filter(|name| *name != "/").collect();
    names.iter().filter(|name| !names.contains(&*format!("{name}/"))).map(|&name| name.into()).collect()
}

#[test]
fn both_faces_agree_with_a_flat_map_and_nothing_is_left_at_the_end() {
    for seed in 0..8 {
        let mut world = World::new(seed);
        for round in 0..120 {
            (0..6).for_each(|_| world.step());
            world.compare();
            if round % 5 == 0 {
                world.rig.assert_consistent();
            }
        }
        let World { mut rig, keys, .. } = world;
        rig.reclaim_all();
        let usage = Usage { bytes: keys.values().map(|bytes| bytes.len() as u64).sum(), objects: keys.len() as u64 };
        assert_eq!(rig.ask(GetUsage { id: rig.bucket }), Ok(usage));
        while let Some(name) = rig.list_directory("", 1).first() {
            rig.delete_path(name.trim_end_matches('/'), true).unwrap();
        }
        rig.assert_nothing_is_left();
    }
}

//! The filesystem's mkdir, rename and delete. Each is one step, whatever is below the path.

use o3_proto::limits::{MAX_KEY_BYTES, check_key, check_new_path};
use o3_proto::*;

use super::deleted_directories;
use super::paths::{self, Named};
use crate::db::{LIVE, Rows, Txn, split_key};
use crate::namespace::keys::{objects, properties_digest};
use crate::namespace::{Growth, ResolvedKey, charge_regardless, events};

pub fn make(txn: &mut Txn, command: MakeDirectory) -> Result<Entry> {
    let MakeDirectory { bucket, path, owner, attributes, needs_parent, exclusive } = command;
    let resolved = paths::resolve_new(txn, bucket, &path, needs_parent)?;
    let existing = match path.as_str() {
        "" => Some(txn.top_directory(txn.catalog().bucket_by_id(bucket)?, LIVE)?),
        _ => resolved.directory(txn)?.map(|directory| txn.tree(bucket, LIVE).shown(directory)).transpose()?,
    };
    match existing {
        Some(directory) if !exclusive => return Ok(directory.into()),
        None if resolved.current.is_none() => {}
        _ => return Err(paths::exists(&path)),
    }
    let key = format!("{path}/");
    check_key(&key)?;
    let own_object = Object { attributes: attributes.clone(), ..own_object(owner) };
    objects::create_at(txn, ResolvedKey::find(txn, bucket, &key)?, own_object, Growth::default(), events::PUT)?;
    let resolved = ResolvedKey::find(txn, bucket, &path)?;
    let directory = Directory { attributes, ..resolved.directory(txn)?.unwrap_or_default() };
    resolved.update_directory(txn, directory.clone())?;
    Ok(Directory { children: 0, ..directory }.into())
}

/// Gives the directory that a key is in an object of its own, if it would go with the key. No quota stops that.
/// Returns whether it did, and so has outdated any other resolved key.
pub fn keep_parent(txn: &mut Txn, resolved: &mut ResolvedKey) -> Result<bool> {
    let Some(parent) = resolved.parent().filter(|parent| parent.children == 1) else { return Ok(false) };
    let own_key = ResolvedKey::find(txn, resolved.bucket, split_key(resolved.key).0)?;
    objects::create_charging(txn, own_key, own_object(parent.owner.clone()), events::PUT, charge_regardless)?;
    resolved.find_again(txn).map(|()| true)
}

fn own_object(owner: String) -> Object {
    Object { summary: Some(Summary::of_no_bytes()), owner, ..Object::default() }
}

pub fn delete(txn: &mut Txn, command: DeletePath) -> Result<()> {
    let DeletePath { bucket, path, recursive, only_file, only_directory, rights } = command;
    let rights = rights.unwrap_or_default();
    let (mut resolved, named) = paths::existing(txn, bucket, &path)?;
    match named {
        Named::File(_) if only_directory => return Err(paths::not_directory(&path)),
        Named::Directory(_) if only_file => return Err(paths::is_directory(&path)),
        Named::File(_) => {
            paths::require(rights.file, &path)?;
            keep_parent(txn, &mut resolved)?;
            objects::delete_at(txn, resolved)?;
        }
        Named::Directory(directory) if is_empty(txn, bucket, &directory)? => {
            paths::require(rights.empty_directory, &path)?;
            delete_empty(txn, &mut resolved)?;
        }
        Named::Directory(_) if !recursive => return Err(not_empty(&path)),
        Named::Directory(directory) => {
            paths::require(rights.any_directory, &path)?;
            paths::check_unversioned(&resolved, "delete a directory in one step")?;
            keep_parent(txn, &mut resolved)?;
            resolved.detach_directory(txn, &directory)?;
            deleted_directories::add(txn, bucket, &directory)?;
            events::emit(txn, bucket, &format!("{path}/"), events::DELETED, None)?;
        }
    }
    Ok(())
}

fn delete_empty(txn: &mut Txn, resolved: &mut ResolvedKey) -> Result<()> {
    keep_parent(txn, resolved)?;
    objects::delete_at(txn, ResolvedKey::find(txn, resolved.bucket, &format!("{}/", resolved.key))?)
}

fn is_empty(txn: &Txn, bucket: u64, directory: &Directory) -> Result<bool> {
    Ok(directory.children == 1 && txn.tree(bucket, LIVE).has_own_object(directory)?)
}

fn not_empty(path: &str) -> Error {
    ErrorKind::NotEmpty.because(format!("the directory {path:?} is not empty"))
}

pub fn rename(txn: &mut Txn, command: RenamePath) -> Result<()> {
    let mode = command.mode();
    let RenamePath { bucket, from, mut to, mut rights, rights_into, seen, .. } = command;
    let (mut source, named) = paths::existing(txn, bucket, &from)?;
    let mut destination = ResolvedKey::find(txn, bucket, &to)?;
    let mut occupant = paths::named_at(txn, &destination)?;
    if mode == RenameMode::Into && (to.is_empty() || matches!(occupant, Some(Named::Directory(_)))) {
        let name = split_key(&from).1;
        (to, rights) = (if to.is_empty() { name.into() } else { format!("{to}/{name}") }, rights_into);
        destination = ResolvedKey::find(txn, bucket, &to)?;
        occupant = paths::named_at(txn, &destination)?;
    }
    paths::require(may_move(txn, bucket, &named, rights.unwrap_or_default())?, &from)?;
    if from == to {
        return if mode == RenameMode::Into { Ok(()) } else { Err(paths::exists(&to)) };
    }
    match &named {
        Named::File(file) => properties_digest::check_object(seen, file)?,
        Named::Directory(directory) => {
            paths::check_unversioned(&source, "rename a directory")?;
            check_move(directory, &from, &to)?;
            properties_digest::check_directory(txn, seen, bucket, directory)?;
        }
    }
    paths::check_not_top(&to)?;
    check_new_path(&to)?;
    paths::check_way_to(txn, &destination, true)?;

    match (&named, occupant) {
        (_, None) => {}
        _ if mode != RenameMode::Overwrite => return Err(paths::exists(&to)),
        (Named::File(_), Some(Named::File(_))) => {}
        (Named::File(_), _) => return Err(paths::is_directory(&to)),
        (Named::Directory(_), Some(Named::File(_))) => return Err(paths::not_directory(&to)),
        (_, Some(Named::Directory(old))) if is_empty(txn, bucket, &old)? => {
            delete_empty(txn, &mut destination)?;
            source.find_again(txn)?;
            destination.find_again(txn)?;
        }
        _ => return Err(not_empty(&to)),
    }
    if !to.starts_with(split_key(&from).0) && keep_parent(txn, &mut source)? {
        destination.find_again(txn)?;
    }
    match named {
        Named::File(file) => objects::move_to(txn, source, destination, file)?,
        Named::Directory(directory) => {
            destination.take_directory(txn, source, &directory)?;
            events::emit(txn, bucket, &format!("{to}/"), events::COPIED, None)?;
            events::emit(txn, bucket, &format!("{from}/"), events::DELETED, None)?;
        }
    }
    Ok(())
}

fn may_move(txn: &Txn, bucket: u64, named: &Named, rights: Rights) -> Result<bool> {
    Ok(match named {
        Named::File(_) => rights.file,
        Named::Directory(directory) => {
            rights.any_directory || (rights.empty_directory && is_empty(txn, bucket, directory)?)
        }
    })
}

fn check_move(directory: &Directory, from: &str, to: &str) -> Result<()> {
    if to.strip_prefix(from).is_some_and(|rest| rest.starts_with('/')) {
        return Err(ErrorKind::InvalidArgument.because(format!("{from:?} cannot be moved into itself")));
    }
    let longest = to.len() + 1 + directory.longest_path as usize;
    if longest > MAX_KEY_BYTES {
        let why = format!("a key below {from:?} could grow to {longest} bytes; the most is {MAX_KEY_BYTES}");
        return Err(ErrorKind::KeyTooLong.because(why));
    }
    Ok(())
}

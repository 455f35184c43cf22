//! What a filesystem path names, and its attributes. Where a directory and a file have one name, it names the directory.

use o3_proto::limits::{MAX_XATTR_BYTES, MAX_XATTRS, check_new_path};
use o3_proto::update_path::Change;
use o3_proto::*;

use crate::db::{LIVE, Rows, Txn, row};
use crate::namespace::tree::ResolvedKey;

pub enum Named {
    Directory(Directory),
    File(Object),
}

pub fn named_at(txn: &Txn, resolved: &ResolvedKey) -> Result<Option<Named>> {
    Ok(resolved.directory(txn)?.map(Named::Directory).or_else(|| resolved.current.clone().map(Named::File)))
}

/// The bucket's own directory has no row in the tree.
pub fn check_not_top(path: &str) -> Result<()> {
    if path.is_empty() {
        return Err(ErrorKind::InvalidArgument.because("this cannot be done to a bucket's top directory"));
    }
    Ok(())
}

pub fn existing<'a>(txn: &Txn, bucket: u64, path: &'a str) -> Result<(ResolvedKey<'a>, Named)> {
    check_not_top(path)?;
    let resolved = ResolvedKey::find(txn, bucket, path)?;
    let named = named_at(txn, &resolved)?.ok_or_else(|| no_such_path(path))?;
    Ok((resolved, named))
}

pub fn file<'a>(txn: &Txn, bucket: u64, path: &'a str) -> Result<(ResolvedKey<'a>, Object)> {
    match (!path.is_empty()).then(|| existing(txn, bucket, path)).transpose()? {
        Some((resolved, Named::File(file))) => Ok((resolved, file)),
        _ => Err(is_directory(path)),
    }
}

pub fn resolve_new<'a>(txn: &Txn, bucket: u64, path: &'a str, needs_parent: bool) -> Result<ResolvedKey<'a>> {
    check_new_path(path)?;
    let resolved = ResolvedKey::find(txn, bucket, path)?;
    check_way_to(txn, &resolved, needs_parent).map(|()| resolved)
}

/// No file may stand where a directory above something new would have to be made.
pub fn check_way_to(txn: &Txn, resolved: &ResolvedKey, needs_parent: bool) -> Result<()> {
    match resolved.missing_directory() {
        Some(missing) if ResolvedKey::find(txn, resolved.bucket, missing)?.current.is_some() => {
            Err(not_directory(missing))
        }
        Some(missing) if needs_parent => Err(no_such_path(missing)),
        _ => Ok(()),
    }
}

pub fn check_unversioned(resolved: &ResolvedKey, action: &str) -> Result<()> {
    if resolved.versioning == Versioning::Never {
        return Ok(());
    }
    let why = "in a bucket that has been versioned, where history belongs to each key: use an unversioned bucket";
    Err(ErrorKind::Unsupported.because(format!("cannot {action} {why}")))
}

pub fn require(is_allowed: bool, path: &str) -> Result<()> {
    if is_allowed {
        return Ok(());
    }
    Err(ErrorKind::AccessDenied.because(format!("the caller lacks a permission on {path:?}, or on a key below it")))
}

pub fn exists(path: &str) -> Error {
    ErrorKind::AlreadyExists.because(format!("{path:?} already exists"))
}

pub fn is_directory(path: &str) -> Error {
    ErrorKind::IsDirectory.because(format!("{path:?} is a directory"))
}

pub fn not_directory(path: &str) -> Error {
    ErrorKind::NotDirectory.because(format!("{path:?} is not a directory"))
}

pub fn update(txn: &mut Txn, command: UpdatePath) -> Result<()> {
    let UpdatePath { bucket, path, rights, change } = command;
    let rights = rights.unwrap_or_default();
    let change = change.ok_or_else(|| ErrorKind::InvalidArgument.because("there is nothing to change"))?;
    if path.is_empty() {
        require(rights.empty_directory, &path)?;
        let mut top = txn.top_directory(txn.catalog().bucket_by_id(bucket)?, LIVE)?;
        apply(change, &mut top.attributes, &mut top.xattrs)?;
        txn.put(row::top_directory(bucket, LIVE), &top);
        return Ok(());
    }
    match existing(txn, bucket, &path)? {
        (resolved, Named::Directory(mut directory)) => {
            require(rights.empty_directory, &path)?;
            apply(change, &mut directory.attributes, &mut directory.xattrs)?;
            resolved.update_directory(txn, directory)?;
        }
        (resolved, Named::File(mut file)) => {
            require(rights.file, &path)?;
            if txn.is_finalized() {
                file.check_relabel(&change, &path, txn.now_ms())?;
            }
            apply(change, &mut file.attributes, &mut file.xattrs)?;
            resolved.put(txn, file)?;
        }
    }
    Ok(())
}

fn apply(change: Change, attributes: &mut Option<Box<Attributes>>, xattrs: &mut Vec<Header>) -> Result<()> {
    let missing = |name: &str| ErrorKind::NoSuchXattr.because(format!("there is no xattr {name:?}"));
    match change {
        Change::Attributes(new) => {
            let old = *attributes.take().unwrap_or_default();
            *attributes = Some(Box::new(new.or(old)));
        }
        Change::SetXattr(SetXattr { xattr, may_create, may_replace }) => {
            let xattr = xattr.unwrap_or_default();
            match xattrs.iter_mut().find(|old| old.name == xattr.name) {
                Some(old) if may_replace => *old = xattr,
                Some(_) => return Err(exists(&xattr.name)),
                None if may_create => xattrs.push(xattr),
                None => return Err(missing(&xattr.name)),
            }
            let bytes: usize = xattrs.iter().map(|xattr| xattr.name.len() + xattr.value.len()).sum();
            if xattrs.len() > MAX_XATTRS || bytes > MAX_XATTR_BYTES {
                let rule = format!("a path may have {MAX_XATTRS} xattrs, of {MAX_XATTR_BYTES} bytes in all");
                return Err(ErrorKind::InvalidArgument.because(rule));
            }
        }
        Change::RemoveXattr(name) => {
            xattrs.remove(xattrs.iter().position(|xattr| xattr.name == name).ok_or_else(|| missing(&name))?);
        }
    }
    Ok(())
}

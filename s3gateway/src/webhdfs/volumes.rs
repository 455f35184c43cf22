//! The top two levels, whose directories are volumes and buckets.

use o3_access::{Action, Caller, Resource};
use o3_proto::limits::{check_bucket_name, check_new_key};
use o3_proto::*;
use o3_store::{ClientCommand, View};

use super::call::Call;
use super::error::{Code, Result};
use super::path::Level;

/// No volume, bucket, directory or file has it.
const ROOT_ID: u64 = 0;

/// The root, a volume or a bucket, if the caller may know of it.
pub fn find(call: &Call, catalog: &Catalog) -> Result<Directory> {
    if call.path.level() >= Level::Bucket {
        call.check_list(call.path.find_bucket(catalog)?)?;
        return Ok(of_bucket(catalog, catalog.bucket(call.path.volume(), call.path.bucket())?));
    }
    call.check_signed_in()?;
    if call.path.level() == Level::Root {
        let children = visible_volumes(&call.caller, catalog).count() as u64;
        return Ok(Directory { id: ROOT_ID, owner: ROOT_USER.into(), children, ..Directory::default() });
    }
    let volume = catalog.volume(call.path.volume())?;
    if !call.caller.sees_volume(catalog, volume) {
        return Err(Code::AccessDenied.because(format!("{} may use nothing in {}.", call.caller.name(), call.path)));
    }
    Ok(of_volume(catalog, volume))
}

/// The directory at the call's path. A bucket's has the id under which its volume lists it.
pub fn as_shown(call: &Call, catalog: &Catalog, directory: Directory) -> Result<Directory> {
    if call.path.level() != Level::Bucket {
        return Ok(directory);
    }
    let listed = of_bucket(catalog, catalog.bucket(call.path.volume(), call.path.bucket())?);
    let modified_ms = directory.modified_ms.max(listed.modified_ms);
    Ok(Directory { id: listed.id, owner: listed.owner, modified_ms, ..directory })
}

/// What the caller can see in the root or in a volume, in key order.
pub fn children(call: &Call, catalog: &Catalog) -> Result<Vec<Entry>> {
    check_list(call, catalog)?;
    let entry = |name: &str, directory| Entry { name: name.into(), directory: Some(directory), file: None };
    let mut entries: Vec<_> = if call.path.level() == Level::Root {
        visible_volumes(&call.caller, catalog).map(|volume| entry(&volume.name, of_volume(catalog, volume))).collect()
    } else {
        let buckets = visible_buckets(&call.caller, catalog, catalog.volume(call.path.volume())?);
        buckets.map(|bucket| entry(&bucket.name, of_bucket(catalog, bucket))).collect()
    };
    entries.sort_by_cached_key(|entry| format!("{}/", entry.name));
    Ok(entries)
}

pub fn check_list(call: &Call, catalog: &Catalog) -> Result<()> {
    find(call, catalog)?;
    Ok(call.caller.check(Action::ListAllMyBuckets, Resource::Service, &())?)
}

pub fn visible_volumes<'c>(caller: &Caller, catalog: &'c Catalog) -> impl Iterator<Item = &'c Volume> {
    catalog.volumes().filter(move |volume| caller.sees_volume(catalog, volume))
}

/// The entries themselves, which may be links.
pub fn visible_buckets<'c>(caller: &Caller, catalog: &'c Catalog, volume: &Volume) -> impl Iterator<Item = &'c Bucket> {
    catalog.buckets(volume.id, "").filter(move |entry| caller.sees_bucket(catalog.follow(entry).unwrap_or(entry)))
}

pub fn of_volume(catalog: &Catalog, volume: &Volume) -> Directory {
    let (owner, children) = (volume.owner.clone(), catalog.bucket_count(volume.id) as u64);
    Directory { id: volume.id, owner, children, modified_ms: volume.created_ms, ..Directory::default() }
}

pub fn of_bucket(catalog: &Catalog, entry: &Bucket) -> Directory {
    let owner = catalog.follow(entry).unwrap_or(entry).owner.clone();
    Directory { id: entry.id, owner, modified_ms: entry.created_ms, ..Directory::default() }
}

/// Whether the caller may make what would be next in the path: a volume in the root, or a bucket in a volume.
pub fn check_add(call: &Call, catalog: &Catalog) -> Result<()> {
    let (volume, name) = (call.path.volume(), call.path.bucket());
    Ok(match catalog.volume(volume) {
        Ok(volume) => call.caller.check_create_bucket(volume, name),
        Err(_) => call.caller.check(Action::CreateVolume, Resource::NewVolume(volume), &()),
    }?)
}

/// Makes the volume and the bucket of the path, where they are missing. Gives a view that has them.
pub async fn make_missing(call: &Call<'_>, view: View, needs_parent: bool, exclusive: bool) -> Result<View> {
    let (level, volume, name) = (call.path.level(), call.path.volume(), call.path.bucket());
    let catalog = view.catalog();
    let lacks_volume = level >= Level::Volume && catalog.volume(volume).is_err();
    let lacks_bucket = level >= Level::Bucket && catalog.bucket(volume, name).is_err();
    if !lacks_volume && !lacks_bucket {
        if exclusive && level < Level::Key {
            find(call, catalog)?;
            call.recall_or::<Done>(&view, Code::AlreadyExists.because(format!("{} exists.", call.path))).await?;
        }
        return Ok(view);
    }
    if needs_parent && level > if lacks_volume { Level::Volume } else { Level::Bucket } {
        return Err(Code::NotFound.because(format!("The parent of {} does not exist.", call.path)));
    }
    check_add(call, catalog)?;
    if lacks_bucket {
        check_bucket_name(name)?;
    }
    if level == Level::Key {
        check_new_key(call.path.prefix())?;
    }
    drop(view);

    let owner = call.caller.name();
    if lacks_volume {
        let command = CreateVolume { name: volume.into(), owner: owner.into(), quota: None };
        make(call, Level::Volume, exclusive, command).await?;
    }
    if lacks_bucket {
        check_add(call, call.store.view().await?.catalog())?;
        let command = CreateBucket { volume: volume.into(), name: name.into(), owner: owner.into(), ..<_>::default() };
        make(call, Level::Bucket, exclusive, command).await?;
    }
    Ok(call.store.view().await?)
}

/// The request's id, and its wish to be the maker, are for the last name in its path.
async fn make(call: &Call<'_>, level: Level, exclusive: bool, command: impl ClientCommand) -> Result<()> {
    let is_last = level == call.path.level();
    match call.store.change(Once(call.request.clone().filter(|_| is_last), command)).await {
        Err(error) if !error.is(ErrorKind::AlreadyExists) || (exclusive && is_last) => Err(error.into()),
        _ => Ok(()),
    }
}

/// It must have no buckets, however it is asked: one slip should not cost them all.
pub async fn delete(call: &Call<'_>, view: View) -> Result<()> {
    call.check_signed_in()?;
    let volume = match view.catalog().volume(call.path.volume()) {
        Ok(volume) => volume,
        Err(error) => return call.recall_or::<Done>(&view, error.into()).await.map(drop),
    };
    call.caller.check(Action::DeleteVolume, Resource::Volume(volume), &())?;
    let command = DeleteVolume { name: volume.name.clone() };
    drop(view);
    call.change(command).await.map(drop)
}

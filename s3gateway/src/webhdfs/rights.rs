//! What the filesystem's operations need, as S3's permissions on the keys that they can touch.

use o3_access::{Action, Caller, Listing, RequestContext, Resource};
use o3_proto::{Bucket, FoundObject, Object, Rights};

use super::call::Call;
use super::error::{Code, Result};
use super::path::Path;
use crate::context::{RenamedObjects, present};

pub const ALL: Rights = Rights { file: true, empty_directory: true, any_directory: true };

/// A write as S3 would ask for it, so that a policy which lets keys be written only once holds here too.
impl RequestContext for Call<'_> {
    fn values(&self, key: &str) -> Vec<String> {
        match key {
            "s3:objectcreationoperation" => vec!["true".into()],
            "s3:if-none-match" if !self.may_change_a_file => vec!["*".into()],
            _ => Vec::new(),
        }
    }
}

/// Which keys a path stands for.
#[derive(Clone, Copy)]
enum Reach {
    File,
    EmptyDirectory,
    Tree,
}

impl Reach {
    fn resource<'a>(self, action: Action, bucket: &'a Bucket, path: &'a Path) -> Resource<'a> {
        let key = if matches!(self, Self::File) { path.key() } else { path.prefix() };
        match (self, action) {
            (Self::Tree, _) => Resource::Tree { bucket, prefix: key },
            (_, Action::GetObject) => Resource::AnyObjectAt { bucket, key },
            _ => Resource::Object { bucket, key, object: None },
        }
    }
}

/// An action, and the path on which it is needed.
type Need<'a> = (Action, &'a Path);

/// What moving bytes away from a path needs.
pub fn to_take(source: &Path) -> [Need<'_>; 2] {
    [(Action::GetObject, source), (Action::DeleteObject, source)]
}

pub fn may_list(caller: &Caller, bucket: &Bucket, prefix: &str) -> bool {
    caller.may(Action::ListBucket, Resource::Bucket(bucket), &Listing { prefix, delimiter: Some("/") })
}

pub fn check_list_tree(caller: &Caller, bucket: &Bucket, prefix: &str) -> Result<()> {
    Ok(caller.check(Action::ListBucket, Resource::Bucket(bucket), &Listing { prefix, delimiter: None })?)
}

impl Call<'_> {
    fn check_each(&self, reach: Reach, bucket: &Bucket, needs: &[Need]) -> Result<()> {
        let check = |&(action, path): &Need| self.caller.check(action, reach.resource(action, bucket, path), self);
        Ok(needs.iter().try_for_each(check)?)
    }

    pub fn check_files(&self, bucket: &Bucket, needs: &[Need]) -> Result<()> {
        self.check_each(Reach::File, bucket, needs)
    }

    /// On a directory's own object.
    pub fn check_directory(&self, bucket: &Bucket, action: Action) -> Result<()> {
        self.check_each(Reach::EmptyDirectory, bucket, &[(action, &self.path)])
    }

    pub fn check_tree(&self, bucket: &Bucket, action: Action) -> Result<()> {
        self.check_each(Reach::Tree, bucket, &[(action, &self.path)])
    }

    /// For om to judge, once it knows what the paths are.
    pub fn rights(&self, bucket: &Bucket, needs: &[Need]) -> Rights {
        self.narrow(ALL, bucket, needs)
    }

    /// Those of some rights that hold for further needs too.
    pub fn narrow(&self, rights: Rights, bucket: &Bucket, needs: &[Need]) -> Rights {
        let may = |reach: Reach| {
            needs.iter().all(|&(action, path)| self.caller.may(action, reach.resource(action, bucket, path), self))
        };
        Rights {
            file: rights.file && may(Reach::File),
            empty_directory: rights.empty_directory && may(Reach::EmptyDirectory),
            any_directory: rights.any_directory && may(Reach::Tree),
        }
    }

    /// Whether an object's properties could keep it from a path, as far as these rights reach there.
    pub fn depends_on_properties(&self, bucket: &Bucket, path: &Path, rights: Rights) -> bool {
        let depends =
            |reach: Reach| self.caller.depends_on_properties(reach.resource(Action::PutObject, bucket, path), self);
        (rights.file && depends(Reach::File))
            || (rights.empty_directory && depends(Reach::EmptyDirectory))
            || (rights.any_directory && depends(Reach::Tree))
    }

    /// At the path or below it.
    pub fn may_hide_properties(&self, bucket: &Bucket, path: &Path) -> bool {
        let sources =
            [Resource::AnyObjectAt { bucket, key: path.key() }, Resource::Tree { bucket, prefix: path.prefix() }];
        sources.into_iter().any(|source| RenamedObjects::may_hide_properties(&self.caller, source, self))
    }

    /// New bytes in a file take on its properties.
    pub fn check_edit(&self, bucket: &Bucket, file: &FoundObject) -> Result<()> {
        Ok(self.caller.check_properties(bucket, self.path.key(), present(&file.object)?.properties(), self)?)
    }

    /// Refuses, with its cause, a change that would be refused whatever the paths are.
    pub fn some_rights(&self, bucket: &Bucket, needs: &[Need]) -> Result<Rights> {
        let rights = self.rights(bucket, needs);
        if rights == Rights::default() {
            self.check_files(bucket, needs)?;
        }
        Ok(rights)
    }

    pub fn check_list(&self, bucket: &Bucket) -> Result<()> {
        let listing = Listing { prefix: self.path.prefix(), delimiter: Some("/") };
        Ok(self.caller.check(Action::ListBucket, Resource::Bucket(bucket), &listing)?)
    }

    pub fn check_read(&self, bucket: &Bucket, object: &Object) -> Result<()> {
        let resource = Resource::Object { bucket, key: self.path.key(), object: Some(object) };
        Ok(self.caller.check(Action::GetObject, resource, &())?)
    }

    pub fn check_signed_in(&self) -> Result<()> {
        self.caller.user().map(drop).ok_or_else(|| Code::AccessDenied.because("The caller is anonymous."))
    }
}

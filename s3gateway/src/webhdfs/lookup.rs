//! Finds the bucket, file or directory at the path of a call, if the caller may use it.

use o3_access::Action;
use o3_proto::{Bucket, Rights};
use o3_store::View;

use super::call::{Call, Found};
use super::error::Result;
use super::path::Level;
use super::rights::may_list;
use super::volumes;
use crate::context::present;

impl Call<'_> {
    /// As `bucket`, for an operation on a file.
    pub fn bucket_of_file<'v>(&self, view: &'v View) -> Result<&'v Bucket> {
        if self.path.level() < Level::Key {
            volumes::find(self, view.catalog())?;
            return Err(self.is_directory());
        }
        self.bucket(view)
    }

    /// The bucket of a file that the caller may write.
    pub fn writable_bucket<'v>(&self, view: &'v View) -> Result<&'v Bucket> {
        let bucket = self.bucket_of_file(view)?;
        self.check_files(bucket, &[(Action::PutObject, &self.path)])?;
        Ok(bucket)
    }

    /// The same, for a change that shows the checksum of what is in the file, and so could spell it out.
    pub fn editable_bucket<'v>(&self, view: &'v View) -> Result<&'v Bucket> {
        let bucket = self.writable_bucket(view)?;
        self.check_files(bucket, &[(Action::GetObject, &self.path)])?;
        Ok(bucket)
    }

    /// Finds what the caller may know to be there. As in S3, only one who may list learns that nothing is.
    pub async fn look_up(&self, view: &View, bucket: &Bucket) -> Result<Found> {
        let found = self.find(view, bucket, false).await?;
        match &found {
            Some(Found::File(_)) if may_list(&self.caller, bucket, self.path.key()) => {}
            Some(Found::File(file)) => self.check_read(bucket, present(&file.object)?)?,
            _ => self.check_list(bucket)?,
        }
        found.ok_or_else(|| self.not_found())
    }

    /// For what is no secret from anyone who can use the path: the bucket that it is in, if it is in one.
    pub fn usable_bucket<'v>(&self, view: &'v View) -> Result<Option<&'v Bucket>> {
        if self.path.level() < Level::Bucket {
            return self.check_signed_in().map(|()| None);
        }
        let bucket = self.bucket(view)?;
        let may = |action| self.rights(bucket, &[(action, &self.path)]) != Rights::default();
        if ![Action::GetObject, Action::PutObject, Action::DeleteObject].into_iter().any(may) {
            self.check_list(bucket)?;
        }
        Ok(Some(bucket))
    }
}

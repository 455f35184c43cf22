//! The commands that the store takes. Those about nodes, disks and containers are not among them.

use o3_proto::*;

/// Conditions that name ETags, with the query for the object that they are about.
type EtagConditions<'a> = (GetObject, &'a mut Conditions);

pub trait ClientCommand: OmCommand + Clone {
    fn etag_conditions(&mut self) -> Vec<EtagConditions<'_>> {
        Vec::new()
    }

    fn rename_token(&mut self) -> Option<&mut RenameToken> {
        None
    }
}

macro_rules! client_commands {
    ($($command:ident),*) => { $(impl ClientCommand for $command {})* };
    ($($command:ident: |$it:ident| $conditions:expr,)*) => {$(
        impl ClientCommand for $command {
            fn etag_conditions(&mut self) -> Vec<EtagConditions<'_>> {
                let $it = self;
                Vec::from_iter($conditions)
            }
        }
    )*};
}

client_commands! {
    CreateVolume, UpdateVolume, DeleteVolume, CreateBucket, UpdateBucket, ConfigureBucket, SetScheme, DeleteBucket,
    CreateUpload, PutPart, AbortUpload, UpdateObject, Coalesce, MoveBlocks, Reset,
    MakeDirectory, WriteFile, AbandonWriter, RecoverLease, TruncateFile, ConcatFiles, RenamePath, DeletePath, UpdatePath,
    CreateSnapshot, RenameSnapshot, DeleteSnapshot, SetSchedule, RestoreKeys,
    CreateUser, SetUserPolicy, DeleteUser, CreateAccessKey, RotateAccessKey, DeleteAccessKey, SetRootKey,
    SetWebhook, DeleteWebhook
}

client_commands! {
    PutObject: |it| of_target(&mut it.target),
    CopyObject: |it| of_target(&mut it.target),
    CreateFile: |it| it.file.as_mut().and_then(|file| of_target(&mut file.target)),
    OpenWriter: |it| it.file.as_mut().and_then(|file| of_target(&mut file.target)),
    CompleteUpload: |it| it.upload.as_ref().and_then(|upload| about(upload.bucket, &upload.key, None, &mut it.conditions)),
    AppendObject: |it| about(it.bucket, &it.key, None, &mut it.conditions),
    DeleteObjects: |it| it.deletions.iter_mut().filter_map(|one| about(it.bucket, &one.key, one.version, &mut one.conditions)),
}

impl ClientCommand for RenameObject {
    fn etag_conditions(&mut self) -> Vec<EtagConditions<'_>> {
        let source = about(self.bucket, &self.from, None, &mut self.from_conditions);
        source.into_iter().chain(about(self.bucket, &self.to, None, &mut self.to_conditions)).collect()
    }

    fn rename_token(&mut self) -> Option<&mut RenameToken> {
        self.token.as_mut()
    }
}

impl<C: ClientCommand> ClientCommand for Once<C> {
    fn etag_conditions(&mut self) -> Vec<EtagConditions<'_>> {
        self.1.etag_conditions()
    }

    fn rename_token(&mut self) -> Option<&mut RenameToken> {
        self.1.rename_token()
    }
}

fn of_target(target: &mut Option<Target>) -> Option<EtagConditions<'_>> {
    target.as_mut().and_then(|target| about(target.bucket, &target.key, None, &mut target.conditions))
}

fn about<'a>(
    bucket: u64,
    key: &str,
    version: Option<u64>,
    conditions: &'a mut Option<Conditions>,
) -> Option<EtagConditions<'a>> {
    let conditions = conditions.as_mut().filter(|conditions| conditions.name_etags())?;
    Some((GetObject { bucket, key: key.into(), version, ..GetObject::default() }, conditions))
}

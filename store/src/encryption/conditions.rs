//! Conditions on ETags, in a store that has named keys.
//!
//! om cannot compare an ETag with one that is encrypted, and its log must not get the ETags that a client names: even
//! one that does not match is the MD5 of something. So this node compares them, and tells om which object it compared
//! them with. If om finds another there, nothing takes effect, and the node starts over.

use std::marker::PhantomData;
use std::sync::Arc;

use futures::future::try_join_all;
use o3_proto::command::Kind;
use o3_proto::*;
use prost::Message;

use super::DEFAULT_KEY;
use super::master::lost;
use crate::node::Node;

const MAX_ATTEMPTS: usize = 32;

/// A command in its envelope, which still knows the type of its reply.
struct Enveloped<R>(Command, PhantomData<fn() -> R>);

impl<R> From<Enveloped<R>> for Command {
    fn from(enveloped: Enveloped<R>) -> Self {
        enveloped.0
    }
}

impl<R: Message + Default> Change for Enveloped<R> {
    type Reply = R;
}

impl Node {
    /// Applies a client's command, which may have conditions.
    pub(crate) async fn change<C: Change>(self: &Arc<Self>, command: C) -> Result<C::Reply> {
        let mut command: Command = command.into();
        if etag_conditions(&mut command).is_empty() {
            return self.namespace.change(Enveloped(command, PhantomData)).await;
        }
        Box::pin(self.change_if_etags_hold(command)).await
    }

    async fn change_if_etags_hold<R: Message + Default>(self: &Arc<Self>, asked: Command) -> Result<R> {
        for attempt in 0..MAX_ATTEMPTS {
            let (mut command, is_retry) = (asked.clone(), attempt > 0);
            if is_retry || self.open_keys.may_hide_etags() {
                let found = etag_conditions(&mut command).into_iter();
                try_join_all(found.map(|(object, conditions)| self.compare(object, conditions, is_retry))).await?;
                self.disguise_token(&mut command).await?;
            }
            match self.namespace.change(Enveloped(command, PhantomData)).await {
                Err(error) if error == Conditions::outdated() => {}
                reply => return reply,
            }
        }
        Err(ErrorKind::Unavailable.because("the object that a condition is about keeps being replaced"))
    }

    /// At first an old copy of the row will do, since om checks it, and that saves a round to the leader.
    async fn compare(self: &Arc<Self>, query: GetObject, conditions: &mut Conditions, is_fresh: bool) -> Result<()> {
        let found = match is_fresh {
            true => self.namespace.read().await?.ask(query).await,
            false => self.namespace.ask_settled(query).await,
        };
        let stored = match found {
            Ok(found) => found.object.and_then(|object| object.summary),
            Err(error) => match error.kind() {
                ErrorKind::NoSuchKey | ErrorKind::NoSuchVersion | ErrorKind::NoSuchBucket => None,
                _ => return Err(error),
            },
        };
        let mut shown = stored.clone().unwrap_or_default();
        self.decrypt_alone(&mut shown).await?;
        if shown.hides_etag() && !conditions.name_only(&shown) {
            return Err(lost());
        }
        conditions.settle(stored.as_ref(), &shown, is_fresh);
        Ok(())
    }

    /// A rename's token has a hash of its conditions, by which a guess at an ETag could be confirmed.
    async fn disguise_token(self: &Arc<Self>, command: &mut Command) -> Result<()> {
        let Some(Kind::RenameObject(RenameObject { token: Some(token), .. })) = &mut command.kind else {
            return Ok(());
        };
        let cipher = self.named_cipher(self.namespace.read().await?.catalog(), DEFAULT_KEY).unwrap_or_default();
        let hashes = [token.token, token.parameters].map(u64::to_be_bytes);
        token.parameters = cipher.key().map_or(0, |key| key.disguise(hashes.as_flattened()));
        Ok(())
    }
}

/// The conditions of a command that name ETags, each with the query for the object that it is about.
fn etag_conditions(command: &mut Command) -> Vec<(GetObject, &mut Conditions)> {
    fn about<'a>(
        bucket: u64,
        key: &str,
        version: Option<u64>,
        conditions: &'a mut Option<Conditions>,
    ) -> Option<(GetObject, &'a mut Conditions)> {
        let conditions = conditions.as_mut().filter(|conditions| conditions.name_etags())?;
        Some((GetObject { bucket, key: key.into(), version, ..GetObject::default() }, conditions))
    }
    match &mut command.kind {
        Some(
            Kind::PutObject(PutObject { target: Some(target), .. })
            | Kind::CopyObject(CopyObject { target: Some(target), .. })
            | Kind::CreateFile(CreateFile { file: Some(NewFile { target: Some(target), .. }), .. })
            | Kind::OpenWriter(OpenWriter { file: Some(NewFile { target: Some(target), .. }), .. }),
        ) => Vec::from_iter(about(target.bucket, &target.key, None, &mut target.conditions)),
        Some(Kind::CompleteUpload(CompleteUpload { upload: Some(upload), conditions, .. })) => {
            Vec::from_iter(about(upload.bucket, &upload.key, None, conditions))
        }
        Some(Kind::AppendObject(AppendObject { bucket, key, conditions, .. })) => {
            Vec::from_iter(about(*bucket, key, None, conditions))
        }
        Some(Kind::RenameObject(RenameObject { bucket, from, to, from_conditions, to_conditions, .. })) => {
            let source = about(*bucket, from, None, from_conditions);
            source.into_iter().chain(about(*bucket, to, None, to_conditions)).collect()
        }
        Some(Kind::DeleteObjects(DeleteObjects { bucket, deletions, .. })) => {
            deletions.iter_mut().filter_map(|it| about(*bucket, &it.key, it.version, &mut it.conditions)).collect()
        }
        _ => Vec::new(),
    }
}

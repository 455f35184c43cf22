//! Conditions on ETags, in a store that has named keys.
//!
//! om cannot compare an ETag with one that is encrypted, and its log must not get the ETags that a client names: even
//! one that does not match is the MD5 of something. So this node compares them, and tells om which object it compared
//! them with. If om finds another there, nothing takes effect, and the node starts over.

use futures::future::try_join_all;
use o3_proto::*;

use super::keyring::Keyring;
use super::master_key::{self, DEFAULT_KEY};
use crate::commands::ClientCommand;

const MAX_ATTEMPTS: usize = 32;

impl Keyring {
    /// Applies a client's command, which may have conditions.
    pub(crate) async fn change<C: ClientCommand>(&self, mut command: C) -> Result<C::Reply> {
        if command.etag_conditions().is_empty() {
            return self.namespace.change(command).await;
        }
        Box::pin(self.change_if_etags_hold(command)).await
    }

    async fn change_if_etags_hold<C: ClientCommand>(&self, asked: C) -> Result<C::Reply> {
        for attempt in 0..MAX_ATTEMPTS {
            let (mut command, is_retry) = (asked.clone(), attempt > 0);
            if is_retry || self.may_hide_etags() {
                let found = command.etag_conditions().into_iter();
                try_join_all(found.map(|(object, conditions)| self.compare(object, conditions, is_retry))).await?;
                self.disguise_token(command.rename_token()).await?;
            }
            match self.namespace.change(command).await {
                Err(error) if error == Conditions::outdated() => {}
                reply => return reply,
            }
        }
        Err(ErrorKind::Unavailable.because("the object that a condition is about keeps being replaced"))
    }

    /// At first an old copy of the row will do, since om checks it, and that saves a round to the leader.
    async fn compare(&self, query: GetObject, conditions: &mut Conditions, is_fresh: bool) -> Result<()> {
        let found = match is_fresh {
            true => self.namespace.read().await?.ask(query).await,
            false => self.namespace.ask_local_first(query).await,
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
            return Err(master_key::missing());
        }
        conditions.settle(stored.as_ref(), &shown, is_fresh);
        Ok(())
    }

    /// A rename's token has a hash of its conditions, by which a guess at an ETag could be confirmed.
    async fn disguise_token(&self, token: Option<&mut RenameToken>) -> Result<()> {
        let Some(token) = token else { return Ok(()) };
        let cipher = self.named_cipher(self.namespace.read().await?.catalog(), DEFAULT_KEY).unwrap_or_default();
        let hashes = [token.token, token.parameters].map(u64::to_be_bytes);
        token.parameters = cipher.key().map_or(0, |key| key.disguise(hashes.as_flattened()));
        Ok(())
    }
}

//! The calls on users and their access keys.

use o3_proto::{self as proto, AccessKey, DEFAULT_VOLUME, ErrorKind, ROOT_USER, User};
use o3_store::Catalog;
use rand::distr::{Alphanumeric, SampleString};

use super::api::{CreateKey, CreateUser, DeleteKey, DeleteUser, Done, GetUser, KeyPair, ListUsers, NewKey, UserInfo};
use super::{Answer, Refusal, Result, Session, timestamp};

/// Every node keeps every key in memory, and any user can make them.
pub(super) const MAX_KEYS_PER_USER: usize = 100;
const MAX_EMAIL_BYTES: usize = 254;

impl KeyPair {
    /// A random pair with the lengths of AWS's, which needs no quoting in a shell or a URL.
    pub fn generate() -> Self {
        let random = |length| Alphanumeric.sample_string(&mut rand::rng(), length);
        Self { access_key: format!("O3{}", random(18).to_ascii_uppercase()), secret_key: random(40) }
    }

    pub fn for_user(self, user: &str) -> AccessKey {
        AccessKey {
            id: self.access_key,
            secret: self.secret_key,
            user: user.into(),
            created_ms: proto::now_ms(),
            ..AccessKey::default()
        }
    }
}

impl From<AccessKey> for NewKey {
    fn from(key: AccessKey) -> Self {
        Self { user: key.user, access_key: key.id, secret_key: key.secret }
    }
}

impl Answer for CreateUser {
    async fn answer(self, session: &Session<'_>) -> Result<NewKey> {
        session.require_root("create a user")?;
        let email = self.email.unwrap_or_default();
        if email.len() > MAX_EMAIL_BYTES || email.contains(char::is_control) {
            let rule = format!("an email address has at most {MAX_EMAIL_BYTES} bytes, and no control characters");
            return Err(Refusal::invalid(&rule));
        }
        let key = self.key.unwrap_or_else(KeyPair::generate).for_user(&self.name);
        let volume = self.volume.unwrap_or_else(|| DEFAULT_VOLUME.into());
        let user = User { name: self.name, email, volume, created_ms: key.created_ms, policies: Vec::new() };
        session.store.change(proto::CreateUser { user: Some(user), key: Some(key.clone()) }).await?;
        Ok(key.into())
    }
}

impl Answer for ListUsers {
    async fn answer(self, session: &Session<'_>) -> Result<Vec<UserInfo>> {
        let view = session.store.view().await?;
        let visible = view.catalog().users().filter(|user| session.acts_for(&user.name));
        Ok(visible.map(|user| describe(view.catalog(), user)).collect())
    }
}

impl Answer for GetUser {
    async fn answer(self, session: &Session<'_>) -> Result<UserInfo> {
        session.require_owner(&self.name, "that account")?;
        let view = session.store.view().await?;
        Ok(describe(view.catalog(), view.catalog().user(&self.name)?))
    }
}

impl Answer for DeleteUser {
    async fn answer(self, session: &Session<'_>) -> Result<Done> {
        session.require_root("delete a user")?;
        session.store.change(proto::DeleteUser { name: self.name }).await?;
        Ok(Done {})
    }
}

impl Answer for CreateKey {
    async fn answer(self, session: &Session<'_>) -> Result<NewKey> {
        session.require_owner(&self.user, "that account")?;
        refuse_root_key(&self.user)?;
        if session.store.view().await?.catalog().keys_of(&self.user).count() >= MAX_KEYS_PER_USER {
            let detail = format!("a user can have {MAX_KEYS_PER_USER} keys: delete one first");
            return Err(ErrorKind::QuotaExceeded.because(detail).into());
        }
        let key = self.key.unwrap_or_else(KeyPair::generate).for_user(&self.user);
        session.store.change(proto::CreateAccessKey { key: Some(key.clone()) }).await?;
        Ok(key.into())
    }
}

impl Answer for DeleteKey {
    async fn answer(self, session: &Session<'_>) -> Result<Done> {
        let id = self.access_key;
        let user = session.store.view().await?.catalog().access_key(&id).map(|key| key.user.clone());
        let user = user.ok_or_else(|| ErrorKind::NoSuchKey.because(format!("there is no access key {id:?}")))?;
        session.require_owner(&user, "that access key")?;
        refuse_root_key(&user)?;
        session.store.change(proto::DeleteAccessKey { id }).await?;
        Ok(Done {})
    }
}

/// Root has exactly one key, so that it cannot be locked out, and replacing that key shuts out whoever had it.
fn refuse_root_key(user: &str) -> Result<()> {
    if user == ROOT_USER {
        return Err(Refusal::invalid("root has one key: replace it with the server's O3_ACCESS_KEY and O3_SECRET_KEY"));
    }
    Ok(())
}

fn describe(catalog: &Catalog, user: &User) -> UserInfo {
    UserInfo {
        name: user.name.clone(),
        email: user.email.clone(),
        volume: user.volume.clone(),
        created: timestamp(user.created_ms),
        access_keys: catalog.keys_of(&user.name).map(|key| key.id.clone()).collect(),
    }
}

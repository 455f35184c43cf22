//! A request whose caller is known, as handlers see it.

use http::request::Parts;
use http::{HeaderValue, StatusCode, header};
use o3_access::Caller;
use o3_proto::{Bucket, Directory, FoundObject, GetPath, RequestId};
use o3_store::{Store, View};

use super::error::{Code, FsError, Result};
use super::json::{HADOOP_CLIENT_HEADER, Json};
use super::parameters::Parameters;
use super::path::{Level, Path};
use crate::http::Reply;

/// Nothing has been allowed yet: each handler asks for the rights that it needs.
pub struct Call<'a> {
    pub store: &'a Store,
    pub head: &'a Parts,
    /// If not, it can only create, which a policy may allow where it allows no other write.
    pub may_change_a_file: bool,
    pub parameters: Parameters<'a>,
    pub caller: Caller,
    pub path: Path,
    pub request: Option<RequestId>,
    /// Stock clients cannot sign, so they get just what Hadoop specifies.
    pub is_signed: bool,
    pub is_tls: bool,
}

pub enum Found {
    Directory(Directory),
    File(Box<FoundObject>),
}

impl Call<'_> {
    /// The bucket that the path is or is in, with a link followed.
    pub fn bucket<'v>(&self, view: &'v View) -> Result<&'v Bucket> {
        if self.path.level() < Level::Bucket {
            return Err(Code::Invalid.because(format!("{} is not in a bucket.", self.path)));
        }
        self.path.find_bucket(view.catalog())
    }

    pub async fn find(&self, view: &View, bucket: &Bucket, with_content: bool) -> Result<Option<Found>> {
        find(view, bucket.id, self.path.key(), with_content).await
    }

    pub fn reply(&self, json: &mut Json) -> Reply {
        json.reply(StatusCode::OK, self.head)
    }

    pub fn boolean(&self, value: bool) -> Reply {
        self.reply(Json::new().boolean("boolean", value))
    }

    /// Stock clients ask for a redirect before they send or read a file's bytes. It leads back to the same address.
    pub fn expects_redirect(&self) -> Result<bool> {
        Ok(!self.is_signed && !self.parameters.flag("data")?)
    }

    /// The new address has all of the request's parameters, its token among them, and then `more`.
    pub fn redirect(&self, more: &str) -> Result<Reply> {
        // Behind any proxy that ends TLS, trusted or not, the token must not be sent on in the clear.
        let is_tls = self.is_tls || self.head.headers.get("x-forwarded-proto").is_some_and(|scheme| scheme == "https");
        let (scheme, host, uri) = (if is_tls { "https" } else { "http" }, self.host()?, &self.head.uri);
        let location = format!("{scheme}://{host}{}?{}&data=true{more}", uri.path(), uri.query().unwrap_or_default());
        if self.parameters.flag("noredirect")? {
            return Ok(self.reply(Json::new().text("Location", &location)));
        }
        Ok(Reply::new(StatusCode::TEMPORARY_REDIRECT).with(header::LOCATION, location))
    }

    pub fn not_found(&self) -> FsError {
        Code::NotFound.because(format!("{} does not exist.", self.path))
    }

    pub fn is_directory(&self) -> FsError {
        Code::IsDirectory.because(format!("{} is a directory.", self.path))
    }

    pub fn is_from_hadoop(&self) -> bool {
        !self.is_signed && self.head.headers.contains_key(HADOOP_CLIENT_HEADER)
    }

    /// As the client named it.
    pub fn host(&self) -> Result<&str> {
        let host = self.head.headers.get(header::HOST).map(HeaderValue::to_str).and_then(Result::ok);
        host.ok_or_else(|| Code::Invalid.because("The request needs a Host header."))
    }
}

pub async fn find(view: &View, bucket: u64, key: &str, with_content: bool) -> Result<Option<Found>> {
    match view.ask(GetPath { bucket, path: key.into(), with_content }).await.map_err(FsError::from) {
        Ok(found) => Ok(found.directory.map(Found::Directory).or(found.file.map(|file| Found::File(file.into())))),
        Err(error) if error.is_absence() => Ok(None),
        Err(error) => Err(error),
    }
}

/// As `Caller::name`, but no user can have that of the anonymous caller.
pub fn user_name(caller: &Caller) -> &str {
    caller.user().map_or("", |user| &user.name)
}

pub fn done() -> Reply {
    Reply::new(StatusCode::OK)
}

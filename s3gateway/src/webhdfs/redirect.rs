//! Stock clients ask for a redirect before they send or read a file's bytes. It leads back to the same address.

use http::{StatusCode, header};

use super::call::Call;
use super::error::Result;
use super::json::Json;
use crate::http::Reply;

impl Call<'_> {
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
            let mut json = Json::new();
            json.text("Location", &location);
            return Ok(self.reply(json));
        }
        let mut reply = Reply::new(StatusCode::TEMPORARY_REDIRECT);
        reply.set(header::LOCATION, location);
        Ok(reply)
    }
}

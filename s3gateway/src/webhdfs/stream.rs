//! A reply too long to hold, whose pages are each read when the client is ready for one.

use bytes::Bytes;
use futures::{StreamExt, stream};
use o3_proto::Result;
use o3_store::{Store, View};

use super::call::Call;
use super::json::Json;
use crate::http::Reply;

pub trait Pages: Sized + Send + 'static {
    /// Writes the next page, and gives the rest. After the last it ends all that is open but the outermost object.
    fn write_next(self, view: &View, json: &mut Json) -> impl Future<Output = Result<Option<Self>>> + Send;
}

impl Call<'_> {
    /// `json` has the first page. A later failure cuts the connection.
    pub fn reply_in_pages(&self, mut json: Json, rest: Option<impl Pages>) -> Reply {
        let Some(rest) = rest else { return self.reply(&mut json) };
        let first = stream::iter([Ok(json.take_chunk())]);
        let later = stream::try_unfold(Some((self.store.clone(), json, rest)), next_chunk);
        self.reply(&mut Json::new()).with_unsized_stream(first.chain(later).boxed())
    }
}

type Unsent<P> = Option<(Store, Json, P)>;

async fn next_chunk<P: Pages>(unsent: Unsent<P>) -> Result<Option<(Bytes, Unsent<P>)>> {
    let Some((store, mut json, pages)) = unsent else { return Ok(None) };
    let rest = pages.write_next(&store.view().await?, &mut json).await?;
    Ok(Some(match rest {
        Some(rest) => (json.take_chunk(), Some((store, json, rest))),
        None => (json.finish(), None),
    }))
}

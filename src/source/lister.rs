//! Lists one kind: in pages, or from the API server's cache if the list is long.

use std::time::Duration;

use anyhow::{Context, Result, bail};
use futures::AsyncReadExt;
use http::{HeaderValue, header};
use kube::Client;
use kube::api::{ListParams, VersionMatch};
use kube::client::Body;
use tokio::sync::mpsc;

use super::api_error::{explain, within};
use super::decode::resource_version;
use super::protobuf::{self, Message, Transcoder};
use super::text::{self, Item, ListHead, Sink, TextError};
use crate::cluster::{CustomKind, CustomObject, Kind};

const PAGE_SIZE: u32 = 500;
/// A list with more objects than this after its first page is read from the cache.
const LONG_LIST: u64 = 1000;
/// How much of the cache's answer is held at a time.
const CHUNK_BYTES: u64 = 1 << 20;

pub(super) enum Page {
    Json(Vec<u8>),
    /// The pages so far are void.
    StartOver,
    Forbidden,
    NotServed,
}

impl Page {
    fn refused(code: u16) -> Option<Self> {
        match code {
            403 => Some(Self::Forbidden),
            404 => Some(Self::NotServed),
            _ => None,
        }
    }
}

type Pages = mpsc::Sender<(Kind, Result<Page>)>;

pub(super) struct Lister {
    pub(super) client: Client,
    pub(super) timeout: Duration,
    pub(super) path: String,
    /// The list's schema, for as long as it is asked for as protobuf.
    pub(super) protobuf: Option<&'static Message>,
}

impl Lister {
    pub(super) async fn run(mut self, kind: Kind, pages: Pages) {
        if let Err(error) = self.send_all(kind, &pages).await {
            pages.send((kind, Err(error))).await.ok();
        }
    }

    async fn send_all(&mut self, kind: Kind, pages: &Pages) -> Result<()> {
        let (mut page, mut summary) = self.page(None).await?;
        if let Some(list) = self.protobuf.filter(|_| summary.remaining > LONG_LIST) {
            let cached = self.send_cached(kind, list, &summary, pages);
            if let Ok(Some(())) = within(self.timeout, cached).await {
                return Ok(());
            }
            pages.send((kind, Ok(Page::StartOver))).await.ok();
        }
        while pages.send((kind, Ok(page))).await.is_ok() && summary.next.is_some() {
            (page, summary) = self.page(summary.next).await?;
        }
        Ok(())
    }

    /// Sends the whole list from the watch cache, or gives `None` if that fails or is out of date.
    /// Later pages would come from etcd on most servers, at twice the cost.
    async fn send_cached(
        &self,
        kind: Kind,
        list: &'static Message,
        first: &Summary,
        pages: &Pages,
    ) -> Option<()> {
        let params = ListParams::default()
            .at(&first.newest_item.to_string())
            .matching(VersionMatch::NotOlderThan);
        let request = as_protobuf(self.request(&params).ok()?);
        let mut body = std::pin::pin!(self.client.request_stream(request).await.ok()?);
        let (mut transcoder, mut chunk) = (Transcoder::new(list), Vec::new());
        let (mut version, mut items) = (None, 0);
        while !transcoder.is_done() {
            chunk.clear();
            let read = (&mut body).take(CHUNK_BYTES).read_to_end(&mut chunk).await;
            read.ok().filter(|&bytes| bytes > 0)?;
            let json = transcoder.push(&chunk)?;
            let summary = Summary::of(&json).ok()?;
            (version, items) = (version.or(summary.version), items + summary.items);
            pages.send((kind, Ok(Page::Json(json)))).await.ok()?;
        }
        // An older cache may only have had no change to hear of: versions count every kind's writes.
        (version? >= first.version? || items == first.items + first.remaining).then_some(())
    }

    pub(super) async fn custom_objects(mut self, kind: &CustomKind) -> Option<Vec<CustomObject>> {
        #[derive(serde::Deserialize)]
        struct List<'a> {
            #[serde(borrow)]
            items: Vec<&'a serde_json::value::RawValue>,
        }

        let (mut next, mut objects) = (None, Vec::new());
        loop {
            let Ok((Page::Json(json), summary)) = self.page(next).await else {
                return None;
            };
            for item in serde_json::from_slice::<List>(&json).ok()?.items {
                objects.push(kind.decode(item.get().as_bytes())?);
            }
            next = summary.next;
            if next.is_none() {
                return Some(objects);
            }
        }
    }

    /// A consistent read.
    async fn page(&mut self, continue_token: Option<String>) -> Result<(Page, Summary)> {
        let request = self.request(&ListParams {
            continue_token,
            ..ListParams::default().limit(PAGE_SIZE)
        })?;
        let page = match within(self.timeout, self.fetch(request)).await? {
            Ok(page) => page,
            Err(kube::Error::Api(status)) => match Page::refused(status.code) {
                Some(page) => page,
                None => bail!(explain(&kube::Error::Api(status))),
            },
            Err(error) => bail!(explain(&error)),
        };
        let summary = match &page {
            Page::Json(json) => Summary::of(json)?,
            _ => Summary::default(),
        };
        Ok((page, summary))
    }

    fn request(&self, params: &ListParams) -> Result<http::Request<Vec<u8>>> {
        Ok(kube::core::Request::new(&self.path).list(params)?)
    }

    /// Whatever protobuf cannot say, an error's text included, is asked for again as JSON.
    async fn fetch(&mut self, request: http::Request<Vec<u8>>) -> kube::Result<Page> {
        if let Some(list) = self.protobuf {
            let request = as_protobuf(request.clone()).map(Body::from);
            let (head, body) = self.client.send(request).await?.into_parts();
            let body = body.collect_bytes().await?.into();
            let page = match head.status.is_success() {
                true => protobuf::as_json(body, list).map(Page::Json),
                false => Page::refused(head.status.as_u16()),
            };
            match page {
                Some(page) => return Ok(page),
                None => self.protobuf = None,
            }
        }
        Ok(Page::Json(self.client.request_text(request).await?.into()))
    }
}

fn as_protobuf(mut request: http::Request<Vec<u8>>) -> http::Request<Vec<u8>> {
    let accept = HeaderValue::from_static(protobuf::ACCEPT);
    request.headers_mut().insert(header::ACCEPT, accept);
    request
}

/// What a page says of its list.
#[derive(Default)]
struct Summary {
    is_list: bool,
    version: Option<u64>,
    /// The highest version among the page's objects.
    newest_item: u64,
    items: u64,
    /// The objects on later pages.
    remaining: u64,
    /// The token for the next page.
    next: Option<String>,
}

impl Summary {
    fn of(mut page: &[u8]) -> Result<Self> {
        let mut summary = Self::default();
        text::read_json(&mut page, &mut summary).context("the answer is not a list")?;
        anyhow::ensure!(summary.is_list, "the answer is not a list");
        Ok(summary)
    }
}

impl Sink for Summary {
    fn item(&mut self, item: Item<'_>) {
        let version = resource_version(&item.json[item.metadata]);
        self.newest_item = self.newest_item.max(version.unwrap_or(0));
        self.items += 1;
    }

    fn list(&mut self, head: ListHead<'_>) -> Result<(), TextError> {
        let field = |name| head.0.get("metadata")?.get(name);
        self.is_list = true;
        self.version = field("resourceVersion").and_then(|it| it.as_str()?.parse().ok());
        self.remaining = (field("remainingItemCount").and_then(|it| it.as_u64())).unwrap_or(0);
        self.next = head.continues().map(str::to_owned);
        Ok(())
    }
}

//! Lists one kind, in pages.
//!
//! No request names a `resourceVersion`, so the list is a consistent read: Kubernetes guarantees
//! that it holds every write that came before its first page.

use std::time::Duration;

use anyhow::{Context, Result};
use http::{HeaderValue, StatusCode, header};
use kube::Client;
use kube::api::ListParams;
use kube::client::Body;
use tokio::sync::mpsc;
use tokio::task::{self, JoinHandle};

use super::api_error::{has_expired, page_error, within};
use super::live::Live;
use super::protobuf::{self, Message};
use super::text::{self, Item, ListHead, Sink, TextError};
use crate::cluster::{Key, Kind};

/// With smaller pages etcd counts the remaining keys more often, and larger ones only take memory.
const PAGE_SIZE: u32 = 2000;

pub(super) enum Page {
    Json(Vec<u8>),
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

/// A request for a page as protobuf that is under way.
type Download = JoinHandle<kube::Result<(StatusCode, Vec<u8>)>>;

pub(super) struct Lister {
    client: Client,
    timeout: Duration,
    is_nearby: bool,
    path: String,
    field_selector: Option<String>,
    /// `None` asks for the whole list at once.
    page_size: Option<u32>,
    /// The list's schema, for as long as it is asked for as protobuf.
    protobuf: Option<&'static Message>,
    /// The API server prepares the next page while this one is turned into JSON.
    next_page: Option<Download>,
}

impl Lister {
    pub(super) fn new(live: &Live, path: String, protobuf: Option<&'static Message>) -> Self {
        Self {
            client: live.client.clone(),
            timeout: live.timeout,
            is_nearby: live.is_nearby,
            path,
            field_selector: None,
            page_size: Some(PAGE_SIZE),
            protobuf,
            next_page: None,
        }
    }

    pub(super) async fn run(mut self, kind: Kind, pages: Pages) {
        self.field_selector = kind.sole_object().as_ref().map(Key::field_selector);
        let (mut next, mut beta) = (None, kind.beta_version());
        loop {
            let page;
            (page, next) = match self.page(next).await {
                Ok((Page::NotServed, _)) if let Some(beta) = beta.take() => {
                    self.path = self.path.replacen(kind.api_version(), beta, 1);
                    next = None;
                    continue;
                }
                Ok((page, token)) => (Ok(page), token),
                Err(error) => (Err(error), None),
            };
            if pages.send((kind, page)).await.is_err() || next.is_none() {
                return;
            }
        }
    }

    /// For large objects, of which a page should hold fewer.
    pub(super) fn in_pages_of(self, page_size: u32) -> Self {
        Self {
            page_size: Some(page_size),
            ..self
        }
    }

    pub(super) fn whole(self) -> Self {
        Self {
            page_size: None,
            ..self
        }
    }

    /// `None` if the list cannot be read, or one of its objects.
    pub(super) async fn objects<T>(
        mut self,
        decode: impl Fn(&[u8]) -> Option<T>,
    ) -> Option<Vec<T>> {
        #[derive(serde::Deserialize)]
        struct List<'a> {
            #[serde(borrow)]
            items: Vec<&'a serde_json::value::RawValue>,
        }
        let (mut next, mut objects) = (None, Vec::new());
        loop {
            let (json, token) = match self.page(next.take()).await {
                Ok((Page::Json(json), token)) => (json, token),
                Err(error) if has_expired(&error) && self.page_size.take().is_some() => {
                    objects.clear();
                    continue;
                }
                _ => return None,
            };
            for item in serde_json::from_slice::<List>(&json).ok()?.items {
                objects.push(decode(item.get().as_bytes())?);
            }
            next = token;
            if next.is_none() {
                return Some(objects);
            }
        }
    }

    /// Gives a page, and the token for the next one if there is more.
    async fn page(&mut self, continue_token: Option<String>) -> Result<(Page, Option<String>)> {
        let page = match within(self.timeout, self.fetch(continue_token)).await? {
            Err(kube::Error::Api(status)) if let Some(page) = Page::refused(status.code) => page,
            page => page.map_err(|error| page_error(&error))?,
        };
        let next = match &page {
            Page::Json(json) => next_token(json)?,
            Page::Forbidden | Page::NotServed => None,
        };
        Ok((page, next))
    }

    fn request(&self, continue_token: Option<String>) -> kube::Result<http::Request<Vec<u8>>> {
        let params = ListParams {
            continue_token,
            field_selector: self.field_selector.clone(),
            limit: self.page_size,
            ..ListParams::default()
        };
        let request = kube::core::Request::new(&self.path).list(&params);
        let mut request = request.map_err(kube::Error::BuildRequest)?;
        if self.is_nearby {
            let uncompressed = HeaderValue::from_static("identity");
            (request.headers_mut()).insert(header::ACCEPT_ENCODING, uncompressed);
        }
        Ok(request)
    }

    /// Whatever protobuf cannot say, an error's text included, is asked for again as JSON.
    async fn fetch(&mut self, continue_token: Option<String>) -> kube::Result<Page> {
        let request = self.request(continue_token)?;
        if let Some(list) = self.protobuf {
            let started = self.next_page.take();
            let download = started.unwrap_or_else(|| self.download(request.clone()));
            let (status, body) = download.await.expect("a download panicked")?;
            if let Some(token) = protobuf::continue_token(&body) {
                self.next_page = Some(self.download(self.request(Some(token))?));
            }
            let page = if status.is_success() {
                task::block_in_place(|| protobuf::as_json(body, list)).map(Page::Json)
            } else {
                Page::refused(status.as_u16())
            };
            match page {
                Some(page) => return Ok(page),
                None => self.protobuf = None,
            }
        }
        Ok(Page::Json(self.client.request_text(request).await?.into()))
    }

    fn download(&self, mut request: http::Request<Vec<u8>>) -> Download {
        let accept = HeaderValue::from_static(protobuf::ACCEPT);
        request.headers_mut().insert(header::ACCEPT, accept);
        let client = self.client.clone();
        task::spawn(async move {
            let (head, body) = client.send(request.map(Body::from)).await?.into_parts();
            Ok((head.status, body.collect_bytes().await?.into()))
        })
    }
}

fn next_token(mut page: &[u8]) -> Result<Option<String>> {
    let mut end = ListEnd(None);
    text::read_json(&mut page, &mut end).context("the answer is not a list")?;
    end.0.context("the answer is not a list")
}

/// Once a list has ended, the token for its next page if it has one.
struct ListEnd(Option<Option<String>>);

impl Sink for ListEnd {
    fn item(&mut self, _: Item<'_>) {}

    fn list(&mut self, head: ListHead<'_>) -> Result<(), TextError> {
        self.0 = Some(head.continues().map(str::to_owned));
        Ok(())
    }
}

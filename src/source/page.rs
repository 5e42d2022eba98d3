//! One page of an API server's list, handed on item by item as it arrives, and never held whole.

use std::ops::Range;

use futures::{AsyncRead, AsyncReadExt};

use super::text::scan::{self, Open};
use super::watch::Fault;

const READ_BYTES: usize = 32 << 10;
/// etcd stores objects of up to 1.5 MiB, which escapes can multiply.
const MAX_ITEM_BYTES: usize = 64 << 20;

pub(super) struct Page<R> {
    body: R,
    buffer: Vec<u8>,
    unread: Range<usize>,
    within: Within,
    metadata: Vec<u8>,
}

#[derive(Clone, Copy)]
enum Within {
    Nothing,
    List,
    Items,
}

impl<R: AsyncRead + Unpin> Page<R> {
    pub(super) fn new(body: R) -> Self {
        Self {
            body,
            buffer: Vec::new(),
            unread: 0..0,
            within: Within::Nothing,
            metadata: Vec::new(),
        }
    }

    /// The next item's JSON, unchecked, until the list has ended. One that is cut short is a fault.
    pub(super) async fn next_item(&mut self) -> Result<Option<&[u8]>, Fault> {
        loop {
            match (self.within, self.peek().await?) {
                (Within::Nothing, b'{') | (Within::Items, b']') => self.enter(Within::List),
                (Within::Items, b'{') => return self.value().await.map(Some),
                (Within::List, b'"') => self.member().await?,
                (Within::List, b'}') => {
                    // A connection is used again only once its answer has been read to the end.
                    while self.read().await? > 0 {}
                    return Ok(None);
                }
                _ => return Err(Fault::Malformed),
            }
        }
    }

    /// The list's own. A custom resource's comes after its items.
    pub(super) fn metadata(&self) -> &[u8] {
        &self.metadata
    }

    fn enter(&mut self, within: Within) {
        self.unread.start += 1;
        self.within = within;
    }

    async fn member(&mut self) -> Result<(), Fault> {
        let key = self.value().await?.to_vec();
        match (&key[..], self.peek().await?) {
            (br#""items""#, b'[') => self.enter(Within::Items),
            (br#""metadata""#, _) => self.metadata = self.value().await?.to_vec(),
            _ => drop(self.value().await?),
        }
        Ok(())
    }

    /// Steps over what separates values, and gives the next byte.
    async fn peek(&mut self) -> Result<u8, Fault> {
        loop {
            match self.buffer[self.unread.clone()].first() {
                Some(b',' | b':' | b' ' | b'\n' | b'\r' | b'\t') => self.unread.start += 1,
                Some(&byte) => return Ok(byte),
                None => self.read_more().await?,
            }
        }
    }

    async fn value(&mut self) -> Result<&[u8], Fault> {
        loop {
            match scan::value_len(&self.buffer[self.unread.clone()]) {
                Ok(len) => {
                    self.unread.start += len;
                    return Ok(&self.buffer[self.unread.start - len..self.unread.start]);
                }
                Err(Open::Unfinished) => self.read_more().await?,
                Err(Open::TooDeep) => return Err(Fault::Malformed),
            }
        }
    }

    async fn read_more(&mut self) -> Result<(), Fault> {
        match self.read().await? {
            0 => Err(Fault::Malformed),
            _ => Ok(()),
        }
    }

    async fn read(&mut self) -> Result<usize, Fault> {
        let held = self.unread.len();
        if held > MAX_ITEM_BYTES {
            return Err(Fault::Malformed);
        }
        self.buffer.copy_within(self.unread.clone(), 0);
        self.buffer.resize(held + held.max(READ_BYTES), 0);
        let count = self.body.read(&mut self.buffer[held..]).await;
        let count = count.map_err(Fault::unreachable)?;
        self.unread = 0..held + count;
        Ok(count)
    }
}

#[cfg(test)]
mod tests {
    use futures::TryStreamExt;
    use futures::executor::block_on;

    use super::{Fault, Page};

    /// The items and then the metadata of a text that arrives in chunks of that size.
    fn parts(text: &str, chunk: usize) -> Result<Vec<String>, Fault> {
        let chunks = text.as_bytes().chunks(chunk).map(std::io::Result::Ok);
        let mut page = Page::new(futures::stream::iter(chunks).into_async_read());
        let mut parts = Vec::new();
        while let Some(item) = block_on(page.next_item())? {
            parts.push(String::from_utf8_lossy(item).into_owned());
        }
        parts.push(String::from_utf8_lossy(page.metadata()).into_owned());
        Ok(parts)
    }

    #[test]
    fn items_come_whole_in_any_chunks_and_a_cut_page_is_a_fault() {
        let (a, b) = (r#"{"metadata":{"name":"]}\""}}"#, r#"{"items":[{}]}"#);
        let metadata = r#"{"continue":"x"}"#;
        for text in [
            format!(r#"{{"kind":"PodList","metadata":{metadata},"items":[{a},{b}]}}"#),
            format!("{{\"items\": [\n {a},\n {b}\n ], \"n\": 1, \"metadata\": {metadata}}}"),
        ] {
            for size in 1..=text.len() {
                assert_eq!(parts(&text, size).unwrap(), [a, b, metadata]);
                assert_eq!(parts(&text[..size - 1], 7), Err(Fault::Malformed));
            }
        }
    }

    #[test]
    fn a_list_may_have_no_items_but_must_be_a_list() {
        assert_eq!(parts(r#"{"metadata":{},"items":null}"#, 5).unwrap(), ["{}"]);
        assert_eq!(parts("<html>", 5), Err(Fault::Malformed));
    }
}

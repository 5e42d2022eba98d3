//! Finds where a JSON value ends without parsing it, 64 bytes at a time.
//!
//! The method is simdjson's: bit masks say which bytes lie inside strings, and only the brackets
//! outside them are visited. Nothing is validated here; serde does that on the slices, in parallel.

use std::ops::Range;

use wide::u8x16;

use super::MAX_DEPTH;

/// Why a value has no end.
#[derive(Debug, PartialEq)]
pub(super) enum Open {
    /// It goes on past these bytes.
    Unfinished,
    TooDeep,
}

/// The length of the value that starts at `bytes[0]`.
pub(super) fn value_len(bytes: &[u8]) -> Result<usize, Open> {
    match bytes.first() {
        Some(b'{' | b'[') => collection_len(bytes),
        Some(b'"') => string_len(bytes),
        _ => bytes
            .iter()
            .position(|byte| matches!(byte, b',' | b'}' | b']') || byte.is_ascii_whitespace())
            .ok_or(Open::Unfinished),
    }
}

/// Each key of an object as it is written, and where its value is. Ends early at bad syntax.
pub(crate) fn members(object: &[u8]) -> impl Iterator<Item = (&[u8], Range<usize>)> {
    let value_after = move |at: usize, sign: u8| {
        let value = object[at..].trim_ascii_start().strip_prefix(&[sign])?;
        let start = object.len() - value.trim_ascii_start().len();
        Some(start..start + value_len(&object[start..]).ok()?)
    };
    let mut at = 0;
    std::iter::from_fn(move || {
        let key = value_after(at, if at == 0 { b'{' } else { b',' })?;
        let value = value_after(key.end, b':')?;
        at = value.end;
        Some((object[key].strip_prefix(b"\"")?.strip_suffix(b"\"")?, value))
    })
}

/// Whether some JSON holds more than `limit` values.
pub(super) fn has_more_values(json: &[u8], limit: usize) -> bool {
    // A value takes two bytes with its comma, so few objects need counting.
    if json.len() < 2 * limit {
        return false;
    }
    let (mut count, mut at) = (0, 0);
    while let Some(&byte) = json.get(at) {
        count += usize::from(matches!(byte, b',' | b'{' | b'['));
        at += match byte {
            b'"' => string_len(&json[at..]).unwrap_or(json.len()),
            _ => 1,
        };
    }
    count > limit
}

fn string_len(bytes: &[u8]) -> Result<usize, Open> {
    let mut at = 1;
    loop {
        let rest = bytes.get(at..).ok_or(Open::Unfinished)?;
        at += memchr::memchr2(b'"', b'\\', rest).ok_or(Open::Unfinished)?;
        if bytes[at] == b'"' {
            return Ok(at + 1);
        }
        at += 2;
    }
}

fn collection_len(bytes: &[u8]) -> Result<usize, Open> {
    let (blocks, tail) = bytes.as_chunks::<64>();
    let mut scan = Scan::default();
    for (index, block) in blocks.iter().enumerate() {
        if let Some(len) = scan.block(block)? {
            return Ok(index * 64 + len);
        }
    }
    let mut padded = [b' '; 64];
    padded[..tail.len()].copy_from_slice(tail);
    let len = scan.block(&padded)?.ok_or(Open::Unfinished)?;
    Ok(blocks.len() * 64 + len)
}

/// What one block passes on to the next.
#[derive(Default)]
struct Scan {
    depth: usize,
    in_string: bool,
    escaping: bool,
}

impl Scan {
    /// How much of the block the value takes, if it ends there.
    #[inline(always)]
    fn block(&mut self, block: &[u8; 64]) -> Result<Option<usize>, Open> {
        let lanes = block.as_chunks::<16>().0;
        let is = |lane: u8x16, byte| lane.simd_eq(u8x16::splat(byte));
        let quotes = mask(lanes, |lane| is(lane, b'"'));
        let backslashes = mask(lanes, |lane| is(lane, b'\\'));
        let brackets = mask(lanes, |lane| {
            // Square brackets differ from curly ones in this bit alone.
            let curly = lane | u8x16::splat(0x20);
            is(curly, b'{') | is(curly, b'}')
        });

        let mut strings = running_parity(quotes & !self.escaped(backslashes));
        if self.in_string {
            strings = !strings;
        }
        self.in_string = strings >> 63 == 1;

        let mut brackets = brackets & !strings;
        while brackets != 0 {
            let at = brackets.trailing_zeros() as usize;
            // This bit is set in an opening bracket, and not in a closing one.
            self.depth = self.depth + usize::from(block[at] & 2) - 1;
            match self.depth {
                0 => return Ok(Some(at + 1)),
                1..=MAX_DEPTH => brackets &= brackets - 1,
                _ => return Err(Open::TooDeep),
            }
        }
        Ok(None)
    }

    /// The bytes that a backslash escapes.
    #[inline(always)]
    fn escaped(&mut self, mut backslashes: u64) -> u64 {
        let mut escaped = u64::from(std::mem::take(&mut self.escaping));
        backslashes &= !escaped;
        while backslashes != 0 {
            let first = backslashes & backslashes.wrapping_neg();
            self.escaping = first >> 63 == 1;
            escaped |= first << 1;
            backslashes &= !(first | first << 1);
        }
        escaped
    }
}

/// One bit for each byte of four lanes. Unrolled by hand, which a build for size does not do.
#[inline(always)]
fn mask(lanes: &[[u8; 16]], test: impl Fn(u8x16) -> u8x16) -> u64 {
    let bits = |index: usize| u64::from(test(u8x16::from_array(lanes[index])).to_bitmask());
    bits(0) | bits(1) << 16 | bits(2) << 32 | bits(3) << 48
}

/// Sets each bit that has an odd number of set bits at or below it. Unrolled by hand too.
fn running_parity(mut bits: u64) -> u64 {
    bits ^= bits << 1;
    bits ^= bits << 2;
    bits ^= bits << 4;
    bits ^= bits << 8;
    bits ^= bits << 16;
    bits ^ bits << 32
}

#[cfg(test)]
mod tests {
    use serde_json::Value;

    use super::{MAX_DEPTH, Open, members, value_len};

    fn awkward_text(rng: &mut fastrand::Rng) -> String {
        let alphabet = ['"', '\\', '\\', '{', '}', '[', ']', 'a', 'é', '\n'];
        (0..rng.usize(..40))
            .filter_map(|_| rng.choice(alphabet))
            .collect()
    }

    fn random_value(rng: &mut fastrand::Rng, depth: u8) -> Value {
        match rng.u8(..if depth == 0 { 1 } else { 3 }) {
            0 => awkward_text(rng).into(),
            1 => (0..rng.u8(..4))
                .map(|_| random_value(rng, depth - 1))
                .collect(),
            _ => (0..rng.u8(..4))
                .map(|_| (awkward_text(rng), random_value(rng, depth - 1)))
                .collect(),
        }
    }

    #[test]
    fn a_value_ends_where_serde_ended_it() {
        let mut rng = fastrand::Rng::with_seed(1);
        for _ in 0..2000 {
            let json = random_value(&mut rng, 4).to_string();
            let followed = format!("{json}, \"]}}\"}}]");
            assert_eq!(value_len(followed.as_bytes()), Ok(json.len()), "{json}");
            let cut = &json.as_bytes()[..rng.usize(..json.len())];
            assert_eq!(value_len(cut), Err(Open::Unfinished), "{json}");
        }
    }

    #[test]
    fn members_are_those_that_serde_finds() {
        let mut rng = fastrand::Rng::with_seed(2);
        for _ in 0..500 {
            let value = random_value(&mut rng, 3);
            for json in [format!("{value}"), format!("{value:#}")] {
                let found = members(json.as_bytes()).map(|(key, value)| {
                    let key = format!("\"{}\"", str::from_utf8(key).unwrap());
                    let value = serde_json::from_str::<Value>(&json[value]).unwrap();
                    (serde_json::from_str::<String>(&key).unwrap(), value)
                });
                let expected = value.as_object().cloned().unwrap_or_default();
                assert_eq!(serde_json::Map::from_iter(found), expected, "{json}");
            }
        }
    }

    #[test]
    fn nesting_is_limited() {
        let nested = |depth| "[".repeat(depth) + &"]".repeat(depth);
        assert_eq!(value_len(nested(MAX_DEPTH).as_bytes()), Ok(2 * MAX_DEPTH));
        assert_eq!(
            value_len(nested(MAX_DEPTH + 1).as_bytes()),
            Err(Open::TooDeep)
        );
    }
}

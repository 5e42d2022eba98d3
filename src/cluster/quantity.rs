//! Resource quantities, as apimachinery's `resource.Quantity` reads them.

use std::{fmt, iter::Sum, ops, str::FromStr};

use serde::{Deserialize, Deserializer, Serialize, Serializer, de};

use super::{shared::Map, spelling::whole_number};

/// Quantities by resource name.
pub(crate) type Quantities = Map<Quantity>;

/// An amount in thousandths, the precision to which the API server rounds resources up.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct Quantity(i128);

/// Upstream caps a quantity at the largest 64-bit integer.
const LARGEST: u128 = i64::MAX as u128 * 1000;

impl Quantities {
    /// Zero for a resource that is not listed.
    pub(crate) fn amount(&self, resource: &str) -> Quantity {
        self.get(resource).copied().unwrap_or_default()
    }
}

impl Quantity {
    pub(crate) const ZERO: Self = Self(0);
    pub(crate) const ONE: Self = Self(1000);

    pub(crate) fn millis(self) -> i128 {
        self.0
    }

    /// As the scheduler counts it: CPU in millicores, all else in whole units, rounded up.
    pub(crate) fn units(self, resource: &str) -> i64 {
        let units = if resource == "cpu" {
            self.0
        } else {
            (self.0 + 999).div_euclid(1000)
        };
        units.clamp(0, i64::MAX.into()) as i64
    }

    pub(crate) fn from_units(units: i64, resource: &str) -> Self {
        Self(i128::from(units) * if resource == "cpu" { 1 } else { 1000 })
    }

    /// As a manifest would have it, without rounding.
    pub(crate) fn exact(self, resource: &str) -> String {
        let shown = self.display(resource);
        match shown.parse() == Ok(self) {
            true => shown,
            false if self.0 % (1000 << 20) == 0 => format!("{}Mi", self.0 / (1000 << 20)),
            false => self.units(resource).to_string() + if resource == "cpu" { "m" } else { "" },
        }
    }

    /// For people: `2.5` of CPU, `1.5Gi` of memory.
    pub(crate) fn display(self, resource: &str) -> String {
        let value = self.0 as f64 / 1000.0;
        let in_bytes = ["memory", "storage", "hugepages-"]
            .iter()
            .any(|part| resource.contains(part));
        let scale = [("Ti", 40), ("Gi", 30), ("Mi", 20), ("Ki", 10)]
            .map(|(suffix, bits)| (suffix, (1u64 << bits) as f64))
            .into_iter()
            .find(|&(_, size)| in_bytes && value >= size);
        match scale {
            Some((suffix, size)) => format!("{}{suffix}", (value / size * 100.0).round() / 100.0),
            None => value.to_string(),
        }
    }
}

#[derive(Debug, PartialEq, Eq, thiserror::Error)]
#[error("expected a quantity, such as 500m or 2Gi")]
pub(crate) struct NotAQuantity;

impl FromStr for Quantity {
    type Err = NotAQuantity;

    fn from_str(text: &str) -> Result<Self, NotAQuantity> {
        let text = text.trim();
        let sign = if text.starts_with('-') { -1 } else { 1 };
        let unsigned = text.strip_prefix(['+', '-']).unwrap_or(text);
        let end = unsigned.find(|c: char| !c.is_ascii_digit() && c != '.');
        let (number, suffix) = unsigned.split_at(end.unwrap_or(unsigned.len()));
        let (whole, fraction) = number.split_once('.').unwrap_or((number, ""));
        if whole.len() + fraction.len() == 0 || fraction.contains('.') {
            return Err(NotAQuantity);
        }
        let (bits, exponent) = scale(suffix)?;
        let fraction = fraction.trim_end_matches('0');
        let exponent = exponent + 3 - fraction.len() as i64;
        let millis = ceiling(whole.bytes().chain(fraction.bytes()), bits, exponent) as i128;
        Ok(Self(millis * sign))
    }
}

/// A suffix as a power of two and a power of ten.
fn scale(suffix: &str) -> Result<(u32, i64), NotAQuantity> {
    let binary = ["Ki", "Mi", "Gi", "Ti", "Pi", "Ei"];
    if let Some(step) = binary.iter().position(|s| *s == suffix) {
        return Ok((10 * (step as u32 + 1), 0));
    }
    let decimal = ["n", "u", "m", "", "k", "M", "G", "T", "P", "E"];
    if let Some(step) = decimal.iter().position(|s| *s == suffix) {
        return Ok((0, 3 * (step as i64 - 3)));
    }
    let digits = suffix.strip_prefix(['e', 'E']).ok_or(NotAQuantity)?;
    let exponent: i32 = digits.parse().map_err(|_| NotAQuantity)?;
    Ok((0, exponent.into()))
}

/// `digits × 2^bits × 10^exponent`, rounded up and capped, exactly for any number of digits.
fn ceiling(digits: impl DoubleEndedIterator<Item = u8>, bits: u32, exponent: i64) -> u128 {
    // With at most 60 bits, a digit and the carry stay below 10 × 2^60, which fits.
    let mut digits = digits.rev().map(|digit| u64::from(digit - b'0') << bits);
    let (mut total, mut carry, mut inexact) = (0u128, 0u64, false);
    // Long multiplication, from the least significant place.
    for place in exponent.. {
        match digits.next() {
            Some(digit) => carry += digit,
            None if carry == 0 => break,
            None => {}
        }
        match u32::try_from(place) {
            Ok(place) => {
                let value = 10u128
                    .saturating_pow(place)
                    .saturating_mul((carry % 10).into());
                total = total.saturating_add(value);
            }
            Err(_) => inexact |= carry % 10 != 0,
        }
        carry /= 10;
    }
    total.saturating_add(inexact.into()).min(LARGEST)
}

impl ops::Add for Quantity {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        Self(self.0 + other.0)
    }
}

impl ops::Sub for Quantity {
    type Output = Self;

    fn sub(self, other: Self) -> Self {
        Self(self.0 - other.0)
    }
}

impl Sum for Quantity {
    fn sum<I: Iterator<Item = Self>>(quantities: I) -> Self {
        quantities.fold(Self::ZERO, ops::Add::add)
    }
}

impl Serialize for Quantity {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match self.0 % 1000 {
            0 => serializer.collect_str(&(self.0 / 1000)),
            _ => serializer.collect_str(&format_args!("{}m", self.0)),
        }
    }
}

impl<'de> Deserialize<'de> for Quantity {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        struct StringOrNumber;

        impl de::Visitor<'_> for StringOrNumber {
            type Value = Quantity;

            fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.write_str("a quantity")
            }

            fn visit_str<E: de::Error>(self, text: &str) -> Result<Quantity, E> {
                let whole = |error| whole_number(text).ok_or(error)?.to_string().parse();
                text.parse().or_else(whole).map_err(E::custom)
            }

            fn visit_u64<E: de::Error>(self, number: u64) -> Result<Quantity, E> {
                self.visit_str(&number.to_string())
            }

            fn visit_i64<E: de::Error>(self, number: i64) -> Result<Quantity, E> {
                self.visit_str(&number.to_string())
            }

            fn visit_f64<E: de::Error>(self, number: f64) -> Result<Quantity, E> {
                self.visit_str(&number.to_string())
            }
        }

        deserializer.deserialize_any(StringOrNumber)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn millis(text: &str) -> Option<i128> {
        text.parse().ok().map(Quantity::millis)
    }

    #[test]
    fn every_notation_is_read() {
        for (text, expected) in [
            ("0", 0),
            ("1", 1_000),
            ("+1", 1_000),
            ("-1.5", -1_500),
            (".5", 500),
            ("5.", 5_000),
            ("100m", 100),
            ("1k", 1_000_000),
            ("1Ki", 1_024_000),
            ("1.5Gi", 1_610_612_736_000),
            ("4e9", 4_000_000_000_000),
            ("1E3", 1_000_000),
            ("1e-3", 1),
            ("1E", 10i128.pow(21)),
        ] {
            assert_eq!(millis(text), Some(expected), "{text}");
        }
    }

    #[test]
    fn what_is_too_fine_rounds_up_and_what_is_too_large_is_capped() {
        for text in [
            "1n",
            "0.0001",
            "999u",
            "1e-2000000000",
            "0.000000000000000000000000000000000000000000001",
        ] {
            assert_eq!(millis(text), Some(1), "{text}");
        }
        for text in ["9Ei", "1e2000000000", &"9".repeat(200)] {
            assert_eq!(millis(text), Some(LARGEST as i128), "{text}");
        }
        assert_eq!("1001m".parse::<Quantity>().unwrap().units("memory"), 2);
    }

    #[test]
    fn what_is_no_quantity_is_refused() {
        for text in [
            "", "Gi", "1GB", "1gi", "1K", "1.2.3", "1 Gi", "1e", "1e1.5", "--1", "0x10",
        ] {
            assert_eq!(millis(text), None, "{text}");
        }
    }

    #[test]
    fn a_quantity_reads_back_as_it_was_written() {
        let mut rng = fastrand::Rng::with_seed(1);
        for _ in 0..1_000 {
            let quantity = Quantity((rng.i64(..) >> rng.u32(..64)).into());
            let written = serde_json::to_string(&quantity).unwrap();
            assert_eq!(
                serde_json::from_str::<Quantity>(&written).unwrap(),
                quantity
            );
        }
    }
}

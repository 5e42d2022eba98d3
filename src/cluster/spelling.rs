//! Whole numbers and booleans in every spelling that kubectl accepts.
//!
//! Only a field's type can tell whether `1e3` is a number or a name, so it is settled here and not
//! where YAML is parsed.

use std::fmt;

use serde::de::{DeserializeSeed, Deserializer, Error, SeqAccess, Visitor};

/// Reads `2e+09`, `1.0`, `+1`, `1_000`, `0x10`, `0o20`, `020` and `0b1`, as Go's YAML library does.
pub(super) fn whole_number(text: &str) -> Option<i64> {
    let text = text.replace('_', "");
    let unsigned = text.strip_prefix(['+', '-']).unwrap_or(&text);
    let (digits, radix) = match unsigned.split_at_checked(2) {
        Some(("0x" | "0X", digits)) => (digits, 16),
        Some(("0o" | "0O", digits)) => (digits, 8),
        Some(("0b" | "0B", digits)) => (digits, 2),
        _ if unsigned.starts_with('0') => (unsigned, 8),
        _ => (unsigned, 10),
    };
    let sign = &text[..text.len() - unsigned.len()];
    let integer = i64::from_str_radix(&format!("{sign}{digits}"), radix);
    integer
        .ok()
        .or_else(|| without_fraction(text.parse().ok()?))
}

pub(crate) fn without_fraction(number: f64) -> Option<i64> {
    (number.fract() == 0.0 && number.abs() < i64::MAX as f64).then_some(number as i64)
}

/// Wraps the deserializer of one field, and follows it into an option or a list.
pub(super) struct AnySpelling<T>(pub(super) T);

macro_rules! forward {
    ($($method:ident($($argument:ident: $type:ty),*))+) => {$(
        fn $method<V: Visitor<'de>>(self, $($argument: $type,)* visitor: V) -> Result<V::Value, D::Error> {
            self.0.$method($($argument,)* visitor)
        }
    )+};
}

macro_rules! read_with {
    ($wrapper:ident through $inner:ident: $($method:ident)+) => {$(
        fn $method<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, D::Error> {
            self.0.$inner($wrapper(visitor))
        }
    )+};
}

/// The methods of a visitor that pass straight to the one that it wraps.
macro_rules! pass_on {
    ($($method:ident($($value:ident: $type:ty)?))+) => {
        type Value = V::Value;

        fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
            self.0.expecting(f)
        }

        $(fn $method<E: Error>(self $(, $value: $type)?) -> Result<V::Value, E> {
            self.0.$method($($value)?)
        })+
    };
}

type Names = &'static [&'static str];

impl<'de, D: Deserializer<'de>> Deserializer<'de> for AnySpelling<D> {
    type Error = D::Error;

    read_with! { Whole through deserialize_any:
        deserialize_i8 deserialize_i16 deserialize_i32 deserialize_i64
        deserialize_u8 deserialize_u16 deserialize_u32 deserialize_u64
    }
    read_with! { Boolean through deserialize_any: deserialize_bool }
    read_with! { AnySpelling through deserialize_option: deserialize_option }
    read_with! { AnySpelling through deserialize_seq: deserialize_seq }

    forward! {
        deserialize_any() deserialize_ignored_any() deserialize_identifier() deserialize_map()
        deserialize_f32() deserialize_f64() deserialize_char() deserialize_str()
        deserialize_string() deserialize_bytes() deserialize_byte_buf() deserialize_unit()
        deserialize_unit_struct(name: &'static str)
        deserialize_newtype_struct(name: &'static str)
        deserialize_tuple(len: usize)
        deserialize_tuple_struct(name: &'static str, len: usize)
        deserialize_struct(name: &'static str, fields: Names)
        deserialize_enum(name: &'static str, variants: Names)
    }
}

impl<'de, V: Visitor<'de>> Visitor<'de> for AnySpelling<V> {
    pass_on! { visit_none() }

    fn visit_some<D: Deserializer<'de>>(self, value: D) -> Result<V::Value, D::Error> {
        self.0.visit_some(AnySpelling(value))
    }

    fn visit_seq<A: SeqAccess<'de>>(self, items: A) -> Result<V::Value, A::Error> {
        self.0.visit_seq(AnySpelling(items))
    }
}

impl<'de, A: SeqAccess<'de>> SeqAccess<'de> for AnySpelling<A> {
    type Error = A::Error;

    fn next_element_seed<S: DeserializeSeed<'de>>(
        &mut self,
        seed: S,
    ) -> Result<Option<S::Value>, A::Error> {
        self.0.next_element_seed(AnySpelling(seed))
    }
}

impl<'de, S: DeserializeSeed<'de>> DeserializeSeed<'de> for AnySpelling<S> {
    type Value = S::Value;

    fn deserialize<D: Deserializer<'de>>(self, item: D) -> Result<S::Value, D::Error> {
        self.0.deserialize(AnySpelling(item))
    }
}

/// Hands a whole number on as an integer, and anything else as it is.
pub(super) struct Whole<V>(pub(super) V);

impl<'de, V: Visitor<'de>> Visitor<'de> for Whole<V> {
    pass_on! { visit_i64(number: i64) visit_u64(number: u64) }

    fn visit_f64<E: Error>(self, number: f64) -> Result<V::Value, E> {
        match without_fraction(number) {
            Some(number) => self.0.visit_i64(number),
            None => self.0.visit_f64(number),
        }
    }

    fn visit_str<E: Error>(self, text: &str) -> Result<V::Value, E> {
        match whole_number(text) {
            Some(number) => self.0.visit_i64(number),
            None => self.0.visit_str(text),
        }
    }
}

struct Boolean<V>(V);

impl<'de, V: Visitor<'de>> Visitor<'de> for Boolean<V> {
    pass_on! { visit_bool(value: bool) }

    fn visit_str<E: Error>(self, text: &str) -> Result<V::Value, E> {
        match text.to_ascii_lowercase().as_str() {
            "y" | "yes" | "on" => self.0.visit_bool(true),
            "n" | "no" | "off" => self.0.visit_bool(false),
            _ => self.0.visit_str(text),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::whole_number;

    #[test]
    fn only_whole_numbers_are_read() {
        for text in [
            "20", "+20", "2_0", "20.", "20.0", "2e1", "2E+01", ".2e2", "0x14", "0o24", "024",
            "0b10100",
        ] {
            assert_eq!(whole_number(text), Some(20), "{text}");
        }
        assert_eq!(whole_number("-0x14"), Some(-20));
        assert_eq!(whole_number("09"), Some(9));
        assert_eq!(whole_number("9223372036854775807"), Some(i64::MAX));
        for text in [
            "", "-", "0x", "1.5", "1e19", "inf", "nan", "20%", "é", "--1",
        ] {
            assert_eq!(whole_number(text), None, "{text}");
        }
    }
}

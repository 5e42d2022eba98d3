//! Protobuf's wire format. Kubernetes uses two of its types.

#[derive(Clone, Copy)]
pub(super) enum Value<'a> {
    Varint(u64),
    Bytes(&'a [u8]),
}

impl<'a> Value<'a> {
    pub(super) fn integer(self) -> Option<i64> {
        match self {
            Self::Varint(bits) => Some(bits.cast_signed()),
            Self::Bytes(_) => None,
        }
    }

    pub(super) fn bytes(self) -> Option<&'a [u8]> {
        match self {
            Self::Varint(_) => None,
            Self::Bytes(bytes) => Some(bytes),
        }
    }

    pub(super) fn is_zero(self) -> bool {
        matches!(self, Self::Varint(0) | Self::Bytes([]))
    }
}

/// A message's fields with their numbers. An item is `None` where the bytes make no sense.
pub(super) struct Fields<'a>(pub(super) &'a [u8]);

impl<'a> Fields<'a> {
    fn field(&mut self) -> Option<(u64, Value<'a>)> {
        let tag = self.varint()?;
        let value = match tag & 7 {
            0 => Value::Varint(self.varint()?),
            2 => {
                let len = usize::try_from(self.varint()?).ok()?;
                Value::Bytes(self.0.split_off(..len)?)
            }
            _ => return None,
        };
        Some((tag >> 3, value))
    }

    fn varint(&mut self) -> Option<u64> {
        let mut bits = 0;
        for shift in (0..64).step_by(7) {
            let byte = *self.0.split_off_first()?;
            bits |= u64::from(byte & 0x7f) << shift;
            if byte < 0x80 {
                return Some(bits);
            }
        }
        None
    }
}

impl<'a> Iterator for Fields<'a> {
    type Item = Option<(u64, Value<'a>)>;

    fn next(&mut self) -> Option<Self::Item> {
        (!self.0.is_empty()).then(|| self.field())
    }
}

/// The fields numbered 1 to `N`.
pub(super) fn first_fields<const N: usize>(message: &[u8]) -> Option<[Option<Value<'_>>; N]> {
    let mut values = [None; N];
    for field in Fields(message) {
        let (number, value) = field?;
        if (1..=N as u64).contains(&number) {
            values[number as usize - 1] = Some(value);
        }
    }
    Some(values)
}

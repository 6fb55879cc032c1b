//! The numbers after the header: binary, a line of text for each record, or text that runs on.

use super::Item;
use super::header::{Element, Scalar};
use crate::import::error::Fault;
use crate::import::file;

fn truncated() -> Fault {
    Fault::malformed("truncated: the file ends here")
}

/// The body of a file.
pub(super) trait Values {
    fn item(&mut self, item: &mut Item, element: &Element) -> Result<(), Fault>;

    /// Padding after the last item is common, and harmless. Another item would be lost.
    fn has_surplus(&mut self) -> bool;
}

/// The numbers of one item.
pub(super) trait Numbers {
    fn number(&mut self, scalar: Scalar) -> Result<f64, Fault>;

    fn skip(&mut self, scalar: Scalar) -> Result<(), Fault> {
        self.number(scalar).map(drop)
    }
}

pub(super) struct Rows<I>(pub I);

impl<'a, I: Iterator<Item = &'a str>> Values for Rows<I> {
    fn item(&mut self, item: &mut Item, element: &Element) -> Result<(), Fault> {
        item.read(element, &mut Words(self.0.next().ok_or_else(truncated)?.split_whitespace()))
    }

    fn has_surplus(&mut self) -> bool {
        Words(&mut self.0).has_surplus()
    }
}

pub(super) struct Words<I>(pub I);

impl<'a, I: Iterator<Item = &'a str>> Values for Words<I> {
    fn item(&mut self, item: &mut Item, element: &Element) -> Result<(), Fault> {
        item.read(element, self)
    }

    fn has_surplus(&mut self) -> bool {
        self.0.any(|word| word.starts_with(|c: char| c.is_ascii_digit() || c == '-'))
    }
}

impl<'a, I: Iterator<Item = &'a str>> Numbers for Words<I> {
    fn number(&mut self, _: Scalar) -> Result<f64, Fault> {
        file::number(self.0.next())
    }

    /// An unused value may be anything, such as a C library's spelling of NaN.
    fn skip(&mut self, _: Scalar) -> Result<(), Fault> {
        file::number(self.0.next().and(Some("0"))).map(drop)
    }
}

pub(super) struct Binary<'a> {
    pub rest: &'a [u8],
    pub is_big_endian: bool,
}

impl Values for Binary<'_> {
    fn item(&mut self, item: &mut Item, element: &Element) -> Result<(), Fault> {
        item.read(element, self)
    }

    fn has_surplus(&mut self) -> bool {
        self.rest.len() >= 4
            && self.rest.iter().any(|byte| *byte != 0 && !byte.is_ascii_whitespace())
    }
}

impl Numbers for Binary<'_> {
    fn number(&mut self, scalar: Scalar) -> Result<f64, Fault> {
        let bytes = self.rest.split_off(..scalar.bytes()).ok_or_else(truncated)?.iter();
        let join = |bits: u64, &byte: &u8| (bits << 8) | u64::from(byte);
        let bits = if self.is_big_endian { bytes.fold(0, join) } else { bytes.rfold(0, join) };
        Ok(match scalar {
            Scalar::Signed { bytes } => {
                ((bits << (64 - 8 * bytes)) as i64 >> (64 - 8 * bytes)) as f64
            }
            Scalar::Unsigned { .. } => bits as f64,
            Scalar::F32 => f32::from_bits(bits as u32).into(),
            Scalar::F64 => f64::from_bits(bits),
        })
    }
}

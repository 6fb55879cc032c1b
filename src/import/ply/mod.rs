//! PLY. Text is read as `f64` whatever type the header gives it, since survey software writes ten
//! digits under `float`.

mod header;

use std::str::SplitWhitespace;

use glam::DVec3;
use header::{Element, Encoding, Header, Role, Scalar};

use super::error::{Fault, Within, check_index, check_limit, check_present};
use super::file;
use super::polygons::{Polygons, strip_corners};
use crate::limits::MAX_PRIMITIVES;
use crate::model::precise::{PreciseModel, Skipped};

pub(super) fn read(mut bytes: Vec<u8>) -> Result<PreciseModel, Fault> {
    if encoding_rs::Encoding::for_bom(&bytes).is_some() {
        bytes = file::text(&bytes).into_owned().into_bytes();
    }
    let polygons = polygons(&bytes)?;
    drop(bytes);
    polygons.triangulate()
}

fn polygons(bytes: &[u8]) -> Result<Polygons, Fault> {
    let (header, body) = Header::split(bytes).map_err(|fault| fault.at("header"))?;
    let (vertices, lines) = (header.count("vertex"), header.count("edge") as u64);
    if header.count("face") == 0 && header.count("tristrips") == 0 {
        let points = if lines == 0 { vertices as u64 } else { 0 };
        return Err(Skipped { points, lines }.into_fault());
    }
    let elements = || header.elements.iter().filter(|element| element.count > 0);
    elements().try_for_each(|element| element.check().within("element", &element.name))?;
    let least = elements().map(|element| element.least_bytes(header.encoding));
    check_present(least.fold(0, u64::saturating_add), body.len() as u64, "bytes after the header")?;
    check_limit(header.count("face") as u64, MAX_PRIMITIVES, "faces")?;

    let is_text = header.encoding == Encoding::Text;
    let text = file::text(if is_text { body } else { &[] });
    let mut rows = file::lines(&text).map(|(_, row)| row);
    let mut binary = Binary { rest: body, is_big_endian: header.encoding == Encoding::BigEndian };
    let mut polygons = Polygons { skipped: Skipped { points: 0, lines }, ..Polygons::default() };
    let mut item = Item::default();
    for element in elements().filter(|element| !element.properties.is_empty()) {
        for number in 0..element.count {
            let read = match is_text {
                true => rows
                    .next()
                    .ok_or_else(truncated)
                    .and_then(|row| item.read(element, &mut row.split_whitespace())),
                false => item.read(element, &mut binary),
            };
            read.and_then(|()| item.add_to(&mut polygons, &element.name, vertices))
                .within(&element.name, number)?;
        }
    }
    // Padding after the last item is common, and harmless. Another item would be lost.
    let has_surplus = match is_text {
        true => rows.any(|row| row.starts_with(|c: char| c.is_ascii_digit() || c == '-')),
        false => {
            binary.rest.len() >= 4
                && binary.rest.iter().any(|byte| *byte != 0 && !byte.is_ascii_whitespace())
        }
    };
    if has_surplus {
        return Err(Fault::malformed("more records follow than the header counts"));
    }
    Ok(polygons)
}

fn truncated() -> Fault {
    Fault::malformed("truncated: the file ends here")
}

/// The values of one item, in either encoding.
trait Values {
    fn number(&mut self, scalar: Scalar) -> Result<f64, Fault>;

    fn skip(&mut self, scalar: Scalar) -> Result<(), Fault> {
        self.number(scalar).map(drop)
    }
}

impl Values for SplitWhitespace<'_> {
    fn number(&mut self, _: Scalar) -> Result<f64, Fault> {
        file::number(self.next())
    }

    /// An unused value may be anything, such as a C library's spelling of NaN.
    fn skip(&mut self, _: Scalar) -> Result<(), Fault> {
        file::number(self.next().and(Some("0"))).map(drop)
    }
}

struct Binary<'a> {
    rest: &'a [u8],
    is_big_endian: bool,
}

impl Values for Binary<'_> {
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

/// What matters of one vertex, face or set of strips.
#[derive(Default)]
struct Item {
    position: DVec3,
    corners: Vec<i64>,
}

impl Item {
    fn read(&mut self, element: &Element, values: &mut impl Values) -> Result<(), Fault> {
        for property in &element.properties {
            let count = property.length.map_or(Ok(1), |length| whole(values.number(length)?))?;
            if count < 0 {
                return Err(Fault::malformed(format_args!("a list has the length {count}")));
            }
            match property.role {
                Role::Axis(axis) => self.position[axis] = values.number(property.value)?,
                Role::Corners => {
                    self.corners.clear();
                    for _ in 0..count {
                        self.corners.push(whole(values.number(property.value)?)?);
                    }
                }
                Role::Unused => (0..count).try_for_each(|_| values.skip(property.value))?,
            }
        }
        Ok(())
    }

    fn add_to(&self, polygons: &mut Polygons, element: &str, vertices: usize) -> Result<(), Fault> {
        let mut add_face = |corners: &[i64]| {
            polygons.sizes.push(corners.len() as u32);
            corners.iter().try_for_each(|&corner| {
                polygons.corners.push(check_index(corner, vertices, "vertices")?);
                Ok::<_, Fault>(())
            })
        };
        match element {
            "vertex" => polygons.positions.push(self.position),
            "face" => add_face(&self.corners)?,
            "tristrips" => {
                for strip in self.corners.split(|&corner| corner == -1) {
                    for triangle in 0..strip.len().saturating_sub(2) {
                        add_face(&strip_corners(triangle).map(|place| strip[place]))?;
                    }
                }
            }
            _ => {}
        }
        Ok(())
    }
}

fn whole(number: f64) -> Result<i64, Fault> {
    let whole = Some(number as i64).filter(|&whole| whole as f64 == number);
    whole.ok_or_else(|| Fault::malformed(format_args!("{number} is not a whole number")))
}

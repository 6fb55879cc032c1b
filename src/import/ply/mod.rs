//! PLY. Text is read as `f64` whatever type the header gives it, since survey software writes ten
//! digits under `float`.

mod body;
mod header;

use body::{Binary, Numbers, Rows, Values, Words};
use glam::{DVec3, Vec2};
use header::{CHANNELS, Element, Encoding, Header, Role, Scalar};

use super::error::{Fault, Within, check_index, check_limit, check_present};
use super::file;
use super::polygons::{Polygons, linear, strip_corners};
use crate::limits::MAX_PRIMITIVES;
use crate::model::Shading;
use crate::model::precise::{PreciseModel, Skipped};

pub(super) fn read(mut bytes: Vec<u8>, has_shading: bool) -> Result<PreciseModel, Fault> {
    if encoding_rs::Encoding::for_bom(&bytes).is_some() {
        bytes = file::text(&bytes).into_owned().into_bytes();
    }
    let polygons = polygons(&bytes, has_shading)?;
    drop(bytes);
    polygons.triangulate()
}

fn polygons(bytes: &[u8], has_shading: bool) -> Result<Polygons, Fault> {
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

    let read = |values: &mut dyn Values| {
        let (skipped, shading) = (Skipped { points: 0, lines }, has_shading.then(Shading::default));
        let mut polygons = Polygons { skipped, shading, ..Polygons::default() };
        let mut item =
            Item { channels: if has_shading { CHANNELS.len() } else { 3 }, ..Item::default() };
        for element in elements().filter(|element| !element.properties.is_empty()) {
            for number in 0..element.count {
                let read = values.item(&mut item, element);
                read.and_then(|()| item.add_to(&mut polygons, element, vertices))
                    .within(&element.name, number)?;
            }
        }
        match values.has_surplus() {
            true => Err(Fault::malformed("more records follow than the header counts")),
            false => Ok(polygons),
        }
    };
    if header.encoding != Encoding::Text {
        return read(&mut Binary {
            rest: body,
            is_big_endian: header.encoding == Encoding::BigEndian,
        });
    }
    // Most files have a line for each record, and some put more on it than they declare. The others run on.
    let text = file::text(body);
    let rows = || file::lines(&text).map(|(_, row)| row);
    read(&mut Rows(rows())).or_else(|fault| {
        read(&mut Words(rows().flat_map(str::split_whitespace))).map_err(|_| fault)
    })
}

/// What matters of one vertex, face or set of strips.
#[derive(Default)]
struct Item {
    /// How many of the channels are read.
    channels: usize,
    values: [f64; CHANNELS.len()],
    corners: Vec<i64>,
}

impl Item {
    fn read(&mut self, element: &Element, values: &mut impl Numbers) -> Result<(), Fault> {
        for property in &element.properties {
            let count = property.length.map_or(Ok(1), |length| whole(values.number(length)?))?;
            if count < 0 {
                return Err(Fault::malformed(format_args!("a list has the length {count}")));
            }
            match property.role {
                Role::Channel(channel) if channel < self.channels => {
                    self.values[channel] = values.number(property.value)?
                }
                Role::Corners => {
                    self.corners.clear();
                    for _ in 0..count {
                        self.corners.push(whole(values.number(property.value)?)?);
                    }
                }
                Role::Channel(_) | Role::Unused => {
                    (0..count).try_for_each(|_| values.skip(property.value))?
                }
            }
        }
        Ok(())
    }

    fn shade(&self, shading: &mut Shading, element: &Element) {
        let [_, _, _, x, y, z, u, v, red, green, blue, alpha] = self.values;
        let unit = |channel| {
            element.channel(channel).map(|scalar| match scalar {
                Scalar::Unsigned { bytes: 2 } => 65535.0,
                Scalar::Unsigned { .. } | Scalar::Signed { .. } => 255.0,
                Scalar::F32 | Scalar::F64 => 1.0,
            })
        };
        shading.normals.extend(unit(3).map(|_| DVec3::new(x, y, z).normalize_or_zero().as_vec3()));
        shading.uvs.extend(unit(6).map(|_| Vec2::new(u as f32, 1.0 - v as f32)));
        let alpha = unit(11).map_or(1.0, |unit| alpha / unit);
        shading
            .colours
            .extend(unit(8).map(|unit| linear(DVec3::new(red, green, blue) / unit, alpha)));
    }

    fn add_to(
        &self,
        polygons: &mut Polygons,
        element: &Element,
        vertices: usize,
    ) -> Result<(), Fault> {
        let mut add_face = |corners: &[i64]| {
            polygons.sizes.push(corners.len() as u32);
            corners.iter().try_for_each(|&corner| {
                polygons.corners.push(check_index(corner, vertices, "vertices")?);
                Ok::<_, Fault>(())
            })
        };
        match element.name.as_str() {
            "vertex" => {
                polygons.positions.push(DVec3::from_slice(&self.values));
                polygons.shading.iter_mut().for_each(|shading| self.shade(shading, element));
            }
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

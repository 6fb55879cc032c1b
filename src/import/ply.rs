//! PLY. Headers and binary records go through `ply-rs-bw`. Text records are read as `f64` whatever
//! type the header gives them, since survey software writes ten digits under `float`.

use glam::DVec3;
use ply_rs_bw::parser::{Parser, Reader};
use ply_rs_bw::ply::{
    ElementDef, Encoding, Header, Property, PropertyAccess, PropertyAccessResult, PropertyType,
    ScalarType,
};

use super::error::{Fault, Within, check_index, check_limit, check_present};
use super::file;
use super::polygons::Polygons;
use super::source::{Skipped, Source, strip_corners};
use crate::limits::MAX_PRIMITIVES;

const AXES: [&str; 3] = ["x", "y", "z"];
const CORNER_LISTS: [&str; 2] = ["vertex_indices", "vertex_index"];

pub(super) fn read(mut bytes: Vec<u8>) -> Result<Source, Fault> {
    if encoding_rs::Encoding::for_bom(&bytes).is_some() {
        bytes = file::text(&bytes).into_owned().into_bytes();
    }
    let (header, body) = split_header(&bytes).map_err(|fault| fault.at("header"))?;
    let count = |name| header.elements.get(name).map_or(0, |element| element.count);
    let (vertices, lines) = (count("vertex"), count("edge") as u64);
    if count("face") == 0 && count("tristrips") == 0 {
        let points = if lines == 0 { vertices as u64 } else { 0 };
        return Err(Skipped { points, lines }.into_fault());
    }
    let elements = || header.elements.values().filter(|element| element.count > 0);
    elements()
        .try_for_each(|element| check_properties(element).within("element", &element.name))?;
    let least = elements().map(|element| least_bytes(element, header.encoding));
    check_present(least.fold(0, u64::saturating_add), body.len() as u64, "bytes after the header")?;
    check_limit(count("face") as u64, MAX_PRIMITIVES, "faces")?;

    let text = file::text(if header.encoding == Encoding::Ascii { body } else { &[] });
    let (mut rows, mut rest) = (file::lines(&text), body);
    let parser = Parser::<Record>::new();
    let mut polygons = Polygons { skipped: Skipped { points: 0, lines }, ..Polygons::default() };
    for element in elements().filter(|element| !element.properties.is_empty()) {
        for number in 0..element.count {
            let record = match header.encoding {
                Encoding::Ascii => Record::from_text(rows.next().map(|(_, row)| row), element),
                Encoding::BinaryBigEndian => {
                    parser.read_big_endian_element(&mut rest, element).map_err(binary_fault)
                }
                Encoding::BinaryLittleEndian => {
                    parser.read_little_endian_element(&mut rest, element).map_err(binary_fault)
                }
            };
            let added = record.and_then(|r| r.add_to(&mut polygons, &element.name, vertices));
            added.within(&element.name, number)?;
        }
    }
    // Padding after the last record is common, and harmless. Another record would be lost.
    let is_record =
        |row: &str| row.trim_start().starts_with(|c: char| c.is_ascii_digit() || c == '-');
    let has_surplus = match header.encoding {
        Encoding::Ascii => rows.any(|(_, row)| is_record(row)),
        _ => rest.len() >= 4 && rest.iter().any(|byte| *byte != 0 && !byte.is_ascii_whitespace()),
    };
    if has_surplus {
        return Err(Fault::malformed("more records follow than the header counts"));
    }
    drop(rows);
    drop(text);
    drop(bytes);
    polygons.triangulate()
}

fn binary_fault(error: ply_rs_bw::parser::ParseError) -> Fault {
    match error.kind() {
        std::io::ErrorKind::UnexpectedEof => Fault::malformed("truncated: the file ends here"),
        _ => Fault::malformed(error),
    }
}

/// The parser is handed only declarations, as comments come in any encoding and some lack their
/// keyword. The names of properties lose the punctuation that it refuses.
fn split_header(bytes: &[u8]) -> Result<(Header, &[u8]), Fault> {
    if !bytes.trim_ascii_start().get(..3).is_some_and(|magic| magic.eq_ignore_ascii_case(b"ply")) {
        return Err(Fault::malformed("the file does not start with \"ply\""));
    }
    let mut declarations = String::from("ply\n");
    let mut offset = 0;
    let mut is_crlf = false;
    for line in bytes.split_inclusive(|&byte| byte == b'\n' || byte == b'\r') {
        offset += line.len();
        let text = file::text(line).to_lowercase();
        match text.split_whitespace().next() {
            Some("format") => {
                is_crlf = bytes[offset - 1..].starts_with(b"\r\n");
                declarations.extend([text.trim(), "\n"]);
            }
            Some("element") => declarations.extend([text.trim(), "\n"]),
            Some("property") => {
                let is_odd = |c: char| !c.is_ascii_alphanumeric() && !c.is_ascii_whitespace();
                declarations.extend([&text.trim().replace(is_odd, "_"), "\n"]);
            }
            Some("end_header") => {
                declarations.push_str("end_header\n");
                let mut reader = Reader::new(declarations.as_bytes());
                let header = Parser::<Record>::new().read_header(&mut reader).map_err(|error| {
                    let line = error.line().and_then(|n| declarations.lines().nth(n - 1));
                    line.map_or(Fault::malformed(&error), |line| {
                        Fault::malformed(format_args!("cannot read \"{line}\""))
                    })
                })?;
                offset += usize::from(is_crlf && bytes[offset - 1..].starts_with(b"\r\n"));
                return Ok((header, &bytes[offset..]));
            }
            _ => {}
        }
    }
    Err(Fault::malformed("truncated: there is no \"end_header\""))
}

fn check_properties(element: &ElementDef) -> Result<(), Fault> {
    let kind = |name: &&str| element.properties.get(*name).map(|property| &property.data_type);
    let is_scalar = |name| matches!(kind(name), Some(PropertyType::Scalar(_)));
    let is_list = |name| matches!(kind(name), Some(PropertyType::List(..)));
    match element.name.as_str() {
        "vertex" if !AXES.iter().all(is_scalar) => {
            Err(Fault::malformed("it needs the properties x, y and z"))
        }
        "face" | "tristrips" if !CORNER_LISTS.iter().any(is_list) => {
            Err(Fault::malformed("it needs the list property vertex_indices"))
        }
        _ => Ok(()),
    }
}

/// The size of an element's records if every list is empty and every number one digit.
fn least_bytes(element: &ElementDef, encoding: Encoding) -> u64 {
    let sizes = element.properties.values().map(|property| {
        let (PropertyType::Scalar(first) | PropertyType::List(first, _)) = &property.data_type;
        match first {
            _ if encoding == Encoding::Ascii => 1,
            ScalarType::Char | ScalarType::UChar => 1,
            ScalarType::Short | ScalarType::UShort => 2,
            ScalarType::Int | ScalarType::UInt | ScalarType::Float => 4,
            ScalarType::Double => 8,
        }
    });
    (element.count as u64).saturating_mul(sizes.sum())
}

/// What matters of one vertex, face or set of strips.
#[derive(Default)]
struct Record {
    position: DVec3,
    corners: Vec<f64>,
}

impl Record {
    fn from_text(row: Option<&str>, element: &ElementDef) -> Result<Self, Fault> {
        let row = row.ok_or_else(|| Fault::malformed("truncated: the file ends here"))?;
        let mut words = row.split_whitespace();
        let mut record = Self::default();
        for (name, property) in &element.properties {
            let first = words.next();
            let value = match property.data_type {
                // An unused value may be anything, such as a C library's spelling of NaN.
                PropertyType::Scalar(_) if first.is_some() && !AXES.contains(&&**name) => continue,
                PropertyType::Scalar(_) => Property::Double(file::number(first)?),
                PropertyType::List(..) => {
                    let items =
                        (0..whole(file::number(first)?)?).map(|_| file::number(words.next()));
                    Property::ListDouble(items.collect::<Result<_, _>>()?)
                }
            };
            record.set_property(name, value);
        }
        Ok(record)
    }

    fn add_to(self, polygons: &mut Polygons, element: &str, vertices: usize) -> Result<(), Fault> {
        let mut add_face = |corners: &[f64]| {
            polygons.sizes.push(corners.len() as u32);
            corners.iter().try_for_each(|&corner| {
                polygons.corners.push(check_index(whole(corner)?, vertices, "vertices")?);
                Ok::<_, Fault>(())
            })
        };
        match element {
            "vertex" => polygons.positions.push(self.position),
            "face" => add_face(&self.corners)?,
            "tristrips" => {
                for strip in self.corners.split(|&corner| corner == -1.0) {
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

impl PropertyAccess for Record {
    fn new() -> Self {
        Self::default()
    }

    fn set_property(&mut self, name: &str, property: Property) -> PropertyAccessResult {
        fn widen(list: Vec<impl Into<f64>>) -> Vec<f64> {
            list.into_iter().map(Into::into).collect()
        }
        if let Some(axis) = AXES.iter().position(|&axis| axis == name) {
            self.position[axis] = match property {
                Property::Int(value) => value.into(),
                Property::UInt(value) => value.into(),
                Property::Double(value) => value,
                narrow => narrow.to_f32_lossy().unwrap_or_default().into(),
            };
        } else if CORNER_LISTS.contains(&name) {
            self.corners = match property {
                Property::ListChar(list) => widen(list),
                Property::ListUChar(list) => widen(list),
                Property::ListShort(list) => widen(list),
                Property::ListUShort(list) => widen(list),
                Property::ListInt(list) => widen(list),
                Property::ListUInt(list) => widen(list),
                Property::ListFloat(list) => widen(list),
                Property::ListDouble(list) => list,
                _ => return PropertyAccessResult::Ignored,
            };
        }
        PropertyAccessResult::Set
    }
}

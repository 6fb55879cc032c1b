//! STL. Text is read as `f64`, and may hold several solids.

use glam::{DVec3, Vec3};

use super::error::{Fault, Within, check_limit, check_present};
use super::file;
use super::welder::Welder;
use crate::limits::MAX_PRIMITIVES;
use crate::model::precise::{PreciseModel, Skipped};

const TITLE_BYTES: usize = 80;
const HEADER_BYTES: usize = TITLE_BYTES + 4;
const FACET_BYTES: u64 = 50;

/// How much of a text may be comments, before its first solid.
const OPENING_BYTES: usize = 1 << 16;

pub(super) fn read(bytes: Vec<u8>) -> Result<PreciseModel, Fault> {
    // Binary titles often start with "solid" too. But the last byte of any count within the limit
    // is a control character that text does not hold.
    let title = file::text(&bytes[..bytes.len().min(HEADER_BYTES)]);
    let opening = file::text(&bytes[..bytes.len().min(OPENING_BYTES)]);
    let is_text = !title.contains(['\0', '\x01', '\x02'])
        && file::lines(&opening).any(|(_, line)| opens_solid(line));
    let mesh = if is_text { read_text(&file::text(&bytes)) } else { read_binary(&bytes) }?;
    let (positions, triangles) = mesh.finish();
    Ok(PreciseModel::single(positions, triangles, Skipped::default()))
}

fn opens_solid(line: &str) -> bool {
    line.get(..5).is_some_and(|start| start.eq_ignore_ascii_case("solid"))
}

fn read_binary(bytes: &[u8]) -> Result<Welder, Fault> {
    let size = bytes.len() as u64;
    check_present(HEADER_BYTES as u64, size, "bytes").map_err(|f| f.at("binary STL header"))?;
    let count = u32::from_le(bytemuck::pod_read_unaligned(&bytes[TITLE_BYTES..HEADER_BYTES]));
    let (count, body) = (u64::from(count), size - HEADER_BYTES as u64);
    let held = body / FACET_BYTES;
    check_present(count, held, "binary STL triangles")?;
    check_limit(count, MAX_PRIMITIVES, "triangles")?;
    if held > count && body.is_multiple_of(FACET_BYTES) {
        let message = format_args!("the header counts {count} triangles, but {held} follow it");
        return Err(Fault::malformed(message));
    }
    let mut mesh = Welder::with_capacity(count as usize);
    let facets = &bytes[HEADER_BYTES..].as_chunks::<{ FACET_BYTES as usize }>().0[..count as usize];
    // A facet has a normal, three corners, and two spare bytes.
    let corners = |facet: &[u8; FACET_BYTES as usize]| {
        let corners: [[[u8; 4]; 3]; 3] = bytemuck::pod_read_unaligned(&facet[12..48]);
        corners.map(|corner| Vec3::from(corner.map(f32::from_le_bytes)).as_dvec3())
    };
    facets.iter().for_each(|facet| mesh.push(corners(facet)));
    Ok(mesh)
}

fn read_text(text: &str) -> Result<Welder, Fault> {
    let mut mesh = Welder::with_capacity(0);
    let mut facet = Vec::new();
    let mut in_solid = false;
    let mut read_line = |line: &str| {
        let mut words = line.split_whitespace();
        while let Some(word) = words.next() {
            let is = |keyword| word.eq_ignore_ascii_case(keyword);
            if is("vertex") {
                let mut next = || file::number(words.next());
                facet.push(DVec3::new(next()?, next()?, next()?));
                in_solid = true;
            } else if is("endfacet") || (is("endsolid") && !facet.is_empty()) {
                let count = facet.len();
                let wrong = |_| Fault::malformed(format!("the facet has {count} vertices, not 3"));
                mesh.push(facet.as_slice().try_into().map_err(wrong)?);
                facet.clear();
                check_limit(mesh.count() as u64, MAX_PRIMITIVES, "triangles")?;
            } else if is("solid") || is("endsolid") {
                // A name follows, to the end of the line unless the whole file is on one.
                in_solid = is("solid");
                let starts_facet = |mut words: std::str::SplitWhitespace| {
                    ["facet", "normal"]
                        .iter()
                        .all(|key| words.next().is_some_and(|w| w.eq_ignore_ascii_case(key)))
                };
                while !starts_facet(words.clone()) && words.next().is_some() {}
            }
        }
        Ok(())
    };
    let mut lines = file::lines(text).skip_while(|(_, line)| !opens_solid(line));
    lines.try_for_each(|(number, line)| read_line(line).within("line", number))?;
    if in_solid {
        return Err(Fault::malformed("truncated: the text ends before \"endsolid\""));
    }
    Ok(mesh)
}

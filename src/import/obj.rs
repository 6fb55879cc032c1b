//! Wavefront OBJ, through `tobj`.
//!
//! `tobj` is handed only positions and faces, one statement at a time. So a fault in a normal or a
//! material does no harm, polylines do not turn into faces, and an error has a line number.

use std::borrow::Cow;
use std::io::{self, BufReader, Read};

use glam::DVec3;
use tobj::LoadError;

use super::error::{Cause, Fault};
use super::file;
use super::polygons::Polygons;
use super::source::{Skipped, Source};

/// A line number and what is written there.
type Statement<'a> = (usize, Cow<'a, str>);

pub(super) fn read(bytes: Vec<u8>) -> Result<Source, Fault> {
    let (mesh, skipped) = parse(&file::text(&bytes))?;
    drop(bytes);
    let positions = mesh.positions.chunks_exact(3).map(DVec3::from_slice).collect();
    let mut sizes = mesh.face_arities;
    if sizes.is_empty() {
        sizes = vec![3; mesh.indices.len() / 3];
    }
    Polygons { positions, corners: mesh.indices, sizes, skipped }.triangulate()
}

fn parse(text: &str) -> Result<(tobj::Mesh, Skipped), Fault> {
    let mut geometry = Geometry {
        statements: statements(text),
        current: Statement::default(),
        pending: io::Cursor::default(),
        vertices: 0,
        skipped: Skipped::default(),
    };
    let options = tobj::LoadOptions::default();
    let no_materials = |_: &_| Err(LoadError::OpenFileFailed);
    let loaded = tobj::load_obj_buf(&mut BufReader::new(&mut geometry), &options, no_materials);
    let Geometry { current: (line, statement), vertices, mut skipped, .. } = geometry;
    let (mut models, _) = loaded.map_err(|error| {
        let expected = match error {
            LoadError::FaceVertexOutOfBounds => return find_bad_index(text, vertices),
            LoadError::PositionParseError => "three numbers such as -1.5",
            _ => "whole vertex numbers",
        };
        Fault::malformed(format_args!("expected {expected} in \"{statement}\""))
            .at(format_args!("line {line}"))
    })?;
    let mesh = models.pop().map(|model| model.mesh).unwrap_or_default();
    if mesh.indices.is_empty() && skipped == Skipped::default() {
        skipped.points = vertices as u64;
    }
    Ok((mesh, skipped))
}

/// The lines without their comments, joined where they end in a backslash.
fn statements(text: &str) -> impl Iterator<Item = Statement<'_>> {
    let mut lines = file::lines(text)
        .map(|(number, line)| (number, line.split('#').next().unwrap_or(line).trim_end()));
    std::iter::from_fn(move || {
        let (number, line) = lines.next()?;
        let mut statement = Cow::Borrowed(line);
        // A name or a Windows path can end in a backslash too.
        let is_geometry = || matches!(line.split_whitespace().next(), Some("v" | "f" | "l" | "p"));
        while statement.ends_with('\\') && is_geometry() {
            let joined = statement.to_mut();
            joined.pop();
            joined.extend([" ", lines.next().map_or("", |(_, line)| line)]);
        }
        Some((number, statement))
    })
}

/// The position's index in a corner such as `7/2/5`.
fn position_index(corner: &str) -> &str {
    corner.split('/').next().filter(|index| !index.is_empty()).unwrap_or("?")
}

/// The text that `tobj` sees. No read goes past the end of `current`.
struct Geometry<'a, S> {
    statements: S,
    current: Statement<'a>,
    pending: io::Cursor<String>,
    vertices: usize,
    skipped: Skipped,
}

impl<'a, S: Iterator<Item = Statement<'a>>> Read for Geometry<'a, S> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        while self.pending.position() == self.pending.get_ref().len() as u64 {
            let Some(statement) = self.statements.next() else { break };
            self.current = statement;
            self.pending.set_position(0);
            let line = self.pending.get_mut();
            line.clear();
            let mut words = self.current.1.split_whitespace();
            match words.next() {
                Some("v") => {
                    self.vertices += 1;
                    line.push('v');
                    words.take(3).for_each(|word| line.extend([" ", word]));
                }
                Some("f") => {
                    line.push('f');
                    words.for_each(|word| line.extend([" ", position_index(word)]));
                }
                Some("l") => self.skipped.lines += words.skip(1).count() as u64,
                Some("p") => self.skipped.points += words.count() as u64,
                _ => {}
            }
            if !line.is_empty() {
                line.push('\n');
            }
        }
        self.pending.read(buffer)
    }
}

/// `tobj` checks indices at the end, and does not say which one is wrong.
fn find_bad_index(text: &str, vertices: usize) -> Fault {
    let mut so_far = 0;
    for (line, statement) in statements(text) {
        let mut words = statement.split_whitespace();
        match words.next() {
            Some("v") => so_far += 1,
            Some("f") => {
                for index in words.filter_map(|word| position_index(word).parse::<i64>().ok()) {
                    let count = if index < 0 { so_far } else { vertices };
                    if !(1..=count as u64).contains(&index.unsigned_abs()) {
                        let list = "vertices, which are numbered from 1";
                        return Fault::from(Cause::OutOfRange { index, count, list })
                            .at(format_args!("line {line}"));
                    }
                }
            }
            _ => {}
        }
    }
    Fault::malformed(LoadError::FaceVertexOutOfBounds)
}

//! Wavefront OBJ. Only a fault in a position or a face stops the reading.

mod looks;

use std::borrow::Cow;
use std::collections::HashMap;

use glam::DVec3;
use looks::{Look, Looks};

use super::error::{Cause, Fault, Within};
use super::file::{self, Fetch};
use super::polygons::Polygons;
use crate::model::Model;
use crate::model::precise::{PreciseModel, Skipped};

/// A line number and what is written there.
type Statement<'a> = (usize, Cow<'a, str>);

/// With `beside`, which gives the material files, the shading is read too.
pub(super) fn read(bytes: Vec<u8>, beside: Option<Fetch>) -> Result<PreciseModel, Fault> {
    let (mut reader, mut looks) = (Reader::default(), beside.map(|_| Looks::default()));
    for (line, statement) in statements(&file::text(&bytes)) {
        reader.statement(line, &statement).within("line", line)?;
        looks.iter_mut().for_each(|looks| looks.statement(&statement));
    }
    drop(bytes);
    let (mut polygons, vertices) = reader.finish(looks.as_ref().map(|looks| &looks.corners[..]))?;
    let mut rest = Model::default();
    polygons.shading =
        looks.zip(beside).map(|(looks, beside)| looks.shading(&vertices, beside, &mut rest));
    Ok(PreciseModel { rest, ..polygons.triangulate()? })
}

#[derive(Default)]
struct Reader {
    polygons: Polygons,
    /// A face may name a vertex that comes later. These are the indices that did so and were the
    /// highest so far, with their lines.
    ahead: Vec<(i64, usize)>,
    /// The first index that no later vertex can make right, with its line and the vertices so far.
    wrong: Option<(i64, usize, usize)>,
}

impl Reader {
    fn statement(&mut self, line: usize, statement: &str) -> Result<(), Fault> {
        let expected = |what| Fault::malformed(format_args!("expected {what} in \"{statement}\""));
        let mut words = statement.split_whitespace();
        match words.next() {
            Some("v") => {
                let mut next = || {
                    words
                        .next()
                        .and_then(|word| word.parse().ok())
                        .ok_or_else(|| expected("three numbers such as -1.5"))
                };
                self.polygons.positions.push(DVec3::new(next()?, next()?, next()?));
            }
            Some("f") => {
                let first = self.polygons.corners.len();
                for corner in words {
                    // A corner such as `7/2/5` opens with its position's index.
                    let index = corner.split('/').next().and_then(|index| index.parse().ok());
                    self.corner(index.ok_or_else(|| expected("whole vertex numbers"))?, line);
                }
                self.polygons.sizes.push((self.polygons.corners.len() - first) as u32);
            }
            Some("l") => self.polygons.skipped.lines += words.skip(1).count() as u64,
            Some("p") => self.polygons.skipped.points += words.count() as u64,
            _ => {}
        }
        Ok(())
    }

    /// A negative index counts back from the last vertex so far.
    fn corner(&mut self, index: i64, line: usize) {
        let count = self.polygons.positions.len();
        if index > self.ahead.last().map_or(0, |last| last.0).max(count as i64) {
            self.ahead.push((index, line));
        }
        let place = if index < 0 { count as i64 + index } else { index - 1 };
        self.wrong = self.wrong.or((place < 0).then_some((index, line, count)));
        self.polygons.corners.push(place as u32);
    }

    /// The faces, with only the vertices that they use, in the order of first use. Given the look
    /// of each corner, it also tells each vertex's position in the file and its look.
    fn finish(self, looks: Option<&[Look]>) -> Result<(Polygons, Vec<(u32, Look)>), Fault> {
        let Self { mut polygons, ahead, wrong } = self;
        let all = std::mem::take(&mut polygons.positions);
        let past = ahead
            .iter()
            .find(|(index, _)| *index > all.len() as i64)
            .map(|&(index, line)| (index, line, all.len()));
        if let Some((index, line, count)) =
            past.into_iter().chain(wrong).min_by_key(|(_, line, _)| *line)
        {
            let list = "vertices, which are numbered from 1";
            return Err(Cause::OutOfRange { index, count, list }.into()).within("line", line);
        }
        let (mut places, mut split, mut vertices) =
            (vec![None; all.len()], HashMap::new(), Vec::new());
        for (number, corner) in polygons.corners.iter_mut().enumerate() {
            let vertex = looks.map(|looks| (*corner, looks[number]));
            let place = vertex
                .map_or(&mut places[*corner as usize], |vertex| split.entry(vertex).or_default());
            *corner = *place.get_or_insert_with(|| {
                vertices.extend(vertex);
                polygons.positions.push(all[*corner as usize]);
                polygons.positions.len() as u32 - 1
            });
        }
        if polygons.corners.is_empty() && polygons.skipped == Skipped::default() {
            polygons.skipped.points = all.len() as u64;
        }
        Ok((polygons, vertices))
    }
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

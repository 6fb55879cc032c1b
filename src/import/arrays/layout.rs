//! Which columns of a table of text hold what is wanted, and the reading of their cells.

use super::columns::{self, Wanted};
use super::csv::number;
use crate::import::error::Fault;

/// Which cells of a row are read.
pub(super) struct Layout {
    /// For each number of the array's row: its column, if it has one, and what an empty cell means.
    pub sources: Vec<(Option<usize>, Option<f64>)>,
    /// Each row has this many cells, and perhaps empty ones after them.
    columns: usize,
}

impl Layout {
    /// `header` is the rows before `first`.
    pub fn new(header: &[Vec<String>], first: &[&str], wanted: Wanted) -> Result<Self, Fault> {
        let end = |cells: &[&str]| {
            cells.iter().rposition(|cell| !cell.is_empty()).map_or(0, |last| last + 1)
        };
        let default = |place: usize| [0.0, f64::INFINITY].get(place.wrapping_sub(6)).copied();
        let places =
            |titles: &[String]| Vec::from_iter(titles.iter().map(|title| columns::place(title)));
        // Directions in a file of their own may be called x, y and z.
        let choices = [Some(wanted.places()), (wanted == Wanted::Directions).then_some(0..3)];
        for (titles, needed) in header
            .iter()
            .rev()
            .flat_map(|titles| choices.iter().flatten().map(move |needed| (titles, needed.clone())))
        {
            let places = places(titles);
            if needed
                .clone()
                .all(|place| places.iter().filter(|&&named| named == Some(place)).count() == 1)
            {
                let read = if wanted == Wanted::Rays { 0..8 } else { needed };
                let sources = read
                    .map(|place| {
                        (places.iter().position(|&named| named == Some(place)), default(place))
                    })
                    .collect();
                return Ok(Self {
                    sources,
                    columns: end(&Vec::from_iter(titles.iter().map(String::as_str))),
                });
            }
        }

        let titles = header.last().filter(|titles| {
            titles.iter().filter(|title| !title.is_empty()).count() >= 6
                || titles.len() == first.len()
        });
        let titles = titles
            .filter(|titles| titles.last().is_some_and(|title| !title.is_empty()))
            .map_or(&[][..], Vec::as_slice);
        // Empty columns at the left are a margin, and one with no title among others that have one is an index.
        let untitled = titles.iter().take_while(|title| title.is_empty()).count();
        let start = first
            .iter()
            .take_while(|cell| cell.is_empty())
            .count()
            .max(untitled.min(end(first).saturating_sub(1)));
        // The columns are taken in order, unless their titles speak against that.
        let (named, is_known) = (places(titles), places(titles).iter().any(Option::is_some));
        let is_repeated = |column: usize| column >= 3 && named[column - 3] == named[column];
        for (place, column) in (wanted.places().start..).zip(start..titles.len()) {
            let fits = named[column].map_or(!is_known || place < 6, |named| {
                named == place || (named < 3 && named + 3 == place && is_repeated(column))
            });
            if !fits || columns::is_end_point(&titles[column]) {
                let names =
                    "ox, oy, oz for the origin, dx, dy, dz for the direction, and tmin and tmax";
                return Err(Fault::malformed(format_args!(
                    "the column \"{}\" is out of order or not understood: name the columns {names}",
                    titles[column]
                )));
            }
        }
        let sources = (0..)
            .zip(start..end(first))
            .map(|(place, column)| (Some(column), default(place)))
            .collect();
        Ok(Self {
            sources,
            columns: if titles.is_empty() { end(first) } else { titles.len().min(end(first)) },
        })
    }

    pub fn read(
        &self,
        cells: &[&str],
        marks: &mut Marks,
        values: &mut Vec<f64>,
    ) -> Result<(), Fault> {
        let hint = "; with decimal commas, separate the cells by semicolons";
        if cells.len() < self.columns
            || cells.iter().skip(self.columns).any(|cell| !cell.is_empty())
        {
            return Err(Fault::malformed(format_args!(
                "it has {} cells, not {}{hint}",
                cells.len(),
                self.columns
            )));
        }
        for &(column, default) in &self.sources {
            let Some(cell) =
                column.and_then(|column| cells.get(column)).filter(|cell| !cell.is_empty())
            else {
                let empty = || {
                    Fault::malformed(format_args!(
                        "column {} has no number",
                        column.unwrap_or_default() + 1
                    ))
                };
                values.push(default.ok_or_else(empty)?);
                continue;
            };
            let wrong = || {
                Fault::malformed(format_args!(
                    "\"{cell}\" is not a plain number, with no unit and no thousands separator"
                ))
            };
            values.push(number(cell).ok_or_else(wrong)?);
            marks.note(cell);
        }
        Ok(())
    }
}

/// For the point and for the comma: a cell that has it, and whether in any it cannot be a thousands separator.
#[derive(Default)]
pub(super) struct Marks([Option<(String, bool)>; 2]);

impl Marks {
    fn note(&mut self, cell: &str) {
        for (seen, mark) in
            self.0.iter_mut().zip(['.', ',']).filter(|(seen, _)| !matches!(seen, Some((_, true))))
        {
            if let Some((whole, rest)) =
                cell.trim_start_matches(['-', '+', '\u{2212}']).split_once(mark)
            {
                let may_group = (1..=3).contains(&whole.len())
                    && !whole.starts_with('0')
                    && rest.len() == 3
                    && rest.bytes().all(|byte| byte.is_ascii_digit());
                *seen = Some((cell.to_owned(), !may_group));
            }
        }
    }

    pub fn check(&self, delimiter: u8) -> Result<(), Fault> {
        let remedy = "save the numbers without thousands separators";
        let unsure = |cell| {
            Fault::malformed(format_args!(
                "the mark in \"{cell}\" may be a decimal mark or a thousands separator: {remedy}, or with another number of decimals"
            ))
        };
        match &self.0 {
            [Some((point, _)), Some((comma, _))] => Err(Fault::malformed(format_args!(
                "\"{point}\" has a point and \"{comma}\" a comma, so one may separate thousands: {remedy}"
            ))),
            [None, Some((cell, false))] => Err(unsure(cell)),
            [Some((cell, false)), None] if delimiter == b';' => Err(unsure(cell)),
            _ => Ok(()),
        }
    }
}

//! Reads a table of numbers as spreadsheets and scripts save it.

use csv::{ReaderBuilder, StringRecord};

use super::array::Array;
use super::columns;
use crate::import::error::{Fault, Within};
use crate::import::file;

/// A row with fewer numbers than this, before the first with more, is a title or the header.
const FEWEST_NUMBERS: usize = 3;

/// An array of shape (rows, columns). If the header names the parts of a ray, they are put in order, and
/// other columns are left out.
pub(super) fn read(bytes: &[u8]) -> Result<Array, Fault> {
    let text = file::text(bytes);
    let last = file::lines(&text)
        .map(|(_, line)| line)
        .filter(|line| {
            !line.starts_with('#')
                && line
                    .split(|c: char| !c.is_ascii_digit())
                    .filter(|digits| !digits.is_empty())
                    .nth(FEWEST_NUMBERS - 1)
                    .is_some()
        })
        .last();
    let delimiter =
        delimiter(last.ok_or_else(|| Fault::malformed("no row has three or more numbers"))?);
    let mut reader = ReaderBuilder::new()
        .has_headers(false)
        .flexible(true)
        .delimiter(delimiter)
        .from_reader(text.as_bytes());

    let (mut record, mut header, mut layout) = (StringRecord::new(), Vec::new(), None);
    let (mut values, mut marks) = (Vec::new(), Marks::default());
    let mut lines = Lines { text: text.as_bytes(), offset: 0, line: 1 };
    while reader.read_record(&mut record).map_err(Fault::malformed)? {
        let line = lines.at(record.position().map_or(0, |position| position.byte() as usize));
        let cells = record
            .iter()
            .map(|cell| cell.trim_matches(|c: char| c.is_whitespace() || c == '\0' || c == '\x1a'));
        let cells: Vec<_> = cells.filter(|cell| delimiter != b' ' || !cell.is_empty()).collect();
        let is_comment = cells.first().is_some_and(|cell| cell.starts_with('#'));
        if cells.iter().all(|cell| cell.is_empty()) || (is_comment && layout.is_some()) {
            continue;
        }
        if layout.is_none() && (is_comment || is_header(&cells).within("line", line)?) {
            let titles = cells
                .iter()
                .filter(|&&cell| delimiter != b' ' || cell != "#")
                .map(|&cell| cell.to_owned());
            header.push(titles.collect::<Vec<_>>());
            continue;
        }
        let layout = match &layout {
            Some(layout) => layout,
            None => layout.insert(Layout::new(&header, &cells).within("line", line)?),
        };
        layout.read(&cells, &mut marks, &mut values).within("line", line)?;
    }
    marks.check(delimiter)?;
    let width = layout.ok_or_else(|| Fault::malformed("no row has three or more numbers: a number may have only digits, a sign, a decimal mark and an exponent"))?.sources.len();
    Ok(Array::of(vec![(values.len() / width) as u64, width as u64], values))
}

/// That of a row of numbers.
fn delimiter(row: &str) -> u8 {
    let has_words =
        |cell: &str| cell.split_whitespace().filter(|word| number(word).is_some()).nth(1).is_some();
    match [';', '\t', '|'].into_iter().find(|&mark| row.contains(mark)) {
        Some(mark) => mark as u8,
        None if row.contains(',') && !row.split(',').any(has_words) => b',',
        None => b' ',
    }
}

/// Counts lines, however they end, up to offsets that only grow.
struct Lines<'a> {
    text: &'a [u8],
    offset: usize,
    line: usize,
}

impl Lines<'_> {
    fn at(&mut self, offset: usize) -> usize {
        // A record's offset is that of the empty lines before it.
        while let Some(&byte) =
            self.text.get(self.offset).filter(|byte| self.offset < offset || b"\r\n".contains(byte))
        {
            self.offset += 1;
            self.line += usize::from(
                byte == b'\n' || (byte == b'\r' && self.text.get(self.offset) != Some(&b'\n')),
            );
        }
        self.line
    }
}

fn number(cell: &str) -> Option<f64> {
    cell.parse().or_else(|_| cell.replace(',', ".").replace('\u{2212}', "-").parse()).ok()
}

fn is_header(cells: &[&str]) -> Result<bool, Fault> {
    // These are the titles that pandas gives to columns that have none.
    let counts = |cells: &[&str]| {
        cells.len() >= FEWEST_NUMBERS && (0..).zip(cells).all(|(n, cell)| *cell == n.to_string())
    };
    if cells.len() >= 6 && counts(cells) {
        return Err(Fault::malformed(
            "0, 1, 2 and so on may be a ray or the columns' titles: give the columns names, or remove that row",
        ));
    }
    let has_digits = |cell: &&&str| {
        cell.starts_with(|c: char| c.is_ascii_digit() || "+-.\u{2212}".contains(c))
            || number(cell).is_some()
    };
    Ok((cells[0].is_empty() && counts(&cells[1..]))
        || cells.iter().filter(has_digits).count() < FEWEST_NUMBERS)
}

/// Which cells of a row are read.
struct Layout {
    /// For each number of the array's row: its column, if it has one, and what an empty cell means.
    sources: Vec<(Option<usize>, Option<f64>)>,
    /// Each row has this many cells, and perhaps empty ones after them.
    columns: usize,
}

impl Layout {
    /// `header` is the rows before `first`.
    fn new(header: &[Vec<String>], first: &[&str]) -> Result<Self, Fault> {
        let end = |cells: &[&str]| {
            cells.iter().rposition(|cell| !cell.is_empty()).map_or(0, |last| last + 1)
        };
        let default = |place: usize| [0.0, f64::INFINITY].get(place.wrapping_sub(6)).copied();
        for titles in header.iter().rev() {
            let places: Vec<_> = titles.iter().map(|title| columns::place(title)).collect();
            let column = |place| places.iter().position(|&named| named == Some(place));
            let is_once = |place| places.iter().filter(|&&named| named == Some(place)).count() == 1;
            if (0..6).all(is_once) {
                let sources = (0..8).map(|place| (column(place), default(place))).collect();
                return Ok(Self {
                    sources,
                    columns: end(&Vec::from_iter(titles.iter().map(String::as_str))),
                });
            }
            if let Some(place) = [6, 7]
                .into_iter()
                .find(|&place| column(place).is_some_and(|column| column + 8 != end(first) + place))
            {
                let title = &titles[column(place).unwrap_or_default()];
                return Err(Fault::malformed(format_args!(
                    "the column \"{title}\" is out of order, and the others are not named ox, oy, oz, dx, dy and dz"
                )));
            }
        }
        // Empty columns at the left are a margin, and one with no title among others that have one is an index.
        let titles = header.last().filter(|titles| {
            titles.iter().filter(|title| !title.is_empty()).count() >= 6
                || titles.len() == first.len()
        });
        let titles = titles.filter(|titles| titles.last().is_some_and(|title| !title.is_empty()));
        let untitled =
            titles.map_or(0, |titles| titles.iter().take_while(|title| title.is_empty()).count());
        let start = first
            .iter()
            .take_while(|cell| cell.is_empty())
            .count()
            .max(untitled.min(end(first).saturating_sub(1)));
        let sources = (0..)
            .zip(start..end(first))
            .map(|(place, column)| (Some(column), default(place)))
            .collect();
        Ok(Self { sources, columns: titles.map_or(usize::MAX, Vec::len).min(end(first)) })
    }

    fn read(&self, cells: &[&str], marks: &mut Marks, values: &mut Vec<f64>) -> Result<(), Fault> {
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
struct Marks([Option<(String, bool)>; 2]);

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

    fn check(&self, delimiter: u8) -> Result<(), Fault> {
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

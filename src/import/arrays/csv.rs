//! Reads a table of numbers as spreadsheets and scripts save it.

use csv::{ReaderBuilder, StringRecord};

use super::array::Array;
use super::columns::Wanted;
use super::layout::{Layout, Marks};
use crate::import::error::{Fault, Within};
use crate::import::file;

/// So many of the last lines tell which mark separates the cells.
const TELLING_LINES: usize = 32;

/// An array of shape (rows, columns). If the header names what is wanted, that is put in order, and
/// other columns are left out.
pub(super) fn read(bytes: &[u8], wanted: Wanted) -> Result<Array, Fault> {
    let text = file::text(bytes);
    let delimiter = delimiter(&text);
    let mut reader = reader(&text, delimiter);
    let (mut record, mut header, mut layout) = (StringRecord::new(), Vec::new(), None);
    let (mut values, mut marks) = (Vec::new(), Marks::default());
    let mut lines = Lines { text: text.as_bytes(), offset: 0, line: 1 };
    while reader.read_record(&mut record).map_err(Fault::malformed)? {
        let line = lines.at(record.position().map_or(0, |position| position.byte() as usize));
        let cells = record
            .iter()
            .map(|cell| cell.trim_matches(|c: char| c.is_whitespace() || c == '\0' || c == '\x1a'));
        let cells: Vec<_> = cells.filter(|cell| delimiter != b' ' || !cell.is_empty()).collect();
        let is_comment =
            cells.first().and_then(|cell| cell.strip_prefix('#')).is_some_and(|rest| {
                rest.starts_with(' ') || cells.len() == 1 || (rest.is_empty() && delimiter == b' ')
            });
        if cells.iter().all(|cell| cell.is_empty()) || (is_comment && layout.is_some()) {
            continue;
        }
        if layout.is_none() && (is_comment || is_header(&cells, wanted).within("line", line)?) {
            // A script's header need not have the delimiter of its numbers.
            let words = match cells[..] {
                [only] | ["#", only] => {
                    only.split([' ', ',', ';', '\t']).filter(|word| !word.is_empty()).collect()
                }
                _ => cells,
            };
            header.push(
                words
                    .into_iter()
                    .filter(|&word| word != "#")
                    .map(str::to_owned)
                    .collect::<Vec<_>>(),
            );
            continue;
        }
        let layout = match &layout {
            Some(layout) => layout,
            None => layout.insert(Layout::new(&header, &cells, wanted).within("line", line)?),
        };
        layout.read(&cells, &mut marks, &mut values).within("line", line)?;
    }
    marks.check(delimiter)?;
    let width = layout.ok_or_else(|| Fault::malformed("no row has three or more numbers: a number may have only digits, a sign, a decimal mark and an exponent"))?.sources.len();
    Ok(Array::of(vec![(values.len() / width) as u64, width as u64], values))
}

fn reader(text: &str, delimiter: u8) -> csv::Reader<&[u8]> {
    ReaderBuilder::new()
        .has_headers(false)
        .flexible(true)
        .delimiter(delimiter)
        .from_reader(text.as_bytes())
}

/// The one under which the most cells are numbers.
fn delimiter(text: &str) -> u8 {
    let is_telling = |line: &&str| line.contains(|c: char| c.is_ascii_digit());
    let end =
        Vec::from_iter(text.rsplit(['\r', '\n']).filter(is_telling).take(TELLING_LINES)).join("\n");
    let numbers = |&delimiter: &u8| {
        let rows = reader(&end, delimiter).into_records().flatten();
        rows.map(|row| row.iter().filter_map(|cell| number(cell.trim())).count()).sum::<usize>()
    };
    // The last wins a tie.
    b" ,|\t;".iter().copied().max_by_key(numbers).unwrap_or(b',')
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

pub(super) fn number(cell: &str) -> Option<f64> {
    cell.parse().or_else(|_| cell.replace(',', ".").replace('\u{2212}', "-").parse()).ok()
}

/// Whether a row before the first row of numbers is a title or the header. A row of numbers with a fault in it is not.
fn is_header(cells: &[&str], wanted: Wanted) -> Result<bool, Fault> {
    let needed = wanted.places().len();
    // These are the titles that pandas gives to columns that have none.
    let counts = |cells: &[&str]| {
        cells.len() >= needed && (0..).zip(cells).all(|(n, cell)| *cell == n.to_string())
    };
    if counts(cells) {
        return Err(Fault::malformed(
            "0, 1, 2 and so on may be numbers or the columns' titles: give the columns names, or remove that row",
        ));
    }
    let is_spreadsheet_error =
        |cell: &str| cell.starts_with('#') && (cell.ends_with(['!', '?']) || cell == "#N/A");
    let filled = cells.iter().filter(|cell| !cell.is_empty());
    let numbers =
        filled.clone().filter(|cell| number(cell).is_some() || is_spreadsheet_error(cell)).count();
    let is_data = (filled.clone().count() >= needed && 3 * numbers >= needed.max(4))
        || (numbers >= 3 && numbers == filled.count());
    Ok(!is_data || (cells[0].is_empty() && counts(&cells[1..])))
}

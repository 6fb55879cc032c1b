//! Reads an array that is stored in Fortran order as if it were in C order, a window at a time.
//!
//! A window is a range along one axis, with the axes before it fixed and those after it whole. In
//! the file it is a set of lines along that axis, which are visited from front to back.

use std::io::{self, Cursor, Read, Seek};

const WINDOW_BYTES: u64 = 32 << 20;

/// Elements of a line are fetched together if they are at most this far apart.
const MAX_GAP_BYTES: u64 = 4096;

/// The most bytes fetched at once.
const SPAN_BYTES: u64 = 256 << 10;

#[derive(Debug)]
pub(super) struct Transposer<R> {
    source: R,
    /// Where `source` stands, in bytes from the first element.
    position: u64,
    shape: Vec<u64>,
    /// 1, 2, 4 or 8.
    element_bytes: usize,
    /// The first element, in C order, that has not been in a window.
    next: u64,
    window: Cursor<Vec<u8>>,
}

impl<R: Read + Seek> Transposer<R> {
    /// `source` stands at the first element, and holds all of them.
    pub fn new(source: R, shape: &[u64], element_bytes: usize) -> Self {
        let shape = shape.to_vec();
        Self { source, position: 0, shape, element_bytes, next: 0, window: Cursor::default() }
    }

    fn fill<const N: usize>(&mut self) -> io::Result<()> {
        let shape = &self.shape;
        let capacity = WINDOW_BYTES / N as u64;
        let elements = |axes: &[u64]| axes.iter().product::<u64>();
        let axis = (1..shape.len()).take_while(|&i| elements(&shape[i..]) > capacity).count();
        let (before, size, after) = (&shape[..axis], shape[axis], &shape[axis + 1..]);
        let (stride, lines) = (elements(before), elements(after));
        let start = self.next / lines % size;
        let length = (capacity / lines).min(size - start);
        let first = reverse_axes(self.next / lines / size, before.iter().rev()) + start * stride;
        let stride_bytes = stride * N as u64;
        let batch = if stride_bytes > MAX_GAP_BYTES { 1 } else { SPAN_BYTES / stride_bytes };

        self.window.set_position(0);
        self.window.get_mut().resize((length * lines) as usize * N, 0);
        let window = self.window.get_mut().as_chunks_mut::<N>().0;
        let mut span = Vec::new();
        for line in 0..lines {
            let place = reverse_axes(line, after.iter());
            for done in (0..length).step_by(batch as usize) {
                let offset = (first + (line * size + done) * stride) * N as u64;
                span.resize(((batch.min(length - done) - 1) * stride + 1) as usize, [0; N]);
                self.source.seek_relative(offset as i64 - self.position as i64)?;
                self.source.read_exact(span.as_flattened_mut())?;
                self.position = offset + (span.len() * N) as u64;
                let targets = window[(done * lines + place) as usize..].iter_mut();
                let elements = span.iter().step_by(stride as usize);
                targets.step_by(lines as usize).zip(elements).for_each(|(to, from)| *to = *from);
            }
        }
        self.next += length * lines;
        Ok(())
    }
}

/// Takes an index in which the first of `axes` runs fastest to one in which it runs slowest.
fn reverse_axes<'a>(mut index: u64, axes: impl Iterator<Item = &'a u64>) -> u64 {
    axes.fold(0, |reversed, size| {
        let digit = index % size;
        index /= size;
        reversed * size + digit
    })
}

impl<R: Read + Seek> Read for Transposer<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let is_spent = self.window.position() == self.window.get_ref().len() as u64;
        if is_spent && self.next < self.shape.iter().product::<u64>() {
            match self.element_bytes {
                1 => self.fill::<1>(),
                2 => self.fill::<2>(),
                4 => self.fill::<4>(),
                _ => self.fill::<8>(),
            }?;
        }
        self.window.read(buffer)
    }
}

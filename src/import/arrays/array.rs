//! Numbers that are read in C order, a piece at a time, and their broadcasting.

use std::io::Read;

use crate::import::error::Fault;

/// Appends the numbers in some bytes.
pub(super) type Decode = fn(&[u8], &mut Vec<f64>);

enum Data {
    Stream {
        source: Box<dyn Read + Send + Sync>,
        element_bytes: usize,
        decode: Decode,
        bytes: Vec<u8>,
    },
    Memory {
        values: Vec<f64>,
        next: usize,
    },
    /// For each axis of the larger shape: its size, how far a step along it moves in `values`, and the next index.
    Repeated {
        values: Vec<f64>,
        width: usize,
        axes: Vec<[usize; 3]>,
        next: usize,
    },
}

pub(super) struct Array {
    pub shape: Vec<u64>,
    data: Data,
}

impl Array {
    /// `source` stands at the first element, and holds all of them.
    pub fn streamed(
        shape: Vec<u64>,
        source: Box<dyn Read + Send + Sync>,
        element_bytes: usize,
        decode: Decode,
    ) -> Self {
        Self { shape, data: Data::Stream { source, element_bytes, decode, bytes: Vec::new() } }
    }

    pub fn of(shape: Vec<u64>, values: Vec<f64>) -> Self {
        Self { shape, data: Data::Memory { values, next: 0 } }
    }

    /// The size of its last axis, and the shape before that.
    pub fn rows(&self) -> (u64, &[u64]) {
        self.shape.split_last().map_or((0, &[]), |(&width, leading)| (width, leading))
    }

    /// Its rows, repeated to fill a leading shape that theirs broadcasts to. Only then is it held in memory.
    pub fn broadcast(mut self, leading: &[u64]) -> Result<Self, Fault> {
        let (width, own) = self.rows();
        let (own, shape) = (own.to_vec(), [leading, &[width]].concat());
        if own.iter().product::<u64>() == leading.iter().product::<u64>() {
            return Ok(Self { shape, ..self });
        }
        let mut values = Vec::new();
        self.read(self.shape.iter().product::<u64>() as usize, &mut values)?;
        let (mut stride, mut own) = (width as usize, own.iter().rev());
        let axes = leading.iter().rev().map(|&size| {
            let own = own.next().map_or(1, |&own| own as usize);
            let step = if own == 1 { 0 } else { stride };
            stride *= own;
            [size as usize, step, 0]
        });
        Ok(Self {
            shape,
            data: Data::Repeated { axes: axes.collect(), values, width: width as usize, next: 0 },
        })
    }

    /// Replaces `out` with the next `count` numbers, which are whole rows.
    pub fn read(&mut self, count: usize, out: &mut Vec<f64>) -> Result<(), Fault> {
        out.clear();
        match &mut self.data {
            Data::Stream { source, element_bytes, decode, bytes } => {
                bytes.resize(count * *element_bytes, 0);
                source.read_exact(bytes)?;
                decode(bytes, out);
            }
            Data::Memory { values, next } => {
                out.extend(&values[*next..][..count]);
                *next += count;
            }
            Data::Repeated { values, width, axes, next } => {
                while out.len() < count {
                    out.extend(&values[*next..][..*width]);
                    for [size, step, index] in axes.iter_mut() {
                        (*index, *next) = (*index + 1, *next + *step);
                        if index < size {
                            break;
                        }
                        (*index, *next) = (0, *next - *step * *size);
                    }
                }
            }
        }
        Ok(())
    }
}

/// The shape that numpy would broadcast these two to.
pub(super) fn joint_shape(a: &[u64], b: &[u64]) -> Option<Vec<u64>> {
    let size =
        |shape: &[u64], axis: usize| shape.len().checked_sub(axis + 1).map_or(1, |at| shape[at]);
    let sizes = (0..a.len().max(b.len())).rev().map(|axis| match (size(a, axis), size(b, axis)) {
        (1, size) | (size, 1) => Some(size),
        (a, b) => (a == b).then_some(a),
    });
    sizes.collect()
}

//! Points on their way to a GPU, as `shaders/kernels/points.wgsl` reads them, and their answers on the way back.

use std::sync::Mutex;

use super::RaycastError;
use super::job::{Job, PIECE, Shape, read_bits};
use super::measure::{Measure, PointOutput};
use crate::layer::conveyor::{Cargo, Chunk, Input, PAGE_WORDS, lock};

pub(super) struct PackedPoints<'a, 'o> {
    measure: Measure<'a>,
    /// The job, and the room for the answers that have not come yet.
    answers: Mutex<(&'a mut Job, PointOutput<'o>)>,
    shape: Shape<'static>,
}

impl<'a, 'o> PackedPoints<'a, 'o> {
    pub fn new(measure: Measure<'a>, output: PointOutput<'o>, job: &'a mut Job) -> Self {
        Self { measure, shape: output.shape(), answers: Mutex::new((job, output)) }
    }
}

impl Cargo for PackedPoints<'_, '_> {
    type Error = RaycastError;

    fn plan(&self, first: usize, most: usize) -> Option<Chunk> {
        let count = most.min(self.measure.points.len() - first);
        (count > 0).then(|| Chunk {
            queries: first..first + count,
            input_words: PAGE_WORDS + 3 * count,
            output_words: self.shape.words(0..count),
            tally_words: self.shape.tally_words(count),
        })
    }

    fn pack(&self, chunk: &mut Chunk, mut input: Input<'_>) {
        let Measure { points, origin, options } = self.measure;
        input.write(0, 1, 1, |_, words| {
            words.extend([options.radius.to_bits(), self.shape.words(0..1) as u32])
        });
        input.write(1, chunk.queries.len().div_ceil(PIECE), 3, |piece, words| {
            let first = chunk.queries.start + piece * PIECE;
            let local = points.local(first..chunk.queries.end.min(first + PIECE), origin);
            words.extend(local.flat_map(|point| point.to_array().map(f32::to_bits)));
        });
    }

    fn unpack(&self, chunk: &Chunk, output: &[u32], tally: &[u32]) -> Result<(), RaycastError> {
        let (job, room) = &mut *lock(&self.answers);
        self.shape.unpack(
            job,
            chunk,
            [output, tally],
            |count| room.take(count),
            |part, records, _| match (part, self.shape) {
                (PointOutput::Inside(inside), _) => read_bits(records, inside),
                (PointOutput::Closest(arrays), Shape::Words(1)) => arrays
                    .distance
                    .copy_from_slice(bytemuck::cast_slice(&records[..arrays.distance.len()])),
                (PointOutput::Closest(arrays), _) => {
                    arrays.fill(bytemuck::cast_slice(records), self.measure.origin)
                }
            },
        )
    }
}

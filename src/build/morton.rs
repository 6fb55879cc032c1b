//! Puts triangles in an order in which neighbours in space are close.

use glam::Vec3A;
use rayon::prelude::*;

use super::bounds::Bounds;
use crate::limits::MAX_PRIMITIVES;

const ID_BITS: u32 = MAX_PRIMITIVES.ilog2();
const AXIS_BITS: u32 = (u64::BITS - ID_BITS) / 3;

/// The id in an element of [`sort`]'s slice.
pub(super) fn id(key: u64) -> u32 {
    key as u32 & ((1 << ID_BITS) - 1)
}

/// The element of [`sort`]'s slice for the triangle `id` at `point`, which lies in `bounds`.
#[inline]
pub(super) fn key(id: u32, point: Vec3A, bounds: Bounds) -> u64 {
    let cells = ((1 << AXIS_BITS) - 1) as f32;
    let cell = ((point - bounds.min) / bounds.extent().max_element() * cells).as_uvec3();
    (spread(cell.x) | spread(cell.y) << 1 | spread(cell.z) << 2) << ID_BITS | u64::from(id)
}

/// Sorts along a Morton curve. Any cell with more than `crowd` triangles gets a finer curve of its
/// own, so that one distant triangle does not leave all the others unsorted.
pub(super) fn sort(keys: &mut [u64], crowd: usize, point: &(impl Fn(u32) -> Vec3A + Sync)) {
    keys.par_sort_unstable();
    let all = keys.len();
    let cells = keys.par_chunk_by_mut(|a, b| a >> ID_BITS == b >> ID_BITS);
    cells.filter(|cell| cell.len() > crowd && cell.len() < all).for_each(|cell| {
        let points = cell.par_iter().map(|&old| Bounds::point(point(id(old))));
        let bounds = points.reduce(|| Bounds::EMPTY, Bounds::union);
        cell.par_iter_mut().for_each(|old| *old = key(id(*old), point(id(*old)), bounds));
        sort(cell, crowd, point);
    });
}

/// Moves bit i to bit 3i.
#[inline]
fn spread(bits: u32) -> u64 {
    let steps =
        [(16, 0x00_FF00_00FF), (8, 0xF0_0F00_F00F), (4, 0x30_C30C_30C3), (2, 0x92_4924_9249)];
    steps.into_iter().fold(bits.into(), |x: u64, (shift, mask)| (x | x << shift) & mask)
}

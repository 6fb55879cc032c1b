//! Chooses the leaves of a TLAS. Where instances overlap, the largest are replaced by their
//! subtrees, which the builder can then tell apart (Benthin, Woop, Wald and Afra, 2017).

use std::collections::BinaryHeap;

use rayon::prelude::*;

use super::placed::{Placed, Subtree};
use crate::Aabb;
use crate::format::Reader;

/// What one leaf of a TLAS stands for.
#[derive(Clone, Copy)]
pub(super) struct Piece {
    pub instance: u32,
    /// `None` for an instance that is never hit. It keeps a leaf so that it can come back.
    pub subtree: Option<Subtree>,
    pub bounds: Aabb,
}

/// Rays from up to this many times the scene's largest coordinate get the opened instances.
const NEAR: f32 = 8.0;

/// A piece for each instance, and up to `extra` more; and the header's `opened_within`.
pub(super) fn pieces(
    instances: &[Option<Placed>],
    reader: Reader<'_>,
    extra: usize,
) -> (Vec<Piece>, f32) {
    let piece = |instance: u32, subtree: Option<Subtree>, within: f32| {
        let placed = instances[instance as usize].as_ref().zip(subtree);
        let bounds =
            placed.map_or(Aabb::EMPTY, |(placed, part)| placed.bounds(part, reader, within));
        Piece { instance, subtree, bounds }
    };
    let mut pieces: Vec<_> = (instances.par_iter().enumerate().with_min_len(256))
        .map(|(index, placed)| piece(index as u32, placed.map(|placed| placed.root), 0.0))
        .collect();
    if extra == 0 || instances.len() < 2 {
        return (pieces, 0.0);
    }
    let bounds = pieces.iter().fold(Aabb::EMPTY, |all, piece| all.union(piece.bounds));
    if bounds.is_empty() {
        return (pieces, 0.0);
    }
    let within =
        (NEAR * bounds.min.abs().max(bounds.max.abs()).max_element()).max(f32::MIN_POSITIVE);

    let mut has_opened = false;
    let key = |index: usize, piece: &Piece| (piece.bounds.half_area().to_bits(), index);
    let mut largest: BinaryHeap<_> = pieces.iter().enumerate().map(|(i, p)| key(i, p)).collect();
    let most = pieces.len() + extra;
    while let Some((_, index)) = largest.pop().filter(|_| pieces.len() + 3 <= most) {
        let Piece { instance, subtree, .. } = pieces[index];
        let subtree =
            subtree.filter(|_| instances[instance as usize].is_some_and(|placed| placed.can_open));
        for (n, child) in subtree.into_iter().flat_map(|s| s.children(reader)).enumerate() {
            let child = piece(instance, Some(child), within);
            if n == 0 {
                has_opened = true;
                pieces[index] = child;
                largest.push(key(index, &child));
            } else {
                largest.push(key(pieces.len(), &child));
                pieces.push(child);
            }
        }
    }
    pieces.sort_by_key(|piece| piece.instance);
    (pieces, if has_opened { within } else { 0.0 })
}

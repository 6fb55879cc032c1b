//! Parallel steps over slices whose results do not depend on the number of threads.

use rayon::prelude::*;

/// The items that one thread takes at a time. Fixed, since a partition's order depends on it.
const BLOCK: usize = 4096;

/// Maps each block of `items` and merges the results, which must be associative.
#[inline]
pub(super) fn fold_blocks<T: Sync, S: Send>(
    items: &[T],
    map: impl Fn(&[T]) -> S + Sync,
    merge: impl Fn(S, S) -> S + Sync,
) -> S {
    if items.len() <= 2 * BLOCK {
        return map(items);
    }
    items.par_chunks(BLOCK).map(&map).reduce_with(&merge).expect("there are blocks")
}

/// Moves the items that go first to the front. Gives their number, and a summary of each part.
pub(super) fn partition<T: Copy + Send, S: Copy + Send>(
    items: &mut [T],
    goes_first: impl Fn(&T) -> bool + Sync,
    summarise: impl Fn(&[T]) -> S + Sync,
    merge: impl Fn(S, S) -> S,
) -> (usize, [S; 2]) {
    let block = |items: &mut [T]| {
        // Always swapping is faster than a branch that cannot be predicted.
        let mut count = 0;
        for i in 0..items.len() {
            let item = items[i];
            items[i] = std::mem::replace(&mut items[count], item);
            count += usize::from(goes_first(&item));
        }
        (count, [summarise(&items[..count]), summarise(&items[count..])])
    };
    if items.len() <= 2 * BLOCK {
        return block(items);
    }
    let blocks: Vec<_> = items.par_chunks_mut(BLOCK).map(block).collect();
    let middle: usize = blocks.iter().map(|block| block.0).sum();

    // Each block is now in order. What lies on the wrong side of the middle changes places.
    let (mut early, mut late) = (Vec::new(), Vec::new());
    for (index, (block, &(count, _))) in items.chunks_mut(BLOCK).zip(&blocks).enumerate() {
        let cut = middle.saturating_sub(index * BLOCK).min(block.len());
        if count < cut {
            early.push(&mut block[count..cut]);
        } else if cut < count {
            late.push(&mut block[cut..count]);
        }
    }
    let mut swaps = Vec::new();
    while let (Some(a), Some(b)) = (early.pop(), late.pop()) {
        let length = a.len().min(b.len());
        let ((a, a_rest), (b, b_rest)) = (a.split_at_mut(length), b.split_at_mut(length));
        swaps.push((a, b));
        early.extend((!a_rest.is_empty()).then_some(a_rest));
        late.extend((!b_rest.is_empty()).then_some(b_rest));
    }
    swaps.into_par_iter().for_each(|(a, b)| a.swap_with_slice(b));
    let side = |side: usize| blocks[1..].iter().map(|b| b.1[side]).fold(blocks[0].1[side], &merge);
    (middle, [side(0), side(1)])
}

/// Gives each job a place of the length that it asks for, and joins what they fill of those.
/// The error is that of the first job to have one, on any number of threads.
///
/// One allocation goes back to the system when freed, which thousands of small ones would not.
pub(super) fn gather<J: Send, T: bytemuck::Pod + Send, S, E: Send>(
    jobs: Vec<(J, usize)>,
    scratch: impl Fn() -> S + Sync + Send,
    fill: impl Fn(&mut S, J, &mut [T]) -> Result<usize, E> + Sync + Send,
) -> Result<Vec<T>, E> {
    let mut all = bytemuck::zeroed_vec(jobs.iter().map(|job| job.1).sum());
    let mut rest = &mut all[..];
    let place = |(job, length)| (job, rest.split_off_mut(..length).expect("it is their sum"));
    let jobs: Vec<_> = jobs.into_iter().map(place).collect();
    let run = |scratch: &mut S, (job, place): (J, &mut [T])| {
        Ok((fill(scratch, job, place)?, place.len()))
    };
    let results: Vec<Result<_, E>> = jobs.into_par_iter().map_init(scratch, run).collect();
    let (mut from, mut to) = (0, 0);
    for result in results {
        let (filled, length) = result?;
        if from != to {
            all.copy_within(from..from + filled, to);
        }
        (from, to) = (from + length, to + filled);
    }
    all.truncate(to);
    Ok(all)
}

/// Runs both, on two threads only if they are `worth` it.
#[inline]
pub(super) fn join_if<A: Send, B: Send>(
    worth: bool,
    a: impl FnOnce() -> A + Send,
    b: impl FnOnce() -> B + Send,
) -> (A, B) {
    if worth { rayon::join(a, b) } else { (a(), b()) }
}

/// A vector of default values, whose pages are first touched on all threads.
pub(super) fn defaults<T: Default + Send>(length: usize) -> Vec<T> {
    (0..length).into_par_iter().with_min_len(1 << 14).map(|_| T::default()).collect()
}

//! Settles where each query's stack lives and how deep it is, from the entry points that use it.

use super::reflect::Entry;
use super::{PointConfig, QueryConfig, ShaderConfig, ShaderError, StackStorage, Variant, points};
use crate::RayFlags;
use crate::limits::LONG_STACK_ENTRIES;

/// What errors call the configuration of point queries. No query can have this name.
pub(super) const POINTS: &str = "(points)";

/// A level of the tree takes at most one entry, so few rays need more than this. More would cost occupancy.
const DEFAULT_ENTRIES: u32 = 12;

/// Below this many entries, recovery costs more than private memory does.
const FEWEST_ENTRIES: u32 = 6;

/// What recovery needs: a node, a mark, an entry to keep, and room for one more.
const FEWEST_WORDS: u32 = 4;

/// How many nodes a ray can visit in a round of the walk. The stack must keep room for an entry from each.
pub(super) fn node_turns(query: &QueryConfig) -> u32 {
    match query.stack_size {
        Some(..DEFAULT_ENTRIES) => 1,
        // A third pays only where no candidate has to wait for the end of the round.
        _ if query.flags.contains(RayFlags::FORCE_OPAQUE) => 3,
        _ => 2,
    }
}

/// The words that the stack of a settled query takes.
pub(super) fn words(query: &QueryConfig) -> u32 {
    match query.variant {
        // Besides its entries it has a mark, and room for those that a round adds before it looks.
        Variant::LongStack => LONG_STACK_ENTRIES + 1 + node_turns(query),
        _ => query.stack_size.unwrap_or(DEFAULT_ENTRIES).max(FEWEST_WORDS),
    }
}

/// Gives every query of `config` a storage other than `Auto` and a stack size, and `config` the
/// workgroup size that the shared stack is laid out for.
pub(super) fn settle(config: &mut ShaderConfig, entries: &[Entry]) -> Result<(), ShaderError> {
    // The walks of point queries have one configuration, so they are settled as one.
    let (storage, stack_size) = (config.points.storage, config.points.stack_size);
    let points = config.points.is_included.then(|| QueryConfig {
        storage,
        stack_size,
        ..QueryConfig::named(POINTS)
    });
    config.queries.extend(points);
    settle_queries(config, entries)?;
    if let Some(points) = config.queries.pop_if(|query| query.name == POINTS) {
        (config.points.storage, config.points.stack_size) = (points.storage, points.stack_size);
    }
    Ok(())
}

fn settle_queries(config: &mut ShaderConfig, entries: &[Entry]) -> Result<(), ShaderError> {
    let mut stride = config.workgroup_size.unwrap_or(1).max(1);
    let mut free = config.workgroup_storage_bytes;
    for query in &mut config.queries {
        let other_stage = users(entries, query).find(|entry| !entry.is_compute);
        // If the caller's own workgroup memory has no fixed size, nothing can be proven to fit.
        let is_unknown = users(entries, query).any(|entry| entry.workgroup_bytes.is_none());
        // 32 entries crowd the cache out of workgroup memory, which cost 30% on an NVIDIA H200.
        let is_long = query.variant == Variant::LongStack;
        match (query.storage, other_stage) {
            (StackStorage::Workgroup, Some(entry)) => {
                let (query, entry_point) = (query.name.clone(), entry.name.clone());
                return Err(ShaderError::NoWorkgroup { query, entry_point });
            }
            (StackStorage::Auto, _) if other_stage.is_some() || is_unknown || is_long => {
                query.storage = StackStorage::Private;
            }
            _ => {}
        }
        for entry in users(entries, query).filter(|_| query.storage != StackStorage::Private) {
            let entry_point = entry.name.clone();
            if !entry.calls.contains("xrq_begin") {
                return Err(ShaderError::MissingBegin { entry_point });
            }
            let invocations = entry.invocations.or(config.workgroup_size);
            let fitting =
                invocations.filter(|&n| config.workgroup_size.is_none_or(|most| n <= most));
            stride = stride.max(fitting.ok_or(ShaderError::WorkgroupSize { entry_point })?);
            let taken = entry.workgroup_bytes.unwrap_or(0);
            free = free.min(config.workgroup_storage_bytes.saturating_sub(taken));
        }
    }

    config.workgroup_size = Some(stride);
    let entry_bytes = u64::from(stride) * 4;
    let room = (u64::from(free & !15) / entry_bytes) as u32;
    for query in &mut config.queries {
        let fixed = match query.variant {
            Variant::LongStack => Some(LONG_STACK_ENTRIES),
            _ => query.stack_size,
        };
        query.stack_size = fixed;
        let fewest = match (fixed, query.storage) {
            (Some(_), _) => words(query),
            (None, StackStorage::Auto) => FEWEST_ENTRIES,
            (None, _) => FEWEST_WORDS,
        };
        query.storage = match query.storage {
            StackStorage::Workgroup if room < fewest => {
                let (query, needed) = (query.name.clone(), entry_bytes * u64::from(fewest));
                return Err(ShaderError::WorkgroupMemory { query, needed, free });
            }
            StackStorage::Auto if room < fewest => StackStorage::Private,
            StackStorage::Auto => StackStorage::Workgroup,
            chosen => chosen,
        };
        query.stack_size = fixed.or(Some(match query.storage {
            StackStorage::Private => DEFAULT_ENTRIES,
            _ => DEFAULT_ENTRIES.min(room),
        }));
    }
    Ok(())
}

fn users<'a>(
    entries: &'a [Entry],
    query: &QueryConfig,
) -> impl Iterator<Item = &'a Entry> + use<'a> {
    let of_points = points::queries(&PointConfig {
        is_included: query.name == POINTS,
        ..PointConfig::default()
    });
    let walks = of_points.as_ref().map_or(std::slice::from_ref(query), |walks| walks);
    entries
        .iter()
        .filter(|entry| walks.iter().any(|walk| entry.traces_with(walk)))
        .collect::<Vec<_>>()
        .into_iter()
}

//! What becomes of a primitive that a ray meets, as in `shaders/traverse/judge.wgsl`.

use fearless_simd::{Level, dispatch, prelude::*};
use glam::Vec2;

use super::Verdict;
use super::intersect::TriangleHit;
use super::met::Met;
use super::ray::RayProbe;
use super::walk::BoxTest;
use crate::format::{Ids, Reader, RowIndex};
use crate::{Coverage, InstanceFlags, RayFlags, TraceOptions};

/// Takes a primitive, whether it is opaque, and the ray as it stands.
pub(super) type Judge<'r> = &'r mut dyn FnMut(&Met, bool, &RayProbe) -> Verdict;

/// Who is asked about what.
pub(super) enum Asks<'r> {
    /// Every triangle counts where it is solid, and no procedural primitive does.
    Nobody,
    /// About each non-opaque triangle once, and each procedural primitive.
    Doubtful(Judge<'r>),
    /// About opaque triangles too. One that is split comes once for each of its copies.
    All(Judge<'r>),
}

pub(super) struct Rules<'r> {
    pub reader: Reader<'r>,
    pub options: TraceOptions,
    asks: Asks<'r>,
    /// Whether a triangle without holes counts whatever else is known of it.
    is_plain: bool,
}

impl<'r> Rules<'r> {
    #[inline(always)]
    pub fn new(reader: Reader<'r>, options: TraceOptions, asks: Asks<'r>) -> Self {
        let culls = RayFlags::CULL_BACK_FACING_TRIANGLES
            | RayFlags::CULL_FRONT_FACING_TRIANGLES
            | RayFlags::CULL_OPAQUE
            | RayFlags::CULL_NON_OPAQUE;
        let is_plain = matches!(asks, Asks::Nobody)
            && !options.flags.intersects(culls)
            && options.mask == 0xff;
        Self { reader, options, asks, is_plain }
    }

    #[inline(always)]
    pub fn has(&self, flags: RayFlags) -> bool {
        self.options.flags.intersects(flags)
    }

    /// Whether a triangle counts with nothing more looked up. The slower paths are given copies of `met`, so that
    /// this one can keep it in registers.
    #[inline(always)]
    fn counts_plainly(&self, met: Met) -> bool {
        let own =
            self.reader.ids(met.record).original().map_or(met.record, |original| original.record);
        self.is_plain
            && (self.has(RayFlags::FORCE_OPAQUE) || !self.reader.ids(own).has(Ids::HAS_HOLES))
    }

    /// Whether a triangle counts if nobody is asked.
    #[inline(always)]
    pub fn counts(&self, met: Met) -> bool {
        self.counts_plainly(met)
            || self.opacity(&Met { test: TriangleHit { ..met.test }, ..met }).is_some()
    }

    #[inline(always)]
    pub fn verdict(&mut self, met: Met, probe: &RayProbe) -> Verdict {
        match self.counts_plainly(met) {
            true => Verdict::Accept,
            false => self.weigh(&Met { test: TriangleHit { ..met.test }, ..met }, probe),
        }
    }

    /// Whether `met` replaces a hit at the same t. If nobody is asked, the first in the scene wins, so that the
    /// order of the search does not matter.
    #[inline(always)]
    pub fn wins_tie(&self, met: Met, committed: &Option<Met>) -> bool {
        self.is_earlier(Met::at(met.entered, met.record, Some(met.half.into())), committed)
    }

    #[cold]
    #[inline(never)]
    fn is_earlier(&self, met: Met, committed: &Option<Met>) -> bool {
        let name = |met: Met| met.hit(self.reader).name();
        matches!(self.asks, Asks::Nobody)
            && committed.is_some_and(|committed| name(met) < name(committed))
    }

    #[inline(never)]
    fn weigh(&mut self, met: &Met, probe: &RayProbe) -> Verdict {
        let Some(is_opaque) = self.opacity(met) else { return Verdict::Ignore };
        let is_settled = met.is_triangle && is_opaque;
        let reader = self.reader;
        match &mut self.asks {
            Asks::Nobody => Verdict::Accept,
            Asks::Doubtful(_) if is_settled => Verdict::Accept,
            _ if !is_opaque && !owns(reader, met.record, probe) => Verdict::Ignore,
            Asks::Doubtful(judge) | Asks::All(judge) => judge(met, is_opaque, probe),
        }
    }

    /// Whether the primitive is opaque where it was met; none if it is masked, culled or clear there.
    pub fn opacity(&self, met: &Met) -> Option<bool> {
        if !met.fits(self.reader, self.options.mask) {
            return None;
        }
        let (hit, (instance, record, _)) = (met.hit(self.reader), met.original(self.reader));
        let (ids, half, flags) = (self.reader.ids(record), usize::from(met.half), instance.flags());
        let info = ids.half(half).1;
        let face = match hit.front_face {
            0 => RayFlags::CULL_BACK_FACING_TRIANGLES,
            _ => RayFlags::CULL_FRONT_FACING_TRIANGLES,
        };
        let has_sides = met.is_triangle
            && !info.is_two_sided()
            && !flags.contains(InstanceFlags::TRIANGLE_CULL_DISABLE);
        let forced = self.forced_opacity(flags);
        let is_opaque = forced.unwrap_or(info.is_opaque());
        let kind = if is_opaque { RayFlags::CULL_OPAQUE } else { RayFlags::CULL_NON_OPAQUE };
        if self.has(kind) || (has_sides && self.has(face)) {
            return None;
        }
        if is_opaque {
            return Some(true);
        }
        match self.reader.coverage(ids, half, Vec2::new(hit.u, hit.v)) {
            Coverage::Clear => None,
            coverage => Some(coverage == Coverage::Solid && forced.is_none()),
        }
    }

    /// Whether the ray's flags, or else the instance's, force primitives to be opaque or not to be.
    fn forced_opacity(&self, instance: InstanceFlags) -> Option<bool> {
        if self.has(RayFlags::FORCE_OPAQUE | RayFlags::FORCE_NON_OPAQUE) {
            return Some(self.has(RayFlags::FORCE_OPAQUE));
        }
        let forces =
            instance.intersects(InstanceFlags::FORCE_OPAQUE | InstanceFlags::FORCE_NON_OPAQUE);
        forces.then(|| instance.contains(InstanceFlags::FORCE_OPAQUE))
    }
}

/// Whether this copy of a record is the one to offer it: that in the leaf which the ray enters first.
fn owns(reader: Reader<'_>, record: RowIndex, probe: &RayProbe) -> bool {
    let copies = reader.ring(record).map(|(place, row)| {
        let (node, slot) = place.slot();
        let rank = dispatch!(Level::baseline(), simd => {
            let (met, enter) = probe.local.slabs(simd, [[probe.ray.t_min; 4], [f32::INFINITY; 4]]).test(reader.node(node));
            (!met.test(slot), enter[slot].abs().to_bits())
        });
        (rank, row)
    });
    copies.min().is_none_or(|(_, owner)| owner == record)
}

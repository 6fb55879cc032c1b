//! Turns a frame's moves, refits and builds into dispatches, and the table that they read. Each dispatch
//! serves all the trees that need it, in batches that fit the scratch.

use super::gauge::Gauge;
use super::input::Input;
use super::pending::{Pending, Work};
use super::steps::{Buffers, ByBuffers, Kernel, Spans, Step, Subject};
use super::table::{self, Place, Tree};
use super::{DeviceWork, largest_binding, wgpu};
use crate::format::{ROW_BYTES, Row};
use crate::wgsl::update::COLLECTED;
use crate::{BlasHandle, HostScene, SceneError, TlasUpdate};

const GROUP_SIZE: u32 = 256;
/// The words of `totals` that each build has, and each workgroup that measures.
const BUILD_WORDS: u32 = 8;
pub(super) const COST_WORDS: u32 = 2;
/// The rows of a dispatch's parameters.
pub(super) const STEP_ROWS: usize = 2;

/// The bytes of scratch, and of keys, that an item takes.
const ITEM_BYTES: [u64; 2] = [60, 32];
/// A batch takes no more scratch than this, unless one tree does. Its keys come on top.
const BATCH_BYTES: u64 = 64 << 20;

/// A BLAS in up to this many buffers is fitted once for each. The points of one in more are collected first.
const FEW_BUFFERS: usize = 3;

/// A frame's work. Its memory is kept for the next frame.
#[derive(Default)]
pub(crate) struct Plan {
    pub(super) table: Vec<Row>,
    pub(super) steps: Vec<Step>,
    /// The BLASes whose costs open the totals, and how many workgroups' sums each has.
    pub(super) measured: Vec<(BlasHandle, u32)>,
    total_words: u32,
    /// The most items, and collected points, in any batch.
    most_items: u32,
    most_points: u32,
    batch_bytes: u64,
}

/// The trees that share the scratch.
#[derive(Default)]
struct Batch {
    /// Those of each build are rounded up to whole workgroups.
    items: u32,
    points: u32,
    /// With an invocation for each item, and for each node.
    builds: Vec<Subject>,
    trees: Vec<Subject>,
    gathers: ByBuffers,
    collects: ByBuffers,
    fits: ByBuffers,
    collected: Vec<Subject>,
    /// Whether any of its TLASes must be built in this frame.
    is_build_due: bool,
}

/// The scratch that a build of `count` items takes. One of few items still has to mark every node unused.
fn room_for(tree: &Tree, count: u32) -> u32 {
    count.max(tree.node_count).next_multiple_of(GROUP_SIZE)
}

/// The words of `totals` that the measures of these BLASes take.
pub(super) fn cost_words(measured: &[(BlasHandle, u32)]) -> u32 {
    measured.iter().map(|(_, groups)| groups * COST_WORDS).sum()
}

impl Plan {
    /// Plans all that waits in `scene`: BLASes first, since TLASes take their bounds. It fails if a
    /// buffer would be too large for the device.
    pub fn make(
        &mut self,
        scene: &HostScene,
        pending: &Pending,
        gauge: &Gauge,
        limits: &wgpu::Limits,
    ) -> Result<(), SceneError> {
        self.table.clear();
        self.steps.clear();
        (self.most_items, self.most_points) = (0, 0);
        self.batch_bytes = largest_binding(limits, 0)?.min(BATCH_BYTES);
        let (before, after) = gauge.subjects(scene, pending);
        let groups = |blases: Vec<BlasHandle>| {
            let count = |blas| Tree::of_blas(&scene.blases[&blas]).node_count.div_ceil(GROUP_SIZE);
            Vec::from_iter(blases.into_iter().map(|blas| (blas, count(blas))))
        };
        let (before, after) = (groups(before), groups(after));
        self.total_words = cost_words(&before) + cost_words(&after);
        self.measured.clear();

        self.plan_moves(scene);
        self.plan_measures(scene, before, true);
        self.plan_blases(scene, pending, limits)?;
        self.plan_reshapes(scene, pending);
        self.plan_measures(scene, after, gauge.is_due());
        self.plan_tlases(scene);
        if !self.steps.is_empty() {
            DeviceWork::Updates.check(limits)?;
        }

        // Each dispatch's parameters follow the table, where a uniform binding can start.
        let pitch =
            (limits.min_uniform_buffer_offset_alignment as usize / ROW_BYTES).max(STEP_ROWS);
        for step in &mut self.steps {
            self.table.resize(self.table.len().next_multiple_of(pitch), Row::default());
            step.offset_bytes = (self.table.len() * ROW_BYTES) as u32;
            self.table.extend([
                [step.spans.row, step.spans.count, step.spans.groups, step.value],
                [self.most_items, 0, 0, 0],
            ]);
        }
        self.steps.retain(|step| step.is_due);
        self.sizes().into_iter().try_for_each(|size| largest_binding(limits, size).map(drop))
    }

    /// The bytes that the table, the scratch, the keys and the totals need.
    pub(super) fn sizes(&self) -> [u64; 4] {
        let [scratch, keys] = ITEM_BYTES.map(|bytes| bytes * u64::from(self.most_items));
        let points = u64::from(self.most_points) * ROW_BYTES as u64;
        [
            size_of_val(&self.table[..]) as u64,
            scratch.max(points),
            keys,
            u64::from(self.total_words) * 4,
        ]
    }

    pub fn is_empty(&self) -> bool {
        self.steps.is_empty()
    }

    /// Lets go of the caller's buffers, and says how many dispatches changed trees, and with how many invocations.
    pub fn finish(&mut self) -> (usize, u64) {
        let changes = self.steps.drain(..).filter(|step| step.kernel != Kernel::Measure);
        changes.fold((0, 0), |(count, sum), step| {
            (
                count + 1,
                sum + u64::from(step.spans.groups * step.kernel.layers()) * u64::from(GROUP_SIZE),
            )
        })
    }

    fn plan_moves(&mut self, scene: &HostScene) {
        let moves = scene.gpu_moves.iter().filter(|(_, moving)| moving.upload.is_none());
        let moves = moves
            .map(|(blas, moving)| (&scene.blases[blas], [moving.from.start; 2], moving.node_rows));
        let lifted = scene.lifted.iter().map(|(blas, &old)| (&scene.blases[blas], old));
        let lifted =
            lifted.map(|(entry, old)| (entry, [entry.rows.start, old], entry.parts.leaves));
        let subjects = moves.chain(lifted).map(|(entry, places, node_rows)| {
            (self.add(&table::relocation(entry, places, node_rows)), entry.parts.opacity)
        });
        let subjects = Vec::from_iter(subjects);
        self.dispatch(&[Kernel::Relocate], &subjects);
    }

    /// A measure that is not due is in the table all the same, so that steady frames need not send that.
    fn plan_measures(&mut self, scene: &HostScene, blases: Vec<(BlasHandle, u32)>, is_due: bool) {
        let mut word = cost_words(&self.measured);
        let subjects = blases.iter().map(|(blas, groups)| {
            let mut tree = Tree::of_blas(&scene.blases[blas]);
            (tree.totals, word) = (word, word + groups * COST_WORDS);
            (self.add(&tree.rows()), tree.node_count)
        });
        let (subjects, first) = (Vec::from_iter(subjects), self.steps.len());
        self.dispatch(&[Kernel::Measure], &subjects);
        self.steps[first..].iter_mut().for_each(|step| step.is_due = is_due);
        self.measured.extend(blases.into_iter().filter(|_| is_due));
    }

    fn plan_blases(
        &mut self,
        scene: &HostScene,
        pending: &Pending,
        limits: &wgpu::Limits,
    ) -> Result<(), SceneError> {
        let (mut batch, mut windows) = (Batch::default(), Vec::new());
        for (&Work { blas, builds, .. }, inputs) in pending.blases() {
            windows.clear();
            for input in inputs {
                windows.push(input.windows(limits)?);
            }
            let entry = &scene.blases[&blas];
            let mut tree = Tree::of_blas(entry);
            let items = builds.then(|| inputs.iter().map(|input| input.triangle_count).sum());
            let points = self.points_to_collect(&tree, inputs, &windows);
            self.make_room(
                &mut batch,
                items.map_or(0, |items| room_for(&tree, items)),
                points,
                Self::finish_blases,
            );
            tree.geometries = (self.table.len() + tree.rows().len()) as u32;
            let subject = self.add_tree(&mut batch, tree, items);
            batch.collected.extend((points > 0).then_some(subject));

            let mut place = Place {
                tree: subject.0,
                micromaps: entry.rows.start.0 + entry.parts.opacity,
                ..Place::default()
            };
            for (input, windows @ [vertices, indices]) in inputs.iter().zip(&windows) {
                let row = self.table.len() as u32;
                if builds && input.triangle_count > 0 {
                    batch.gathers.add([vertices, indices], (row, input.triangle_count));
                }
                if points > 0 {
                    batch.collects.add([vertices; 2], (row, input.points() as u32));
                    (place.buffer, place.collected) = (COLLECTED, batch.points);
                    batch.points += input.points() as u32;
                } else {
                    place.buffer = batch.fits.add([vertices; 2], subject);
                }
                self.add(&table::geometry(input, windows, place));
                place.first_triangle += input.triangle_count;
            }
        }
        self.finish_blases(batch);
        Ok(())
    }

    /// All of a BLAS's points, if collecting them is less work than fitting it for each buffer; or none.
    fn points_to_collect(&self, tree: &Tree, inputs: &[Input], windows: &[Buffers]) -> u32 {
        if inputs.len() <= FEW_BUFFERS {
            return 0;
        }
        let buffers =
            std::collections::HashSet::<_>::from_iter(windows.iter().map(|[vertices, _]| vertices))
                .len();
        let points: u64 = inputs.iter().map(Input::points).sum();
        let most = (4 * buffers as u64 * u64::from(tree.leaf_room()))
            .min(self.batch_bytes / ROW_BYTES as u64);
        if buffers > FEW_BUFFERS && points <= most { points as u32 } else { 0 }
    }

    fn finish_blases(&mut self, batch: Batch) {
        self.most_points = self.most_points.max(batch.points);
        self.dispatch_each(Kernel::GatherTriangles, &batch.gathers);
        self.build(&batch.builds);
        self.dispatch_each(Kernel::CollectPoints, &batch.collects);
        if let Some((buffers, _)) = batch.collects.lists.last() {
            let spans = self.spans(&batch.collected);
            self.steps.push(Step {
                buffers: Some(buffers.clone()),
                ..Step::new(Kernel::FitBlas, spans, COLLECTED)
            });
        }
        self.dispatch_each(Kernel::FitBlas, &batch.fits);
        self.dispatch(&[Kernel::Climb], &batch.trees);
    }

    fn plan_reshapes(&mut self, scene: &HostScene, pending: &Pending) {
        let finish = |plan: &mut Self, batch: Batch| {
            plan.dispatch(&[Kernel::ClearItems], &batch.builds);
            plan.dispatch(&[Kernel::GatherLeaves], &batch.trees);
            plan.build(&batch.builds);
            plan.dispatch(&[Kernel::FitItems, Kernel::Climb], &batch.trees);
        };
        let mut batch = Batch::default();
        for blas in &pending.reshapes {
            let tree = Tree::of_blas(&scene.blases[blas]);
            self.make_room(&mut batch, room_for(&tree, tree.leaf_room()), 0, finish);
            self.add_tree(&mut batch, tree, Some(tree.leaf_room()));
        }
        finish(self, batch);
    }

    fn plan_tlases(&mut self, scene: &HostScene) {
        let finish = |plan: &mut Self, batch: Batch| {
            let first = plan.steps.len();
            plan.dispatch(&[Kernel::GatherInstances], &batch.builds);
            plan.build(&batch.builds);
            plan.steps[first..].iter_mut().for_each(|step| step.is_due = batch.is_build_due);
            plan.dispatch(&[Kernel::FitTlas, Kernel::Climb], &batch.trees);
        };
        let mut batch = Batch::default();
        for (tlas, part) in scene.gpu_parts().filter(|(_, part)| part.pending.is_some()) {
            let tree = Tree::of_tlas(scene, tlas, part);
            // A tree that is built now and then is planned so in every frame, for a table that stays the same.
            let is_due = part.pending == Some(TlasUpdate::Rebuild);
            let items = (is_due || !part.is_from_buffer).then_some(part.count);
            self.make_room(&mut batch, items.map_or(0, |items| room_for(&tree, items)), 0, finish);
            batch.is_build_due |= is_due;
            self.add_tree(&mut batch, tree, items);
            self.add(&[[part.is_from_buffer.into(), 0, 0, 0]]);
        }
        finish(self, batch);
    }

    /// Has a batch `finish` and start anew, if it cannot take so many more items and points.
    fn make_room(
        &mut self,
        batch: &mut Batch,
        items: u32,
        points: u32,
        finish: impl Fn(&mut Self, Batch),
    ) {
        let overflows = |taken: u32, more: u32, bytes: u64| {
            taken > 0 && more > 0 && u64::from(taken + more) * bytes > self.batch_bytes
        };
        if overflows(batch.items, items, ITEM_BYTES[0])
            || overflows(batch.points, points, ROW_BYTES as u64)
        {
            finish(self, std::mem::take(batch));
        }
    }

    /// Lists a tree that is fitted, and first built if it has `items`.
    fn add_tree(&mut self, batch: &mut Batch, mut tree: Tree, items: Option<u32>) -> Subject {
        let row = self.table.len() as u32;
        if let Some(count) = items {
            (tree.first_item, tree.item_count, tree.totals) =
                (batch.items, count, self.total_words);
            batch.builds.push((row, room_for(&tree, count)));
            batch.items += room_for(&tree, count);
            self.most_items = self.most_items.max(batch.items);
            self.total_words += BUILD_WORDS;
        }
        batch.trees.push((self.add(&tree.rows()), tree.node_count));
        (row, tree.node_count)
    }

    /// Gives the row at which `rows` start in the table.
    fn add(&mut self, rows: &[Row]) -> u32 {
        self.table.extend(rows);
        (self.table.len() - rows.len()) as u32
    }

    /// Sorts and clusters the items of `trees`.
    fn build(&mut self, trees: &[Subject]) {
        let Some(groups) = trees.iter().map(|&(_, items)| items.div_ceil(GROUP_SIZE)).max() else {
            return;
        };
        let (spans, bits) = (self.spans(trees), groups.next_power_of_two().ilog2());
        let levels = [
            (Kernel::SortRuns, 1),
            (Kernel::MergeRuns, bits.div_ceil(2)),
            (Kernel::GrowClusters, bits.div_ceil(3) + 1),
        ];
        for (kernel, levels) in levels {
            self.steps.extend((0..levels).map(|level| Step::new(kernel, spans, level)));
        }
    }

    fn spans(&mut self, subjects: &[Subject]) -> Spans {
        let mut spans =
            Spans { row: self.table.len() as u32, count: subjects.len() as u32, groups: 0 };
        for &(subject, invocations) in subjects {
            self.table.push([spans.groups, subject, 0, 0]);
            spans.groups += invocations.div_ceil(GROUP_SIZE).max(1);
        }
        spans
    }

    fn dispatch(&mut self, kernels: &[Kernel], subjects: &[Subject]) {
        let spans = self.spans(subjects);
        self.steps.extend(
            kernels.iter().filter(|_| spans.count > 0).map(|&kernel| Step::new(kernel, spans, 0)),
        );
    }

    fn dispatch_each(&mut self, kernel: Kernel, subjects: &ByBuffers) {
        for (value, (buffers, subjects)) in (0..).zip(&subjects.lists) {
            let spans = self.spans(subjects);
            self.steps
                .push(Step { buffers: Some(buffers.clone()), ..Step::new(kernel, spans, value) });
        }
    }
}

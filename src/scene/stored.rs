//! Checks the TLASes in a scene's buffer from outside: each must be a tree over exactly its
//! instances, so that a program that uploads the buffer as it is gets the hits that they describe.
//!
//! Any shape of tree will do, and the floats need only be near, so a file outlives its builder.

use std::collections::HashMap;

use super::placed::Placed;
use super::{BlasHandle, HostScene, SceneError, place};
use crate::format::{InstanceRecord, Kind, Link, Node, Row, TlasHeader, TreeError};
use crate::limits::MAX_INSTANCES;
use crate::{Aabb, Instance};

/// A buffer whose BLASes are known to be in order.
pub(crate) struct StoredTlases<'a> {
    scene: &'a HostScene,
    rows: &'a [Row],
    /// For each block of a node's size, whether some tree has it.
    taken: Vec<bool>,
}

/// Instances that a scene accepts.
pub(crate) struct Checked(Vec<(Instance<BlasHandle>, Option<Placed>)>);

impl HostScene {
    /// The rest of `rows`, if they start with this scene's, which has only BLASes.
    pub(crate) fn stored_tlases<'a>(&'a self, rows: &'a [Row]) -> Option<StoredTlases<'a>> {
        let block = Node::ROWS as usize;
        (rows.starts_with(self.rows()) && rows.len().is_multiple_of(block)).then(|| {
            let taken = (0..rows.len()).step_by(block).map(|row| row < self.rows().len());
            StoredTlases { scene: self, rows, taken: taken.collect() }
        })
    }
}

fn require(holds: bool, row: u32, fault: &'static str) -> Result<(), TreeError> {
    holds.then_some(()).ok_or(TreeError { row, fault })
}

impl StoredTlases<'_> {
    /// Refuses the instances that `add_tlas` would.
    pub fn place(&self, instances: &[Instance<BlasHandle>]) -> Result<Checked, SceneError> {
        if instances.len() > MAX_INSTANCES {
            return Err(SceneError::TooManyInstances { count: instances.len() });
        }
        let check = |(index, instance)| {
            place(&self.scene.blases, index, instance).map(|placed| (*instance, placed))
        };
        instances.iter().enumerate().map(check).collect::<Result<_, _>>().map(Checked)
    }

    /// Checks the TLAS whose header is at row `id`, and its box if that was `stated`.
    pub fn check(
        &mut self,
        id: u32,
        instances: &Checked,
        stated: Option<Aabb>,
    ) -> Result<(), TreeError> {
        self.take(id, id)?;
        let header: TlasHeader = bytemuck::cast(self.rows[id as usize]);
        let within = header.opened_within;
        require(within.is_finite() && within.is_sign_positive(), id, "the header is wrong")?;
        self.check_tree(id, instances, stated, within)?;
        let has_twin = within > 0.0;
        if has_twin {
            self.check_tree(id + 1, instances, None, 0.0)?;
        }
        let rest = &self.rows[id as usize..][1 + usize::from(has_twin)..Node::ROWS as usize];
        require(rest.as_flattened().iter().all(|&word| word == 0), id, "the header is wrong")
    }

    fn check_tree(
        &mut self,
        id: u32,
        Checked(instances): &Checked,
        stated: Option<Aabb>,
        opened_within: f32,
    ) -> Result<(), TreeError> {
        let header: TlasHeader = bytemuck::cast(self.rows[id as usize]);
        let mut leaves = self.leaves(id, header.root)?;
        let mut bounds = Aabb::EMPTY;
        for (index, (instance, placed)) in instances.iter().enumerate() {
            let Some(placed) = placed else { continue };
            // The leaves of an opened instance must share out its BLAS.
            let mut pending = vec![placed.root];
            while let Some(subtree) = pending.pop() {
                let Some((row, stored)) = leaves.remove(&(index as u32, subtree.link.0)) else {
                    let can_open = opened_within > 0.0
                        && placed.can_open
                        && subtree.link.kind() == Kind::BlasNode;
                    require(can_open, id, "an instance or a part of one has no leaf")?;
                    pending.extend(subtree.children(self.rows));
                    continue;
                };
                let record = InstanceRecord::at(self.rows, row);
                let InstanceRecord { parent, to_object, .. } = *record;
                let right = placed.record(index, instance, subtree.link);
                let is_right = *record == InstanceRecord { parent, to_object, ..right }
                    && to_object.iter().zip(&right.to_object).all(|(stored, right)| {
                        is_near(&stored[..3], &right[..3]) && stored[3] == right[3]
                    });
                require(is_right, row, "the record is not that of its instance")?;
                let right = placed.bounds(subtree, self.rows, opened_within);
                let stored = floats(stored.unwrap_or(right), 0.0);
                require(is_near(&stored, &floats(right, 0.0)), row, "its box is wrong")?;
                bounds = bounds.union(right);
            }
        }
        if let Some(row) = leaves.into_values().map(|(row, _)| row).min() {
            require(false, row, "the record is not that of any instance")?;
        }
        let stored = floats(stated.unwrap_or(bounds), header.size);
        let is_header = header.tag == TlasHeader::TAG
            && header.opened_within.to_bits() == opened_within.to_bits()
            && is_near(&stored, &floats(bounds, bounds.extent().max_element()));
        require(is_header, id, "the header or the stated box is wrong")
    }

    /// Whether every row that no tree has is blank.
    pub fn is_all_checked(&self) -> bool {
        let mut blocks = self.rows.chunks(Node::ROWS as usize).zip(&self.taken);
        blocks.all(|(rows, &taken)| taken || rows.as_flattened() == [0; 32])
    }

    /// Checks the links and boxes of the nodes. Gives the leaves that a ray can enter.
    fn leaves(&mut self, id: u32, root: Link) -> Result<Leaves, TreeError> {
        let mut leaves = Leaves::new();
        // Each link, and the row, slot and box of the node that holds it.
        let mut pending = vec![(root, None::<(u32, usize, Aabb)>)];
        while let Some((link, above)) = pending.pop() {
            let (from, bounds) = (above.map_or(0, |above| above.0), above.map(|above| above.2));
            let (kind, row, holder) = (link.kind(), link.row(from), above.map_or(id, |_| from));
            let is_empty = bounds.is_none_or(|bounds| bounds == Aabb::EMPTY);
            require(link == Link::new(kind, from, row), holder, "a link has an unknown kind")?;
            let parent = |start| {
                above.map_or(Link::NOTHING, |(from, slot, _)| {
                    Link::parent(Kind::TlasNode, start, from, slot)
                })
            };
            match kind {
                Kind::Nothing => require(is_empty, holder, "an unused slot has a box")?,
                Kind::TlasNode => {
                    self.take(holder, row)?;
                    let node = Node::at(self.rows, row);
                    let is_linked = node.parent == parent(row) && node.reserved == [0; 3];
                    require(is_linked, row, "the parent link is wrong")?;
                    require(bounds.is_none_or(|b| b == node.bounds()), row, "its box is wrong")?;
                    let child =
                        |slot| (node.children[slot], Some((row, slot, node.child_bounds(slot))));
                    pending.extend((0..4).map(child));
                }
                Kind::Instance => {
                    self.take(holder, row)?;
                    let record = InstanceRecord::at(self.rows, row);
                    require(record.parent == parent(0), row, "the parent link is wrong")?;
                    if record.entry == Link::NOTHING {
                        let is_idle = record.bits == 0 && is_empty;
                        require(is_idle, row, "a ray could enter an unused record")?;
                    } else {
                        let other = leaves.insert((record.index, record.entry.0), (row, bounds));
                        require(other.is_none(), row, "two records are the same")?;
                    }
                }
                _ => require(false, holder, "a link leads to part of a BLAS")?,
            }
        }
        Ok(leaves)
    }

    /// Claims the block at `row` for the link at `from`.
    fn take(&mut self, from: u32, row: u32) -> Result<(), TreeError> {
        let taken = self.taken.get_mut((row / Node::ROWS) as usize);
        let is_free = taken.is_some_and(|taken| !std::mem::replace(taken, true));
        require(is_free && row.is_multiple_of(Node::ROWS), from, "a link leads to no free block")
    }
}

/// By instance and entry link: the record's row, and its box unless it is the root.
type Leaves = HashMap<(u32, u32), (u32, Option<Aabb>)>;

fn floats(Aabb { min, max }: Aabb, size: f32) -> [f32; 7] {
    [min.x, min.y, min.z, max.x, max.y, max.z, size]
}

/// Whether the values differ by no more than a few roundings of the largest.
fn is_near(stored: &[f32], right: &[f32]) -> bool {
    let slack = right.iter().fold(0f32, |most, value| most.max(value.abs())) * 4.0 * f32::EPSILON;
    stored.iter().zip(right).all(|(a, b)| a == b || (slack.is_finite() && (a - b).abs() <= slack))
}

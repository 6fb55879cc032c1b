//! Checks the leaves of TLASes: each must be a tree over exactly its instances, so that a program that
//! uploads the buffer as it is gets the hits that they describe.
//!
//! Any shape of tree will do, and the floats need only be near, so a file outlives its builder.

use std::collections::HashMap;

use super::merging::Listing;
use super::placed::Placed;
use super::{BlasHandle, HostScene, Merged, SceneError, Tlas, TlasHandle, home_again};
use crate::format::{
    Directory, InstanceRecord, Kind, Link, MergedTree, Node, Reader, Row, RowIndex, RowSpan, Slot,
    TreeError, Validator, require,
};
use crate::{Aabb, Instance};

/// A scene's buffer whose BLASes are known to be in order.
pub(crate) struct StoredTlases<'a> {
    scene: &'a HostScene,
    validator: Validator<'a>,
    /// Where the TLASes may lie.
    allowed: RowSpan,
}

/// Instances that a scene accepts.
pub(crate) struct Checked<'a> {
    instances: &'a [Instance<BlasHandle>],
    placed: Vec<Option<Placed>>,
    pub merged: Option<&'a Merged>,
}

impl HostScene {
    /// The rest of `rows`, if they start with this scene's, which has only BLASes.
    pub(crate) fn stored_tlases<'a>(&'a self, rows: &'a [Row]) -> Option<StoredTlases<'a>> {
        let (own, tlases, repeats) =
            (self.rows(), Directory::TLASES.index(), Directory::REPEATS.index());
        // A scene sets its own flag for repeats as it takes the trees.
        let is_free = |row| row == tlases || (row == repeats && rows[row] == [0; 4]);
        let (first, rest) = own.split_at(RowIndex::FIRST_FREE.index());
        let opens_alike = rows.get(first.len()..)?.starts_with(rest)
            && (0..first.len()).all(|row| rows[row] == first[row] || is_free(row));
        (opens_alike && rows.len().is_multiple_of(Node::ROWS as usize)).then(|| {
            let allowed = (own.len() as u32..rows.len() as u32).into();
            StoredTlases { scene: self, validator: Validator::new(Reader::new(rows)), allowed }
        })
    }

    /// What is wrong with a TLAS that the host keeps, if anything. These are the checks that a file's
    /// TLASes get. [`Blas::validate`](crate::Blas::validate) checks the trees below.
    pub fn tlas_fault(&self, tlas: TlasHandle) -> Result<Option<TreeError>, SceneError> {
        let Tlas { instances, merged, .. } = self.host_tlas(tlas)?;
        let placed = instances
            .iter()
            .map(|instance| home_again(&self.blases, false, instance).placed().copied())
            .collect();
        let validator = Validator::new(self.reader());
        let mut stored = StoredTlases { scene: self, validator, allowed: self.store.span() };
        Ok(stored
            .check(tlas.id(), &Checked { instances, placed, merged: merged.as_ref() }, None)
            .err())
    }
}

impl StoredTlases<'_> {
    /// Refuses the instances that `add_tlas` would.
    pub fn place<'a>(
        &self,
        instances: &'a [Instance<BlasHandle>],
    ) -> Result<Checked<'a>, SceneError> {
        let placed = self.scene.homes(instances, false)?.placed;
        Ok(Checked { instances, placed, merged: None })
    }

    /// Checks a file's merged tree, and gives it as it is apart from the scene.
    pub fn check_merged(
        &mut self,
        merged: &Merged,
        checked: &Checked,
    ) -> Result<MergedTree, TreeError> {
        let (Checked { instances, placed, .. }, start, reader) =
            (checked, merged.rows.start, self.validator.reader);
        let is_known = merged.members.iter().all(|&index| (index as usize) < instances.len());
        require(
            is_known && start.0.is_multiple_of(Node::ROWS),
            start,
            "the merged tree is misplaced, or names no instance",
        )?;
        self.validator.claim(start, merged.rows, self.allowed)?;
        let tree = merged.to_tree(reader.rows(), placed);
        self.scene.check_merged(&tree, Listing { instances, placed })?;
        let mut rows = tree.tree.rows.clone();
        merged.write_tree(&tree, placed, &mut rows);
        require(
            rows == reader.rows()[merged.tree_rows().indices()],
            start,
            "the merged tree's links are wrong",
        )?;
        for (position, &index) in merged.members.iter().enumerate() {
            let (row, instance) = (merged.record_row(position), &instances[index as usize]);
            let right =
                placed[index as usize].map(|placed| Merged::record(index, instance, &placed));
            let is_right = right.is_some_and(|right| is_like(reader.instance(row), right));
            require(is_right, row, "the record is not that of its instance")?;
        }
        Ok(tree)
    }

    /// Checks that a file's directory lies in its rows, and has entries for just so many TLASes.
    pub fn check_directory(&mut self, count: usize) -> Result<(), TreeError> {
        let (reader, row) = (self.validator.reader, Directory::TLASES);
        let directory @ Directory { tag, start, mask, last_id } = reader.directory(row);
        if count == 0 {
            return require(directory == Directory::EMPTY, row, "the directory is wrong");
        }
        let rows = (u64::from(mask) + 1) * u64::from(Directory::TLAS_ROWS);
        let fits = tag == Directory::TAG
            && rows.is_power_of_two()
            && rows <= u64::from(self.allowed.count);
        require(fits && start < self.allowed.end(), row, "the directory is wrong")?;
        self.validator.claim(row, start.span(rows as u32), self.allowed)?;
        let entries =
            reader.rows()[start.span(rows as u32).indices()].chunks(Directory::TLAS_ROWS as usize);
        let ids: Vec<_> = entries
            .filter(|entry| *entry != [Directory::VACANT; 2])
            .map(|entry| entry[0][1])
            .collect();
        require(
            ids.len() == count
                && last_id as usize == count
                && ids.iter().all(|id| (1..=last_id).contains(id)),
            row,
            "the directory is wrong",
        )
    }

    /// Whether every row that no tree has is blank.
    pub fn is_all_checked(&self) -> bool {
        self.validator.unclaimed(self.allowed).all(|row| self.is_blank(row))
    }

    fn is_blank(&self, row: RowIndex) -> bool {
        self.validator.reader.rows()[row.index()] == Row::default()
    }

    /// Checks the tree of the TLAS with this id, its box if that was `stated` and, if it opens instances,
    /// its tree of whole ones. The directory must be in order.
    pub fn check(
        &mut self,
        id: u32,
        instances: &Checked,
        stated: Option<Aabb>,
    ) -> Result<(), TreeError> {
        let reader = self.validator.reader;
        let row = reader.header_row(id);
        let within = reader.header(row).opened_within;
        require(within.is_finite() && within.is_sign_positive(), row, "the header is wrong")?;
        self.check_tree((row, id), instances, stated, within)?;
        match within == 0.0 {
            true => require(
                reader.rows()[row.index() + 1] == Directory::VACANT,
                row,
                "the header is wrong",
            ),
            false => self.check_tree((row + 1, id), instances, None, 0.0),
        }
    }

    fn check_tree(
        &mut self,
        (at, id): (RowIndex, u32),
        Checked { instances, placed, merged }: &Checked,
        stated: Option<Aabb>,
        opened_within: f32,
    ) -> Result<(), TreeError> {
        let reader = self.validator.reader;
        let header = reader.header(at);
        let mut leaves = self.leaves(at, header.root)?;
        let mut bounds = Aabb::EMPTY;
        if let Some((piece, right)) = merged.map(|merged| merged.leaf(reader)) {
            let leaf = leaves.remove(&(right.index, right.entry.0));
            // Its box does not shrink when instances leave it.
            let is_right = leaf.is_some_and(|(row, stored)| {
                bounds = stored.unwrap_or(piece.bounds);
                is_like(reader.instance(row), right) && bounds.union(piece.bounds) == bounds
            });
            require(is_right, at, "the leaf of the merged tree is wrong")?;
        }
        for (index, (instance, placed)) in instances.iter().zip(placed).enumerate() {
            let is_merged = merged.is_some_and(|merged| merged.holds(index as u32));
            let Some(placed) = placed.as_ref().filter(|_| !is_merged) else { continue };
            // The leaves of an opened instance must share out its BLAS.
            let mut pending = vec![placed.root];
            while let Some(subtree) = pending.pop() {
                let Some((row, stored)) = leaves.remove(&(index as u32, subtree.link.0)) else {
                    let can_open = opened_within > 0.0 && placed.can_open && subtree.link.is_node();
                    require(can_open, at, "an instance or a part of one has no leaf")?;
                    pending.extend(subtree.children(reader));
                    continue;
                };
                let is_right =
                    is_like(reader.instance(row), placed.record(index, instance, subtree.link));
                require(is_right, row, "the record is not that of its instance")?;
                let right = placed.bounds(subtree, reader, opened_within);
                let stored = floats(stored.unwrap_or(right), 0.0);
                require(is_near(&stored, &floats(right, 0.0)), row, "its box is wrong")?;
                bounds = bounds.union(right);
            }
        }
        if let Some(row) = leaves.into_values().map(|(row, _)| row).min() {
            require(false, row, "the record is not that of any instance")?;
        }
        let stored = floats(stated.unwrap_or(bounds), header.size);
        let is_header = header.id == id
            && header.opened_within.to_bits() == opened_within.to_bits()
            && is_near(&stored, &floats(bounds, bounds.extent().max_element()));
        require(is_header, at, "the header or the stated box is wrong")
    }

    /// Checks the nodes and the links to the leaves. Gives the leaves that a ray can enter.
    fn leaves(&mut self, at: RowIndex, root: Link) -> Result<Leaves, TreeError> {
        let (mut leaves, allowed) = (Leaves::new(), self.allowed);
        // A lone instance is the root, and so is in no slot.
        let mut add = |validator: &mut Validator<'_>, link: Link, slot: Option<Slot>| {
            let (row, holder) = (link.row(), slot.map_or(at, |slot| slot.node));
            require(link.kind() == Kind::Instance, holder, "a link leads to part of a BLAS")?;
            validator.claim_block(holder, row, allowed)?;
            let (record, bounds) = (validator.reader.instance(row), slot.map(|slot| slot.bounds));
            let parent = slot
                .map_or(Link::NOTHING, |slot| Link::parent(Kind::TlasNode, slot.node, slot.index));
            require(record.parent == parent, row, "the parent link is wrong")?;
            let other = leaves.insert((record.index, record.entry.0), (row, bounds));
            require(other.is_none(), row, "two records are the same")
        };
        require(root == Link::to(root.kind(), root.row()), at, "a link has an unknown kind")?;
        match root.kind() {
            Kind::Nothing => {}
            Kind::TlasNode => {
                self.validator.check_nodes(root, allowed, |validator, slot| {
                    add(validator, slot.link, Some(slot))
                })?;
            }
            _ => add(&mut self.validator, root, None)?,
        }
        Ok(leaves)
    }
}

/// By instance and entry link: the record's row, and its box unless it is the root.
type Leaves = HashMap<(u32, u32), (RowIndex, Option<Aabb>)>;

/// Whether a stored record is the `right` one, but for its parent and for rounding in its inverse.
fn is_like(record: &InstanceRecord, right: InstanceRecord) -> bool {
    let InstanceRecord { parent, to_object, .. } = *record;
    let mut rows = to_object.iter().zip(&right.to_object);
    *record == InstanceRecord { parent, to_object, ..right }
        && rows.all(|(stored, right)| is_near(&stored[..3], &right[..3]) && stored[3] == right[3])
}

fn floats(Aabb { min, max }: Aabb, size: f32) -> [f32; 7] {
    [min.x, min.y, min.z, max.x, max.y, max.z, size]
}

/// Whether the values differ by no more than a few roundings of the largest.
fn is_near(stored: &[f32], right: &[f32]) -> bool {
    let slack = right.iter().fold(0f32, |most, value| most.max(value.abs())) * 4.0 * f32::EPSILON;
    stored.iter().zip(right).all(|(a, b)| a == b || (slack.is_finite() && (a - b).abs() <= slack))
}

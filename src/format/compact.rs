//! Copies a tree that was read back from the GPU into the form that a host builder gives.

use super::{Blas, Kind, Link, Node, Parts, Row, Transforms};

impl Blas {
    /// The tree in `rows`, without the nodes and leaves that nothing links to.
    pub(crate) fn compacted(rows: &[Row], parts: Parts, transforms: Transforms) -> Self {
        // Each node's old row, its new parent and slot, and the stack entries above it.
        let mut order = Vec::new();
        let mut pending = vec![(0, None, 0)];
        let mut stack_need = 0;
        while let Some((row, parent, above)) = pending.pop() {
            let children = Node::at(rows, row).children;
            let need = above
                + u32::from(children.iter().filter(|&&link| link != Link::NOTHING).count() > 1);
            stack_need = stack_need.max(need);
            let new_row = order.len() as u32 * Node::ROWS;
            order.push((row, parent));
            let nodes = (0..4).rev().filter(|&slot| children[slot].kind() == Kind::BlasNode);
            pending
                .extend(nodes.map(|slot| (children[slot].row(row), Some((new_row, slot)), need)));
        }

        let leaves = order.len() as u32 * Node::ROWS;
        let mut new = vec![Row::default(); leaves as usize];
        let mut sources = Vec::new();
        for (new_row, &(row, parent)) in (0..).step_by(Node::ROWS as usize).zip(&order) {
            let mut node = Node { parent: Link::NOTHING, reserved: [0; 3], ..*Node::at(rows, row) };
            if let Some((parent, slot)) = parent {
                node.parent = Link::parent(Kind::BlasNode, new_row, parent, slot);
                Node::at_mut(&mut new, parent).children[slot] =
                    Link::new(Kind::BlasNode, parent, new_row);
            }
            for link in node.children.iter_mut().filter(|link| link.leaf_rows() > 0) {
                let (old, place) = (link.absolute(row), new.len() as u32);
                new.extend(&rows[old.row(0) as usize..][..old.leaf_rows() as usize]);
                for (record, _) in old.records().filter(|_| parts.updatable) {
                    sources.resize(
                        ((place + record - old.row(0) - leaves) / 3) as usize,
                        Row::default(),
                    );
                    sources.push(rows[(parts.sources + (record - parts.leaves) / 3) as usize]);
                }
                *link = Link::new(link.kind(), new_row, place);
            }
            *Node::at_mut(&mut new, new_row) = node;
        }
        if !sources.is_empty() {
            sources.resize((new.len() - leaves as usize).div_ceil(3), Row::default());
        }
        let source_rows = sources.len() as u32;
        new.extend(sources);
        new.extend(&rows[parts.user_data as usize..parts.end() as usize]);
        let Parts { geometry_count, primitive_count, offline, updatable, .. } = parts;
        Self {
            rows: new,
            node_count: order.len() as u32,
            geometry_count,
            primitive_count,
            stack_need,
            offline,
            updatable,
            source_rows,
            transforms,
        }
    }
}

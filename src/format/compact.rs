//! Copies a tree that was read back from the GPU into the form that a host builder gives.

use super::{Blas, Kind, Link, Node, Parts, Reader, Row, RowIndex, Transforms};

impl Blas {
    /// The tree in `rows`, without the nodes and leaves that nothing links to.
    pub(crate) fn compacted(rows: &[Row], parts: Parts, transforms: Transforms) -> Self {
        let reader = Reader::new(rows);
        // Each node's old link, its new parent and slot, and the stack entries above it.
        let mut order = Vec::new();
        let mut pending = vec![(Link::BLAS_ROOT, None, 0)];
        let mut stack_need = 0;
        while let Some((link, parent, above)) = pending.pop() {
            let need = above + u32::from(reader.children(link).count() > 1);
            stack_need = stack_need.max(need);
            let new_row = RowIndex(order.len() as u32 * Node::ROWS);
            order.push((link, parent));
            let nodes = reader.children(link).rev().filter(|slot| slot.link.is_node());
            pending.extend(nodes.map(|slot| (slot.link, Some((new_row, slot.index)), need)));
        }

        let leaves = order.len() as u32 * Node::ROWS;
        let mut new = vec![Row::default(); leaves as usize];
        let mut numbers = Vec::new();
        for (new_row, &(link, parent)) in RowIndex::ZERO.span(leaves).items(Node::ROWS).zip(&order)
        {
            let mut node =
                Node { parent: Link::NOTHING, reserved: [0; 3], ..*reader.node(link.row()) };
            if let Some((parent, slot)) = parent {
                node.parent = Link::parent(Kind::BlasNode, new_row, parent, slot);
                Node::at_mut(&mut new, parent).children[slot] =
                    Link::new(Kind::BlasNode, parent, new_row);
            }
            for slot in reader.children(link).filter(|slot| !slot.link.is_node()) {
                let (old, place) = (slot.link, new.len() as u32);
                new.extend(reader.leaf_rows(old));
                for (record, _) in old.records().filter(|_| parts.updatable) {
                    numbers.resize(
                        ((place + (record - old.row()) - leaves) / 3) as usize,
                        Row::default(),
                    );
                    numbers.push(rows[parts.numbers_row(record).index()]);
                }
                node.children[slot.index] = Link::new(old.kind(), new_row, RowIndex(place));
            }
            *Node::at_mut(&mut new, new_row) = node;
        }
        if !numbers.is_empty() {
            numbers.resize((new.len() - leaves as usize).div_ceil(3), Row::default());
        }
        let number_rows = numbers.len() as u32;
        new.extend(numbers);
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
            number_rows,
            transforms,
        }
    }
}

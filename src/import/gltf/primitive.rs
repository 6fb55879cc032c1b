//! The triangles of one glTF mesh primitive, and the vertices that they use.

use gltf::json::accessor::Type;
use gltf::json::mesh::{Mode, Semantic};
use gltf::json::validation::Checked;
use gltf::json::{self, Index};

use super::accessor::{Accessor, Accessors};
use super::document::{DRACO, Extended, lookup, valid};
use crate::import::error::{Fault, Within, check_index};
use crate::import::polygons::strip_corners;
use crate::model::precise::Skipped;

/// A primitive whose size is known, and of which nothing has been read.
pub(super) struct Primitive<'a, 'b> {
    pub json: &'a json::mesh::Primitive,
    pub accessors: &'b Accessors<'a>,
    pub positions: &'b Accessor<'a>,
    indices: Option<&'b Accessor<'a>>,
    mode: Mode,
    /// How many indices it has, or vertices if it has none.
    length: usize,
}

impl<'a, 'b> Primitive<'a, 'b> {
    /// A primitive without positions is legal, and draws nothing.
    pub fn open(
        accessors: &'b Accessors<'a>,
        json: &'a Extended<json::mesh::Primitive>,
    ) -> Result<Option<Self>, Fault> {
        let Some(positions) = find(json, Semantic::Positions) else { return Ok(None) };
        if json.extensions().any(|used| used == DRACO) {
            for index in json.indices.into_iter().chain([positions]) {
                let accessor = lookup(&accessors.buffers.document.accessors, index, "accessors")?;
                accessor.buffer_view.ok_or_else(|| Fault::unsupported(DRACO))?;
            }
        }
        let positions = accessors.get(positions, &[Type::Vec3], 0)?;
        let indices = json.indices.map(|i| accessors.get(i, &[Type::Scalar], 0)).transpose()?;
        let length = indices.unwrap_or(positions).backed_count()?;
        let mode = valid(json.mode, "mode")?;
        Ok(Some(Self { json, accessors, positions, indices, mode, length }))
    }

    /// Indices left over after the last whole triangle are ignored, as a GPU does.
    pub fn triangle_count(&self) -> usize {
        match self.mode {
            Mode::Triangles => self.length / 3,
            Mode::TriangleStrip | Mode::TriangleFan => self.length.saturating_sub(2),
            Mode::Points | Mode::Lines | Mode::LineLoop | Mode::LineStrip => 0,
        }
    }

    pub fn count_skipped(&self, skipped: &mut Skipped) {
        let length = self.length as u64;
        match self.mode {
            Mode::Points => skipped.points += length,
            Mode::Lines => skipped.lines += length / 2,
            Mode::LineLoop => skipped.lines += length,
            Mode::LineStrip => skipped.lines += length.saturating_sub(1),
            Mode::Triangles | Mode::TriangleStrip | Mode::TriangleFan => {}
        }
    }

    /// The elements of the attributes to keep, and the triangles as indices into that list.
    pub fn triangles(&self) -> Result<(Vec<usize>, Vec<[u32; 3]>), Fault> {
        let mut triangles = vec![[0; 3]; self.triangle_count()];
        for (i, triangle) in triangles.iter_mut().enumerate() {
            let places = match self.mode {
                Mode::TriangleStrip => strip_corners(i),
                Mode::TriangleFan => [i + 1, i + 2, 0],
                _ => [3 * i, 3 * i + 1, 3 * i + 2],
            };
            for (corner, place) in triangle.iter_mut().zip(places) {
                let index = self.indices.map_or(place as i64, |a| a.get(place, [0.0])[0] as i64);
                *corner =
                    check_index(index, self.positions.count, "vertices").within("triangle", i)?;
            }
        }
        let corners = triangles.as_flattened_mut();
        if self.positions.count <= corners.len() {
            return Ok(((0..self.positions.count).collect(), triangles));
        }
        // The accessor is shared with other primitives, and each must not copy all of it.
        let mut used: Vec<usize> = corners.iter().map(|&corner| corner as usize).collect();
        used.sort_unstable();
        used.dedup();
        for corner in corners {
            *corner = used.partition_point(|&vertex| vertex < *corner as usize) as u32;
        }
        Ok((used, triangles))
    }

    /// An attribute that has an element for every position.
    pub fn attribute(
        &self,
        semantic: Semantic,
        types: &[Type],
    ) -> Result<Option<&'b Accessor<'a>>, Fault> {
        let index = find(self.json, semantic);
        index.map(|index| self.accessors.get(index, types, self.positions.count)).transpose()
    }
}

fn find(primitive: &json::mesh::Primitive, semantic: Semantic) -> Option<Index<json::Accessor>> {
    primitive.attributes.get(&Checked::Valid(semantic)).copied()
}

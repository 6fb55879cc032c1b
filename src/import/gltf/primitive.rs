//! The triangles of one glTF mesh primitive, and the vertices that they use.

use gltf::json::accessor::Type;
use gltf::json::mesh::{Mode, Semantic};
use gltf::json::validation::Checked;
use gltf::json::{self, Index};

use super::accessor::{Accessor, Accessors};
use super::compressed::Draco;
use super::document::{Document, DracoSource, PrimitiveJson, lookup, valid};
use crate::import::error::{Fault, Within, check_index};
use crate::import::polygons::strip_corners;
use crate::model::precise::Skipped;

/// The size of a primitive, which is known before any of its data is fetched or unpacked.
#[derive(Clone, Copy)]
pub(super) struct Outline {
    mode: Mode,
    /// How many indices it has, or vertices if it has none.
    length: u64,
}

impl Outline {
    /// A primitive without positions is legal, and draws nothing.
    pub fn of(document: &Document, json: &json::mesh::Primitive) -> Result<Self, Fault> {
        let counted =
            find(json, Semantic::Positions).map(|positions| json.indices.unwrap_or(positions));
        let counted =
            counted.map(|index| lookup(&document.accessors, index, "accessors")).transpose()?;
        Ok(Self {
            mode: valid(json.mode, "mode")?,
            length: counted.map_or(0, |accessor| accessor.count.0),
        })
    }

    /// Indices left over after the last whole triangle are ignored, as a GPU does.
    pub fn triangle_count(self) -> u64 {
        match self.mode {
            Mode::Triangles => self.length / 3,
            Mode::TriangleStrip | Mode::TriangleFan => self.length.saturating_sub(2),
            Mode::Points | Mode::Lines | Mode::LineLoop | Mode::LineStrip => 0,
        }
    }

    pub fn count_skipped(self, skipped: &mut Skipped) {
        let length = self.length.min(u32::MAX.into());
        match self.mode {
            Mode::Points => skipped.points += length,
            Mode::Lines => skipped.lines += length / 2,
            Mode::LineLoop => skipped.lines += length,
            Mode::LineStrip => skipped.lines += length.saturating_sub(1),
            Mode::Triangles | Mode::TriangleStrip | Mode::TriangleFan => {}
        }
    }
}

/// A primitive that has triangles, and whose data is at hand.
pub(super) struct Primitive<'a, 'b> {
    pub json: &'a json::mesh::Primitive,
    pub accessors: &'b Accessors<'a>,
    pub positions: Accessor<'a>,
    indices: Option<Accessor<'a>>,
    outline: Outline,
    draco: Option<(&'a DracoSource, &'a Draco)>,
}

impl<'a, 'b> Primitive<'a, 'b> {
    pub fn open(
        accessors: &'b Accessors<'a>,
        json: &'a PrimitiveJson,
    ) -> Result<Option<Self>, Fault> {
        let (buffers, mut outline) =
            (accessors.buffers, Outline::of(accessors.buffers.document, json)?);
        let Some(positions) =
            find(json, Semantic::Positions).filter(|_| outline.triangle_count() > 0)
        else {
            return Ok(None);
        };
        // A file may hold the same data plain, beside the compressed.
        let is_plain = |index| {
            lookup(&buffers.document.accessors, index, "accessors")
                .is_ok_and(|accessor| accessor.buffer_view.is_some())
        };
        let source = json.extensions.as_ref().and_then(|used| used.draco.as_ref());
        let source = source.filter(|_| !json.indices.into_iter().chain([positions]).all(is_plain));
        let unpack = |source: &'a DracoSource| {
            Ok::<_, Fault>((source, buffers.draco(source.buffer_view, outline.triangle_count())?))
        };
        let draco = source.map(unpack).transpose()?;
        let positions =
            attribute(accessors, draco, Semantic::Positions, positions, &[Type::Vec3], 0)?;
        let indices = match draco {
            Some((_, mesh)) => {
                outline.mode = Mode::Triangles;
                Some(Accessor::unpacked(&mesh.indices, false)?)
            }
            None => json
                .indices
                .map(|index| accessors.get(index, &[Type::Scalar], 0).cloned())
                .transpose()?,
        };
        outline.length = indices.as_ref().unwrap_or(&positions).backed_count()? as u64;
        Ok(Some(Self { json, accessors, positions, indices, outline, draco }))
    }

    /// The elements of the attributes to keep, and the triangles as indices into that list.
    pub fn triangles(&self) -> Result<(Vec<usize>, Vec<[u32; 3]>), Fault> {
        let mut triangles = vec![[0; 3]; self.outline.triangle_count() as usize];
        for (i, triangle) in triangles.iter_mut().enumerate() {
            let places = match self.outline.mode {
                Mode::TriangleStrip => strip_corners(i),
                Mode::TriangleFan => [i + 1, i + 2, 0],
                _ => [3 * i, 3 * i + 1, 3 * i + 2],
            };
            for (corner, place) in triangle.iter_mut().zip(places) {
                let index =
                    self.indices.as_ref().map_or(place as i64, |indices| indices.index(place));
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
    ) -> Result<Option<Accessor<'a>>, Fault> {
        let index = find(self.json, semantic.clone());
        index
            .map(|index| {
                attribute(self.accessors, self.draco, semantic, index, types, self.positions.count)
            })
            .transpose()
    }
}

fn attribute<'a>(
    accessors: &Accessors<'a>,
    draco: Option<(&DracoSource, &'a Draco)>,
    semantic: Semantic,
    index: Index<json::Accessor>,
    types: &[Type],
    count: usize,
) -> Result<Accessor<'a>, Fault> {
    let name = semantic.to_string();
    let Some((id, mesh)) =
        draco.and_then(|(source, mesh)| Some((source.attributes.get(&name)?, mesh)))
    else {
        return accessors.get(index, types, count).cloned();
    };
    let column = mesh
        .attributes
        .get(id)
        .ok_or_else(|| Fault::malformed(format_args!("the Draco mesh has no attribute {id}")));
    let is_normalised =
        lookup(&accessors.buffers.document.accessors, index, "accessors")?.normalized;
    let accessor = column.and_then(|column| Accessor::unpacked(column, is_normalised));
    accessor
        .and_then(|accessor| accessor.check(types, count).map(|()| accessor))
        .within("attribute", name)
}

fn find(primitive: &json::mesh::Primitive, semantic: Semantic) -> Option<Index<json::Accessor>> {
    primitive.attributes.get(&Checked::Valid(semantic)).copied()
}

//! The plugin's copy of a mesh, and the building of a tree from it.

use bevy::mesh::{Indices, MeshVertexAttribute, PrimitiveTopology, VertexAttributeValues};
use bevy::prelude::*;
use xrq::{AlphaMask, Blas, BuildOptions, Opacity, Triangles};

use super::alpha::Alpha;
use super::error::Refusal;
use super::poses::Rest;
use super::surface::Cutout;

/// A tree and, if it deforms, what posing it takes.
pub type Built = (Blas, Option<Rest>);

/// What a tree needs of a mesh. Bevy may drop the mesh's own data once it is on the GPU.
pub struct Geometry {
    is_strip: bool,
    indices: Option<Indices>,
    positions: Option<Attribute>,
    uvs: [Option<Attribute>; 2],
    joints: Option<Attribute>,
    weights: Option<Attribute>,
    /// Target by target, how far each vertex moves.
    displacements: Vec<Vec3>,
}

struct Attribute {
    name: &'static str,
    values: VertexAttributeValues,
    /// The offset and the scale that undo Bevy's compression.
    range: Option<(Vec4, Vec4)>,
}

impl Geometry {
    /// A copy of `mesh`, or `None` if it is made of points or lines.
    pub fn copy(mesh: &Mesh) -> Option<Self> {
        let is_strip = match mesh.primitive_topology() {
            PrimitiveTopology::TriangleList => false,
            PrimitiveTopology::TriangleStrip => true,
            _ => return None,
        };
        let copy = |attribute: MeshVertexAttribute, range| {
            let values = mesh.try_attribute(attribute).ok()?.clone();
            Some(Attribute { name: attribute.name, values, range })
        };
        let bounds = mesh.final_aabb.map(|b| (b.min.extend(0.0), b.max.extend(0.0)));
        let bounds = bounds.map(|(min, max)| ((min + max) / 2.0, (max - min) / 2.0));
        let [range_0, range_1] = mesh.final_uv_ranges.map(|range| {
            range.map(|r| (r.min.extend(0.0).extend(0.0), (r.max - r.min).extend(0.0).extend(0.0)))
        });
        let targets = mesh.try_morph_targets().into_iter().flatten();
        Some(Self {
            is_strip,
            indices: mesh.try_indices().ok().cloned(),
            positions: copy(Mesh::ATTRIBUTE_POSITION, bounds),
            uvs: [copy(Mesh::ATTRIBUTE_UV_0, range_0), copy(Mesh::ATTRIBUTE_UV_1, range_1)],
            joints: copy(Mesh::ATTRIBUTE_JOINT_INDEX, None),
            weights: copy(Mesh::ATTRIBUTE_JOINT_WEIGHT, None),
            displacements: targets.map(|target| target.position).collect(),
        })
    }

    /// The tree deforms if `deforms` and the mesh has a skin or morph targets.
    pub fn build(&self, cut: Option<(Cutout, Alpha)>, deforms: bool) -> Result<Built, Refusal> {
        let positions = self.positions.as_ref().ok_or(Refusal::NoPositions)?.read()?;
        let positions: Vec<_> = positions.iter().map(|p| p.truncate().to_array()).collect();
        let triangles = self.triangles(positions.len());
        let rest = if deforms { self.rest(&positions)? } else { None };
        let opacity = match cut {
            Some((cutout, alpha)) => self.opacity(&cutout, alpha, &triangles)?,
            None => None,
        };
        let mesh = Triangles::indexed(&positions, triangles.as_flattened());
        let mesh = opacity.as_ref().map_or(mesh.opaque(), |opacity| mesh.with_opacity(opacity));
        let options = if rest.is_some() { BuildOptions::updatable() } else { default() };
        Ok((Blas::build(&[mesh], &options)?, rest))
    }

    /// The triangles that a rasteriser draws, in its order and winding.
    fn triangles(&self, vertex_count: usize) -> Vec<[u32; 3]> {
        let (corners, restart): (Vec<u32>, _) = match &self.indices {
            Some(Indices::U16(short)) => (short.iter().map(|&i| i.into()).collect(), 0xFFFF),
            Some(Indices::U32(long)) => (long.clone(), u32::MAX),
            None => ((0..vertex_count as u32).collect(), u32::MAX),
        };
        if !self.is_strip {
            return corners.as_chunks().0.to_vec();
        }
        let strips = corners.split(|&index| index == restart);
        let triangles = strips.flat_map(|strip| strip.windows(3).enumerate());
        triangles.map(|(n, c)| [c[n % 2], c[1 - n % 2], c[2]]).collect()
    }

    fn opacity(
        &self,
        cutout: &Cutout,
        alpha: Alpha,
        triangles: &[[u32; 3]],
    ) -> Result<Option<Opacity>, Refusal> {
        // Bevy leaves a mesh with no texture coordinates untextured.
        let Some(uvs) = self.uvs[cutout.uv_set].as_ref().or(self.uvs[0].as_ref()) else {
            return Ok(None);
        };
        let mask = AlphaMask {
            image: Some(0),
            vertices: uvs.read()?.iter().map(|uv| cutout.vertex(uv.xy())).collect(),
            cutoff: cutout.cutoff(),
            wrap: alpha.sampling.wrap,
            nearest: alpha.sampling.nearest,
        };
        Ok(Some(Opacity::from_mask(&mask, &[alpha.texture()?.clone()], triangles)?))
    }

    fn rest(&self, positions: &[[f32; 3]]) -> Result<Option<Rest>, Refusal> {
        let skin = match (&self.joints, &self.weights) {
            (Some(joints), Some(weights)) => Some([joints.read()?, weights.read()?]),
            _ => None,
        };
        if !self.displacements.len().is_multiple_of(positions.len()) {
            return Err(Refusal::MorphTargets(positions.len()));
        }
        let deforms = !positions.is_empty() && (skin.is_some() || !self.displacements.is_empty());
        Ok(deforms.then(|| Rest::new(positions, skin, &self.displacements)))
    }
}

impl Attribute {
    /// The values as a vertex shader sees them, with zero for the components that they lack.
    fn read(&self) -> Result<Vec<Vec4>, Refusal> {
        fn widen<T: Copy + Into<f32>, const N: usize>(values: &[[T; N]], one: f32) -> Vec<Vec4> {
            let component = |value: &[T; N], i| value.get(i).map_or(0.0, |&c: &T| c.into() / one);
            values.iter().map(|value| std::array::from_fn(|i| component(value, i)).into()).collect()
        }
        use VertexAttributeValues::*;
        let values = match &self.values {
            Float32x2(values) => return Ok(widen(values, 1.0)),
            Float32x3(values) => return Ok(widen(values, 1.0)),
            Float32x4(values) => return Ok(widen(values, 1.0)),
            Float16x2(values) => return Ok(widen(values, 1.0)),
            Float16x4(values) => return Ok(widen(values, 1.0)),
            Uint8x4(values) => widen(values, 1.0),
            Uint16x4(values) => widen(values, 1.0),
            Unorm8x2(values) => widen(values, 255.0),
            Unorm8x4(values) => widen(values, 255.0),
            Snorm8x4(values) => widen(values, 127.0),
            Unorm16x2(values) => widen(values, 65535.0),
            Unorm16x4(values) => widen(values, 65535.0),
            Snorm16x4(values) => widen(values, 32767.0),
            _ => return Err(Refusal::Format(self.name)),
        };
        let (offset, scale) = self.range.unwrap_or((Vec4::ZERO, Vec4::ONE));
        Ok(values.into_iter().map(|value| offset + scale * value).collect())
    }
}

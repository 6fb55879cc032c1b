//! The alpha masks of a model as one array of words, which the host and a shader can both test.

use glam::{Vec2, Vec3};

use super::{AlphaImage, AlphaMask, Model, ModelError, Wrap};
use crate::cpu::{Candidate, Verdict};
#[cfg(any(feature = "wgpu-30", feature = "wgpu-31"))]
use crate::gpu::device::Calls;
use crate::limits::MAX_SCENE_BYTES;

const NEAREST: u32 = 16;
/// The words before a mask's triangles, and those of each triangle.
const MASK_WORDS: usize = 3;
const TRIANGLE_WORDS: usize = 9;

/// Images and texture coordinates for the alpha test. A geometry's user data is the offset of its
/// mask, or 0 if it has none.
///
/// | Part | Words |
/// |---|---|
/// | Image | width, height, then the texels, four to a word |
/// | Mask | its image's offset, cutoff, sampling bits, then u, v and factor of each triangle's corners |
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct AlphaTable {
    pub(crate) words: Vec<u32>,
}

impl Default for AlphaTable {
    /// A table with no mask. Its one image is a solid texel, for masks that have none.
    fn default() -> Self {
        Self { words: vec![1, 1, 255] }
    }
}

impl AlphaTable {
    /// WGSL that defines `xrq_alpha_is_solid` and the any-hit hook `xrq_alpha_test`, with the table
    /// at group 1, binding 0. Append it to a shader's source.
    pub const WGSL: &str = include_str!("../../shaders/helpers/alpha.wgsl");

    /// The table of `model`, and for each part of each mesh the user data that finds its mask.
    pub fn new(model: &Model) -> Result<(Self, Vec<Vec<u32>>), ModelError> {
        let mut table = Self::default();
        let images = model
            .images
            .iter()
            .enumerate()
            .map(|(image, texels)| table.add_image(texels).ok_or(ModelError::Image { image }));
        let images = images.collect::<Result<Vec<_>, _>>()?;
        let mut offsets = Vec::new();
        for (mesh, parts) in model.meshes.iter().enumerate() {
            let masks =
                parts.parts.iter().enumerate().map(|(part, triangles)| match &triangles.mask {
                    Some(mask) => table
                        .add_mask(mask, &triangles.triangles, &images)
                        .ok_or(ModelError::Mask { mesh, part }),
                    None => Ok(0),
                });
            offsets.push(masks.collect::<Result<_, _>>()?);
        }
        Ok((table, offsets))
    }

    /// Where `count` more words would start, if they fit in a binding.
    fn room_for(&self, count: usize) -> Option<u32> {
        ((self.words.len() + count) as u64 * 4 < MAX_SCENE_BYTES).then_some(self.words.len() as u32)
    }

    fn add_image(&mut self, image: &AlphaImage) -> Option<u32> {
        let AlphaImage { width, height, texels } = image;
        let is_whole =
            !texels.is_empty() && u64::from(*width) * u64::from(*height) == texels.len() as u64;
        let offset = self.room_for(2 + texels.len() / 4).filter(|_| is_whole)?;
        self.words.extend([width, height]);
        self.words.extend(
            texels
                .chunks(4)
                .map(|four| four.iter().rfold(0, |word, &texel| (word << 8) | u32::from(texel))),
        );
        Some(offset)
    }

    fn add_mask(
        &mut self,
        mask: &AlphaMask,
        triangles: &[[u32; 3]],
        images: &[u32],
    ) -> Option<u32> {
        let offset = self.room_for(MASK_WORDS + TRIANGLE_WORDS * triangles.len())?;
        let image = mask.image.map_or(Some(&0), |image| images.get(image))?;
        let sampling = mask.wrap[0] as u32
            | ((mask.wrap[1] as u32) << 2)
            | (u32::from(mask.nearest) * NEAREST);
        self.words.extend([*image, mask.cutoff.to_bits(), sampling]);
        for &vertex in triangles.as_flattened() {
            let (uv, factor) = mask.vertices.get(vertex as usize)?;
            self.words.extend([uv.x, uv.y, *factor].map(f32::to_bits));
        }
        Some(offset)
    }

    /// The table as [`Self::WGSL`] reads it, for an engine that uploads it itself.
    pub fn words(&self) -> &[u32] {
        &self.words
    }

    /// Whether it holds more than the default table does.
    pub fn has_masks(&self) -> bool {
        self.words.len() > MASK_WORDS
    }

    /// Whether a triangle is solid where the ray meets it. One whose mask is not in the table is.
    pub fn is_solid(&self, candidate: &Candidate<'_>) -> bool {
        candidate.user_data == 0 || self.test(candidate).unwrap_or(true)
    }

    /// The alpha test as a judge for [`Tracer::trace_with`](crate::cpu::Tracer::trace_with).
    pub fn judge(&self, candidate: &Candidate<'_>) -> Verdict {
        if self.is_solid(candidate) { Verdict::Accept } else { Verdict::Ignore }
    }

    fn test(&self, candidate: &Candidate<'_>) -> Option<bool> {
        let (&[image, cutoff, sampling], triangles) =
            self.words.get(candidate.user_data as usize..)?.split_first_chunk()?;
        let corners =
            triangles.as_chunks::<TRIANGLE_WORDS>().0.get(candidate.hit.primitive as usize)?;
        let [a, b, c]: [Vec3; 3] = bytemuck::cast(*corners);
        let point = a + (b - a) * candidate.hit.u + (c - a) * candidate.hit.v;

        let (&[width, height], texels) = self.words.get(image as usize..)?.split_first_chunk()?;
        let size = Vec2::new(width as f32, height as f32);
        let texel = |at: Vec2| {
            let [x, y] =
                [0, 1].map(|axis| wrap(at[axis], size[axis], (sampling >> (2 * axis)) & 3));
            let index = (y * u64::from(width)).checked_add(x)?;
            let word = texels.get(usize::try_from(index / 4).ok()?)?;
            Some(f32::from(word.to_le_bytes()[index as usize % 4]) / 255.0)
        };
        let at = point.truncate() * size;
        let at = if sampling & NEAREST != 0 { at.floor() } else { at - 0.5 };
        let low = at.floor();
        let top = Vec2::new(texel(low)?, texel(low + Vec2::X)?);
        let bottom = Vec2::new(texel(low + Vec2::Y)?, texel(low + 1.0)?);
        let columns = top + (bottom - top) * (at.y - low.y);
        let alpha = columns.x + (columns.y - columns.x) * (at.x - low.x);
        Some(alpha * point.z >= f32::from_bits(cutoff))
    }
}

#[cfg(any(feature = "wgpu-30", feature = "wgpu-31"))]
impl AlphaTable {
    /// Uploads the table as the `wgpu::BindGroup` that [`Self::WGSL`] reads, given its `layout`.
    pub fn bind_group<D: crate::AnyDevice>(
        &self,
        device: &D,
        layout: &<D::Device as Calls>::BindGroupLayout,
    ) -> Result<<D::Device as Calls>::BindGroup, crate::SceneError> {
        device.device().group_of_words(&self.words, layout)
    }
}

fn wrap(texel: f32, size: f32, mode: u32) -> u64 {
    let period = if mode == Wrap::Mirror as u32 { 2.0 * size } else { size };
    let tiled = texel.rem_euclid(period);
    let wrapped =
        if mode == Wrap::Clamp as u32 { texel } else { tiled.min(2.0 * size - 1.0 - tiled) };
    wrapped.min(size - 1.0) as u64
}

//! The alpha masks of a model as one array of words, which the host and a shader can both test.

use std::collections::HashMap;

use glam::{UVec2, Vec2, Vec3};

use super::{AlphaImage, AlphaMask, Model, ModelError};
use crate::cpu::{Candidate, Verdict};
use crate::format::{MaskHeader, MaskedCorners, RowIndex};
#[cfg(any(feature = "wgpu-30", feature = "wgpu-31"))]
use crate::gpu::device::Calls;
use crate::limits::MAX_SCENE_BYTES;
use crate::{AlphaTexture, Blas, BuildError, Opacity};

/// The words before a mask's triangles, and those of each triangle.
const MASK_WORDS: usize = 3;
const TRIANGLE_WORDS: usize = 9;

/// A model's alpha masks in one buffer, for an any-hit hook to test. An [`Opacity`] is faster and needs no
/// hook, but a table can be swapped without building the trees again.
///
/// A geometry's user data must be the offset of its mask in words, or 0 if it has none. The table is made of
/// these parts:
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

    /// The table of `model`, and the offset of the mask of each part of each mesh. Pass a mesh's offsets to
    /// [`Mesh::geometries`](super::Mesh::geometries).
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
        let sampling = MaskHeader::sampling_of(mask);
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

    /// Whether it holds any image or mask, unlike the default table.
    pub fn has_masks(&self) -> bool {
        self.words.len() > MASK_WORDS
    }

    /// Whether a triangle is solid where the ray meets it. A triangle whose mask is not in the table counts
    /// as solid.
    pub fn is_solid(&self, candidate: &Candidate<'_>) -> bool {
        candidate.user_data == 0 || self.test(candidate).unwrap_or(true)
    }

    /// The alpha test as a judge for [`Tracer::trace_with`](crate::cpu::Tracer::trace_with).
    pub fn judge(&self, candidate: &Candidate<'_>) -> Verdict {
        if self.is_solid(candidate) { Verdict::Accept } else { Verdict::Ignore }
    }

    /// The mask that starts at word `offset`.
    fn mask(&self, offset: u32) -> Option<Mask<'_>> {
        let (&[image, cutoff, sampling], triangles) =
            self.words.get(offset as usize..)?.split_first_chunk()?;
        let (&size, texels) = self.words.get(image as usize..)?.split_first_chunk()?;
        let triangles = bytemuck::cast_slice(triangles.as_chunks::<TRIANGLE_WORDS>().0);
        let (size, texels) = (size.into(), bytemuck::cast_slice(texels));
        Some(Mask { image, size, texels, cutoff: f32::from_bits(cutoff), sampling, triangles })
    }

    fn test(&self, Candidate { hit, user_data, .. }: &Candidate<'_>) -> Option<bool> {
        let mask = self.mask(*user_data)?;
        let point = MaskedCorners::between(
            *mask.triangles.get(hit.primitive as usize)?,
            Vec2::new(hit.u, hit.v),
        );
        let texel = |index| mask.texels.get(usize::try_from(index).ok()?).copied();
        Some(MaskHeader::sample(point, mask.size, mask.sampling, texel)? >= mask.cutoff)
    }

    /// `blas` with the masks that its user data finds here baked into it, unless it has some of its own.
    /// `textures` keeps the images, by their offsets, for the other BLASes.
    pub(super) fn bake_into(
        &self,
        blas: Blas,
        textures: &mut HashMap<u32, AlphaTexture>,
    ) -> Result<Blas, BuildError> {
        if !self.has_masks() || blas.parts.opacity < blas.parts.user_data {
            return Ok(blas);
        }
        let mut opacities = vec![None; blas.parts.geometry_count as usize];
        for (geometry, count) in blas.non_opaque_triangle_counts() {
            let offset = blas.reader().user_data(RowIndex(blas.parts.user_data), geometry);
            let Some(mask) = self.mask(offset).filter(|_| offset != 0) else { continue };
            if !textures.contains_key(&mask.image) {
                textures.extend(mask.texture().map(|texture| (mask.image, texture)));
            }
            if let Some((texture, triangles)) =
                textures.get(&mask.image).zip(mask.triangles.get(..count))
            {
                opacities[geometry as usize] = Some(Opacity::from_corners(
                    texture,
                    mask.cutoff,
                    mask.sampling,
                    triangles,
                    crate::build::bake::FINE_BYTES,
                )?);
            }
        }
        blas.with_holes(opacities.iter().map(Option::as_ref))
    }
}

/// One mask of a table. Its texels and triangles run on to the table's end.
struct Mask<'a> {
    image: u32,
    size: UVec2,
    texels: &'a [u8],
    cutoff: f32,
    sampling: u32,
    triangles: &'a [[Vec3; 3]],
}

impl Mask<'_> {
    fn texture(&self) -> Option<AlphaTexture> {
        let texels =
            self.texels.get(..(self.size.x as usize).checked_mul(self.size.y as usize)?)?.to_vec();
        AlphaTexture::new(AlphaImage { width: self.size.x, height: self.size.y, texels }).ok()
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

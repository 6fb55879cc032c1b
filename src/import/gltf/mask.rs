//! The alpha test of glTF's `MASK` materials. No other image is fetched or decoded.

use std::borrow::Cow;
use std::collections::HashMap;
use std::io::Cursor;

use glam::{Affine2, Vec2};
use gltf::json;
use gltf::json::accessor::Type;
use gltf::json::mesh::Semantic;
use gltf::json::texture::{MagFilter, WrappingMode};
use gltf::json::validation::Checked::{self, Valid};
use image::{DynamicImage, ImageDecoder, ImageFormat, ImageReader};

use super::buffers::Buffers;
use super::document::{Document, Extended, Material, TextureInfo, lookup};
use super::primitive::Primitive;
use crate::import::error::{Fault, Within, check_limit, check_present};
use crate::limits::{MAX_FILE_TEXELS, MAX_IMAGE_SIDE};
use crate::model::{AlphaImage, AlphaMask, Wrap};

/// Deflate shrinks data at most 1032 times, and a PNG texel takes at least a bit.
const MAX_TEXELS_PER_BYTE: u64 = 1032 * 8;

/// A primitive's material, if it is alpha-tested.
pub(super) fn masked_material<'a>(
    document: &'a Document,
    primitive: &json::mesh::Primitive,
) -> Result<Option<&'a Material>, Fault> {
    let material = primitive.material.map(|index| lookup(&document.materials, index, "materials"));
    Ok(material.transpose()?.filter(|material| material.alpha_mode == "MASK"))
}

/// The alpha images met so far.
#[derive(Default)]
pub(super) struct Masks {
    pub images: Vec<AlphaImage>,
    /// For an image of the file, its place in `images`, or nothing if it has no alpha.
    places: HashMap<usize, Option<usize>>,
    texels: u64,
}

impl Masks {
    /// The mask over `vertices`, unless the primitive is solid everywhere.
    pub fn read(
        &mut self,
        primitive: &Primitive,
        vertices: &[usize],
    ) -> Result<Option<AlphaMask>, Fault> {
        let buffers = primitive.accessors.buffers;
        let Some(material) = masked_material(buffers.document, primitive.json)? else {
            return Ok(None);
        };
        let (factor, texture) = material.alpha();
        let colours = primitive.attribute(Semantic::Colors(0), &[Type::Vec4, Type::Vec3])?;
        let alpha =
            |vertex| factor * colours.map_or(1.0, |colours| colours.vector(vertex).w as f32);
        let mut mask = AlphaMask {
            image: None,
            vertices: vertices.iter().map(|&vertex| (Vec2::ZERO, alpha(vertex))).collect(),
            cutoff: material.alpha_cutoff.unwrap_or(0.5),
            wrap: [Wrap::Repeat; 2],
            nearest: false,
        };
        if let Some(info) = texture {
            let texture = lookup(&buffers.document.textures, info.index, "textures")?;
            self.apply_texture(buffers, texture, &mut mask).within("texture", info.index)?;
            let (set, transform) = coordinates(info);
            if let Some(uvs) = primitive.attribute(Semantic::TexCoords(set), &[Type::Vec2])? {
                for ((uv, _), &vertex) in mask.vertices.iter_mut().zip(vertices) {
                    let [u, v] = uvs.get(vertex, [0.0; 2]);
                    *uv = transform.transform_point2(Vec2::new(u as f32, v as f32));
                }
            }
        }
        let has_holes = mask.vertices.iter().any(|&(_, alpha)| alpha < mask.cutoff);
        Ok((has_holes || mask.image.is_some()).then_some(mask))
    }

    fn apply_texture(
        &mut self,
        buffers: &Buffers,
        texture: &Extended<json::Texture>,
        mask: &mut AlphaMask,
    ) -> Result<(), Fault> {
        if let Some(index) = texture.sampler {
            let sampler = lookup(&buffers.document.samplers, index, "samplers")?;
            mask.wrap = [sampler.wrap_s, sampler.wrap_t].map(wrap);
            // Rays have no footprint, so they always magnify.
            mask.nearest = sampler.mag_filter == Some(Valid(MagFilter::Nearest));
        }
        // This is how the crate marks a texture that has no source.
        if texture.source.value() == u32::MAX as usize {
            let extension = texture.extensions().next();
            return extension.map_or(Ok(()), |name| Err(Fault::unsupported(name)));
        }
        let image = lookup(&buffers.document.images, texture.source, "images")?;
        mask.image = match self.places.get(&texture.source.value()) {
            Some(&place) => place,
            None => self.decode(buffers, image).within("image", texture.source)?,
        };
        self.places.insert(texture.source.value(), mask.image);
        Ok(())
    }

    fn decode(&mut self, buffers: &Buffers, image: &json::Image) -> Result<Option<usize>, Fault> {
        let bytes = match (image.buffer_view, &image.uri) {
            (Some(view), _) => Cow::Borrowed(buffers.view(view)?.0),
            (None, Some(uri)) => Cow::Owned(buffers.fetch(uri)?),
            (None, None) => return Err(Fault::malformed("it has no URI and no buffer view")),
        };
        let mut reader = ImageReader::new(Cursor::new(&*bytes)).with_guessed_format()?;
        if reader.format() == Some(ImageFormat::Jpeg) {
            return Ok(None);
        }
        reader.no_limits();
        let decoder = reader.into_decoder().map_err(Fault::malformed)?;
        if !decoder.color_type().has_alpha() {
            return Ok(None);
        }
        let (width, height) = decoder.dimensions();
        let texels = u64::from(width) * u64::from(height);
        check_limit(width.max(height).into(), MAX_IMAGE_SIDE, "texels along a side")?;
        check_present(texels / MAX_TEXELS_PER_BYTE, bytes.len() as u64, "bytes")?;
        self.texels += texels;
        check_limit(self.texels, MAX_FILE_TEXELS, "texels in all alpha images")?;
        let colours = DynamicImage::from_decoder(decoder).map_err(Fault::malformed)?.into_rgba8();
        let texels = colours.pixels().map(|pixel| pixel[3]).collect();
        self.images.push(AlphaImage { width, height, texels });
        Ok(Some(self.images.len() - 1))
    }
}

/// Which set of coordinates a texture uses, and their `KHR_texture_transform`.
fn coordinates(info: &TextureInfo) -> (u32, Affine2) {
    match info.extensions.as_ref().and_then(|used| used.transform.as_ref()) {
        // The angle is anticlockwise in an image whose v runs down.
        Some(t) => (
            t.tex_coord.unwrap_or(info.tex_coord),
            Affine2::from_scale_angle_translation(
                t.scale.map_or(Vec2::ONE, Vec2::from),
                -t.rotation,
                t.offset.into(),
            ),
        ),
        None => (info.tex_coord, Affine2::IDENTITY),
    }
}

fn wrap(mode: Checked<WrappingMode>) -> Wrap {
    match mode {
        Valid(WrappingMode::ClampToEdge) => Wrap::Clamp,
        Valid(WrappingMode::MirroredRepeat) => Wrap::Mirror,
        _ => Wrap::Repeat,
    }
}

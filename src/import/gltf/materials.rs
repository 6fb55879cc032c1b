//! What a primitive takes from its material: its alpha test and, on request, its colours.

use std::collections::BTreeMap;

use glam::{Affine2, Vec2, Vec4};
use gltf::json;
use gltf::json::accessor::Type;
use gltf::json::mesh::Semantic;
use gltf::json::texture::{MagFilter, WrappingMode};
use gltf::json::validation::Checked::{self, Valid};

use super::document::{Document, Material, TextureInfo, lookup};
use super::images::{Channels, Images};
use super::primitive::Primitive;
use crate::import::error::{Fault, Within};
use crate::model::{AlphaMask, Shading, Wrap};

pub(super) fn material<'a>(
    document: &'a Document,
    primitive: &json::mesh::Primitive,
) -> Result<Option<&'a Material>, Fault> {
    primitive.material.map(|index| lookup(&document.materials, index, "materials")).transpose()
}

#[derive(Default)]
pub(super) struct Materials {
    pub images: Images,
    /// What was left out of each material, and why.
    omissions: BTreeMap<(usize, &'static str), String>,
}

/// A texture as a primitive uses it.
struct Mapping {
    image: Option<usize>,
    uvs: Option<Vec<Vec2>>,
    wrap: [Wrap; 2],
    nearest: bool,
}

impl Materials {
    /// The mask over `vertices`, unless the primitive is solid everywhere.
    pub fn mask(
        &mut self,
        primitive: &Primitive,
        vertices: &[usize],
    ) -> Result<Option<AlphaMask>, Fault> {
        let material = material(primitive.accessors.buffers.document, primitive.json)?;
        let Some((material, cutoff)) =
            material.and_then(|material| Some((material, material.cutoff()?)))
        else {
            return Ok(None);
        };
        let (factor, texture) = material.base_colour();
        let Mapping { image, uvs, wrap, nearest } =
            match self.mapping(primitive, vertices, texture, Channels::Alpha) {
                Ok(mapping) => mapping,
                Err(fault) if material.is_blended() => {
                    return Ok(self.omit(primitive, "is left opaque", &fault));
                }
                Err(fault) => return Err(fault.in_mask()),
            };
        let colours = colours(primitive, vertices)?;
        let vertex = |i: usize| {
            (
                uvs.as_ref().map_or(Vec2::ZERO, |uvs| uvs[i]),
                factor.w * colours.get(i).map_or(1.0, |colour| colour.w),
            )
        };
        let mask = AlphaMask {
            image,
            vertices: (0..vertices.len()).map(vertex).collect(),
            cutoff,
            wrap,
            nearest,
        };
        if mask.vertices.iter().all(|&(_, alpha)| alpha < cutoff) {
            self.omit::<()>(
                primitive,
                "cannot be hit",
                &Fault::malformed(format_args!("its alpha is under {cutoff}")),
            );
        }
        let has_holes = mask.vertices.iter().any(|&(_, alpha)| alpha < cutoff);
        Ok((has_holes || image.is_some()).then_some(mask))
    }

    /// All but the normals.
    pub fn shading(&mut self, primitive: &Primitive, vertices: &[usize]) -> Result<Shading, Fault> {
        let material = material(primitive.accessors.buffers.document, primitive.json)?;
        let (base_colour, texture) = material.map_or((Vec4::ONE, None), Material::base_colour);
        let mapping = self.mapping(primitive, vertices, texture, Channels::Colour);
        let mapping = mapping
            .map_or_else(|fault| self.omit(primitive, "has no colour texture", &fault), Some);
        let (texture, uvs, wrap) = mapping
            .map_or((None, None, [Wrap::Repeat; 2]), |used| (used.image, used.uvs, used.wrap));
        let uvs = match uvs {
            Some(uvs) => uvs,
            None => coordinates(primitive, vertices, (0, Affine2::IDENTITY))?.unwrap_or_default(),
        };
        Ok(Shading {
            normals: Vec::new(),
            uvs,
            colours: colours(primitive, vertices)?,
            base_colour,
            texture,
            wrap,
        })
    }

    fn mapping(
        &mut self,
        primitive: &Primitive,
        vertices: &[usize],
        info: Option<&TextureInfo>,
        channels: Channels,
    ) -> Result<Mapping, Fault> {
        let mut mapping =
            Mapping { image: None, uvs: None, wrap: [Wrap::Repeat; 2], nearest: false };
        let (Some(info), buffers) = (info, primitive.accessors.buffers) else { return Ok(mapping) };
        let texture = lookup(&buffers.document.textures, info.index, "textures")?;
        if let Some(index) = texture.sampler {
            let sampler = lookup(&buffers.document.samplers, index, "samplers")
                .within("texture", info.index)?;
            mapping.wrap = [sampler.wrap_s, sampler.wrap_t].map(wrap);
            // Rays have no footprint, so they always magnify.
            mapping.nearest = sampler.mag_filter == Some(Valid(MagFilter::Nearest));
        }
        mapping.image =
            self.images.place(buffers, texture, channels).within("texture", info.index)?;
        mapping.uvs = coordinates(primitive, vertices, set_and_transform(info))?;
        Ok(mapping)
    }

    fn omit<T>(
        &mut self,
        primitive: &Primitive,
        outcome: &'static str,
        fault: &Fault,
    ) -> Option<T> {
        let material = primitive.json.material.map_or(0, |index| index.value());
        self.omissions.entry((material, outcome)).or_insert_with(|| fault.to_string());
        None
    }

    pub fn omissions(&self) -> Vec<String> {
        self.omissions
            .iter()
            .map(|((material, outcome), why)| format!("material {material} {outcome}: {why}"))
            .collect()
    }
}

fn colours(primitive: &Primitive, vertices: &[usize]) -> Result<Vec<Vec4>, Fault> {
    let colours = primitive.attribute(Semantic::Colors(0), &[Type::Vec4, Type::Vec3])?;
    Ok(colours.map_or(Vec::new(), |colours| {
        vertices.iter().map(|&vertex| colours.vector(vertex).as_vec4()).collect()
    }))
}

fn coordinates(
    primitive: &Primitive,
    vertices: &[usize],
    (set, transform): (u32, Affine2),
) -> Result<Option<Vec<Vec2>>, Fault> {
    let uvs = primitive.attribute(Semantic::TexCoords(set), &[Type::Vec2])?;
    Ok(uvs.map(|uvs| {
        let uv = |&vertex| {
            transform.transform_point2(uvs.get(vertex, [0.0; 2]).map(|x| x as f32).into())
        };
        vertices.iter().map(uv).collect()
    }))
}

/// Which set of coordinates a texture uses, and their `KHR_texture_transform`.
fn set_and_transform(info: &TextureInfo) -> (u32, Affine2) {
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

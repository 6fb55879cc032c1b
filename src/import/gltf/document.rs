//! The JSON of a glTF file, mostly in the `gltf` crate's types. Nodes have their own, for `f64`; so do
//! materials and cameras, so that a fault in a part that is not used does not keep the triangles out.
//! Extensions are read here too: the crate's features for them would add fields to its types, for
//! every other user of it in the same build.
//!
//! Nothing here is validated. Each item is checked when it is used.

use std::collections::BTreeMap;

use glam::{DAffine3, DMat4, DQuat, DVec3, DVec4, Vec4};
use gltf::json::validation::Checked;
use gltf::json::{self, Index};
use serde::Deserialize;
use serde_json::Value;

use crate::import::error::{Fault, check_index};

/// Parts of the names of extensions that are read, or that cannot move a surface at rest.
const KNOWN: [&str; 13] = [
    "KHR_draco_mesh_compression",
    "_meshopt_compression",
    "KHR_mesh_quantization",
    "KHR_node_",
    "EXT_mesh_gpu_instancing",
    "CESIUM_RTC",
    "_materials_",
    "_technique",
    "_texture_",
    "_lights_",
    "_animation_",
    "_audio",
    "_xmp",
];

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(super) struct Document {
    pub accessors: Vec<json::Accessor>,
    pub buffers: Vec<json::Buffer>,
    pub buffer_views: Vec<Extended<json::buffer::View, ViewExtensions>>,
    pub cameras: Vec<Camera>,
    extensions: DocumentExtensions,
    extensions_required: Vec<String>,
    pub images: Vec<json::Image>,
    pub materials: Vec<Material>,
    pub meshes: Vec<Mesh>,
    pub nodes: Vec<Node>,
    pub samplers: Vec<json::texture::Sampler>,
    pub scene: Option<Index<Scene>>,
    pub scenes: Vec<Scene>,
    pub skins: Vec<json::Skin>,
    pub textures: Vec<Texture>,
}

impl Document {
    pub fn parse(text: &str) -> Result<Self, Fault> {
        let version = parse::<Versioned>(text)?.asset.version;
        let version = version.as_str().map_or_else(|| version.to_string(), str::to_owned);
        if version.split('.').next() != Some("2") {
            return Err(Fault::unsupported(format_args!("glTF version {version}")));
        }
        // glTF allows a whole number to be written as 1.0. Few files do, and mending them is slow.
        let document: Self = parse(text).or_else(|_| {
            let mut value = parse(text)?;
            drop_decimal_points(&mut value);
            serde_path_to_error::deserialize(value)
                .map_err(|error| Fault::malformed(format_args!("invalid glTF JSON: {error}")))
        })?;
        let is_known = |name: &str| KNOWN.iter().any(|part| name.contains(part));
        match document.extensions_required.iter().find(|name| !is_known(name)) {
            Some(name) => Err(Fault::unsupported(format_args!("the required extension {name}"))),
            None => Ok(document),
        }
    }

    /// What `CESIUM_RTC` adds to every position.
    pub fn centre(&self) -> DVec3 {
        self.extensions.relative.center.into()
    }
}

fn drop_decimal_points(value: &mut Value) {
    match value {
        Value::Array(items) => items.iter_mut().for_each(drop_decimal_points),
        Value::Object(items) => items.values_mut().for_each(drop_decimal_points),
        _ => {
            if let Some(number) = value.as_f64().filter(|&number| number as u32 as f64 == number) {
                *value = (number as u32).into();
            }
        }
    }
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct DocumentExtensions {
    #[serde(rename = "CESIUM_RTC")]
    relative: Relative,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Relative {
    center: [f64; 3],
}

fn parse<'a, T: Deserialize<'a>>(text: &'a str) -> Result<T, Fault> {
    let mut deserializer = serde_json::Deserializer::from_str(text);
    serde_path_to_error::deserialize(&mut deserializer).map_err(|error| {
        let kind = if error.inner().is_eof() { "truncated" } else { "invalid" };
        Fault::malformed(format_args!("{kind} glTF JSON: {error}"))
    })
}

#[derive(Deserialize)]
struct Versioned {
    asset: Asset,
}

#[derive(Deserialize)]
struct Asset {
    version: Value,
}

/// One of the crate's types, and those of its extensions that are read.
#[derive(Deserialize)]
pub(super) struct Extended<T, E> {
    pub extensions: Option<E>,
    #[serde(flatten)]
    item: T,
}

impl<T, E> std::ops::Deref for Extended<T, E> {
    type Target = T;

    fn deref(&self) -> &T {
        &self.item
    }
}

#[derive(Deserialize)]
pub(super) struct ViewExtensions {
    #[serde(rename = "EXT_meshopt_compression", alias = "KHR_meshopt_compression")]
    pub meshopt: Option<Meshopt>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Meshopt {
    pub buffer: Index<json::Buffer>,
    #[serde(default)]
    pub byte_offset: u64,
    pub byte_length: u64,
    pub byte_stride: u64,
    pub count: u64,
    pub mode: String,
    #[serde(default)]
    pub filter: String,
}

pub(super) type PrimitiveJson = Extended<json::mesh::Primitive, PrimitiveExtensions>;

#[derive(Debug, Deserialize)]
pub(super) struct PrimitiveExtensions {
    #[serde(rename = "KHR_draco_mesh_compression")]
    pub draco: Option<DracoSource>,
}

#[derive(Debug, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct DracoSource {
    pub buffer_view: Index<json::buffer::View>,
    /// The id of each attribute in the Draco mesh.
    pub attributes: BTreeMap<String, u32>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub(super) struct Texture {
    pub sampler: Option<Index<json::texture::Sampler>>,
    source: Option<Index<json::Image>>,
    extensions: BTreeMap<String, Value>,
}

impl Texture {
    /// Its image, if it has one in a format that can be read.
    pub fn source(&self) -> Result<Option<Index<json::Image>>, Fault> {
        let webp = self.extensions.get("EXT_texture_webp").and_then(|webp| webp["source"].as_f64());
        match (
            self.source.or(webp.map(|source| Index::new(source as u32))),
            self.extensions.keys().next(),
        ) {
            (None, Some(name)) => Err(Fault::unsupported(name)),
            (source, _) => Ok(source),
        }
    }
}

#[derive(Deserialize)]
pub(super) struct Mesh {
    pub primitives: Vec<PrimitiveJson>,
    pub weights: Option<Vec<f32>>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct TextureInfo {
    pub index: Index<Texture>,
    #[serde(default)]
    pub tex_coord: u32,
    pub extensions: Option<TextureExtensions>,
}

#[derive(Deserialize)]
pub(super) struct TextureExtensions {
    #[serde(rename = "KHR_texture_transform")]
    pub transform: Option<TextureTransform>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(super) struct TextureTransform {
    pub offset: [f32; 2],
    pub rotation: f32,
    pub scale: Option<[f32; 2]>,
    pub tex_coord: Option<u32>,
}

#[derive(Deserialize)]
pub(super) struct Camera {
    pub perspective: Option<Perspective>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub(super) struct Perspective {
    pub yfov: f32,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(super) struct Material {
    alpha_mode: String,
    alpha_cutoff: Option<f32>,
    pub double_sided: bool,
    pbr_metallic_roughness: Colour,
    extensions: MaterialExtensions,
}

impl Material {
    /// Its factor, and its texture.
    pub fn base_colour(&self) -> (Vec4, Option<&TextureInfo>) {
        let colour = self.extensions.glossy.as_ref().unwrap_or(&self.pbr_metallic_roughness);
        let factor = [0, 1, 2, 3].map(|channel| colour.factor.get(channel).copied().unwrap_or(1.0));
        (factor.into(), colour.texture.as_ref())
    }

    pub fn is_blended(&self) -> bool {
        self.alpha_mode == "BLEND"
    }

    /// The alpha below which it has holes, if it can have any.
    pub fn cutoff(&self) -> Option<f32> {
        let masked = (self.alpha_mode == "MASK").then(|| self.alpha_cutoff.unwrap_or(0.5));
        masked.or(self.is_blended().then_some(0.5)).filter(|&cutoff| cutoff > 0.0)
    }
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct MaterialExtensions {
    #[serde(rename = "KHR_materials_pbrSpecularGlossiness")]
    glossy: Option<Colour>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Colour {
    #[serde(rename = "baseColorFactor", alias = "diffuseFactor")]
    factor: Vec<f32>,
    #[serde(rename = "baseColorTexture", alias = "diffuseTexture")]
    texture: Option<TextureInfo>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub(super) struct Scene {
    pub nodes: Vec<u32>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub(super) struct Node {
    pub camera: Option<Index<Camera>>,
    pub children: Vec<u32>,
    extensions: NodeExtensions,
    matrix: Option<Box<[f64; 16]>>,
    pub mesh: Option<Index<Mesh>>,
    rotation: [f64; 4],
    scale: Option<[f64; 3]>,
    pub skin: Option<Index<json::Skin>>,
    translation: [f64; 3],
    pub weights: Option<Vec<f32>>,
}

impl Node {
    /// From the node's space to its parent's.
    pub fn transform(&self) -> DAffine3 {
        match &self.matrix {
            Some(matrix) => DAffine3::from_mat4(DMat4::from_cols_array(matrix)),
            None => {
                let scale = self.scale.map_or(DVec3::ONE, DVec3::from);
                compose(self.translation.into(), self.rotation.into(), scale)
            }
        }
    }

    /// Whether `KHR_node_visibility` hides it and all below it.
    pub fn is_hidden(&self) -> bool {
        self.extensions.visibility.visible == Some(false)
    }

    /// The attributes of `EXT_mesh_gpu_instancing`, if it has any.
    pub fn instancing(&self) -> Option<&BTreeMap<String, Index<json::Accessor>>> {
        Some(&self.extensions.instancing.attributes).filter(|attributes| !attributes.is_empty())
    }
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct NodeExtensions {
    #[serde(rename = "EXT_mesh_gpu_instancing")]
    instancing: Instancing,
    #[serde(rename = "KHR_node_visibility")]
    visibility: Visibility,
}

#[derive(Default, Deserialize)]
struct Visibility {
    visible: Option<bool>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Instancing {
    attributes: BTreeMap<String, Index<json::Accessor>>,
}

/// Files round their quaternions, so `rotation` is normalised. Zero stands for none.
pub(super) fn compose(translation: DVec3, rotation: DVec4, scale: DVec3) -> DAffine3 {
    let rotation = DQuat::from_vec4(rotation.normalize_or(DVec4::W));
    DAffine3::from_scale_rotation_translation(scale, rotation, translation)
}

/// The item that an index refers to.
pub(super) fn lookup<'a, T, I>(
    items: &'a [T],
    index: Index<I>,
    list: &'static str,
) -> Result<&'a T, Fault> {
    Ok(&items[check_index(index.value() as i64, items.len(), list)? as usize])
}

/// The value of a property that has a fixed set of them.
pub(super) fn valid<T: Copy>(value: Checked<T>, property: &str) -> Result<T, Fault> {
    match value {
        Checked::Valid(value) => Ok(value),
        Checked::Invalid => Err(Fault::malformed(format!("its {property} is not one of glTF's"))),
    }
}

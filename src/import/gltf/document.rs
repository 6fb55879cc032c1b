//! The JSON of a glTF file, mostly in the `gltf` crate's types. Nodes have their own, for `f64`; so do
//! materials and cameras, so that a fault in a part that is not used does not keep the triangles out.
//! Extensions are read here too: the crate's features for them would add fields to its types, for
//! every other user of it in the same build.
//!
//! Nothing here is validated. Each item is checked when it is used.

use std::collections::BTreeMap;

use glam::{DAffine3, DMat4, DQuat, DVec3, DVec4};
use gltf::json::validation::Checked;
use gltf::json::{self, Index};
use serde::Deserialize;
use serde::de::IgnoredAny;

use crate::import::error::{Fault, check_index};

pub(super) const DRACO: &str = "KHR_draco_mesh_compression";
pub(super) const MESHOPT: [&str; 2] = ["EXT_meshopt_compression", "KHR_meshopt_compression"];

/// Parts of the names of extensions that are read, or that cannot move a surface at rest.
const HARMLESS: [&str; 9] = [
    "KHR_mesh_quantization",
    "EXT_mesh_gpu_instancing",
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
    pub buffer_views: Vec<Extended<json::buffer::View>>,
    pub cameras: Vec<Camera>,
    extensions_required: Vec<String>,
    pub images: Vec<json::Image>,
    pub materials: Vec<Material>,
    pub meshes: Vec<Mesh>,
    pub nodes: Vec<Node>,
    pub samplers: Vec<json::texture::Sampler>,
    pub scene: Option<Index<Scene>>,
    pub scenes: Vec<Scene>,
    pub skins: Vec<json::Skin>,
    pub textures: Vec<Extended<json::Texture>>,
}

impl Document {
    pub fn parse(text: &str) -> Result<Self, Fault> {
        let version = parse::<Versioned>(text)?.asset.version;
        let version = version.as_str().map_or_else(|| version.to_string(), str::to_owned);
        if version.split('.').next() != Some("2") {
            return Err(Fault::unsupported(format_args!("glTF version {version}")));
        }
        let document: Self = parse(text)?;
        // Compression is refused where it is met, unless plain data stands beside it.
        let is_known = |name: &str| {
            name == DRACO || MESHOPT.contains(&name) || HARMLESS.iter().any(|p| name.contains(p))
        };
        match document.extensions_required.iter().find(|name| !is_known(name)) {
            Some(name) => Err(Fault::unsupported(format_args!("the required extension {name}"))),
            None => Ok(document),
        }
    }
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
    version: serde_json::Value,
}

/// One of the crate's types, and the names of the extensions that the item has.
#[derive(Deserialize)]
pub(super) struct Extended<T> {
    extensions: Option<BTreeMap<String, IgnoredAny>>,
    #[serde(flatten)]
    item: T,
}

impl<T> Extended<T> {
    pub fn extensions(&self) -> impl Iterator<Item = &str> {
        self.extensions.iter().flat_map(BTreeMap::keys).map(String::as_str)
    }
}

impl<T> std::ops::Deref for Extended<T> {
    type Target = T;

    fn deref(&self) -> &T {
        &self.item
    }
}

#[derive(Deserialize)]
pub(super) struct Mesh {
    pub primitives: Vec<Extended<json::mesh::Primitive>>,
    pub weights: Option<Vec<f32>>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct TextureInfo {
    pub index: Index<json::Texture>,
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
    pub alpha_mode: String,
    pub alpha_cutoff: Option<f32>,
    pbr_metallic_roughness: Colour,
    extensions: MaterialExtensions,
}

impl Material {
    /// The factor on its alpha, and the texture that holds it.
    pub fn alpha(&self) -> (f32, Option<&TextureInfo>) {
        let colour = self.extensions.glossy.as_ref().unwrap_or(&self.pbr_metallic_roughness);
        (colour.factor.get(3).copied().unwrap_or(1.0), colour.texture.as_ref())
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

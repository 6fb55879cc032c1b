//! Builds glTF files for the tests.

use bytemuck::Pod;
use serde_json::{Value, json};
use xrq::import::ImportError;
use xrq::model::Model;

use crate::files::try_load;

pub const I8: u32 = 5120;
pub const U8: u32 = 5121;
pub const I16: u32 = 5122;
pub const U16: u32 = 5123;
pub const F32: u32 = 5126;

#[derive(Clone)]
pub struct GltfFile {
    pub json: Value,
    pub bin: Vec<u8>,
}

impl GltfFile {
    /// One node with one unindexed triangle: the tips of the three axes, in accessor 0.
    pub fn triangle() -> Self {
        let json = json!({
            "asset": {"version": "2.0"}, "scenes": [{"nodes": [0]}], "nodes": [{"mesh": 0}],
            "meshes": [{"primitives": [{"attributes": {"POSITION": 0}}]}],
            "accessors": [], "bufferViews": [], "buffers": [{"byteLength": 0}],
        });
        let mut file = Self { json, bin: Vec::new() };
        file.accessor("VEC3", F32, &[[1f32, 0., 0.], [0., 1., 0.], [0., 0., 1.]]);
        file
    }

    pub fn view(&mut self, bytes: &[u8]) -> usize {
        let view = json!({"buffer": 0, "byteOffset": self.bin.len(), "byteLength": bytes.len()});
        self.bin.extend(bytes);
        self.bin.resize(self.bin.len().next_multiple_of(4), 0);
        self.json["buffers"][0]["byteLength"] = self.bin.len().into();
        self.push("bufferViews", view)
    }

    pub fn accessor<T: Pod>(&mut self, kind: &str, component: u32, elements: &[T]) -> usize {
        let (view, count) = (self.view(bytemuck::cast_slice(elements)), elements.len());
        let json =
            json!({"bufferView": view, "componentType": component, "type": kind, "count": count});
        self.push("accessors", json)
    }

    pub fn normalised<T: Pod>(&mut self, kind: &str, component: u32, elements: &[T]) -> usize {
        let index = self.accessor(kind, component, elements);
        self.json["accessors"][index]["normalized"] = true.into();
        index
    }

    pub fn push(&mut self, list: &str, item: Value) -> usize {
        let list = self.json[list].as_array_mut().unwrap();
        list.push(item);
        list.len() - 1
    }

    pub fn primitive(&mut self) -> &mut Value {
        &mut self.json["meshes"][0]["primitives"][0]
    }

    pub fn glb(&self) -> Vec<u8> {
        let mut text = self.json.to_string().into_bytes();
        text.resize(text.len().next_multiple_of(4), b' ');
        let word = |value: usize| (value as u32).to_le_bytes();
        let header = [*b"glTF", word(2), word(28 + text.len() + self.bin.len())].concat();
        [&header[..], &word(text.len()), b"JSON", &text, &word(self.bin.len()), b"BIN\0", &self.bin]
            .concat()
    }

    pub fn try_load(&self) -> Result<Model, ImportError> {
        try_load("a.glb", self.glb())
    }

    #[track_caller]
    pub fn load(&self) -> Model {
        self.try_load().unwrap()
    }
}

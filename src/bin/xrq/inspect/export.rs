//! Writes boxes and rays as a binary glTF file of lines: an object for each depth and each result.

use std::borrow::Cow;
use std::path::Path;

use anyhow::{Result, ensure};
use gltf::binary::{Glb, Header};
use serde_json::{Value, json};
use xrq::batch::Raycaster;
use xrq::glam::Vec3;
use xrq::inspect::CapturedRay;
use xrq::{Aabb, AtomicFile};

use super::lines::{RESULTS, palette, segment};

/// A box takes 288 bytes, so these take 300 MB.
const MOST_BOXES: usize = 1 << 20;

const FLOAT: u32 = 5126;
const LINES: u32 = 1;

pub fn write(path: &Path, raycaster: &Raycaster, rays: &[CapturedRay], depth: u32) -> Result<()> {
    let is_glb = path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("glb"));
    ensure!(is_glb, "the export is a binary glTF file, so its name must end in .glb");
    let mut file = AtomicFile::create(path)?;
    let tracer = raycaster.cpu_tracer();
    let boxes: Vec<_> = tracer.boxes(depth).take(MOST_BOXES + 1).collect();
    if let Some(extra) = boxes.get(MOST_BOXES) {
        anyhow::bail!("there are over {MOST_BOXES} boxes: use `--depth {}`", extra.depth - 1);
    }
    let levels = boxes.chunk_by(|a, b| a.depth == b.depth).map(|level| {
        let lines = level.iter().flat_map(|tree_box| tree_box.edges()).collect();
        (format!("boxes at depth {}", level[0].depth), palette(level[0].depth), lines)
    });
    let bounds = raycaster.bounds();
    let results = RESULTS.map(|(status, name, colour)| {
        let rays = rays.iter().filter(|ray| ray.hit.status() == status);
        (format!("rays: {name}"), colour, rays.filter_map(|ray| segment(ray, bounds)).collect())
    });
    let objects =
        levels.chain(results).filter(|(.., lines): &(_, _, Vec<[Vec3; 2]>)| !lines.is_empty());

    let mut bytes = Vec::<u8>::new();
    let mut lists: [Vec<Value>; 5] = Default::default();
    for (index, (name, colour, lines)) in objects.enumerate() {
        let points = lines.as_flattened();
        let Aabb { min, max } = Aabb::of_points(points.iter().copied());
        let [r, g, b] = colour.map(fast_srgb8::srgb8_to_f32);
        let entries = [
            json!({"name": name, "mesh": index, "translation": raycaster.origin().to_array()}),
            json!({"name": name, "primitives": [{"attributes": {"POSITION": index}, "mode": LINES, "material": index}]}),
            json!({"name": name, "pbrMetallicRoughness": {"baseColorFactor": [r, g, b, 1.0]}}),
            json!({"bufferView": index, "componentType": FLOAT, "type": "VEC3", "count": points.len(),
                "min": min.to_array(), "max": max.to_array()}),
            json!({"buffer": 0, "byteOffset": bytes.len(), "byteLength": size_of_val(points)}),
        ];
        lists.iter_mut().zip(entries).for_each(|(list, entry)| list.push(entry));
        bytes.extend(bytemuck::cast_slice(points));
    }
    ensure!(!bytes.is_empty(), "there are no boxes or rays to export");
    let [nodes, meshes, materials, accessors, views] = lists;
    let document = json!({
        "asset": {"version": "2.0", "generator": "xrq"},
        "scene": 0,
        "scenes": [{"nodes": Vec::from_iter(0..nodes.len())}],
        "nodes": nodes,
        "meshes": meshes,
        "materials": materials,
        "accessors": accessors,
        "bufferViews": views,
        "buffers": [{"byteLength": bytes.len()}],
    });
    // The writer works out the length itself.
    let header = Header { magic: *b"glTF", version: 2, length: 0 };
    let json = Cow::Owned(serde_json::to_vec(&document)?);
    Glb { header, json, bin: Some(bytes.into()) }.to_writer(&mut file)?;
    Ok(file.commit()?)
}

//! glTF's `MASK` materials.

use std::io::Cursor;

use glam::Vec2;
use image::{GrayAlphaImage, ImageFormat};
use serde_json::json;
use xrq::import::ImportOptions;
use xrq::model::{AlphaImage, Wrap};

use crate::files::assert_refused;
use crate::gltf_file::*;

fn masked(width: u32, texels: Vec<u8>) -> GltfFile {
    let mut png = Cursor::new(Vec::new());
    let image = GrayAlphaImage::from_raw(width, 1, texels).unwrap();
    image.write_to(&mut png, ImageFormat::Png).unwrap();
    let mut file = GltfFile::triangle();
    file.json["images"] =
        json!([{"uri": "missing.ktx2"}, {"bufferView": file.view(png.get_ref())}]);
    file.json["samplers"] = json!([{"wrapS": 33071, "wrapT": 33648, "magFilter": 9728}]);
    file.json["textures"] = json!([{"source": 0}, {"source": 1, "sampler": 0}]);
    file.json["materials"] = json!([{
        "alphaMode": "MASK", "alphaCutoff": 0.25, "normalTexture": {"index": 0},
        "pbrMetallicRoughness": {"baseColorFactor": [1, 1, 1, 0.5], "baseColorTexture": {"index": 1}},
    }]);
    file.primitive()["material"] = 0.into();
    file
}

#[test]
fn a_mask_gathers_texture_factor_colour_and_sampler() {
    let mut file = masked(2, vec![9, 10, 9, 200]);
    let uvs = file.normalised("VEC2", U8, &[[0u8, 0], [255, 0], [0, 255]]);
    let colours = file.normalised("VEC4", U8, &[[0u8, 0, 0, 255], [0, 0, 0, 0], [0, 0, 0, 51]]);
    file.primitive()["attributes"] = json!({"POSITION": 0, "TEXCOORD_1": uvs, "COLOR_0": colours});
    let turn = std::f32::consts::FRAC_PI_2;
    file.json["materials"][0]["pbrMetallicRoughness"]["baseColorTexture"]["extensions"] = json!({
        "KHR_texture_transform": {"texCoord": 1, "offset": [0, 1], "scale": [2, 3], "rotation": turn},
    });
    let model = file.load();
    assert_eq!(model.images, [AlphaImage { width: 2, height: 1, texels: vec![10, 200] }]);
    let mask = model.meshes[0].parts[0].mask.as_ref().unwrap();
    assert_eq!((mask.image, mask.cutoff, mask.nearest), (Some(0), 0.25, true));
    assert_eq!(mask.wrap, [Wrap::Clamp, Wrap::Mirror]);
    let expected = [(0.0, 1.0, 0.5), (0.0, -1.0, 0.0), (3.0, 1.0, 0.1)];
    for (&(uv, alpha), (u, v, expected)) in mask.vertices.iter().zip(expected) {
        assert!(uv.abs_diff_eq(Vec2::new(u, v), 1e-6) && alpha == expected, "{uv} {alpha}");
    }
}

#[test]
fn a_factor_alone_can_cut_everything_away() {
    let mut file = masked(1, vec![0, 0]);
    file.json["materials"][0]["pbrMetallicRoughness"]["baseColorTexture"].take();
    assert_eq!(file.load().meshes[0].parts[0].mask, None);
    file.json["materials"][0]["alphaCutoff"] = 0.75.into();
    assert_eq!(file.load().meshes[0].parts[0].mask.as_ref().unwrap().vertices[0].1, 0.5);
}

#[test]
fn only_a_mask_needs_its_image() {
    let mut file = masked(1, vec![0, 0]);
    file.json["textures"][1]["source"] = 0.into();
    assert_refused(file.try_load(), "image 0, \"missing.ktx2\"");
    file.json["textures"][1] = json!({"extensions": {"KHR_texture_basisu": {"source": 0}}});
    assert_refused(file.try_load(), "KHR_texture_basisu is not supported");
    let solid = GltfFile::triangle().load().meshes;
    assert_eq!(
        ImportOptions::default()
            .with_opaque(true)
            .load_with("a.glb", |_| Ok(file.glb()))
            .unwrap()
            .meshes,
        solid
    );
    file.json["materials"][0]["alphaMode"] = "BLEND".into();
    let blended = file.load();
    assert_eq!(blended.meshes, solid);
    assert_eq!(
        blended.omissions,
        ["material 0 is left opaque: texture 1: KHR_texture_basisu is not supported"]
    );
}

#[test]
fn a_mask_may_be_webp() {
    let (mut file, mut webp) = (masked(1, vec![0, 0]), Cursor::new(Vec::new()));
    GrayAlphaImage::from_raw(2, 1, vec![9, 10, 9, 200])
        .unwrap()
        .write_to(&mut webp, ImageFormat::WebP)
        .unwrap();
    file.json["images"][1]["bufferView"] = file.view(webp.get_ref()).into();
    file.json["extensionsRequired"] = json!(["EXT_texture_webp"]);
    file.json["textures"][1] = json!({"extensions": {"EXT_texture_webp": {"source": 1}}});
    assert_eq!(file.load().images[0].texels, [10, 200]);
}

#[test]
fn an_image_past_the_limit_is_refused() {
    let width = xrq::limits::MAX_IMAGE_SIDE + 1;
    assert_refused(masked(width as u32, vec![0; 2 * width]).try_load(), "16385 texels");
}

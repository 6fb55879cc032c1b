//! glTF 2.0, as text or as a `.glb` container: the default scene at rest.

mod accessor;
mod buffers;
mod compressed;
mod document;
mod images;
mod materials;
mod meshes;
mod nodes;
mod pose;
mod primitive;

use glam::DAffine3;
use gltf::Glb;

use super::ImportOptions;
use super::error::{Fault, check_present};
use super::file::{self, Fetch};
use crate::model::precise::{PreciseCamera, PreciseModel};
use accessor::Accessors;
use buffers::Buffers;
use document::{Document, lookup};
use meshes::Meshes;

/// `beside` is given the relative URIs.
pub(super) fn read(
    bytes: &[u8],
    beside: Fetch,
    options: ImportOptions,
) -> Result<PreciseModel, Fault> {
    let glb = bytes.starts_with(b"glTF").then(|| split_glb(bytes)).transpose()?;
    let document = Document::parse(&file::text(glb.as_ref().map_or(bytes, |glb| &glb.json)))?;
    let buffers = Buffers::new(&document, beside, glb.as_ref().and_then(|g| g.bin.as_deref()));
    let accessors = Accessors::new(&buffers);

    let mut meshes = Meshes::new(&accessors, options);
    let mut placements = Vec::new();
    let mut camera = None;
    nodes::walk(&accessors, &nodes::scene_roots(&document)?, |index, world, is_hidden| {
        let node = &document.nodes[index];
        if let Some(mesh) = node.mesh {
            // A hidden node keeps its numbers, so that showing it changes no other.
            let (mesh, world) = match (is_hidden, node.skin) {
                (true, _) => (meshes.empty(), DAffine3::ZERO),
                (false, None) => (meshes.add(mesh, node, world)?, world),
                (false, Some(_)) => {
                    (meshes.add(mesh, node, world)?, pose::skinned_placement(world))
                }
            };
            let instances = nodes::instances(&accessors, node)?;
            placements.extend(instances.map(|instance| (mesh, world * instance)));
        }
        if let (None, Some(index)) = (&camera, node.camera) {
            let lens = lookup(&document.cameras, index, "cameras")?.perspective.as_ref();
            let fov_degrees = lens.map(|lens| lens.yfov.to_degrees());
            let sees = |&fov: &f32| fov > 0.0 && fov < 180.0 && world.matrix3.determinant() != 0.0;
            let fov_degrees = fov_degrees.filter(sees);
            camera = fov_degrees.map(|fov_degrees| PreciseCamera { transform: world, fov_degrees });
        }
        Ok(())
    })?;
    Ok(PreciseModel { placements, camera, ..meshes.read()? })
}

fn split_glb(bytes: &[u8]) -> Result<Glb<'_>, Fault> {
    const HEADER_BYTES: u64 = 12;
    check_present(HEADER_BYTES, bytes.len() as u64, "bytes")?;
    let [_, version, length] =
        bytemuck::pod_read_unaligned::<[u32; 3]>(&bytes[..12]).map(u32::from_le);
    if version != 2 {
        return Err(Fault::unsupported(format_args!("glTF version {version}")));
    }
    check_present(length.into(), bytes.len() as u64, "bytes")?;
    // The crate panics on a length that is less than the header's own.
    check_present(HEADER_BYTES, length.into(), "bytes")?;
    Glb::from_slice(&bytes[..length as usize])
        .map_err(|error| Fault::malformed(format_args!("invalid .glb container: {error}")))
}

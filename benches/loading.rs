//! How the time to read each kind of file grows with its size, as a table of `docs/performance.md`.

use std::fmt::Write as _;
use std::io::{Cursor, Write as _};
use std::process::Command;
use std::time::Instant;

use anyhow::Result;
use draco_core::{
    DataType, EncoderBuffer, EncoderOptions, GeometryAttributeType, MeshEncoder, PointAttribute,
};
use meshoptimizer_rs::{Workspace, codec};
use serde_json::{Value, json};
use xrq::import::npy::RayReader;

/// Hills, and a ray for each triangle.
struct Hills {
    points: Vec<[f32; 3]>,
    faces: Vec<[u32; 3]>,
}

type Writer = fn(&Hills) -> Result<Vec<u8>>;

const FORMATS: [(&str, &str, Writer); 11] = [
    ("glTF", "glb", Hills::plain),
    ("glTF, Draco", "glb", Hills::draco),
    ("glTF, meshopt", "glb", Hills::meshopt),
    ("OBJ", "obj", Hills::obj),
    ("STL", "stl", Hills::stl),
    ("STL, text", "stl", Hills::stl_text),
    ("PLY", "ply", |hills| Ok(hills.ply(false))),
    ("PLY, text", "ply", |hills| Ok(hills.ply(true))),
    ("Rays, `.npy`", "npy", Hills::npy),
    ("Rays, deflated `.npz`", "npz", Hills::npz),
    ("Rays, CSV", "csv", |hills| Ok(lines(hills.rays().chunks(6), "", ","))),
];

/// Each reading is a process of its own. In one process, only the small files would find their memory already mapped.
fn main() -> Result<()> {
    if let Some(path) = std::env::args().skip_while(|argument| argument != "--read").nth(1) {
        return read(&path);
    }
    let (folder, sizes) = (tempfile::tempdir()?, [500, 5000].map(Hills::new));
    println!("| File | 500,000, ms | 5,000,000, ms | Ratio |\n|---|--:|--:|--:|");
    let only = std::env::args().skip(1).find(|argument| argument != "--bench").unwrap_or_default();
    for (name, extension, write) in FORMATS.into_iter().filter(|format| format.0.contains(&only)) {
        let path = folder.path().join("a").with_extension(extension);
        let mut times = [f64::INFINITY; 2];
        for (hills, best) in sizes.iter().zip(&mut times) {
            std::fs::write(&path, write(hills)?)?;
            for _ in 0..3 {
                let output =
                    Command::new(std::env::current_exe()?).arg("--read").arg(&path).output()?;
                let (count, time): (usize, f64) = serde_json::from_slice(&output.stdout)?;
                assert_eq!(count, hills.faces.len());
                *best = best.min(time);
            }
        }
        println!("| {name} | {:.0} | {:.0} | {:.1} |", times[0], times[1], times[1] / times[0]);
    }
    Ok(())
}

/// Prints the number of triangles or rays, and the milliseconds.
fn read(path: &str) -> Result<()> {
    let start = Instant::now();
    let count = if ["npy", "npz", "csv"].iter().any(|extension| path.ends_with(extension)) {
        let (mut reader, mut rays) = (RayReader::open(path)?, Vec::new());
        (0..reader.len().div_ceil(1 << 16))
            .try_for_each(|_| reader.read_into(1 << 16, &mut rays))?;
        reader.len() as usize
    } else {
        xrq::import::load(path)?.meshes[0].parts[0].triangles.len()
    };
    println!("{}", json!([count, start.elapsed().as_secs_f64() * 1e3]));
    Ok(())
}

fn lines<T: std::fmt::Display>(
    rows: impl Iterator<Item = impl AsRef<[T]>>,
    start: &str,
    between: &str,
) -> Vec<u8> {
    let mut text = String::new();
    for row in rows {
        (0..).zip(row.as_ref()).for_each(|(i, value)| {
            _ = write!(text, "{}{value}", if i == 0 { start } else { between })
        });
        text.push('\n');
    }
    text.into()
}

impl Hills {
    fn new(rows: u32) -> Self {
        const ROW: u32 = 501;
        let point = |[x, z]: [f32; 2]| [x * 0.1, (x * 0.07).sin() * (z * 0.05).cos(), z * 0.1];
        let corners = (0..ROW * rows).filter(|i| i % ROW != ROW - 1);
        Self {
            points: (0..ROW * (rows + 1))
                .map(|i| point([i % ROW, i / ROW].map(|n| n as f32)))
                .collect(),
            faces: corners
                .flat_map(|i| [[i, i + ROW, i + 1], [i + 1, i + ROW, i + ROW + 1]])
                .collect(),
        }
    }

    fn bytes(&self) -> [&[u8]; 2] {
        [bytemuck::cast_slice(&self.points), bytemuck::cast_slice(&self.faces)]
    }

    fn glb(&self, views: Value, bin: Vec<u8>, edit: impl Fn(&mut Value)) -> Result<Vec<u8>> {
        let mut json = json!({
            "asset": {"version": "2.0"}, "nodes": [{"mesh": 0}], "bufferViews": views, "buffers": [{"byteLength": bin.len()}],
            "meshes": [{"primitives": [{"attributes": {"POSITION": 0}, "indices": 1}]}],
            "accessors": [
                {"bufferView": 0, "componentType": 5126, "type": "VEC3", "count": self.points.len()},
                {"bufferView": 1, "componentType": 5125, "type": "SCALAR", "count": 3 * self.faces.len()},
            ],
        });
        edit(&mut json);
        let header = gltf::binary::Header { magic: *b"glTF", version: 2, length: 0 };
        Ok(gltf::Glb { header, json: json.to_string().into_bytes().into(), bin: Some(bin.into()) }
            .to_vec()?)
    }

    fn views([first, second]: [&[u8]; 2]) -> Value {
        json!([{"buffer": 0, "byteLength": first.len()}, {"buffer": 0, "byteOffset": first.len(), "byteLength": second.len()}])
    }

    fn plain(&self) -> Result<Vec<u8>> {
        self.glb(Self::views(self.bytes()), self.bytes().concat(), |_| ())
    }

    fn meshopt(&self) -> Result<Vec<u8>> {
        let (workspace, counts) =
            (&mut Workspace::default(), [self.points.len(), 3 * self.faces.len()]);
        let points = codec::encode_vertex_buffer(
            self.bytes()[0],
            counts[0],
            12,
            Default::default(),
            workspace,
        )?;
        let faces = codec::encode_index_buffer_generic(
            self.faces.as_flattened(),
            Default::default(),
            workspace,
        )?;
        self.glb(Self::views(self.bytes()), [&points[..], &faces].concat(), |json| {
            for (i, (mode, stride)) in
                [("ATTRIBUTES", 12), ("TRIANGLES", 4)].into_iter().enumerate()
            {
                let mut packed = Self::views([&points, &faces])[i].take();
                (packed["mode"], packed["byteStride"], packed["count"]) =
                    (mode.into(), stride.into(), counts[i].into());
                json["bufferViews"][i]["extensions"] = json!({"KHR_meshopt_compression": packed});
            }
        })
    }

    fn draco(&self) -> Result<Vec<u8>> {
        let (mut mesh, mut positions) = (draco_core::Mesh::new(), PointAttribute::new());
        positions.init(
            GeometryAttributeType::Position,
            3,
            DataType::Float32,
            false,
            self.points.len(),
        );
        positions.buffer_mut().write(0, self.bytes()[0]);
        mesh.set_num_points(self.points.len());
        mesh.add_attribute(positions);
        mesh.set_num_faces(self.faces.len());
        mesh.set_faces_from_flat_indices(self.faces.as_flattened());
        let (mut encoder, mut options, mut packed) =
            (MeshEncoder::new(), EncoderOptions::new(), EncoderBuffer::new());
        options.set_attribute_int(0, "quantization_bits", 16);
        encoder.set_mesh(mesh);
        encoder.encode(&options, &mut packed)?;
        self.glb(Self::views([packed.data(), &[]]), packed.data().into(), |json| {
            (0..2).for_each(|i| drop(json["accessors"][i]["bufferView"].take()));
            let draco = json!({"bufferView": 0, "attributes": {"POSITION": 0}});
            json["meshes"][0]["primitives"][0]["extensions"] =
                json!({"KHR_draco_mesh_compression": draco});
        })
    }

    fn obj(&self) -> Result<Vec<u8>> {
        Ok([
            lines(self.points.iter(), "v ", " "),
            lines(self.faces.iter().map(|face| face.map(|i| i + 1)), "f ", " "),
        ]
        .concat())
    }

    fn facets(&self) -> impl Iterator<Item = [[f32; 3]; 3]> {
        self.faces.iter().map(|face| face.map(|i| self.points[i as usize]))
    }

    fn stl(&self) -> Result<Vec<u8>> {
        let facets = self
            .facets()
            .flat_map(|facet| [&[0; 12], bytemuck::bytes_of(&facet), &[0; 2]].concat());
        Ok([0; 80]
            .into_iter()
            .chain((self.faces.len() as u32).to_le_bytes())
            .chain(facets)
            .collect())
    }

    fn stl_text(&self) -> Result<Vec<u8>> {
        let facet = |corners: [_; 3]| {
            [
                b"facet normal 0 0 0\nouter loop\n",
                &lines(corners.iter(), "vertex ", " ")[..],
                b"endloop\nendfacet\n",
            ]
            .concat()
        };
        Ok(b"solid\n"
            .iter()
            .copied()
            .chain(self.facets().flat_map(facet))
            .chain(*b"endsolid\n")
            .collect())
    }

    fn ply(&self, is_text: bool) -> Vec<u8> {
        let (format, points, faces) = (
            if is_text { "ascii" } else { "binary_little_endian" },
            self.points.len(),
            self.faces.len(),
        );
        let header = format!(
            "ply\nformat {format} 1.0\nelement vertex {points}\nproperty float x\nproperty float y\nproperty float z\n\
             element face {faces}\nproperty list uchar uint vertex_indices\nend_header\n"
        );
        let body = match is_text {
            true => [lines(self.points.iter(), "", " "), lines(self.faces.iter(), "3 ", " ")],
            false => [
                self.bytes()[0].into(),
                self.faces
                    .iter()
                    .flat_map(|face| [&[3], bytemuck::bytes_of(face)].concat())
                    .collect(),
            ],
        };
        [header.into_bytes(), body.concat()].concat()
    }

    fn rays(&self) -> Vec<f32> {
        self.facets().flat_map(|[a, b, _]| [a, b]).flatten().collect()
    }

    fn npy(&self) -> Result<Vec<u8>> {
        let header = format!(
            "{{'descr': '<f4', 'fortran_order': False, 'shape': ({}, 6), }}",
            self.faces.len()
        );
        Ok([
            b"\x93NUMPY\x01\0\x76\0",
            format!("{header:117}\n").as_bytes(),
            bytemuck::cast_slice(&self.rays()),
        ]
        .concat())
    }

    fn npz(&self) -> Result<Vec<u8>> {
        let mut archive = zip::ZipWriter::new(Cursor::new(Vec::new()));
        archive.start_file("rays.npy", zip::write::SimpleFileOptions::default())?;
        archive.write_all(&self.npy()?)?;
        Ok(archive.finish()?.into_inner())
    }
}

//! Rays in, hits out, and the file that appears whole or not at all.

use std::fs;
use std::io::{Seek, Write};

use glam::{DVec3, Vec3};
use xrq::import::ImportError;
use xrq::import::npy::{HitWriter, RayReader};
use xrq::{AtomicFile, Hit, Ray};

use crate::files::assert_refused;

fn open(dtype: &str, order: &str, shape: &[u64], data: &[u8]) -> Result<RayReader, ImportError> {
    let shape: String = shape.iter().map(|size| format!("{size},")).collect();
    let fortran = if order == "F" { "True" } else { "False" };
    let header =
        format!("{{'descr': {dtype}, 'fortran_order': {fortran}, 'shape': ({shape}), }}\n");
    let mut file = tempfile::NamedTempFile::new().unwrap();
    let length = (header.len() as u16).to_le_bytes();
    file.write_all(&[b"\x93NUMPY\x01\x00", &length[..], header.as_bytes(), data].concat()).unwrap();
    RayReader::open(file.path())
}

/// Reads an array in which each element is its own index in C order.
fn assert_read_in_order(dtype: &str, order: &str, leading: &[u64], columns: u64) {
    let shape = [leading, &[columns]].concat();
    let count: u64 = shape.iter().product();
    let mut data = Vec::new();
    for place in 0..count {
        let (mut index, mut rest, mut weight) = (0, place, count);
        for size in &shape {
            weight /= size;
            index += rest % size * weight;
            rest /= size;
        }
        let value = if order == "F" { index } else { place };
        match dtype {
            "'<f4'" => data.extend((value as f32).to_le_bytes()),
            "'>f4'" => data.extend((value as f32).to_be_bytes()),
            "'<f8'" => data.extend((value as f64).to_le_bytes()),
            _ => data.extend((value as f64).to_be_bytes()),
        }
    }
    let mut reader = open(dtype, order, &shape, &data).unwrap();
    assert_eq!((reader.shape(), reader.len()), (leading, count / columns));
    let chunks = std::iter::repeat_with(|| reader.read(5003, DVec3::ZERO).unwrap());
    let mut first = 0.0;
    for ray in chunks.take_while(|rays| !rays.is_empty()).flatten() {
        let origin = Vec3::new(0.0, 1.0, 2.0) + first;
        let mut expected = Ray::new(origin, origin + 3.0);
        if columns == 8 {
            (expected.t_min, expected.t_max) = (first + 6.0, first + 7.0);
        }
        assert_eq!(ray, expected, "{dtype} {order} {shape:?}");
        first += columns as f32;
    }
    assert_eq!(first, count as f32);
}

#[test]
fn every_type_order_and_shape_gives_the_same_rays() {
    for leading in [&[][..], &[0], &[2, 0, 3], &[1], &[6000], &[3, 5], &[2, 3, 1, 4]] {
        for dtype in ["'<f4'", "'>f4'", "'<f8'", "'>f8'"] {
            for (order, columns) in [("C", 6), ("C", 8), ("F", 6), ("F", 8)] {
                assert_read_in_order(dtype, order, leading, columns);
            }
        }
    }
}

#[test]
fn fortran_arrays_larger_than_a_window_stay_in_order() {
    assert_read_in_order("'<f8'", "F", &[700, 800], 8);
    assert_read_in_order("'<f8'", "F", &[2, 2, 530_000], 8);
}

#[test]
fn the_origin_is_subtracted_before_rounding() {
    let data = [0.0, 4_000_000.001, 0.0, 0.0, 1.0, 0.0].map(f64::to_le_bytes).concat();
    let rays = open("'<f8'", "C", &[1, 6], &data).unwrap().read(9, 4e6 * DVec3::Y).unwrap();
    assert!((rays[0].origin.y - 0.001).abs() < 1e-9 && rays[0].direction == Vec3::Y);
}

#[test]
fn wrong_arrays_are_refused_at_open() {
    for (dtype, shape, words) in [
        ("'<c8'", &[1, 6][..], "'<c8'"),
        ("'|b1'", &[2, 6], "'|b1'"),
        ("[('a', '<f4')]", &[2, 6], "structured"),
        ("'<f4'", &[6, 2], "[6, 2]"),
        ("'<f4'", &[], "6 or 8"),
        ("'<f4'", &[3, 6], "72 bytes of numbers are needed, but there are only 48"),
        ("'<f4'", &[1 << 40, 1 << 40, 6], "truncated"),
    ] {
        assert_refused(open(dtype, "C", shape, &[0; 48]), words);
    }
}

#[test]
fn hits_replace_a_file_only_when_complete() {
    let directory = tempfile::tempdir().unwrap();
    let path = directory.path().join("hits.npy");
    fs::write(&path, "old").unwrap();
    let hits = [Hit { t: 1.5, primitive: 7, ..Hit::MISS }, Hit::MISS];
    let start = |shape: &[u64]| {
        let mut writer = HitWriter::create(&path, shape).unwrap();
        hits.chunks(1).for_each(|chunk| writer.write(chunk).unwrap());
        writer
    };
    drop(start(&[2]));
    assert_refused(start(&[3]).finish(), "holds 3 hits, but 2 were written");
    assert_eq!(fs::read(&path).unwrap(), b"old");
    assert_eq!(directory.path().read_dir().unwrap().count(), 1);

    start(&[2, 1]).finish().unwrap();
    let bytes = fs::read(&path).unwrap();
    let mut data = bytes.as_slice();
    let header = npyz::NpyHeader::from_reader(&mut data).unwrap();
    assert_eq!((header.shape(), header.dtype().num_bytes()), (&[2, 1][..], Some(36)));
    assert_eq!(data, bytemuck::cast_slice::<_, u8>(&hits));
}

#[test]
fn an_atomic_file_is_an_ordinary_file() {
    let directory = tempfile::tempdir().unwrap();
    let [plain, atomic] = ["plain", "atomic"].map(|name| directory.path().join(name));
    fs::write(&plain, "").unwrap();
    let mut file = AtomicFile::create(&atomic).unwrap();
    file.write_all(b"abc").unwrap();
    file.rewind().unwrap();
    file.write_all(b"x").unwrap();
    assert!(!atomic.exists());
    file.commit().unwrap();
    assert_eq!(fs::read(&atomic).unwrap(), b"xbc");
    assert_eq!(atomic.metadata().unwrap().permissions(), plain.metadata().unwrap().permissions());
    assert!(AtomicFile::create(directory.path()).is_err());
}

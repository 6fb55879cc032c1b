//! Rays as people keep them: other types and shapes, `.npz`, and CSV.

use std::io::{Cursor, Read, Write};

use xrq::import::ImportError;
use xrq::import::npy::{HitWriter, RayReader};
use xrq::{Hit, HitPoint};

use crate::files::{assert_refused, saved_forms};

const INF: f64 = f64::INFINITY;
const RAYS: [[f64; 8]; 2] =
    [[1.5, -2.0, 512345.678, 0.0, 0.25, -1.0, 0.0, INF], [4.0, 5.0, 6.0, 1.0, 0.0, 1e-3, 0.0, INF]];
const CLEAN: &str = "1.5,-2,512345.678,0,0.25,-1\n4,5,6,1,0,1E-03\n";

fn npy(descr: &str, shape: &str, is_fortran: bool, data: &[u8]) -> Vec<u8> {
    let header = format!(
        "{{'descr': '{descr}', 'fortran_order': {}, 'shape': ({shape}), }}",
        if is_fortran { "True" } else { "False" }
    );
    [b"\x93NUMPY\x01\0\x76\0", format!("{header:117}\n").as_bytes(), data].concat()
}

fn floats(shape: &str, values: &[f64]) -> Vec<u8> {
    npy("<f8", shape, false, bytemuck::cast_slice(values))
}

fn npz(arrays: &[(&str, Vec<u8>)]) -> Vec<u8> {
    let mut archive = zip::ZipWriter::new(Cursor::new(Vec::new()));
    for (name, bytes) in arrays {
        archive
            .start_file(format!("{name}.npy"), zip::write::SimpleFileOptions::default())
            .unwrap();
        archive.write_all(bytes).unwrap();
    }
    archive.finish().unwrap().into_inner()
}

type Found = Result<(Vec<u64>, Vec<[f64; 8]>), ImportError>;

/// One file of rays, or one of origins and one of directions.
fn read(files: &[(&str, &[u8])]) -> Found {
    let folder = tempfile::tempdir().unwrap();
    let write = |(name, bytes): &(&str, &[u8])| {
        std::fs::write(folder.path().join(name), bytes).map(|()| folder.path().join(name)).unwrap()
    };
    let mut reader = match &files.iter().map(write).collect::<Vec<_>>()[..] {
        [origins, directions] => RayReader::open_apart(origins, directions),
        paths => RayReader::open(&paths[0]),
    }?;
    let (mut all, mut piece) = (Vec::new(), Vec::new());
    while (all.len() as u64) < reader.len() {
        reader.read_into(5, &mut piece)?;
        all.extend(&piece);
    }
    Ok((reader.shape().to_vec(), all))
}

fn csv(text: impl AsRef<[u8]>) -> Found {
    read(&[("a.CSV", text.as_ref())])
}

#[test]
fn any_numeric_type_and_pairs_of_vectors_load() {
    let numbers = [1u8, 2, 3, 0, 0, 1];
    let each = |encode: &dyn Fn(u8) -> Vec<u8>| {
        numbers.iter().flat_map(|&n| encode(n)).collect::<Vec<_>>()
    };
    for (descr, data) in [
        ("|u1", numbers.to_vec()),
        ("|i1", numbers.to_vec()),
        (">i2", each(&|n| i16::from(n).to_be_bytes().into())),
        ("<u4", each(&|n| u32::from(n).to_le_bytes().into())),
        ("<i8", each(&|n| i64::from(n).to_le_bytes().into())),
        ("<f2", each(&|n| half::f16::from(n).to_le_bytes().into())),
    ] {
        for (shape, is_fortran) in [("1, 6", true), ("1, 2, 3", false)] {
            let found = read(&[("a.npy", &npy(descr, shape, is_fortran, &data))]).unwrap();
            assert_eq!(found, (vec![1], vec![[1.0, 2.0, 3.0, 0.0, 0.0, 1.0, 0.0, INF]]), "{descr}");
        }
    }
}

#[test]
fn origins_and_directions_broadcast() {
    let origins = floats("2, 1, 3", &[1., 1., 1., 2., 2., 2.]);
    let directions = floats("3, 3", &[1., 0., 0., 0., 1., 0., 0., 0., 1.]);
    let ray = |i: usize, far| {
        std::array::from_fn(|n| match n {
            0..3 => (1 + i / 3) as f64,
            3..6 => f64::from(n - 3 == i % 3),
            _ => [0.0, far][n - 6],
        })
    };
    let expected = (vec![2, 3], Vec::from_iter((0..6).map(|i| ray(i, INF))));
    assert_eq!(read(&[("o.npy", &origins), ("d.npy", &directions)]).unwrap(), expected);
    assert_eq!(
        read(&[("o.npy", &origins), ("d.csv", b"id,y,x,z\n7,0,1,0\n8,1,0,0\n9,0,0,1")]).unwrap(),
        expected
    );
    let archive = npz(&[
        ("rays_d", directions.clone()),
        ("Origins", origins.clone()),
        ("t_max", floats("3,", &[7., 8., 9.])),
    ]);
    assert_eq!(
        read(&[("a.npz", &archive)]).unwrap().1,
        Vec::from_iter((0..6).map(|i| ray(i, (7 + i % 3) as f64)))
    );
    assert_eq!(
        read(&[("a.npz", &npz(&[("arr_0", floats("2, 8", RAYS.as_flattened()))]))]).unwrap().1,
        RAYS
    );

    assert_refused(
        read(&[("o.npy", &floats("2, 3", &[0.0; 6])), ("d.npy", &directions)]),
        "[2] and [3] do not broadcast",
    );
    assert_refused(
        read(&[("a.npz", &npz(&[("arr_0", origins), ("arr_1", directions)]))]),
        "name them \"origins\"",
    );
    assert_refused(read(&[("o.csv", b"0,1,2\n5,5,5"), ("d.csv", b"0,0,1")]), "the columns' titles");
    assert_refused(
        read(&[("o.csv", b"dx,dy,dz\n5,5,5"), ("d.csv", b"0,0,1")]),
        "\"dx\" is out of order",
    );
    assert_refused(read(&[("a.npz", &archive[..archive.len() - 30])]), "not a whole .npz");
}

#[test]
fn csv_as_spreadsheets_save_it_gives_the_clean_rays() {
    let german = CLEAN.replace(',', ";").replace('.', ",");
    let lines = |text: &str, edit: &dyn Fn(usize, &str) -> String| {
        text.lines().enumerate().map(|(i, line)| edit(i, line) + "\n").collect::<String>()
    };
    let texts = [
        CLEAN.to_owned(),
        format!("ox,oy,oz,dx,dy,dz\n{CLEAN}"),
        format!("x,y,z,x,y,z\n{CLEAN}"),
        format!("sep=;\nMessung 3, Halle 2;;;;;\n;;;;;\nA;B;C;D;E;F\n{german};;;;;\n"),
        format!("Scan of 2026-05-04, run 7\n\n{}", lines(CLEAN, &|_, line| format!("{line},,\n,,,,,,,"))),
        format!("# ox oy oz dx dy dz\n{}# the end", CLEAN.replace(',', "   ")),
        german.replace(';', " "),
        german.replace(';', "\t").replace("-2", "\u{2212}2"),
        CLEAN.replace(',', ", "),
        format!("Sun study,21,6,2027\n{CLEAN}"),
        format!("id,ox,oy,oz,dx,dy,dz,note\n{}", lines(CLEAN, &|i, line| format!("#{i},{line},roof; 21 June 2027"))),
        "# dx dy dz ox oy oz\n0,0.25,-1,1.5,-2,512345.678\n1,0,0.001,4,5,6".to_owned(),
        lines(&german, &|_, line| format!("\"{}\"", line.replace(';', "\",\""))),
        lines(CLEAN, &|_, line| format!(",{line}")),
        format!(",0,1,2,3,4,5\n{}", lines(CLEAN, &|i, line| format!("{i},{line}"))),
        "name,Origin X (m),Origin Y (m),Origin Z (m),t_min,dir.x,dir.y,dir.z,TMax\nfirst,1.5,-2,512345.678,0,0,0.25,-1,inf\n\"a, b\",4,5,6,0,1,0,0.001,".to_owned(),
    ];
    for text in texts {
        assert_eq!(csv(&text).unwrap_or_else(|error| panic!("{text}: {error}")).1, RAYS, "{text}");
    }
    for form in saved_forms(&format!("Rays\n{german}")).into_iter().chain(saved_forms(CLEAN)) {
        assert_eq!(csv(form).unwrap().1, RAYS);
    }
}

#[test]
fn ambiguous_csv_is_refused_with_its_cause() {
    for (text, words) in [
        ("1,5,2,3,0,0,1\n1,2,3,0,0,1", "line 2: it has 6 cells, not 7; with decimal commas"),
        ("1,2,3,0,0,1\r\r1,5,2,3,0,0,1", "line 3: it has 7 cells, not 6; with decimal commas"),
        ("ox,oy,oz,dx,dy,dz\n1,5,2,5,3,0,0,1", "line 2: it has 8 cells, not 6"),
        ("a,b,c,d,e,f\n1,5,2,5,3,0,0,1", "line 2: it has 8 cells, not 6"),
        ("1.234;2,5;3;0;0;1", "one may separate thousands"),
        ("1.234;2;3;0;0;1", "\"1.234\" may be a decimal mark or a thousands separator"),
        ("\"1,234\",2,3,0,0,1", "\"1,234\" may be a decimal mark"),
        ("1.234,5;2;3;0;0;1", "line 1: \"1.234,5\" is not a plain number"),
        ("1,2,O,0,0,1\n1,2,3,0,0,1", "line 1: \"O\" is not a plain number"),
        ("1,2,3,0,0,1\ntotal,2,3,0,0,1", "line 2: \"total\""),
        ("0,1,2,3,4,5\n1,2,3,0,0,1", "may be numbers or the columns' titles"),
        ("a,b,c,tmin,d,e,f,tmax\n1,2,3,0,0,0,1,9", "\"tmin\" is out of order"),
        ("1,2,3,0,0,1\n#N/A,2,3,0,0,1", "line 2: \"#N/A\""),
        ("1,2,#DIV/0!,#DIV/0!,#DIV/0!,#DIV/0!\n1,2,3,0,0,1", "line 1: \"#DIV/0!\""),
        ("dx,dy,dz,easting,northing,height\n1,2,3,0,0,1", "\"dx\" is out of order"),
        ("sun_x,sun_y,sun_z,x,y,z\n1,2,3,0,0,1", "\"x\" is out of order"),
        ("start_x,start_y,start_z,end_x,end_y,end_z\n1,2,3,0,0,1", "\"end_x\""),
        ("x,y,z,sx,sy,sz,hour,irradiance\n1,2,3,0,0,1,9,800", "\"hour\""),
        ("1,2,3,4", "the shape is [1, 4]"),
        ("ox,oy,oz,dx,dy,dz", "no row has three"),
    ] {
        assert_refused(csv(text), words);
    }
}

#[test]
fn the_extension_chooses_how_hits_are_written() {
    let folder = tempfile::tempdir().unwrap();
    let hits = [
        Hit { t: 0.1, u: 0.5, instance: 3, geometry: 0, primitive: 9, status: 1, ..Hit::MISS },
        Hit::MISS,
    ];
    let point = HitPoint { position: [5412345.891, 0.0, -1.0].into(), normal: glam::Vec3::Y };
    let write = |name: &str| {
        let mut writer = HitWriter::create_with(folder.path().join(name), &[2], true, true)?;
        writer.write_with(&hits, &[point])?;
        writer.finish().map(|()| std::fs::read(folder.path().join(name)).unwrap())
    };
    assert_eq!(
        String::from_utf8(write("a.csv").unwrap()).unwrap(),
        "t,u,v,instance,geometry,primitive,front_face,status,iterations,x,y,z,nx,ny,nz\n\
         0.1,0.5,0.0,3,0,9,0,1,0,5412345.891,0.0,-1.0,0.0,1.0,0.0\n\
         inf,0.0,0.0,4294967295,4294967295,4294967295,0,0,0,NaN,NaN,NaN,NaN,NaN,NaN\n"
    );
    let (mut archive, mut bytes) =
        (zip::ZipArchive::new(Cursor::new(write("a.npz").unwrap())).unwrap(), Vec::new());
    archive.by_name("primitive.npy").unwrap().read_to_end(&mut bytes).unwrap();
    assert_eq!(
        (archive.len(), npyz::NpyFile::new(&bytes[..]).unwrap().into_vec::<u32>().unwrap()),
        (15, vec![9, u32::MAX])
    );
    let bytes = write("a.npy").unwrap();
    assert_eq!(bytes[bytes.len() - 2 * 72 + 36..][..8], 5412345.891f64.to_ne_bytes());
    assert_refused(write("a.ply"), ".npy, .npz or .csv");
    assert_eq!(folder.path().read_dir().unwrap().count(), 3);
}

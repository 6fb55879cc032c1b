//! `xrq nearest`: points from a file, their closest points to a file, a chunk at a time.

use std::path::PathBuf;

use anyhow::{Result, bail, ensure};
use xrq::PointOptions;
use xrq::batch::{PointArrays, Raycaster, Warning};
use xrq::import::npy::{ClosestRecord, ClosestWriter, PointReader};

use crate::load::SceneFile;
use crate::options::{TracerOptions, check_output};
use crate::progress::Progress;
use crate::stages::run_stages;

const POINTS_PER_CHUNK: usize = 1 << 19;

#[derive(clap::Args)]
pub struct Arguments {
    /// The scene file.
    scene: PathBuf,
    /// Points as .npy, .npz or .csv, of shape (..., 3).
    #[arg(long, value_name = "P.npy")]
    points: PathBuf,
    /// The .npy, .npz or .csv file to write: distance (infinite if nothing is in reach), x, y, z, u, v, instance,
    /// geometry, primitive and status (0 nothing, 1 triangle, 3 invalid point, 4 cut short).
    #[arg(long, value_name = "N.npy")]
    out: PathBuf,
    /// Look no farther than this.
    #[arg(long, value_name = "R", default_value_t = f32::INFINITY, value_parser = radius, allow_negative_numbers = true)]
    radius: f32,
    /// Make the distance negative inside closed meshes.
    #[arg(long)]
    signed: bool,
    #[command(flatten)]
    tracer: TracerOptions,
}

fn radius(text: &str) -> Result<f32> {
    let radius = text.parse()?;
    ensure!(radius >= 0.0, "it must be zero or more");
    Ok(radius)
}

#[derive(Default)]
struct Chunk {
    numbers: Vec<f64>,
    records: Vec<ClosestRecord>,
}

pub fn run(arguments: &Arguments) -> Result<()> {
    check_output(&arguments.out, [&*arguments.points, &*arguments.scene])?;
    let mut points = PointReader::open(&arguments.points)?;
    let mut output = ClosestWriter::create(&arguments.out, points.shape())?;
    // Masks play no part, so no texture is needed.
    let scene = SceneFile::read(Some(&arguments.scene), true)?;
    scene.check_output(&arguments.out)?;
    let mut raycaster = scene.load(&arguments.tracer)?;
    drop(scene);

    let options = PointOptions {
        radius: arguments.radius,
        is_signed: arguments.signed,
        ..PointOptions::default()
    };
    let (bar, total, mut done) =
        (Progress::new("searching"), points.shape().iter().product::<u64>(), 0);
    run_stages(
        |chunk: &mut Chunk| {
            points.read_into(POINTS_PER_CHUNK, &mut chunk.numbers)?;
            Ok(!chunk.numbers.is_empty())
        },
        |chunk| {
            answer(&mut raycaster, &options, chunk)?;
            done += chunk.records.len() as u64;
            bar.set(done as f32 / total as f32);
            Ok(())
        },
        |chunk| Ok(output.write(&chunk.records)?),
    )?;
    drop(bar);
    for warning in raycaster.warnings() {
        match *warning {
            Warning::InvalidPoints { points } if points == total => {
                bail!("{}: every point holds a NaN or is out of range", arguments.points.display())
            }
            _ => say!("warning: {warning}"),
        }
    }
    Ok(output.finish()?)
}

fn answer(
    raycaster: &mut Raycaster,
    options: &PointOptions,
    Chunk { numbers, records }: &mut Chunk,
) -> Result<()> {
    let (points, count) = (numbers.as_chunks::<3>().0, numbers.len() / 3);
    let (mut distance, mut position, mut uv) =
        (vec![0.0; count], vec![[0.0; 3]; count], vec![[0.0; 2]; count]);
    let (mut ids, mut status) = ([(); 3].map(|()| vec![0; count]), vec![0; count]);
    let [instance, geometry, primitive] = &mut ids;
    let arrays = PointArrays {
        distance: &mut distance,
        position: &mut position,
        normal: &mut [],
        uv: &mut uv,
        instance,
        geometry,
        primitive,
        status: &mut status,
    };
    raycaster.closest_points(points, options, arrays)?;
    records.clear();
    records.extend((0..count).map(|i| ClosestRecord {
        distance: distance[i],
        position: position[i],
        uv: uv[i],
        ids: ids.each_ref().map(|ids| ids[i]),
        status: status[i].into(),
    }));
    Ok(())
}

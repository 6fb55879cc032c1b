//! `xrq trace`: rays from a file, hits to a file, a chunk at a time.

use std::path::PathBuf;

use anyhow::{Result, bail};
use xrq::batch::{RayFault, Warning};
use xrq::import::npy::{HitWriter, RayReader};
use xrq::limits::MAX_HITS_PER_RAY;
use xrq::{Hit, HitPoint, RayFlags, TraceOptions};

use crate::load::SceneFile;
use crate::options::{TracerOptions, check_output};
use crate::progress::Progress;
use crate::stages::run_stages;

/// Larger chunks take longer to start, since new memory is slow to touch.
const HITS_PER_CHUNK: usize = 1 << 17;

#[derive(Default)]
struct Chunk {
    rays: Vec<[f64; 8]>,
    hits: Vec<Hit>,
    points: Vec<HitPoint>,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Face {
    Back,
    Front,
}

#[derive(clap::Args)]
pub struct Arguments {
    /// The scene file.
    scene: PathBuf,
    /// Rays as .npy, .npz or .csv, of shape (..., 6): origin and direction; (..., 8), with tmin and tmax; or (..., 2, 3).
    #[arg(long, value_name = "R.npy", required_unless_present = "origins", conflicts_with_all = ["origins", "directions"])]
    rays: Option<PathBuf>,
    /// The rays' origins, of shape (..., 3). They broadcast with the directions, as in numpy.
    #[arg(long, value_name = "O.npy", requires = "directions")]
    origins: Option<PathBuf>,
    /// The rays' directions, likewise.
    #[arg(long, value_name = "D.npy", requires = "origins")]
    directions: Option<PathBuf>,
    /// The .npy, .npz or .csv file to write: t, u, v, instance, geometry, primitive, front_face, status
    /// (0 miss, 1 triangle, 2 procedural, 3 invalid ray, 4 cut short) and iterations.
    #[arg(long, value_name = "H.npy")]
    out: PathBuf,
    /// Add x, y and z: where each hit lies.
    #[arg(long)]
    positions: bool,
    /// Add nx, ny and nz: the unit normal of the front of each hit's triangle.
    #[arg(long)]
    normals: bool,
    /// Stop at the first hit found, which need not be the nearest.
    #[arg(long, conflicts_with = "hits")]
    any: bool,
    /// Ignore triangles seen from this side.
    #[arg(long, value_enum)]
    cull: Option<Face>,
    /// Skip the alpha test.
    #[arg(long)]
    opaque: bool,
    /// Cut each ray short after this many steps.
    #[arg(long, value_name = "N")]
    max_iterations: Option<u32>,
    /// Add a last axis with the N nearest hits of each ray, in order, padded with misses.
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(1..=i64::from(MAX_HITS_PER_RAY)))]
    hits: Option<u32>,
    #[command(flatten)]
    tracer: TracerOptions,
}

pub fn run(arguments: &Arguments) -> Result<()> {
    let inputs = [&arguments.rays, &arguments.origins, &arguments.directions].map(Option::as_deref);
    check_output(&arguments.out, inputs.into_iter().flatten().chain([&*arguments.scene]))?;
    let (mut rays, name) = match inputs {
        [Some(rays), ..] => (RayReader::open(rays)?, rays),
        [_, Some(origins), Some(directions)] => {
            (RayReader::open_apart(origins, directions)?, directions)
        }
        _ => bail!("give `--rays`, or `--origins` and `--directions`"),
    };
    let shape = [rays.shape(), arguments.hits.map(u64::from).as_slice()].concat();
    let mut output =
        HitWriter::create_with(&arguments.out, &shape, arguments.positions, arguments.normals)?;
    let scene = SceneFile::read(Some(&arguments.scene), arguments.opaque)?;
    scene.check_output(&arguments.out)?;
    let mut raycaster = scene.load(&arguments.tracer)?;
    drop(scene);

    let mut flags = match arguments.cull {
        None => RayFlags::empty(),
        Some(Face::Back) => RayFlags::CULL_BACK_FACING_TRIANGLES,
        Some(Face::Front) => RayFlags::CULL_FRONT_FACING_TRIANGLES,
    };
    flags.set(RayFlags::ACCEPT_FIRST_HIT_AND_END_SEARCH, arguments.any);
    flags.set(RayFlags::FORCE_OPAQUE, arguments.opaque);
    let options = TraceOptions { max_iterations: arguments.max_iterations, ..flags.into() };

    let bar = Progress::new("tracing");
    let each = arguments.hits.unwrap_or(1) as usize;
    let (total, wants_points) = (rays.len(), arguments.positions || arguments.normals);
    let mut done = 0;
    run_stages(
        |chunk: &mut Chunk| {
            rays.read_into(HITS_PER_CHUNK / each, &mut chunk.rays)?;
            Ok(!chunk.rays.is_empty())
        },
        |Chunk { rays, hits, points }| {
            if done == 0 && RayFault::seem_in_dxr_order(rays) {
                say!("warning: {}: {}", name.display(), RayFault::Order);
            }
            hits.resize(rays.len() * each, Hit::MISS);
            match arguments.hits {
                Some(count) => raycaster.trace_nearest(&*rays, &options, count, hits),
                None => raycaster.trace(&*rays, &options, hits),
            }?;
            if wants_points {
                points.resize(hits.len(), HitPoint::NONE);
                raycaster.locate(rays, hits, points)?;
            }
            done += rays.len() as u64;
            bar.set(done as f32 / total as f32);
            Ok(())
        },
        |chunk| Ok(output.write_with(&chunk.hits, &chunk.points)?),
    )?;
    drop(bar);
    for warning in raycaster.warnings() {
        match *warning {
            Warning::InvalidRays { rays, fault } if rays == done => {
                bail!("{}: every ray is invalid; of the first, {fault}", name.display())
            }
            _ => say!("warning: {warning}"),
        }
    }
    Ok(output.finish()?)
}

//! Times both builders against obvhs's, and saves obvhs's trees for `xrq bench --trees`.
//!
//! `cargo bench --features cli --bench obvhs_peer -- SCENE FOLDER` writes `medium.xrq` and
//! `slowest.xrq` into the folder. `RAYON_NUM_THREADS` sets the cores for all four contenders.

mod convert;

use std::hint::black_box;
use std::path::PathBuf;
use std::time::Instant;

use anyhow::Result;
use clap::Parser;
use convert::Preset;
use rayon::prelude::*;
use xrq::model::{BuiltModel, Mesh, Part};
use xrq::{BuildOptions, Triangles};

const ROUNDS: usize = 7;

#[derive(Parser)]
struct Arguments {
    scene: PathBuf,
    folder: PathBuf,
    /// Cargo passes this.
    #[arg(long, hide = true)]
    bench: bool,
}

fn corners(part: &Part) -> impl Iterator<Item = [xrq::glam::Vec3; 3]> {
    part.triangles.iter().map(|triangle| triangle.map(|index| part.positions[index as usize]))
}

fn geometries(mesh: &Mesh) -> Vec<Triangles<'_>> {
    mesh.parts
        .iter()
        .map(|part| Triangles::indexed(&part.positions, &part.triangles).opaque())
        .collect()
}

fn main() -> Result<()> {
    let Arguments { scene, folder, .. } = Arguments::parse();
    let model = xrq::import::load(&scene)?;
    let inputs: Vec<_> = model
        .meshes
        .iter()
        .map(|mesh| convert::triangles(mesh.parts.iter().flat_map(corners)))
        .collect();

    // Both libraries get their input ready made, and build a scene's meshes side by side.
    let theirs =
        |preset: Preset| inputs.par_iter().map(|input| preset.build(input)).collect::<Vec<_>>();
    let ours = |options: BuildOptions<'_>| {
        let build = |mesh| xrq::Blas::build(&geometries(mesh), &options);
        model.meshes.par_iter().map(build).collect::<Vec<_>>()
    };
    let contenders: [(&str, &dyn Fn()); 4] = [
        ("runtime", &|| drop(black_box(ours(BuildOptions::default())))),
        ("obvhs medium", &|| drop(black_box(theirs(Preset::Medium)))),
        ("offline", &|| drop(black_box(ours(BuildOptions::offline())))),
        ("obvhs slowest", &|| drop(black_box(theirs(Preset::Slowest)))),
    ];
    let mut times = [const { Vec::new() }; 4];
    for _ in 0..ROUNDS {
        for ((_, build), times) in contenders.iter().zip(&mut times) {
            let start = Instant::now();
            build();
            times.push(start.elapsed());
        }
    }
    print!("{}, {} threads:", scene.display(), rayon::current_num_threads());
    for ((name, _), mut times) in contenders.into_iter().zip(times) {
        times.sort();
        print!(" {name} {:.1} ms;", times[ROUNDS / 2].as_secs_f64() * 1e3);
    }
    println!();

    // Each peer's trees go under the same TLAS as those that they are measured against.
    std::fs::create_dir_all(&folder)?;
    for (preset, options, name) in [
        (Preset::Medium, BuildOptions::default(), "medium.xrq"),
        (Preset::Slowest, BuildOptions::offline(), "slowest.xrq"),
    ] {
        let trees = theirs(preset);
        let blases = trees
            .iter()
            .zip(&model.meshes)
            .map(|(tree, mesh)| convert::to_blas(tree, &geometries(mesh)));
        BuiltModel { blases: blases.collect::<Result<_, _>>()?, ..model.build(&options)? }
            .save(folder.join(name))?;
    }
    Ok(())
}

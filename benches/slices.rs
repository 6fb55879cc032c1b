//! How long the slices of a build take on one thread, and how their tree compares with a whole one:
//! `cargo bench --features import --bench slices -- SCENE...`.

use std::time::Instant;

use anyhow::Result;
use xrq::model::BuiltModel;
use xrq::{Blas, BuildOptions};

/// Every run has the same slices, so each counts with its least time.
const RUNS: usize = 5;

fn main() -> Result<()> {
    rayon::ThreadPoolBuilder::new().num_threads(1).use_current_thread().build_global()?;
    println!("| Scene | Builder | All slices, ms | Longest slice, ms | SAH cost | Size |");
    println!("|---|---|---|---|---|---|");
    for path in std::env::args().skip(1).filter(|argument| argument != "--bench") {
        let model = xrq::import::load(&path)?;
        for options in [BuildOptions::default(), BuildOptions::offline()] {
            let whole = totals(&model.build(&options)?);
            let (mut slices, mut ratios) = (Vec::new(), [0.0; 2]);
            for _ in 0..RUNS {
                let mut start = Instant::now();
                let mut lap = || std::mem::replace(&mut start, Instant::now()).elapsed();
                let mut times = Vec::new();
                let pause = async || times.push(lap().as_secs_f64() * 1e3);
                let sliced = pollster::block_on(model.build_in_slices(&options, pause))?;
                slices.resize(times.len(), f64::MAX);
                slices.iter_mut().zip(times).for_each(|(least, time)| *least = least.min(time));
                ratios = [0, 1].map(|i| (totals(&sliced)[i] / whole[i] - 1.0) * 100.0);
            }
            println!(
                "| {path} | {:?} | {:.0} | {:.1} | {:+.1}% | {:+.1}% |",
                options.builder,
                slices.iter().sum::<f64>(),
                slices.iter().copied().fold(0.0, f64::max),
                ratios[0],
                ratios[1],
            );
        }
    }
    Ok(())
}

/// The SAH cost of the meshes, each weighted by its area, and their bytes.
fn totals(model: &BuiltModel) -> [f64; 2] {
    let sum = |of: fn(&Blas) -> f64| model.blases.iter().map(of).sum();
    [sum(|blas| blas.sah_cost() * blas.bounds().half_area()), sum(|blas| blas.size_bytes() as f64)]
}

//! What the benchmarks of queries share: their scenes, and the way they time.

use std::path::Path;
use std::time::Instant;

use anyhow::Result;
use xrq::batch::{Engine, Raycaster, RaycasterOptions};
use xrq::model::Camera;

/// How often `race` runs each contender.
pub const TURNS: usize = 8;

pub struct Subject {
    pub name: String,
    pub scene: Raycaster,
    pub camera: Camera,
}

/// The scenes on the command line, without their masks. Each is a path, and may be followed by `@` and seven
/// numbers with commas between them: a camera's eye, target and field of view.
pub fn subjects(engine: Engine) -> Result<Vec<Subject>> {
    let mut options = RaycasterOptions::default().with_engine(engine);
    options.opaque = true;
    let open = |argument: String| {
        let (path, view) = argument.split_once('@').unwrap_or((&argument, ""));
        let scene = Raycaster::open_with(path, &options)?;
        let camera = match view
            .split_terminator(',')
            .map(str::parse)
            .collect::<Result<Vec<f32>, _>>()?[..]
        {
            [x, y, z, tx, ty, tz, fov_degrees] => {
                Camera { fov_degrees, ..Camera::looking([x, y, z], [tx, ty, tz]) }
            }
            _ => Camera::framing(scene.bulk_bounds()),
        };
        Ok(Subject {
            name: Path::new(path).file_stem().unwrap_or_default().display().to_string(),
            scene,
            camera,
        })
    };
    std::env::args().skip(1).filter(|argument| argument != "--bench").map(open).collect()
}

/// Millions of queries a second, for each of some contenders that do `count` in a run. They take turns, and each
/// counts with its median, after a first run to warm up.
pub fn race(
    count: usize,
    contenders: usize,
    mut run: impl FnMut(usize) -> Result<()>,
) -> Result<Vec<f64>> {
    let mut times = vec![Vec::new(); contenders];
    for turn in 0..TURNS * contenders {
        let start = Instant::now();
        run(turn % contenders)?;
        times[turn % contenders].extend((turn >= contenders).then(|| start.elapsed()));
    }
    times.iter_mut().for_each(|times| times.sort());
    Ok(times
        .iter()
        .map(|times| count as f64 / times[times.len() / 2].as_secs_f64() / 1e6)
        .collect())
}

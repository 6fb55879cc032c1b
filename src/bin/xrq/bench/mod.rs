//! `xrq bench`: rays per second for xrq, for other configurations of it, and for the driver.

mod driver;
mod live;
mod rays;
mod report;
mod software;
mod structures;
mod timing;
mod trial;
mod updates;

use std::collections::BTreeMap;
use std::io::Write;
use std::path::PathBuf;

use anyhow::{Context, Result, bail, ensure};
use clap::Parser;
use report::{Report, Row};
use software::{Setup, Software};
use trial::Trial;
use xrq::batch::{Contents, Engine};
use xrq::blocking::Gpu;

use crate::load::{SceneFile, on_gpu};
use crate::options::CameraOptions;
use crate::progress::Progress;

/// The share of rays on which two tracers may disagree, as they may at edges.
const MOST_DIFFERING: f64 = 0.001;

#[derive(clap::Args)]
pub struct Arguments {
    /// The scene file.
    #[arg(required_unless_present = "live")]
    scene: Option<PathBuf>,
    /// Print JSON.
    #[arg(long)]
    json: bool,
    /// Let the holes in triangles count, by forcing nothing to be opaque. The driver then has no rows, as wgpu's any-hit shaders cannot reject.
    #[arg(long)]
    alpha: bool,
    /// How many times each tracer takes its turn.
    #[arg(long, value_name = "N", default_value_t = 7, value_parser = clap::value_parser!(u32).range(5..))]
    rounds: u32,
    /// Add rows for xrq with other options, such as "--builder offline". It can be repeated.
    #[arg(long, value_name = "OPTIONS", allow_hyphen_values = true)]
    compare: Vec<String>,
    /// Time building and refitting on the GPU instead of tracing.
    #[arg(long, conflicts_with_all = ["alpha", "compare"])]
    updates: bool,
    /// With --updates, how many copies of the scene to update.
    #[arg(long, value_name = "N", default_value_t = 1, requires = "updates", value_parser = clap::value_parser!(u16).range(1..))]
    copies: u16,
    /// Run a seeded game with no scene file, and report what keeping its scene up to date costs.
    #[arg(long, conflicts_with_all = ["scene", "alpha", "compare", "updates"])]
    live: bool,
    #[command(flatten)]
    game: live::Options,
    /// Use the host's clock, as on an adapter that has no timestamps between passes.
    #[arg(long)]
    wall_clock: bool,
    /// Only the WGSL traversal is measured.
    #[arg(long, value_parser = ["software"])]
    backend: Option<String>,
    #[command(flatten)]
    camera: CameraOptions,
    #[command(flatten)]
    setup: Setup,
}

/// One set of rays on the GPU.
struct Work<'a> {
    entry_point: &'static str,
    rays: &'a wgpu::Buffer,
    /// For each ray, t and the primitive; or, from a contender that writes those, a whole hit.
    results: &'a wgpu::Buffer,
    hits: &'a wgpu::Buffer,
    count: u32,
}

/// Records some work, a given number of times.
type Job<'a> = Box<dyn Fn(&mut wgpu::CommandEncoder, u32) -> Result<(), xrq::TraceError> + 'a>;

trait Contender<'a> {
    fn job(&self, gpu: &Gpu, work: &Work<'_>) -> Result<Job<'a>>;

    fn writes_hits(&self) -> bool {
        false
    }
}

pub fn run(arguments: &Arguments) -> Result<()> {
    let mut setups = vec![("xrq".to_owned(), arguments.setup.clone())];
    for options in &arguments.compare {
        let setup = Setup::try_parse_from(options.split_whitespace());
        setups.push((
            format!("xrq {options}"),
            setup.with_context(|| format!("--compare {options:?}"))?,
        ));
    }
    // The trees have their masks if they can, as a user's would.
    let read = |path| {
        SceneFile::read(Some(path), false).or_else(|error| {
            if arguments.alpha { Err(error) } else { SceneFile::read(Some(path), true) }
        })
    };
    let file = arguments.scene.as_deref().map(read).transpose()?;
    let gpu = open_gpu(arguments.wall_clock)?;
    let wgpu::AdapterInfo { name, driver, driver_info, .. } = gpu.device.adapter_info();
    let adapter = format!("{name}, {driver} {driver_info}");
    let Some(file) = file else {
        let report = live::measure(&gpu, adapter, &arguments.game)?;
        return print(arguments, &report, &report.to_string());
    };
    if arguments.updates {
        let Contents::Meshes(model) = &file.contents else {
            bail!("--updates needs meshes, and an .xrq file has trees")
        };
        let rows = updates::measure(&gpu, model, arguments.copies.into(), arguments.rounds)?;
        let table = rows.iter().fold(format!("{adapter}\n"), |table, row| table + &row.to_string());
        return print(arguments, &serde_json::json!({ "adapter": adapter, "rows": rows }), &table);
    }
    let key = |setup: &Setup| {
        (setup.trees.clone(), setup.builder, setup.open_instances, setup.merge_budget)
    };
    let mut scenes = BTreeMap::new();
    for (_, setup) in &setups {
        if let std::collections::btree_map::Entry::Vacant(entry) = scenes.entry(key(setup)) {
            let other = setup.trees.as_deref().map(read).transpose()?;
            let mut options = setup.builder.for_engine(Engine::Software).with_gpu(gpu.clone());
            options.open_instances = setup.open_instances;
            options.merge_budget_bytes =
                setup.merge_budget.map(|mebibytes| u64::from(mebibytes) << 20);
            entry.insert(other.as_ref().unwrap_or(&file).raycaster(options)?);
        }
    }

    let mut contenders: Vec<(&str, Box<dyn Contender<'_>>)> = Vec::new();
    for (name, setup) in &setups {
        contenders.push((
            name,
            Box::new(Software { setup, raycaster: &scenes[&key(setup)], alpha: arguments.alpha }),
        ));
    }
    let raycaster = &scenes[&key(&arguments.setup)];
    if gpu.device.features().contains(driver::FEATURES) && !arguments.alpha {
        contenders.push(("driver", Box::new(driver::Driver::new(&gpu, &file, raycaster)?)));
    }

    let bar = Progress::new("measuring");
    let sets = rays::generate(
        raycaster,
        arguments.camera.camera(&file.name, raycaster, [16, 9])?,
        arguments.alpha,
    );
    ensure!(sets.iter().all(|set| !set.rays.is_empty()), "the camera sees nothing of the scene");
    let trials =
        sets.iter().map(|set| Trial::new(&gpu, &contenders, set)).collect::<Result<Vec<_>>>()?;
    let groups: Vec<_> = trials.iter().map(|trial| &trial.jobs[..]).collect();
    let timings =
        timing::measure_undisturbed(&gpu, &groups, arguments.rounds, |fraction| bar.set(fraction))?;
    let mut rows = Vec::new();
    for (trial, timing) in trials.iter().zip(&timings) {
        rows.extend(trial.rows(
            &gpu,
            &contenders,
            timing,
            trial.set.meets_one_surface(raycaster),
        )?);
    }
    drop(bar);

    let report = Report {
        adapter,
        triangles: raycaster.model().triangle_count(),
        bytes: on_gpu(raycaster)?.1.size_bytes(),
        build_ms: raycaster.build_time().as_secs_f64() * 1e3,
        rows,
    };
    print(arguments, &report, &report.to_string())?;
    for Row { rays, tracer, differing, ray_count, .. } in report.rows {
        let agrees = differing as f64 <= MOST_DIFFERING * ray_count as f64;
        ensure!(agrees, "`{tracer}` and `xrq` differ on {differing} of {ray_count} {rays} rays");
    }
    Ok(())
}

fn print(arguments: &Arguments, json: &impl serde::Serialize, table: &str) -> Result<()> {
    let text =
        if arguments.json { serde_json::to_string_pretty(json)? + "\n" } else { table.to_owned() };
    Ok(std::io::stdout().write_all(text.as_bytes())?)
}

fn open_gpu(wall_clock: bool) -> Result<Gpu> {
    let adapter = xrq::blocking::adapter()?;
    let mut descriptor = Gpu::descriptor(&adapter);
    if adapter.features().contains(timing::FEATURES) && !wall_clock {
        descriptor.required_features |= timing::FEATURES;
    }
    if adapter.features().contains(driver::FEATURES) {
        descriptor.required_features |= driver::FEATURES;
        // SAFETY: wgpu asks for this as consent to features that may have faults. Only the peer uses them.
        descriptor.experimental_features = unsafe { wgpu::ExperimentalFeatures::enabled() };
    }
    Ok(Gpu::open(&adapter, &descriptor)?)
}

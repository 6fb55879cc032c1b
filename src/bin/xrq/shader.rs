//! `xrq shader`: prints the header, alone or after the caller's WGSL.

use std::io::Write;
use std::path::PathBuf;

use anyhow::{Context, Result, ensure};
use xrq::{Hooks, QueryConfig, RayFlags, ShaderConfig, StackStorage, Target};

use crate::options::QueryOptions;

#[derive(clap::Args)]
pub struct Arguments {
    /// Your WGSL. It is checked, and printed with the header after it.
    source: Option<PathBuf>,
    /// The prefix of the query's functions.
    #[arg(long, default_value = "xrq")]
    name: String,
    #[command(flatten)]
    query: QueryOptions,
    /// Ray flags that every trace has, such as FORCE_OPAQUE.
    #[arg(long, value_name = "FLAG,...", value_delimiter = ',', value_parser = flag)]
    flags: Vec<RayFlags>,
    /// The bind group of the scene's buffer.
    #[arg(long, default_value_t = 0)]
    group: u32,
    /// The binding of the scene's buffer.
    #[arg(long, default_value_t = 0)]
    binding: u32,
    /// Keep the stack in workgroup memory, for compute workgroups of up to N invocations.
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(1..))]
    workgroup_size: Option<u32>,
    /// Keep the stack in private memory, even with SOURCE or --workgroup-size.
    #[arg(long)]
    private_stack: bool,
    /// Your InlineAHS function.
    #[arg(long, value_name = "FUNCTION")]
    any_hit: Option<String>,
    /// Include `xrq_alpha_test`, which reads an `AlphaTable`, and make it the default InlineAHS. The masks of a saved model need no hook.
    #[arg(long, conflicts_with = "state")]
    alpha: bool,
    /// Your InlineIS function.
    #[arg(long, value_name = "FUNCTION")]
    intersection: Option<String>,
    /// The type of your hooks' state.
    #[arg(long, value_name = "TYPE")]
    state: Option<String>,
    /// Include closest points, the inside test and overlaps. With SOURCE, they are included if it calls them.
    #[arg(long)]
    points: bool,
    /// Count iterations and honour their limit.
    #[arg(long)]
    iterations: bool,
    /// Record every trace, in the buffer at binding 0 of this group.
    #[arg(long, value_name = "GROUP")]
    capture: Option<u32>,
    /// Write for wgpu's own compiler, which refuses other things than a browser's.
    #[arg(long)]
    native: bool,
}

fn flag(name: &str) -> Result<RayFlags> {
    let known =
        || RayFlags::all().iter_names().map(|(name, _)| name).collect::<Vec<_>>().join(", ");
    RayFlags::from_name(&name.to_uppercase()).with_context(|| format!("the flags are {}", known()))
}

pub fn run(arguments: &Arguments) -> Result<()> {
    let Arguments { group, binding, any_hit, intersection, state, .. } = arguments;
    let is_taken = *group == 1 || arguments.capture == Some(1);
    ensure!(
        !(arguments.alpha && is_taken),
        "--alpha takes group 1, so choose another for the rest"
    );
    let query = QueryConfig {
        name: arguments.name.clone(),
        flags: arguments.flags.iter().copied().collect(),
        storage: if arguments.private_stack { StackStorage::Private } else { StackStorage::Auto },
        hooks: Hooks {
            any_hit: any_hit.clone().or(arguments.alpha.then(|| "xrq_alpha_test".to_owned())),
            intersection: intersection.clone(),
            state: state.clone(),
        },
        ..arguments.query.config()
    };
    let config = ShaderConfig {
        group: *group,
        binding: *binding,
        points: xrq::PointConfig {
            stack_size: query.stack_size,
            storage: query.storage,
            procedural: None,
            is_included: arguments.points,
        },
        queries: vec![query],
        workgroup_size: arguments.workgroup_size,
        capture: arguments.capture,
        target: if arguments.native { Target::Native } else { Target::Browser },
        ..ShaderConfig::default()
    };
    let alpha = if arguments.alpha { xrq::model::AlphaTable::WGSL } else { "" };
    let text = match &arguments.source {
        Some(path) => {
            let name = || path.display().to_string();
            let source = std::fs::read_to_string(path).with_context(name)?;
            let shader = xrq::compose(&config, &format!("{source}\n{alpha}"));
            shader.with_context(name)?.source().to_owned()
        }
        None => xrq::header(&config, arguments.iterations)?.source().to_owned() + alpha,
    };
    Ok(std::io::stdout().write_all(text.as_bytes())?)
}

//! The `xrq` program.

/// As `eprintln!`, which panics if standard error is closed.
macro_rules! say {
    ($($arguments:tt)*) => {{
        use std::io::Write;
        _ = writeln!(std::io::stderr(), $($arguments)*);
    }};
}

mod bench;
mod build;
mod doctor;
mod heat;
mod inspect;
mod load;
mod nearest;
mod options;
mod progress;
mod render;
mod sampling;
mod shader;
mod shading;
mod stages;
mod trace;

use std::process::ExitCode;

use clap::Parser;

/// Ray tracing on any GPU, with no ray tracing hardware.
///
/// A SCENE is a .gltf, .glb, .obj, .stl, .ply or .xrq file. WGPU_ADAPTER_NAME, WGPU_BACKEND and
/// WGPU_POWER_PREF choose the adapter.
#[derive(Parser)]
#[command(version)]
enum Command {
    /// Render a picture.
    Render(render::Arguments),
    /// Trace the rays of an .npy, .npz or .csv file, writing one hit for each.
    Trace(trace::Arguments),
    /// Find the point of a scene that is nearest to each point of an .npy, .npz or .csv file.
    Nearest(nearest::Arguments),
    /// Measure rays per second, beside the driver's own ray tracing where there is one.
    Bench(bench::Arguments),
    /// Save a scene's built structures as an .xrq file.
    Build(build::Arguments),
    /// Show why a scene is slow, and where the rays of a capture went.
    Inspect(inspect::Arguments),
    /// Print the WGSL header for a configuration.
    Shader(shader::Arguments),
    /// Describe the adapter, and run the hard cases on its driver.
    Doctor(doctor::Arguments),
}

fn main() -> ExitCode {
    let command = Command::parse();
    let has_cpu_backend =
        matches!(command, Command::Render(_) | Command::Trace(_) | Command::Nearest(_));
    let result = match command {
        Command::Render(arguments) => render::run(&arguments),
        Command::Trace(arguments) => trace::run(&arguments),
        Command::Nearest(arguments) => nearest::run(&arguments),
        Command::Bench(arguments) => bench::run(&arguments),
        Command::Build(arguments) => build::run(&arguments),
        Command::Inspect(arguments) => inspect::run(&arguments),
        Command::Shader(arguments) => shader::run(&arguments),
        Command::Doctor(arguments) => doctor::run(&arguments),
    };
    match result {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            say!(
                "error: {}",
                load::explain_limit(&error, has_cpu_backend)
                    .unwrap_or_else(|| format!("{error:#}"))
            );
            ExitCode::FAILURE
        }
    }
}

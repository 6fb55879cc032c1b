//! How the runtime builder's time and memory grow from one to ten million triangles.
//!
//! Each build runs in a process of its own, so that its peak, input and output included, is that
//! process's. The peak comes from Linux's `/proc`.

use std::process::Command;
use std::time::Instant;

use anyhow::{Context, Result, ensure};
use clap::{Parser, ValueEnum};
use xrq::glam::Vec3;
use xrq::{Blas, BuildOptions, Triangles};

#[derive(Clone, Copy, Debug, ValueEnum)]
enum Mesh {
    /// Indexed, with triangles that pair.
    Terrain,
    /// Unindexed and unconnected, in random order: the most memory that a triangle can need.
    Soup,
}

#[derive(Parser)]
struct Arguments {
    /// Builds only this mesh, and prints the seconds, the peak bytes and the BLAS's bytes.
    #[arg(long, ignore_case = true)]
    mesh: Option<Mesh>,
    #[arg(long, default_value_t = 1_000_000)]
    triangles: usize,
    /// Passed by `cargo bench`.
    #[arg(long, hide = true)]
    bench: bool,
}

fn main() -> Result<()> {
    let arguments = Arguments::parse();
    if let Some(mesh) = arguments.mesh {
        return build(mesh, arguments.triangles);
    }
    println!(
        "| Mesh | Triangles | Seconds | Peak bytes per triangle | Stored bytes per triangle |"
    );
    println!("|---|---|---|---|---|");
    for mesh in [Mesh::Terrain, Mesh::Soup] {
        let (small, large) = (measure(mesh, 1_000_000)?, measure(mesh, 10_000_000)?);
        let [time, peak, size] = [0, 1, 2].map(|i| large[i] / small[i]);
        println!("| {mesh:?} | 10x | {time:.1}x | {peak:.1}x in all | {size:.1}x in all |");
    }
    Ok(())
}

/// Runs one build in a new process, and prints its row.
fn measure(mesh: Mesh, triangles: usize) -> Result<Vec<f64>> {
    let output = Command::new(std::env::current_exe()?)
        .args([format!("--mesh={mesh:?}"), format!("--triangles={triangles}")])
        .output()?;
    ensure!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    let text = String::from_utf8(output.stdout)?;
    let figures: Vec<f64> = text.split_whitespace().map(str::parse).collect::<Result<_, _>>()?;
    let [peak, size] = [1, 2].map(|i| figures[i] / triangles as f64);
    println!("| {mesh:?} | {triangles} | {:.2} | {peak:.0} | {size:.1} |", figures[0]);
    Ok(figures)
}

fn build(mesh: Mesh, triangles: usize) -> Result<()> {
    let (positions, indices) = match mesh {
        Mesh::Terrain => terrain(triangles),
        Mesh::Soup => (soup(triangles), Vec::new()),
    };
    let input = match mesh {
        Mesh::Terrain => Triangles::indexed(&positions, &indices),
        Mesh::Soup => Triangles::unindexed(&positions),
    };
    let start = Instant::now();
    let blas = Blas::build(&[input], &BuildOptions::default())?;
    let seconds = start.elapsed().as_secs_f64();
    let status = std::fs::read_to_string("/proc/self/status").context("reading the peak memory")?;
    let peak = status.split_whitespace().skip_while(|&word| word != "VmHWM:").nth(1);
    let peak_kib: u64 = peak.context("the kernel reports no peak memory")?.parse()?;
    println!("{seconds} {} {}", peak_kib * 1024, blas.size_bytes());
    Ok(())
}

fn terrain(triangles: usize) -> (Vec<Vec3>, Vec<[u32; 3]>) {
    let cells = (triangles as u32 / 2).isqrt() + 1;
    let side = cells + 1;
    let position = |vertex: u32| {
        let (x, z) = ((vertex % side) as f32, (vertex / side) as f32);
        Vec3::new(x, (x * 0.01).sin() * (z * 0.013).cos() * 40.0 + (x * 0.3 + z * 0.2).sin(), z)
    };
    let triangle = |index: u32| {
        let at = index / 2 / cells * side + index / 2 % cells;
        [at + index % 2 * (side + 1), at + side, at + 1]
    };
    ((0..side * side).map(position).collect(), (0..triangles as u32).map(triangle).collect())
}

fn soup(triangles: usize) -> Vec<Vec3> {
    let mut rng = fastrand::Rng::with_seed(1);
    let mut point = || Vec3::new(rng.f32(), rng.f32(), rng.f32());
    let side = (triangles as f32).cbrt();
    let triangle = |_| {
        let origin = point() * side;
        [origin + point(), origin + point(), origin + point()]
    };
    (0..triangles).flat_map(triangle).collect()
}

//! Runs `xrq bench` and prints the tables of `docs/performance.md`, as Markdown.

use std::fmt::Write;
use std::path::PathBuf;
use std::process::Command;

use anyhow::{Context, Result, ensure};
use clap::Parser;
use serde_json::Value;

/// Each scene's name, eye, target and field of view.
const SCENES: [[&str; 4]; 6] = [
    ["country_kitchen", "1.211,1.805,3.852", "0.773,1.763,2.954", "36"],
    ["dragon", "-0.005,0.125,0.135", "-0.005,0.118,0", "40"],
    ["thin_diagonal", "3.58,0.41,2.57", "-1.15,1.17,1.11", "40"],
    ["forest_mirrored", "0,130,250", "0,20,90", "40"],
    ["race_car", "-3.5,3.5,4.2", "-0.3,0.8,-0.3", "45"],
    ["big", "0,28,42", "0,0,8", "50"],
];

/// For each scene and kind of ray, tinybvh's rate as a multiple of the driver's on an NVIDIA H200.
/// `docs/performance.md` has the method.
const TINYBVH: [[f64; 4]; 6] = [
    [2.77, 2.21, 2.68, 3.38],
    [2.53, 2.15, 2.07, 2.18],
    [1.53, 1.86, 1.62, 1.38],
    [6.84, 3.62, 2.73, 3.62],
    [2.37, 1.83, 1.59, 1.80],
    [1.94, 1.64, 1.75, 2.00],
];

const RAYS: [&str; 4] = ["primary", "shadow", "ao", "diffuse"];

/// Columns of rays per second, each as a multiple of the first's.
struct Table {
    name: &'static str,
    scenes: &'static [usize],
    /// The options of the `xrq` rows.
    options: &'static str,
    /// A heading, and the tracer: "driver", "tinybvh", "" for `xrq`, or options to compare. `@` stands for the
    /// scene's folder of obvhs trees.
    columns: &'static [[&'static str; 2]],
}

const ALL: &[usize] = &[0, 1, 2, 3, 4, 5];
const SMALL: &[usize] = &[0, 1, 2, 3, 4];

const TABLES: [Table; 8] = [
    Table {
        name: "speed",
        scenes: ALL,
        options: "",
        columns: &[
            ["tinybvh", "tinybvh"],
            ["Default", ""],
            ["Offline", "--builder offline"],
            ["Driver", "driver"],
        ],
    },
    Table {
        name: "builders",
        scenes: SMALL,
        options: "",
        columns: &[["Runtime", ""], ["Unmerged", "--merge-budget 0"], ["GPU", "--builder gpu"]],
    },
    Table {
        name: "variants",
        scenes: SMALL,
        options: "",
        columns: &[
            ["ShortStack", ""],
            ["LongStack", "--variant long-stack"],
            ["Private stack", "--private-stack"],
            ["4 words", "--stack-size 4"],
            ["`proceed` loop", "--form loop"],
        ],
    },
    Table {
        name: "alpha",
        scenes: &[3],
        options: "--alpha",
        columns: &[
            ["Helpers", ""],
            ["`proceed` loop", "--form loop"],
            ["Batch tracer", "--form batch"],
        ],
    },
    Table {
        name: "levels",
        scenes: &[1, 2],
        options: "",
        columns: &[["BLAS alone", "--form blas-only"], ["One instance", ""]],
    },
    Table {
        name: "obvhs-medium",
        scenes: SMALL,
        // xrq builds every merged tree, so with one the rays would hardly meet obvhs's.
        options: "--merge-budget 0",
        columns: &[["obvhs medium", "--trees @/medium.xrq --merge-budget 0"], ["Runtime", ""]],
    },
    Table {
        name: "obvhs-slowest",
        scenes: SMALL,
        options: "--builder offline --merge-budget 0",
        columns: &[["obvhs slowest", "--trees @/slowest.xrq --merge-budget 0"], ["Offline", ""]],
    },
    Table {
        name: "trace-ray",
        scenes: SMALL,
        options: "",
        columns: &[["Inline", ""], ["TraceRay", "--form trace-ray"]],
    },
];

#[derive(Parser)]
struct Arguments {
    /// The folder of the scenes' .glb files.
    scenes: PathBuf,
    /// The tables to measure [default: all]
    #[arg(value_parser = TABLES.map(|table| table.name))]
    tables: Vec<String>,
    /// The folder in which each scene has a folder from the `obvhs_peer` benchmark.
    #[arg(long, default_value = "target/trees")]
    trees: PathBuf,
    /// Where to draw the speed table.
    #[arg(long, value_name = "X.svg")]
    chart: Option<PathBuf>,
    #[arg(long, default_value = env!("CARGO_BIN_EXE_xrq"))]
    xrq: PathBuf,
    /// Cargo passes this.
    #[arg(long, hide = true)]
    bench: bool,
}

/// A scene and a kind of ray, and each column's rays per second.
struct Line {
    scene: &'static str,
    rays: &'static str,
    rates: Vec<f64>,
}

fn measure(arguments: &Arguments, table: &Table, scene_index: usize) -> Result<Vec<Line>> {
    let [scene, eye, target, fov] = SCENES[scene_index];
    let trees = arguments.trees.join(scene);
    let tracers: Vec<_> = table
        .columns
        .iter()
        .map(|[_, tracer]| tracer.replace('@', &trees.to_string_lossy()))
        .collect();
    let mut command = Command::new(&arguments.xrq);
    command.arg("bench").arg(arguments.scenes.join(scene).with_extension("glb"));
    command
        .args(["--json", "--eye", eye, "--target", target, "--fov", fov])
        .args(table.options.split_whitespace());
    command.args(
        tracers
            .iter()
            .filter(|tracer| tracer.starts_with("--"))
            .flat_map(|tracer| ["--compare", tracer]),
    );
    let output = command.output()?;
    ensure!(output.status.success(), "{scene}: {}", String::from_utf8_lossy(&output.stderr));

    let report: Value = serde_json::from_slice(&output.stdout)?;
    let rows = report["rows"].as_array().context("the report has no rows")?;
    let spread = |row: &Value| {
        Some((row["max"].as_f64()? - row["min"].as_f64()?) / row["mrays_per_s"].as_f64()?)
    };
    let spread = 100.0 * rows.iter().filter_map(spread).fold(0.0, f64::max);
    eprintln!(
        "{scene}: {}, {} bytes, {} triangles, spread {spread:.1}%",
        report["adapter"], report["bytes"], report["triangles"]
    );
    let line = |(rays, tinybvh): (&'static str, f64)| {
        let rate = |tracer: &String| {
            let (name, factor) = match tracer.as_str() {
                "driver" => ("driver".to_owned(), 1.0),
                "tinybvh" => ("driver".to_owned(), tinybvh),
                _ => (format!("xrq {tracer}"), 1.0),
            };
            let row = rows.iter().find(|row| row["rays"] == rays && row["tracer"] == name.trim());
            row.and_then(|row| Some(row["mrays_per_s"].as_f64()? * factor))
                .with_context(|| format!("this adapter has no `{name}`"))
        };
        Ok(Line { scene, rays, rates: tracers.iter().map(rate).collect::<Result<_>>()? })
    };
    // Rays that one surface blocks show only how soon a tree offers that surface.
    let counts = |(rays, _): &(&str, f64)| {
        !rows.iter().any(|row| row["rays"] == *rays && row["one_surface"] == true)
    };
    RAYS.into_iter().zip(TINYBVH[scene_index]).filter(counts).map(line).collect()
}

fn markdown(table: &Table, lines: &[Line]) -> Result<String> {
    let mut text = format!("| Scene | Rays | {}, Mrays/s |", table.columns[0][0]);
    table.columns[1..].iter().try_for_each(|[heading, _]| write!(text, " {heading} |"))?;
    write!(text, "\n|---|---|{}", "--:|".repeat(table.columns.len()))?;
    for Line { scene, rays, rates } in lines {
        write!(text, "\n| {scene} | {rays} | {:.0} |", rates[0])?;
        rates[1..].iter().try_for_each(|rate| write!(text, " {:.2} |", rate / rates[0]))?;
    }
    text += "\n| **Geometric mean** | | |";
    for column in 1..table.columns.len() {
        let logs = lines.iter().map(|line| (line.rates[column] / line.rates[0]).ln());
        write!(text, " **{:.2}** |", (logs.sum::<f64>() / lines.len() as f64).exp())?;
    }
    Ok(text)
}

/// Bars of each column as a multiple of the first. One that would leave the picture is clipped.
fn chart(table: &Table, lines: &[Line]) -> Result<String> {
    const LEFT: f64 = 200.0;
    const UNIT: f64 = 180.0;
    const COLOURS: [&str; 2] = ["#56b4e9", "#00598c"];
    let height = 50 + 26 * lines.len();
    let mut svg = format!(
        r#"<svg xmlns="http://www.w3.org/2000/svg" width="720" height="{height}" font-family="sans-serif" font-size="12">"#
    );
    writeln!(svg, r#"<rect width="100%" height="100%" fill="white"/>"#)?;
    for (column, ([heading, _], colour)) in (1..).zip(table.columns[1..].iter().zip(COLOURS)) {
        let x = LEFT + UNIT + 100.0 * column as f64;
        writeln!(
            svg,
            r#"<rect x="{x}" y="10" width="12" height="12" fill="{colour}"/><text x="{}" y="21">{heading}</text>"#,
            x + 16.0
        )?;
        for (index, Line { rates, .. }) in lines.iter().enumerate() {
            let (ratio, y) = (rates[column] / rates[0], 25 + 26 * index + 11 * column);
            let width = ratio.min(2.6) * UNIT;
            write!(
                svg,
                r#"<rect x="{LEFT}" y="{y}" width="{width:.0}" height="10" fill="{colour}"/>"#
            )?;
            writeln!(
                svg,
                r#"<text x="{:.0}" y="{}" font-size="10">{ratio:.2}</text>"#,
                LEFT + width + 4.0,
                y + 9
            )?;
        }
    }
    for (index, Line { scene, rays, .. }) in lines.iter().enumerate() {
        writeln!(
            svg,
            r#"<text x="{}" y="{}" text-anchor="end">{scene}, {rays}</text>"#,
            LEFT - 8.0,
            51 + 26 * index
        )?;
    }
    let x = LEFT + UNIT;
    writeln!(
        svg,
        r#"<path d="M{x} 26V{height}" stroke="black"/><text x="{x}" y="21" text-anchor="middle">{} = 1</text></svg>"#,
        table.columns[0][0]
    )?;
    Ok(svg)
}

fn main() -> Result<()> {
    let arguments = Arguments::parse();
    let is_wanted = |table: &&Table| {
        arguments.tables.is_empty() || arguments.tables.iter().any(|name| name == table.name)
    };
    for table in TABLES.iter().filter(is_wanted) {
        let mut lines = Vec::new();
        for &scene in table.scenes {
            lines.extend(measure(&arguments, table, scene)?);
        }
        println!("## {}\n\n{}\n", table.name, markdown(table, &lines)?);
        if let Some(path) = arguments.chart.as_ref().filter(|_| table.name == "speed") {
            std::fs::write(path, chart(table, &lines)?)?;
        }
    }
    Ok(())
}

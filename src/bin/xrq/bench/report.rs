//! The benchmark's results, as JSON or as a table.

use std::fmt::{self, Display};

use serde::Serialize;

#[derive(Serialize)]
pub struct Report {
    pub adapter: String,
    pub triangles: u64,
    pub bytes: u64,
    pub build_ms: f64,
    pub rows: Vec<Row>,
}

#[derive(Serialize)]
pub struct Row {
    pub rays: &'static str,
    pub tracer: String,
    pub mrays_per_s: f64,
    pub min: f64,
    pub max: f64,
    pub hits: usize,
    pub ray_count: usize,
    /// The rays on which this tracer and `xrq` disagree.
    pub differing: usize,
}

impl Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { adapter, triangles, bytes, build_ms, rows } = self;
        let each = *bytes as f64 / *triangles as f64;
        writeln!(
            f,
            "{adapter}\n{triangles} triangles, {bytes} bytes ({each:.1} each), built in {build_ms:.1} ms\n"
        )?;
        writeln!(
            f,
            "{:8} {:>9} {:>19} {:>6} {:>9}  tracer",
            "rays", "Mrays/s", "min - max", "hit %", "x driver"
        )?;
        for Row { rays, tracer, mrays_per_s, min, max, hits, ray_count, .. } in rows {
            let driver = rows.iter().find(|row| row.rays == *rays && row.tracer == "driver");
            let ratio = driver.map_or("-".to_owned(), |driver| {
                format!("{:.2}", mrays_per_s / driver.mrays_per_s)
            });
            let share = 100.0 * *hits as f64 / *ray_count as f64;
            let range = format!("{min:.1} - {max:.1}");
            writeln!(f, "{rays:8} {mrays_per_s:9.1} {range:>19} {share:6.1} {ratio:>9}  {tracer}")?;
        }
        Ok(())
    }
}

//! What `xrq inspect` prints, as text and as JSON.

use std::fmt;

use anyhow::Result;
use indicatif::{HumanBytes, HumanCount, ProgressBar};
use rayon::prelude::*;
use serde_json::{Value, json};
use xrq::batch::Raycaster;
use xrq::inspect::{Finding, Replay, Statistics, Survey, survey};

use super::lines::RESULTS;
use crate::load::SceneFile;

/// The text lists only the largest BLASes.
const LISTED_BLASES: usize = 10;

pub struct Report<'a> {
    file: &'a SceneFile,
    blases: Vec<Statistics>,
    tlas: Statistics,
    bytes: u64,
    /// In the file's coordinates.
    bounds: Option<[[f64; 3]; 2]>,
    origin: [f64; 3],
    skipped: Vec<String>,
    /// The steps of a random line through the scene's box that hits nothing, in both levels.
    sah_cost: f64,
    pub faults: Vec<String>,
    survey: Survey,
    replay: Replay,
}

impl<'a> Report<'a> {
    pub fn new(file: &'a SceneFile, raycaster: &Raycaster) -> Result<Self> {
        let (model, (scene, handle)) = (raycaster.model(), raycaster.scene());
        let spinner = ProgressBar::new_spinner().with_message("trying remedies");
        spinner.enable_steady_tick(std::time::Duration::from_millis(100));
        let check = |(index, blas): (usize, &xrq::Blas)| {
            blas.validate().err().map(|fault| format!("BLAS {index}, {fault}"))
        };
        let mut faults: Vec<_> = model.blases.par_iter().enumerate().filter_map(check).collect();
        faults.extend(scene.tlas_fault(handle)?.map(|fault| format!("TLAS, {fault}")));
        let bounds = raycaster.bounds();
        let report = Self {
            file,
            blases: model.blases.par_iter().map(Statistics::of_blas).collect(),
            tlas: Statistics::of_tlas(scene, handle)?,
            bytes: scene.size_bytes(),
            bounds: (!bounds.is_empty()).then(|| {
                [bounds.min, bounds.max].map(|corner| (corner.as_dvec3() + model.origin).into())
            }),
            origin: model.origin.into(),
            skipped: raycaster.warnings().iter().map(ToString::to_string).collect(),
            sah_cost: scene.sah_cost(handle)?,
            faults,
            survey: survey(model, &file.rays)?,
            replay: scene.cpu_tracer(handle)?.replay(&file.rays, &model.alpha),
        };
        spinner.finish_and_clear();
        Ok(report)
    }

    fn total(&self, figure: impl Fn(&Statistics) -> u64) -> u64 {
        self.blases.iter().map(figure).sum()
    }

    fn results(&self) -> impl Iterator<Item = (&'static str, usize)> {
        let count = |status| self.file.rays.iter().filter(|ray| ray.hit.status() == status).count();
        RESULTS.into_iter().map(move |(status, name, _)| (name, count(status)))
    }

    fn is_capture(&self) -> bool {
        !self.file.rays.is_empty() || self.file.in_other_tlases > 0
    }

    pub fn json(&self) -> Value {
        let tree = |s: &Statistics| {
            json!({"primitives": s.primitives, "references": s.references, "nodes": s.nodes, "depth": s.depth,
                "fill": s.fill, "sah_cost": s.sah_cost, "bytes": s.bytes, "stack_need": s.stack_need})
        };
        let finding = |f: &Finding| {
            json!({"kind": f.kind.name(), "blases": f.blases, "problem": f.problem, "remedy": f.remedy,
                "steps_before": f.before, "steps_after": f.after})
        };
        let Self { file, survey, replay, .. } = self;
        let capture = self.is_capture().then(|| {
            let results = self.results().map(|(name, count)| (name.replace(' ', "_"), count));
            json!({"rays": file.rays.len(), "dropped": file.dropped, "in_other_tlases": file.in_other_tlases,
                "results": Value::from_iter(results),
                "replay": {"same": replay.same, "different": replay.different.len(), "unchecked": replay.unchecked}})
        });
        json!({
            "triangles": self.total(|s| s.primitives),
            "references": self.total(|s| s.references),
            "nodes": self.total(|s| s.nodes) + self.tlas.nodes,
            "depth": self.blases.iter().map(|s| s.depth).max().unwrap_or(0) + self.tlas.depth,
            "bytes": self.bytes,
            "bounds": self.bounds,
            "origin": self.origin,
            "skipped": self.skipped,
            "sah_cost": self.sah_cost,
            "blases": Value::from_iter(self.blases.iter().map(tree)),
            "tlas": tree(&self.tlas),
            "faults": self.faults,
            "per_ray": {"steps": survey.work.steps, "instances": survey.work.instances,
                "any_hit_calls": survey.work.any_hit_calls},
            "findings": Value::from_iter(survey.findings.iter().map(finding)),
            "capture": capture,
        })
    }

    fn write_trees(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(
            f,
            "tree        primitives  refs each     nodes  depth  fill     cost  stack        size"
        )?;
        let mut largest: Vec<_> = self.blases.iter().enumerate().collect();
        largest.sort_by_key(|(_, blas)| std::cmp::Reverse(blas.bytes));
        let blases =
            largest.iter().take(LISTED_BLASES).map(|&(i, blas)| (format!("BLAS {i}"), blas));
        for (name, s) in [("TLAS".to_owned(), &self.tlas)].into_iter().chain(blases) {
            let Statistics { primitives, nodes, depth, sah_cost, stack_need, .. } = *s;
            let each = s.references as f64 / primitives.max(1) as f64;
            let (fill, size) = (s.fill * 100.0, HumanBytes(s.bytes).to_string());
            writeln!(
                f,
                "{name:11} {primitives:10} {each:10.2} {nodes:9} {depth:6} {fill:4.0}% {sah_cost:8.1} \
                 {stack_need:6} {size:>11}"
            )?;
        }
        match largest.len().saturating_sub(LISTED_BLASES) {
            0 => Ok(()),
            more => writeln!(f, "and {more} smaller BLASes, which --json lists"),
        }
    }

    fn write_capture(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let SceneFile { rays, dropped, in_other_tlases, .. } = self.file;
        let results = self.results().filter(|&(_, count)| count > 0);
        let results: Vec<_> = results.map(|(name, count)| format!("{count} {name}")).collect();
        writeln!(f, "\nCaptured rays: {} ({}).", rays.len(), results.join(", "))?;
        writeln!(f, "Dropped for want of room: {dropped}. In other TLASes: {in_other_tlases}.")?;
        let Replay { same, unchecked, different } = &self.replay;
        let count = different.len();
        writeln!(f, "Replay on the host: {same} same, {count} different, {unchecked} unchecked.")?;
        different.iter().take(3).try_for_each(|&index| writeln!(f, "  differs: {:?}", rays[index]))
    }
}

impl fmt::Display for Report<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (triangles, size) = (HumanCount(self.total(|s| s.primitives)), HumanBytes(self.bytes));
        let (name, cost) = (&self.file.name, self.sah_cost);
        writeln!(f, "{name}: {triangles} triangles, {size}, cost {cost:.1}")?;
        if let Some([low, high]) = self.bounds {
            let decimals = (4.0
                - (0..3).map(|axis| high[axis] - low[axis]).fold(0.0, f64::max).log10())
            .clamp(0.0, 20.0) as usize;
            writeln!(
                f,
                "Bounds: {low:.decimals$?} to {high:.decimals$?}. Origin: {:?}.",
                self.origin
            )?;
        }
        self.skipped.iter().try_for_each(|skipped| writeln!(f, "Note: {skipped}."))?;
        writeln!(f)?;
        self.write_trees(f)?;
        match &self.faults[..] {
            [] => writeln!(f, "Every tree is valid.")?,
            faults => faults.iter().try_for_each(|fault| writeln!(f, "NOT VALID: {fault}"))?,
        }
        if self.is_capture() {
            self.write_capture(f)?;
        }
        let Survey { rays, are_captured, work, findings } = &self.survey;
        writeln!(
            f,
            "\nEach of {rays} {} rays takes {:.1} steps, {:.1} instances and {:.1} any-hit calls.",
            if *are_captured { "captured" } else { "sample" },
            work.steps,
            work.instances,
            work.any_hit_calls
        )?;
        if findings.is_empty() {
            writeln!(f, "No findings: no remedy that was tried saves a tenth of the steps.")?;
        }
        for (number, finding) in (1..).zip(findings) {
            let Finding { kind, problem, remedy, before, after, .. } = finding;
            let (kind, percent) = (kind.name(), finding.gain() * 100.0);
            writeln!(
                f,
                "\n{number}. {kind}: {before:.1} steps could be {after:.1}, {percent:.0}% fewer"
            )?;
            writeln!(f, "   {problem}\n   {remedy}")?;
        }
        Ok(())
    }
}

//! Small kernels that run two searches in each invocation and sum each up.

use bytemuck::{Pod, Zeroable};
use xrq::QueryConfig;

use super::built::{BUILDERS, Built};
use super::job::{JOB_WGSL, Job};
use super::kernel::{GPU, Kernel, Stage};
use super::outcome::{Brief, Outcome, TRIANGLE};
use super::probe::{BRIEF_WGSL, NOT_COUNTING, PROBES};
use crate::truth::world::World;

#[repr(C)]
#[derive(Clone, Copy, Debug, Pod, Zeroable)]
pub struct Summary {
    pub hit: Brief,
    /// Triangles only: which boxes are false positives may depend on the stack.
    pub candidates: u32,
    /// Of their names, in order.
    pub hash: u32,
    pub cut_short: u32,
    pub padding: u32,
}

pub fn kernel(queries: impl IntoIterator<Item = QueryConfig>, wgsl: &str, stage: Stage) -> Kernel {
    let common = include_str!("wgsl/pairs.wgsl");
    Kernel::new(queries, &[JOB_WGSL, BRIEF_WGSL, NOT_COUNTING, common, wgsl].join("\n"), stage)
}

pub fn trace(kernel: &Kernel, built: &Built, jobs: &[Job]) -> Vec<[Summary; 2]> {
    let [job_buffer, tiles] = built.inputs(jobs);
    let summaries = GPU.zeroed::<[Summary; 2]>(jobs.len());
    let resources = [&job_buffer, &tiles, &summaries].map(|buffer| buffer.as_entire_binding());
    kernel.run(&built.scene, jobs.len(), resources);
    GPU.read(&summaries).unwrap()
}

/// For each builder whose trees the kernel can trace: its summaries, and what the jobs give alone.
pub fn beside_lone_runs(
    kernel: &Kernel,
    world: &World,
    jobs: &[Job],
) -> Vec<(Vec<[Summary; 2]>, Vec<Summary>)> {
    let builts = BUILDERS.map(|builder| Built::new(world, builder));
    let alone = |built| PROBES[0].trace(built, jobs, 32).iter().map(Summary::of).collect();
    let allowed = builts.iter().filter(|b| b.scene.bind_group_entries(&kernel.shader).is_ok());
    let results: Vec<_> = allowed.map(|built| (trace(kernel, built, jobs), alone(built))).collect();
    assert!(!results.is_empty());
    results
}

impl Summary {
    fn of(outcome: &Outcome) -> Self {
        let mut summary = Self { hit: outcome.hit(), ..Self::zeroed() };
        let candidates = outcome.steps.iter().map(|step| step.candidate.brief);
        for Brief { name, .. } in candidates.filter(|candidate| candidate.kind == TRIANGLE) {
            summary.candidates += 1;
            summary.hash = name.iter().fold(summary.hash, |hash, x| hash.wrapping_mul(31) ^ x);
        }
        summary
    }

    /// The hit, and the candidates and their order.
    pub fn story(&self) -> impl PartialEq + std::fmt::Debug + use<> {
        (self.hit.hit_name(), self.candidates, self.hash, self.cut_short)
    }
}

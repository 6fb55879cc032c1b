//! Writes what WGSL cannot say: a choice among shaders where DXR calls through a table, and a copy of each shader
//! that traces for each depth at which it can run.

use std::collections::BTreeSet;

use naga::valid::GlobalUse;

use super::RayPipelineDescriptor;
use super::graph::Graph;
use super::stages::{StageShader, Stages};
use super::template::{self, choice, files, for_ray};

/// A shader with more traces than this is not replayed, as it would run too often.
const MOST_REPLAYED_TRACES: u32 = 8;

const SELECTED: &str = "xrq_i_call.shader";

/// The parameters of a choice. Their names can hide none of the caller's.
const PARAMETERS: &str =
    "xrq_i_q: ptr<function, XboxRayQuery>, xrq_i_payload: ptr<function, PAYLOAD>";

/// How the closest-hit and miss shaders of one depth run.
struct Level<'a> {
    /// The ray types that reach this depth, each with the shaders that it replays.
    rays: Vec<(usize, Vec<&'a StageShader>)>,
}

pub(super) struct Levels<'a> {
    descriptor: &'a RayPipelineDescriptor<'a>,
    graph: &'a Graph<'a>,
    stages: &'a Stages,
    /// From depth 1 on.
    levels: Vec<Level<'a>>,
}

/// The prefix of the copies that trace for themselves. At depth 0 the caller's own text serves.
fn direct(depth: usize) -> String {
    if depth == 0 { String::new() } else { format!("xrq_i_depth{depth}_") }
}

fn replayed(depth: usize) -> String {
    format!("xrq_i_replay{depth}_")
}

impl<'a> Levels<'a> {
    pub fn new(
        descriptor: &'a RayPipelineDescriptor<'a>,
        graph: &'a Graph<'a>,
        stages: &'a Stages,
    ) -> Self {
        let mut this = Self { descriptor, graph, stages, levels: Vec::new() };
        let writes = GlobalUse::WRITE | GlobalUse::ATOMIC;
        let all = [&stages.shading, &stages.any_hit, &stages.intersection].into_iter().flatten();
        let written: BTreeSet<_> = all.flat_map(|s| graph.globals(s.id, writes)).collect();
        // A second run must see what the first saw, and the first must leave no mark.
        let may_replay = |shader: &&StageShader| {
            let summary = graph.summary(shader.id);
            (1..=MOST_REPLAYED_TRACES).contains(&summary.most_traces)
                && !summary.resists_replay
                && graph.globals(shader.id, GlobalUse::READ | writes).is_disjoint(&written)
        };

        let mut rays = traced(&graph.summary(stages.ray_generation).sites);
        for depth in 1..=descriptor.max_recursion_depth {
            let shares = descriptor.shares_traversals && depth < descriptor.max_recursion_depth;
            let plan = |&ray: &usize| {
                let shaders: Vec<_> = this.shaders(ray).filter(may_replay).collect();
                let saves = this.sites(shaders.iter().copied()).iter().any(|&sites| sites > 1);
                (ray, if shares && saves { shaders } else { Vec::new() })
            };
            let level = Level { rays: rays.iter().map(plan).collect() };
            rays = traced(&this.sites(rays.iter().flat_map(|&ray| this.shaders(ray))));
            this.levels.push(level);
        }
        this
    }

    /// How many traversals a compiler that inlines every call ends up with.
    pub fn traversals(&self) -> u64 {
        let cost = |sites: &[u64], below: &[u64]| {
            sites
                .iter()
                .zip(below)
                .fold(0u64, |sum, (a, b)| sum.saturating_add(a.saturating_mul(*b)))
        };
        let mut below = Vec::new();
        for level in self.levels.iter().rev() {
            let mut costs = vec![0; self.descriptor.ray_types.len()];
            for (ray, replays) in &level.rays {
                let own = self.sites(self.unreplayed(*ray, replays));
                let shared: Vec<_> =
                    self.sites(replays.iter().copied()).iter().map(|&n| n.min(1)).collect();
                costs[*ray] =
                    cost(&own, &below).saturating_add(cost(&shared, &below)).saturating_add(1);
            }
            below = costs;
        }
        cost(&self.graph.summary(self.stages.ray_generation).sites, &below)
    }

    pub fn write(&self) -> String {
        let mut text = self.hooks();
        for depth in 0..=self.levels.len() {
            let caller = [("CALLER_", &*direct(depth))];
            let below = self.levels.get(depth).map_or(&[][..], |level| &level.rays);
            for (index, ray) in self.descriptor.ray_types.iter().enumerate() {
                match below.iter().find(|(reached, _)| *reached == index) {
                    Some((_, replays)) => {
                        text += &for_ray(files!("trace"), ray, &caller);
                        text += &self.shade(depth + 1, index, replays);
                    }
                    // Above the declared depth, only code that never runs calls this.
                    None => text += &for_ray(files!("too_deep"), ray, &caller),
                }
            }
            let unreplayed = below.iter().flat_map(|(ray, replays)| self.unreplayed(*ray, replays));
            text += &self.graph.copy(unreplayed.map(|shader| shader.id), &direct(depth + 1));
            text += &self.replay(depth + 1, below.iter().flat_map(|(_, r)| r).copied().collect());
        }
        text
    }

    /// The closest-hit and miss shaders that a ray type can run.
    fn shaders(&self, ray: usize) -> impl Iterator<Item = &'a StageShader> + use<'a> {
        let has_payload = self.descriptor.ray_types[ray].payload.is_some();
        self.stages.shading.iter().filter(move |shader| has_payload && shader.serves(ray))
    }

    fn unreplayed(&self, ray: usize, replays: &[&StageShader]) -> Vec<&'a StageShader> {
        self.shaders(ray).filter(|shader| replays.iter().all(|r| r.id != shader.id)).collect()
    }

    /// For each ray type, the traces in all of `shaders`.
    fn sites(&self, shaders: impl IntoIterator<Item = &'a StageShader>) -> Vec<u64> {
        let mut sums = vec![0u64; self.descriptor.ray_types.len()];
        for shader in shaders {
            let sites = &self.graph.summary(shader.id).sites;
            sums.iter_mut().zip(sites).for_each(|(sum, n)| *sum = sum.saturating_add(*n));
        }
        sums
    }

    /// The case that runs `shader`, or its copy with `prefix` if it traces.
    fn case(&self, shader: &StageShader, prefix: &str) -> (Vec<usize>, String) {
        let prefix = if self.graph.summary(shader.id).most_traces > 0 { prefix } else { "" };
        let payload = if shader.ray_types.is_some() { ", xrq_i_payload" } else { "" };
        (
            shader.numbers.clone(),
            format!("{prefix}{}(xrq_i_q{payload});", self.graph.name(shader.id)),
        )
    }

    /// The any-hit and intersection choices, which are the same at every depth.
    fn hooks(&self) -> String {
        let Stages { any_hit, intersection, .. } = self.stages;
        let mut text = String::new();
        let mut judges = Vec::new();
        for (index, ray) in self.descriptor.ray_types.iter().enumerate() {
            let cases = any_hit.iter().filter(|shader| shader.serves(index));
            let cases =
                cases.map(|s| self.case(s, "")).map(|(n, call)| (n, format!("return {call}")));
            let cases = choice(SELECTED, cases.chain([wrong_payload(any_hit, index)]));
            let has_handles = self.graph.is_called(&format!("{}_trace_handle", ray.name));
            let start =
                "RAY_trace_handle_inline(q, trace.handle, trace.flags, trace.mask, trace.ray);";
            let head = format!(
                "{}const RAY_NUMBER = {index}u;\nconst RAY_HAS_PAYLOAD = {};\n\
                 const RAY_TRACES_HANDLES = {has_handles};\n\
                 fn RAY_start_at_handle(q: ptr<function, XboxRayQuery>, trace: XrqI_Trace) {{ {} }}\n\
                 fn RAY_run_any_hit({PARAMETERS}) -> u32",
                files!("search"),
                ray.payload.is_some(),
                if has_handles { start } else { "" },
            );
            text += &format!(
                "{} {{\n{cases}    return XRQ_ACCEPT_HIT;\n}}\n",
                for_ray(&head, ray, &[])
            );
            judges.push((vec![index], for_ray("return RAY_judge(xrq_i_q);", ray, &[])));
        }
        text + &format!(
            "fn xrq_i_judge_report(xrq_i_q: ptr<function, XboxRayQuery>) -> u32 {{\n{}    return XRQ_ACCEPT_HIT;\n}}\n\
             fn xrq_i_run_intersection(xrq_i_q: ptr<function, XboxRayQuery>) {{\n{}}}\n",
            choice("xrq_i_search.ray_type", judges),
            choice(SELECTED, intersection.iter().map(|shader| self.case(shader, ""))),
        )
    }

    /// The choice among one ray type's shaders at `depth`, and the loop for those that it replays.
    fn shade(&self, depth: usize, index: usize, replays: &[&'a StageShader]) -> String {
        let rays = self.descriptor.ray_types;
        let (caller, replay) = (direct(depth - 1), replayed(depth));
        let fill =
            |text: &str, ray| for_ray(text, ray, &[("CALLER_", &caller), ("REPLAY_", &replay)]);
        let function = |name: &str, parameters: &str, body: String| {
            format!("{} {{\n{body}}}\n", fill(&format!("fn {name}({parameters})"), &rays[index]))
        };
        let own = self.unreplayed(index, replays).into_iter().map(|s| self.case(s, &direct(depth)));
        let numbers = replays.iter().flat_map(|shader| shader.numbers.clone()).collect();
        let others = [
            (numbers, fill("REPLAY_RAY_shade(xrq_i_q, xrq_i_payload);", &rays[index])),
            wrong_payload(&self.stages.shading, index),
        ];
        let mut text =
            function("CALLER_RAY_shade", PARAMETERS, choice(SELECTED, own.chain(others)));
        if !replays.is_empty() {
            let runs = replays.iter().map(|shader| self.case(shader, &replay));
            let asked = traced(&self.sites(replays.iter().copied())).into_iter();
            let answers = asked.map(|ray| (vec![ray], fill("REPLAY_RAY_answer();", &rays[ray])));
            text += &fill(files!("replay_shade"), &rays[index]);
            text += &function("REPLAY_RAY_run", PARAMETERS, choice(SELECTED, runs));
            text += &function(
                "REPLAY_RAY_answer_any",
                "",
                choice(&(replay.clone() + "ray_type"), answers),
            );
        }
        text
    }

    /// The copies of the shaders that are replayed at `depth`, and the traces that they call.
    fn replay(&self, depth: usize, shaders: Vec<&'a StageShader>) -> String {
        let traces = shaders.iter().map(|shader| self.graph.summary(shader.id).most_traces);
        let Some(most) = traces.max() else { return String::new() };
        let (caller, replay) = (direct(depth), replayed(depth));
        let values = [("CALLER_", &*caller), ("REPLAY_", &replay)];
        let mut text = template::fill(files!("replay"), &values);
        text += &format!("const {replay}MOST = {most}u;\n");
        text += &self.graph.copy(shaders.iter().map(|shader| shader.id), &replay);
        for ray in traced(&self.sites(shaders)) {
            text += &for_ray(files!("replay_trace"), &self.descriptor.ray_types[ray], &values);
        }
        text
    }
}

/// The ray types that have any of `sites`.
fn traced(sites: &[u64]) -> Vec<usize> {
    (0..sites.len()).filter(|&ray| sites[ray] > 0).collect()
}

/// The case for those of `shaders` that a ray type cannot run.
fn wrong_payload(shaders: &[StageShader], ray: usize) -> (Vec<usize>, String) {
    let others = shaders.iter().filter(|shader| !shader.serves(ray));
    let numbers = others.flat_map(|shader| shader.numbers.clone()).collect();
    (numbers, "xrq_i_fault(XRQ_I_FAULT_WRONG_PAYLOAD);".to_owned())
}

//! The configurations of `wgsl/probe.wgsl`, each compiled once.

use std::sync::OnceLock;

use xrq::{Backend, Hooks, QueryConfig, RayFlags, StackStorage, Variant};

use super::built::Built;
use super::job::{JOB_WGSL, Job};
use super::kernel::{GPU, IS_MESA_22, Kernel, Stage};
use super::outcome::{Ending, Outcome, Step};
use crate::truth::getters::Getters;

pub const BRIEF_WGSL: &str = include_str!("wgsl/brief.wgsl");

/// The header counts iterations only in a shader that mentions them.
const COUNTING: &str = "
    fn iterations(q: ptr<function, XboxRayQuery>) -> u32 { return xrq_current_num_iterations(q); }
    fn limit_iterations(q: ptr<function, XboxRayQuery>, n: u32) { xrq_set_max_num_iterations(q, n); }";
pub const NOT_COUNTING: &str = "
    fn iterations(q: ptr<function, XboxRayQuery>) -> u32 { return 0u; }
    fn limit_iterations(q: ptr<function, XboxRayQuery>, n: u32) {}";

/// Where candidates are dealt with.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Form {
    Loop,
    Hooks,
    HooksWithoutState,
    /// Triangles in a hook, and procedural primitives in the loop.
    AnyHitAndLoop,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Setup {
    pub backend: Backend,
    pub variant: Variant,
    pub stack_size: Option<u32>,
    pub form: Form,
    pub stage: Stage,
    pub storage: StackStorage,
    pub fixed_flags: u32,
    pub counts: bool,
    always_has_all_getters: bool,
}

pub struct Probe {
    pub setup: Setup,
    kernel: OnceLock<Kernel>,
}

pub const WIDE: Stage = Stage::Compute(64, 1);

/// Each variant meets each form and stage, and each short-stack walk each stack size.
pub static PROBES: [Probe; 12] = {
    use {Form::*, Stage::*, Variant::*};
    [
        Probe::new(ShortStack, None, Loop, WIDE).with_all_getters(),
        Probe::new(ShortStack, Some(1), Loop, Fragment),
        Probe::new(ShortStack, Some(1), HooksWithoutState, Compute(5, 3)),
        Probe::new(ShortStack, Some(2), Hooks, WIDE),
        Probe::new(ShortStack, None, AnyHitAndLoop, Compute(16, 16)).not_counting(),
        Probe::new(ShortStackNoMultibox, Some(2), Loop, WIDE),
        Probe::new(ShortStackNoMultibox, None, Hooks, Fragment),
        Probe::new(LongStack, None, Loop, WIDE).in_workgroup(),
        Probe::new(LongStack, None, HooksWithoutState, Fragment).with_all_getters(),
        Probe::new(Coherent, None, Loop, Compute(8, 4)),
        Probe::new(Coherent, Some(1), Hooks, Compute(8, 8)),
        Probe::new(Coherent, Some(2), Loop, Fragment),
    ]
};

/// The forms that hardware serves, in both stages.
pub static HARDWARE_PROBES: [Probe; 2] = [
    Probe::new(Variant::ShortStack, None, Form::Hooks, WIDE).on_hardware(),
    Probe::new(Variant::ShortStack, None, Form::HooksWithoutState, Stage::Fragment).on_hardware(),
];

impl Setup {
    /// Mesa 22 takes ten seconds to compile a probe that calls every getter, so there only two do.
    pub fn getters(&self) -> Getters {
        if *IS_MESA_22 && !self.always_has_all_getters { Getters::Main } else { Getters::All }
    }

    pub fn query(&self) -> QueryConfig {
        let name = |name: &str| Some(name.to_owned());
        let (any_hit, intersection, state) = match self.form {
            Form::Loop => (None, None, None),
            Form::Hooks => (name("judge"), name("judge"), name("State")),
            Form::HooksWithoutState => (name("judge_kept"), name("judge_kept"), None),
            Form::AnyHitAndLoop => (name("judge"), None, name("State")),
        };
        QueryConfig {
            flags: RayFlags::from_bits(self.fixed_flags).unwrap(),
            variant: self.variant,
            stack_size: self.stack_size,
            storage: self.storage,
            hooks: Hooks { any_hit, intersection, state },
            ..QueryConfig::default()
        }
    }

    fn wgsl(&self) -> String {
        let proceed = match self.form {
            Form::Loop => "let pauses = xrq_proceed(q); if pauses { judge(q, state); }",
            Form::Hooks => "let pauses = xrq_proceed(q, state);",
            Form::HooksWithoutState => "kept = *state; let pauses = xrq_proceed(q); *state = kept;",
            Form::AnyHitAndLoop => {
                "let pauses = xrq_proceed(q, state); if pauses { judge(q, state); }"
            }
        };
        let glue = format!(
            "const HAS_HOOKS = {};
            const ALL_GETTERS = {};
            var<private> kept: State;
            fn judge_kept(q: ptr<function, XboxRayQuery>) {{
                var state = kept; judge(q, &state); kept = state;
            }}
            fn proceed(q: ptr<function, XboxRayQuery>, state: ptr<function, State>) -> bool {{
                {proceed}
                return pauses;
            }}",
            self.form != Form::Loop,
            self.getters() == Getters::All
        );
        let seen = |hit| include_str!("wgsl/seen.wgsl").replace("HIT_", hit);
        let counting = if self.counts { COUNTING } else { NOT_COUNTING };
        let probe = include_str!("wgsl/probe.wgsl");
        [JOB_WGSL, BRIEF_WGSL, &seen("candidate_"), &seen("committed_"), probe, counting, &glue]
            .join("\n")
    }
}

impl Probe {
    pub const fn new(variant: Variant, stack_size: Option<u32>, form: Form, stage: Stage) -> Self {
        let setup = Setup {
            backend: Backend::Software,
            variant,
            stack_size,
            form,
            stage,
            storage: StackStorage::Auto,
            fixed_flags: 0,
            counts: true,
            always_has_all_getters: false,
        };
        Self { setup, kernel: OnceLock::new() }
    }

    pub const fn not_counting(mut self) -> Self {
        self.setup.counts = false;
        self
    }

    pub const fn on_hardware(mut self) -> Self {
        self.setup.backend = Backend::Hardware;
        self.not_counting()
    }

    const fn in_workgroup(mut self) -> Self {
        self.setup.storage = StackStorage::Workgroup;
        self
    }

    const fn with_all_getters(mut self) -> Self {
        self.setup.always_has_all_getters = true;
        self
    }

    pub const fn with_flags(mut self, flags: u32) -> Self {
        self.setup.fixed_flags = flags;
        self
    }

    pub fn kernel(&self) -> &Kernel {
        let setup = &self.setup;
        self.kernel
            .get_or_init(|| Kernel::on(setup.backend, [setup.query()], &setup.wgsl(), setup.stage))
    }

    /// `room` is a guess at the most candidates of any job.
    pub fn trace(&self, built: &Built, jobs: &[Job], room: usize) -> Vec<Outcome> {
        let [job_buffer, tiles] = built.inputs(jobs);
        let endings = GPU.zeroed::<Ending>(jobs.len());
        let steps = GPU.zeroed::<Step>(jobs.len() * room);
        let buffers = [&job_buffer, &tiles, &endings, &steps];
        self.kernel().run(&built.scene, jobs.len(), buffers.map(|b| b.as_entire_binding()));

        let endings: Vec<Ending> = GPU.read(&endings).unwrap();
        let most = endings.iter().map(|end| end.candidates as usize).max().unwrap_or(0);
        if most > room {
            return self.trace(built, jobs, most);
        }
        let steps: Vec<Step> = GPU.read(&steps).unwrap();
        let outcome = |(end, steps): (Ending, &[Step])| Outcome {
            steps: steps[..end.candidates as usize].to_vec(),
            end,
        };
        endings.into_iter().zip(steps.chunks(room)).map(outcome).collect()
    }
}

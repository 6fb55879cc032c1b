//! Runs jobs with both builders on every tracer, and verifies each outcome on the way.

use std::ops::Index;
use std::rc::Rc;

use xrq::{Archive, Backend, Builder, Variant};

use super::built::{self, BUILDERS, Built};
use super::job::{Job, LEAVE, NO_LIMIT};
use super::kernel::has_hardware;
use super::outcome::{NOTHING, Outcome};
use super::probe::{HARDWARE_PROBES, PROBES, Probe, Setup};
use super::{cpu_probe, verify};
use crate::truth::compare::{self, FEW};
use crate::truth::getters::Getters;
use crate::truth::reference::{Meeting, Reference};
use crate::truth::world::{Name, World};

/// What [`Run::ts`] gives for a miss.
pub const MISS: f32 = -1.0;

pub struct Trial {
    reference: Rc<Reference>,
    jobs: Vec<Job>,
    archives: Option<[Archive; 2]>,
    probes: Vec<&'static Probe>,
    leeway: Leeway,
}

#[derive(Clone, Copy)]
struct Leeway {
    excused_share: f64,
    long_stack_overflows: bool,
    verifies_hardware: bool,
}

/// The verified outcomes of one tracer. If a test fails while it lives, it says which that is.
pub struct Run {
    /// `None` for the CPU tracer.
    probe: Option<&'static Probe>,
    reference: Rc<Reference>,
    leeway: Leeway,
    pub built: Rc<Built>,
    pub outcomes: Vec<Outcome>,
}

/// The runs of a trial with nothing out of the ordinary.
pub fn runs(world: &World, jobs: &[Job]) -> impl Iterator<Item = Run> + use<> {
    Trial::new(world, jobs).runs()
}

/// Expects each job to end at the t beside it, or to [`MISS`].
pub fn expect_ts(world: &World, cases: &[(Job, f32)]) {
    let (jobs, ts): (Vec<_>, Vec<_>) = cases.iter().copied().unzip();
    for run in Trial::new(world, &jobs).on_edges().runs() {
        assert_eq!(run.ts(), ts);
    }
}

impl Trial {
    pub fn new(world: &World, jobs: &[Job]) -> Self {
        Self {
            reference: Rc::new(Reference::new(world.clone())),
            jobs: jobs.to_vec(),
            archives: None,
            probes: PROBES
                .iter()
                .chain(HARDWARE_PROBES.iter().filter(|_| has_hardware()))
                .collect(),
            leeway: Leeway {
                excused_share: FEW,
                long_stack_overflows: false,
                verifies_hardware: true,
            },
        }
    }

    /// For rays that are aimed at edges, ties or ends on purpose: any number may be excused, so the
    /// test must say more about them itself.
    pub fn on_edges(mut self) -> Self {
        self.leeway.excused_share = 1.0;
        self
    }

    pub fn letting_long_stack_overflow(mut self) -> Self {
        self.leeway.long_stack_overflows = true;
        self
    }

    /// For scenes in which a driver rounds more than the reference allows: the test itself must judge
    /// the outcomes on hardware.
    pub fn with_the_drivers_rounding(mut self) -> Self {
        self.leeway.verifies_hardware = false;
        self
    }

    pub fn on_probes(self, probes: &'static [Probe]) -> Self {
        Self { probes: probes.iter().collect(), ..self }
    }

    /// For what this library promises and drivers do not: edges, slivers and far ranges (V4, V13).
    pub fn in_software(mut self) -> Self {
        self.probes.retain(|probe| probe.setup.backend == Backend::Software);
        self
    }

    /// Traces other structures, which are to behave as the world does.
    pub fn built_by(self, build: impl FnMut(Builder) -> Archive) -> Self {
        Self { archives: Some(BUILDERS.map(build)), ..self }
    }

    /// For each builder, the CPU tracer and then each probe that can run the jobs.
    pub fn runs(self) -> impl Iterator<Item = Run> + use<> {
        let Self { reference, jobs, archives, probes, leeway } = self;
        let world = &reference.world;
        let archives = archives.unwrap_or_else(|| BUILDERS.map(|b| built::archive(world, b)));
        let mut plan = Vec::new();
        for (builder, archive) in BUILDERS.into_iter().zip(&archives) {
            let built = Rc::new(Built::from_archive(world, builder, archive));
            let is_limited = jobs.iter().any(|job| job.max_iterations != NO_LIMIT);
            let can_run = |Probe { setup, .. }: &&Probe| {
                let is_refused = setup.variant == Variant::ShortStackNoMultibox
                    && built.scene.has_offline_blas();
                !is_refused && (setup.counts || !is_limited)
            };
            let cpu = jobs.iter().all(cpu_probe::can_run).then_some(None);
            let tracers = cpu.into_iter().chain(probes.iter().copied().filter(can_run).map(Some));
            plan.extend(tracers.map(|probe| (probe, built.clone())));
        }
        let meetings: Vec<_> = jobs.iter().map(|job| reference.meetings(job)).collect();
        let mut room = 1;
        plan.into_iter().map(move |(probe, built)| {
            let reference = reference.clone();
            let mut run = Run { probe, reference, leeway, built, outcomes: Vec::new() };
            let has_fixed_flags = run.setup().is_some_and(|setup| setup.fixed_flags != 0);
            run.trace(&jobs, (!has_fixed_flags).then_some(&meetings), room);
            room = run.outcomes.iter().map(|outcome| outcome.steps.len()).fold(room, usize::max);
            run
        })
    }
}

impl Run {
    fn trace(&mut self, jobs: &[Job], meetings: Option<&Vec<Vec<Meeting>>>, room: usize) {
        self.outcomes = match self.probe {
            Some(probe) => probe.trace(&self.built, jobs, room),
            None => jobs.iter().map(|job| cpu_probe::trace(&self.built, job, false)).collect(),
        };
        if self.is_hardware() && !self.leeway.verifies_hardware {
            return;
        }
        let may_overflow = self.leeway.long_stack_overflows && self.is(Variant::LongStack);
        let verify = |(index, (job, outcome)): (usize, (&Job, &Outcome))| {
            let job = job.flags(self.setup().map_or(0, |setup| setup.fixed_flags));
            let may_stop =
                may_overflow || job.max_iterations != NO_LIMIT || job.script & LEAVE != 0;
            assert!(may_stop || outcome.end.cut_short == 0, "job {index} was cut short: {job:?}");
            let meetings =
                meetings.map_or_else(|| self.reference.meetings(&job), |all| all[index].clone());
            verify::outcome(&self.reference, self.setup(), &job, &meetings, outcome)
                .unwrap_or_else(|error| panic!("job {index}: {error:#}\n{job:?}"))
        };
        let excused = jobs.iter().zip(&self.outcomes).enumerate().map(verify);
        compare::assert_few_excused(excused, self.leeway.excused_share);
    }

    /// Runs more jobs on the same tracer and structures.
    pub fn then(&self, jobs: &[Job]) -> Self {
        let (reference, built) = (self.reference.clone(), self.built.clone());
        let mut run = Self { reference, built, outcomes: Vec::new(), ..*self };
        run.trace(jobs, None, 4);
        run
    }

    /// `None` for the CPU tracer.
    pub fn setup(&self) -> Option<&'static Setup> {
        self.probe.map(|probe| &probe.setup)
    }

    pub fn is_shader(&self) -> bool {
        self.probe.is_some()
    }

    pub fn is_hardware(&self) -> bool {
        self.setup().is_some_and(|setup| setup.backend == Backend::Hardware)
    }

    pub fn is(&self, variant: Variant) -> bool {
        self.setup().is_some_and(|setup| setup.variant == variant)
    }

    /// Whether the outcomes have their `Details` and spawn points.
    pub fn has_details(&self) -> bool {
        self.setup().is_none_or(|setup| setup.getters() != Getters::Main)
    }

    pub fn counts(&self) -> bool {
        self.setup().is_none_or(|setup| setup.counts)
    }

    pub fn each<T>(&self, read: impl Fn(&Outcome) -> T) -> Vec<T> {
        self.outcomes.iter().map(read).collect()
    }

    pub fn ts(&self) -> Vec<f32> {
        self.each(|outcome| if outcome.hit().kind == NOTHING { MISS } else { outcome.hit().t })
    }

    pub fn names(&self) -> Vec<Option<Name>> {
        self.each(|outcome| outcome.hit().hit_name())
    }

    pub fn iterations(&self) -> Vec<u32> {
        self.each(|outcome| outcome.hit().iterations)
    }

    pub fn hit_count(&self) -> usize {
        self.names().iter().flatten().count()
    }
}

impl Index<usize> for Run {
    type Output = Outcome;

    fn index(&self, job: usize) -> &Outcome {
        &self.outcomes[job]
    }
}

impl Drop for Run {
    fn drop(&mut self) {
        if std::thread::panicking() {
            let tracer = self.setup().map_or("the CPU".to_owned(), |setup| format!("{setup:?}"));
            eprintln!("with the {:?} builder, on {tracer}", self.built.builder);
        }
    }
}

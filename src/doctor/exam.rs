//! What a case is written with: building its scenes, and holding every tracer to an answer.

use glam::{Affine3A, Vec3};

use super::probe::Answer;
use super::{Case, Doctor, Outcome};
use crate::blocking::Gpu;
use crate::{
    Blas, BuildOptions, Builder, GeometryFlags, GpuMeshes, GpuVertices, HitStatus, Instance,
    Positions, Ray, RayFlags, Scene, SceneError, TlasHandle, TlasOptions, TraceError, Triangles,
    storage_buffer,
};

/// An error fails the case for every tracer.
pub(super) type Result<T = ()> = std::result::Result<T, Box<dyn std::error::Error>>;

pub(super) type Triangle = [[f32; 3]; 3];

/// A scene and its one TLAS.
pub(super) struct Subject {
    pub scene: Scene,
    pub tlas: TlasHandle,
}

/// One case's run on every tracer.
pub(super) struct Exam<'a> {
    doctor: &'a Doctor,
    pub options: BuildOptions<'static>,
    /// Whether the GPU builds and refits.
    pub on_gpu: bool,
    pub outcomes: Vec<Outcome>,
    /// Whether the searches are so long that a driver which limits loops may cut them short.
    pub is_long: bool,
}

impl<'a> Exam<'a> {
    pub fn new(doctor: &'a Doctor) -> Self {
        let outcomes = vec![Outcome::Passed; doctor.probes.len()];
        Self { doctor, options: BuildOptions::default(), on_gpu: false, outcomes, is_long: false }
    }

    pub fn run(&mut self, case: &Case, builder: Builder, on_gpu: bool) {
        (self.options.builder, self.on_gpu) = (builder, on_gpu);
        self.is_long = false;
        if let Err(error) = (case.run)(self) {
            (0..self.outcomes.len()).for_each(|tracer| self.fail(tracer, &error.to_string()));
        }
    }

    pub fn gpu(&self) -> &Gpu {
        &self.doctor.gpu
    }

    pub fn is_offline(&self) -> bool {
        self.options.builder == Builder::Offline
    }

    /// Only a tracer's first failure is kept.
    fn fail(&mut self, tracer: usize, what: &str) {
        if !matches!(self.outcomes[tracer], Outcome::Failed(_)) {
            let builder = match (self.on_gpu, self.is_offline()) {
                (true, _) => "GPU",
                (_, true) => "offline",
                _ => "runtime",
            };
            self.outcomes[tracer] = Outcome::Failed(format!("{builder} builder: {what}"));
        }
    }

    pub fn blas(&self, triangles: &[Triangle], flags: GeometryFlags) -> Result<Blas> {
        let geometry = Triangles { flags, ..Triangles::unindexed(triangles.as_flattened()) };
        self.build(&[geometry])
    }

    /// A tree from the builder under test. The GPU's is read back, and must be valid.
    pub fn build(&self, geometries: &[Triangles<'_>]) -> Result<Blas> {
        if !self.on_gpu {
            return Ok(Blas::build(geometries, &self.options)?);
        }
        let gpu = &self.doctor.gpu;
        let mut scene = Scene::new();
        let handle = GpuMeshes::new(&gpu.device, &[geometries.to_vec()])?.add_to(&mut scene)?[0];
        gpu.prepare(&mut scene)?;
        let blas = gpu.receive(|encoder| scene.read_blas(encoder, handle))?;
        blas.validate()?;
        Ok(blas)
    }

    /// A scene of opaque triangles that can be [moved](Self::refit).
    pub fn movable(&mut self, triangles: &[Triangle]) -> Result<Subject> {
        self.options.allow_update = true;
        let subject = self.solid(triangles);
        self.options.allow_update = false;
        subject
    }

    pub fn refit(&self, Subject { scene, tlas }: &mut Subject, triangles: &[Triangle]) -> Result {
        let blas = scene.instances(*tlas)?[0].blas.ok_or("the scene has no BLAS")?;
        if self.on_gpu {
            let buffer = storage_buffer(&self.doctor.gpu.device, triangles)?;
            return Ok(scene.refit_from(blas, &[GpuVertices::new(buffer.slice(..), 12)])?);
        }
        Ok(scene.refit(blas, &[Positions::new(triangles.as_flattened())])?)
    }

    pub fn opaque(&self, triangles: &[Triangle]) -> Result<Blas> {
        self.blas(triangles, GeometryFlags::OPAQUE)
    }

    /// A scene with an instance of each BLAS.
    pub fn place(&self, placements: &[(&Blas, Affine3A)]) -> Result<Subject> {
        let mut scene = Scene::new();
        let mut instances = Vec::new();
        for &(blas, transform) in placements {
            instances.push(Instance::new(scene.add_blas(blas)?, transform));
        }
        let options =
            if self.is_offline() { TlasOptions::offline() } else { TlasOptions::default() };
        let tlas = if self.on_gpu {
            scene.add_gpu_tlas(&instances)
        } else {
            scene.add_tlas_with(&instances, options)
        }?;
        Ok(Subject { scene, tlas })
    }

    pub fn alone(&self, blas: &Blas) -> Result<Subject> {
        self.place(&[(blas, Affine3A::IDENTITY)])
    }

    /// A scene of opaque triangles.
    pub fn solid(&self, triangles: &[Triangle]) -> Result<Subject> {
        self.alone(&self.opaque(triangles)?)
    }

    /// A scene whose triangles are each offered once as a candidate.
    pub fn counted(&self, triangles: &[Triangle]) -> Result<Subject> {
        self.alone(&self.blas(triangles, GeometryFlags::NO_DUPLICATE_ANYHIT_INVOCATION)?)
    }

    /// Fails each tracer whose answer to `ray` does not satisfy `is_right`.
    pub fn expect(
        &mut self,
        subject: &mut Subject,
        ray: Ray,
        is_right: impl Fn(&Answer) -> bool,
    ) -> Result {
        self.expect_all(subject, RayFlags::empty(), &[ray], "", |_, answer| is_right(answer))
    }

    /// As `expect`, for rays that `is_right` knows by their index. `label` opens a failure's text.
    pub fn expect_all(
        &mut self,
        subject: &mut Subject,
        flags: RayFlags,
        rays: &[Ray],
        label: &str,
        is_right: impl Fn(usize, &Answer) -> bool,
    ) -> Result {
        let Doctor { gpu, probes, loop_limit } = self.doctor;
        gpu.prepare(&mut subject.scene)?;
        for (tracer, (_, probe)) in probes.iter().enumerate() {
            let must_refuse = probe.is_no_multibox() && subject.scene.has_offline_blas();
            match probe.ask(gpu, (&subject.scene, subject.tlas), flags, rays) {
                Err(TraceError::Scene(SceneError::Multibox { .. })) if must_refuse => {}
                Err(error) => self.fail(tracer, &error.to_string()),
                Ok(_) if must_refuse => self.fail(tracer, "the scene was not refused"),
                Ok(answers) => {
                    let is_cut = |answer: &Answer| answer.hit.status() == HitStatus::CutShort;
                    let may_be_cut = self.is_long && loop_limit.is_some();
                    let mut wrong = answers.iter().enumerate().filter(|&(index, answer)| {
                        if is_cut(answer) { !may_be_cut } else { !is_right(index, answer) }
                    });
                    if let Some((index, answer)) = wrong.next() {
                        let (count, total, ray) = (wrong.count() + 1, rays.len(), rays[index]);
                        let what =
                            format!("{label}{count} of {total} wrong: {ray:?} gave {answer:?}");
                        self.fail(tracer, &what);
                    } else if answers.iter().any(is_cut) {
                        let outcome = &mut self.outcomes[tracer];
                        *outcome = outcome.clone().max(Outcome::CutShort);
                    }
                }
            }
        }
        Ok(())
    }
}

/// Fails the case unless what it demands of the host `holds`.
pub(super) fn require(holds: bool, demand: &str) -> Result {
    if holds { Ok(()) } else { Err(format!("expected that {demand}").into()) }
}

/// Whether `value` is as close to `exact` as WGSL's loosest rounding leaves it.
pub(super) fn is_near(value: f32, exact: f32) -> bool {
    (value - exact).abs() <= exact.abs() * 4e-6
}

impl Answer {
    pub fn is_miss(&self) -> bool {
        self.hit.status() == HitStatus::Miss
    }

    pub fn is_hit_at(&self, t: f32) -> bool {
        self.hit.status() == HitStatus::Triangle && is_near(self.hit.t, t)
    }

    /// Whether it is a hit on `primitive` at `t`, with the barycentrics `uv`.
    pub fn is(&self, primitive: u32, t: f32, uv: [f32; 2]) -> bool {
        let has_uv = (self.hit.u - uv[0]).abs() < 1e-5 && (self.hit.v - uv[1]).abs() < 1e-5;
        self.is_hit_at(t) && self.hit.primitive == primitive && has_uv
    }

    pub fn has_normal(&self, normal: Vec3) -> bool {
        self.normal.abs_diff_eq(normal, 1e-5)
    }
}

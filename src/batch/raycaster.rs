//! A scene with all that it takes to trace it: trees, masks, origin and engine.

use std::borrow::Cow;
use std::path::Path;
use std::sync::OnceLock;
use std::time::{Duration, Instant};

use glam::DVec3;
use rayon::prelude::*;

use super::device::Device;
use super::rays::Site;
use super::{
    Contents, Engine, RayFault, RaycastError, RaycasterOptions, TreeBuilder, Warning, WorldRay,
};
use crate::cpu::Tracer;
use crate::format::Primitive;
use crate::limits::MAX_HITS_PER_RAY;
use crate::model::{BuiltModel, Model};
use crate::{Aabb, Blas, BuildOptions, Hit, HitStatus, Ray, Scene, TlasHandle, TraceOptions};

/// Rays are moved to the scene's origin this many at a time.
const CHUNK_RAYS: usize = 1 << 20;

/// Traces arrays of rays through one scene that does not change. Alpha masks are tested, unless a
/// trace's flags make everything opaque.
pub struct Raycaster {
    pub(super) model: BuiltModel,
    /// The host can always trace this one.
    pub(super) scene: Scene,
    pub(super) tlas: TlasHandle,
    /// `None` for the CPU engine.
    pub(super) device: Option<Device>,
    /// For each BLAS, once its triangles have been asked for.
    pub(super) primitives: Vec<OnceLock<Vec<Primitive>>>,
    /// The bulk of the triangles, and any that lie very far from it.
    bulk: (Aabb, Option<Aabb>),
    build_time: Duration,
    warnings: Vec<Warning>,
}

impl Raycaster {
    /// Opens a scene file of any kind, with the default options.
    pub fn open(path: impl AsRef<Path>) -> Result<Self, RaycastError> {
        Self::open_with(path, &RaycasterOptions::default())
    }

    /// Opens a scene file of any kind.
    pub fn open_with(
        path: impl AsRef<Path>,
        options: &RaycasterOptions<'_>,
    ) -> Result<Self, RaycastError> {
        Self::new(Contents::read(path.as_ref(), options.opaque)?, options)
    }

    /// Takes one mesh as [`Model::from_mesh`] does, with the default options.
    pub fn from_mesh<F: Into<f64>, I: TryInto<u32> + Copy>(
        vertices: &[impl Into<[F; 3]> + Copy],
        faces: &[[I; 3]],
    ) -> Result<Self, RaycastError> {
        Self::new(Model::from_mesh(vertices, faces)?, &RaycasterOptions::default())
    }

    /// Builds a [`Model`], or takes a [`BuiltModel`], and sends it to the engine.
    pub fn new(
        contents: impl Into<Contents>,
        options: &RaycasterOptions<'_>,
    ) -> Result<Self, RaycastError> {
        Self::start(Cow::Owned(contents.into()), options)
    }

    /// As [`new`](Self::new), for contents that the caller keeps.
    pub fn of(contents: &Contents, options: &RaycasterOptions<'_>) -> Result<Self, RaycastError> {
        Self::start(Cow::Borrowed(contents), options)
    }

    fn start(
        mut contents: Cow<'_, Contents>,
        options: &RaycasterOptions<'_>,
    ) -> Result<Self, RaycastError> {
        let builds_on_gpu =
            options.builder == TreeBuilder::Gpu && matches!(*contents, Contents::Meshes(_));
        let mut device = Device::open(options, builds_on_gpu)?;
        // A browser's `Instant` panics.
        let start = (!cfg!(target_family = "wasm")).then(Instant::now);
        let mut warnings = Vec::new();
        let mut model = build(&mut contents, options, device.as_mut(), &mut warnings)?;
        model.tlas_options = options.tlas_options(model.tlas_options);
        let (mut scene, tlas) = model.to_scene()?;
        let build_time = start.map_or(Duration::ZERO, |start| start.elapsed());

        let bounds = scene.bounds(tlas)?;
        let parted = if let Contents::Meshes(meshes) = &*contents {
            meshes.bulk_and_strays(bounds)
        } else {
            None
        };
        let bulk = parted.map_or((bounds, None), |[bulk, strays]| (bulk, Some(strays)));
        let count = model.blases.par_iter().map(unhittable).sum();
        warnings.extend((count > 0).then_some(Warning::InactiveTriangles { count }));
        if let inactive @ &[first, ..] = &scene.inactive_instances(tlas)?[..] {
            warnings.push(Warning::InactiveInstances { count: inactive.len(), first });
        }
        let uploaded = device.map(|device| device.upload(&mut scene, tlas, options, &mut warnings));
        Ok(Self {
            device: uploaded.transpose()?.flatten(),
            primitives: vec![OnceLock::new(); model.blases.len()],
            model,
            scene,
            tlas,
            bulk,
            build_time,
            warnings,
        })
    }

    /// Gives each ray its nearest hit, or with `ACCEPT_FIRST_HIT_AND_END_SEARCH` any. There must be as
    /// many `hits` as `rays`.
    pub fn trace(
        &mut self,
        rays: &[impl WorldRay],
        options: &TraceOptions,
        hits: &mut [Hit],
    ) -> Result<(), RaycastError> {
        self.trace_world(rays, options, None, hits)
    }

    /// Gives each ray its `count` nearest triangles in order, and then misses. There must be `count`
    /// times as many `hits` as `rays`.
    pub fn trace_nearest(
        &mut self,
        rays: &[impl WorldRay],
        options: &TraceOptions,
        count: u32,
        hits: &mut [Hit],
    ) -> Result<(), RaycastError> {
        self.trace_world(rays, options, Some(count), hits)
    }

    fn trace_world(
        &mut self,
        rays: &[impl WorldRay],
        options: &TraceOptions,
        nearest: Option<u32>,
        hits: &mut [Hit],
    ) -> Result<(), RaycastError> {
        let each = hits_per_ray(rays.len(), nearest, hits.len())?;
        let (site, mut local) = (Site::new(self.origin(), self.bulk.0, self.bulk.1), Vec::new());
        for (rays, hits) in rays.chunks(CHUNK_RAYS).zip(hits.chunks_mut(CHUNK_RAYS * each)) {
            let rays = rays.par_iter().with_min_len(1 << 14).map(|ray| ray.numbers());
            rays.clone().map(|ray| site.local(ray)).collect_into_vec(&mut local);
            self.trace_local(&local, options, nearest, hits)?;
            hits.par_chunks_mut(each)
                .zip(rays.map(|ray| site.lead(&ray)))
                .filter(|&(_, lead)| lead > 0.0)
                .for_each(|(hits, lead)| {
                    hits.iter_mut().for_each(|hit| hit.t = (f64::from(hit.t) + lead) as f32);
                });
        }
        Ok(())
    }

    /// As [`trace`](Self::trace) or, with a count of `nearest` hits, as [`trace_nearest`](Self::trace_nearest),
    /// for rays from which the [`origin`](Self::origin) is already taken off.
    pub fn trace_local(
        &mut self,
        rays: &[Ray],
        options: &TraceOptions,
        nearest: Option<u32>,
        hits: &mut [Hit],
    ) -> Result<(), RaycastError> {
        let each = hits_per_ray(rays.len(), nearest, hits.len())?;
        let mut warnings = Vec::new();
        match &mut self.device {
            Some(device) => {
                warnings = device.trace((&self.scene, self.tlas), rays, options, nearest, hits)?
            }
            None => {
                let tracer = self.scene.cpu_tracer(self.tlas)?;
                hits.par_chunks_mut(each).zip(rays).with_min_len(16).for_each(|(hits, &ray)| {
                    match nearest {
                        Some(_) => tracer.nearest_hits(ray, *options, hits, |_| true),
                        None => hits[0] = tracer.trace(ray, *options),
                    }
                });
            }
        }
        let firsts = hits.par_iter().step_by(each).with_min_len(1 << 14);
        let with = |status| firsts.clone().map(move |hit| hit.status() == status);
        let (invalid, cut_short) =
            (with(HitStatus::Invalid), with(HitStatus::CutShort).filter(|&is| is));
        if let Some(first) = invalid.clone().position_first(|is| is) {
            warnings.push(Warning::InvalidRays {
                rays: invalid.filter(|&is| is).count() as u64,
                fault: RayFault::of(rays[first]),
            });
        }
        if options.max_iterations.is_none()
            && let rays @ 1.. = cut_short.count() as u64
        {
            warnings.push(Warning::CutShort { rays });
        }
        warnings.into_iter().for_each(|warning| self.warn(warning));
        Ok(())
    }

    /// However often it traces, the list stays short.
    fn warn(&mut self, warning: Warning) {
        for known in &mut self.warnings {
            match (known, &warning) {
                (Warning::CutShort { rays }, Warning::CutShort { rays: more })
                | (Warning::InvalidRays { rays, .. }, Warning::InvalidRays { rays: more, .. }) => {
                    return *rays += more;
                }
                (known, warning) if known == warning => return,
                _ => {}
            }
        }
        self.warnings.push(warning);
    }

    /// What has come up in opening, building and tracing, each thing once.
    pub fn warnings(&self) -> &[Warning] {
        &self.warnings
    }

    /// Those warnings, which are then forgotten.
    pub fn take_warnings(&mut self) -> Vec<Warning> {
        std::mem::take(&mut self.warnings)
    }

    /// The engine that was settled on. It is never `Auto`.
    pub fn engine(&self) -> Engine {
        self.device.as_ref().map_or(Engine::Cpu, Device::engine)
    }

    /// Where the zero of the trees' own coordinates lies in the world. It is zero unless the scene is
    /// far away. The model, the scene, the bounds and the tracer below are all measured from it.
    pub fn origin(&self) -> DVec3 {
        self.model.origin
    }

    /// The trees, masks and camera.
    pub fn model(&self) -> &BuiltModel {
        &self.model
    }

    /// The model alone, to save.
    pub fn into_model(self) -> BuiltModel {
        self.model
    }

    /// The scene as the host can trace it, and its one TLAS.
    pub fn scene(&self) -> (&Scene, TlasHandle) {
        (&self.scene, self.tlas)
    }

    /// A box around all that can be hit.
    pub fn bounds(&self) -> Aabb {
        self.scene.bounds(self.tlas).expect("the host keeps this TLAS")
    }

    /// As [`bounds`](Self::bounds), but without stray triangles that lie hundreds of times the rest's size away.
    /// Trees that were already built are not searched for those.
    pub fn bulk_bounds(&self) -> Aabb {
        self.bulk.0
    }

    /// A tracer for single rays, whatever the engine.
    pub fn cpu_tracer(&self) -> Tracer<'_> {
        self.scene.cpu_tracer(self.tlas).expect("the host keeps this TLAS")
    }

    /// How long the trees took to build. It is zero in a browser.
    pub fn build_time(&self) -> Duration {
        self.build_time
    }
}

impl std::fmt::Debug for Raycaster {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Raycaster")
            .field("engine", &self.engine())
            .field("scene", &self.scene)
            .finish_non_exhaustive()
    }
}

fn build(
    contents: &mut Cow<'_, Contents>,
    options: &RaycasterOptions<'_>,
    device: Option<&mut Device>,
    warnings: &mut Vec<Warning>,
) -> Result<BuiltModel, RaycastError> {
    let meshes = match &**contents {
        Contents::Meshes(meshes) => meshes,
        Contents::Built(_) => {
            warnings.extend(
                (options.builder != TreeBuilder::default()).then_some(Warning::AlreadyBuilt),
            );
            let Contents::Built(model) =
                std::mem::replace(contents, Cow::Owned(Model::default().into())).into_owned()
            else {
                unreachable!("it was just matched")
            };
            return Ok(model.with_masks_in_trees(true)?);
        }
    };
    let count = meshes.skipped_points_and_lines;
    warnings.extend((count > 0).then_some(Warning::PointsAndLines { count }));
    warnings.extend(meshes.omissions.iter().cloned().map(|message| Warning::Omitted { message }));
    let on_host = match options.builder {
        TreeBuilder::Runtime => BuildOptions::default(),
        TreeBuilder::Offline => BuildOptions::offline(),
        TreeBuilder::Gpu => return device.ok_or(RaycastError::NoGpu)?.build(meshes),
    };
    let tlas_options = options.tlas_options(on_host.builder.into());
    Ok(meshes.build_with(&BuildOptions { progress: options.progress, ..on_host }, tlas_options)?)
}

/// An updatable tree, as the GPU builds, keeps the triangles with no area, and does not call them inactive.
fn unhittable(blas: &Blas) -> usize {
    match blas.is_updatable() {
        true => (blas.primitive_count() as usize).saturating_sub(blas.primitives().len()),
        false => blas.inactive_count(),
    }
}

fn hits_per_ray(rays: usize, nearest: Option<u32>, hits: usize) -> Result<usize, RaycastError> {
    match nearest.unwrap_or(1) {
        each @ 1..=MAX_HITS_PER_RAY if rays.checked_mul(each as usize) == Some(hits) => {
            Ok(each as usize)
        }
        each @ 1..=MAX_HITS_PER_RAY => Err(RaycastError::HitCount { rays, each, hits }),
        count => Err(RaycastError::HitsPerRay { count }),
    }
}

//! A scene with all that it takes to trace it: trees, masks, origin and engine.

use std::borrow::Cow;
use std::path::Path;
use std::sync::OnceLock;
use std::time::{Duration, Instant};

use glam::DVec3;
use rayon::prelude::*;

use super::device::Device;
use super::job::Job;
use super::site::Site;
use super::{Contents, Engine, ProgressFn, RaycastError, RaycasterOptions, TreeBuilder, Warning};
use crate::cpu::Tracer;
use crate::format::Primitive;
use crate::model::{BuiltModel, Model};
use crate::{Aabb, Blas, BuildOptions, Scene, TlasHandle};

/// Answers arrays of rays and of points in one scene, whose instances can move. Rays test alpha masks,
/// unless their flags make everything opaque.
pub struct Raycaster {
    pub(super) model: BuiltModel,
    /// The host can always trace this one.
    pub(super) scene: Scene,
    pub(super) tlas: TlasHandle,
    /// `None` for the CPU engine.
    pub(super) device: Option<Device>,
    /// For each BLAS, once its triangles have been asked for.
    pub(super) primitives: Vec<OnceLock<Vec<Primitive>>>,
    /// Around all but the triangles that lie very far from the rest.
    pub(super) bulk: Aabb,
    pub(super) strays: Option<Aabb>,
    /// Once an instance has moved: for each, where the zero of its tree lies in the world, unrounded.
    pub(super) places: Vec<DVec3>,
    progress: Option<ProgressFn>,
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
        contents: Cow<'_, Contents>,
        options: &RaycasterOptions<'_>,
    ) -> Result<Self, RaycastError> {
        let builds_on_gpu =
            options.builder == TreeBuilder::Gpu && matches!(*contents, Contents::Meshes(_));
        let mut device = Device::open(options, builds_on_gpu)?;
        // A browser's `Instant` panics.
        let start = (!cfg!(target_family = "wasm")).then(Instant::now);
        let mut warnings = Vec::new();
        let (mut model, meshes) = match contents {
            Cow::Owned(Contents::Built(model)) => (adopt(model, options, &mut warnings)?, None),
            Cow::Borrowed(Contents::Built(model)) => {
                (adopt(model.clone(), options, &mut warnings)?, None)
            }
            Cow::Owned(Contents::Meshes(ref meshes))
            | Cow::Borrowed(&Contents::Meshes(ref meshes)) => {
                (build(meshes, options, device.as_mut(), &mut warnings)?, Some(meshes))
            }
        };
        model.tlas_options = options.tlas_options(model.tlas_options);
        let (mut scene, tlas) = model.to_scene()?;
        let build_time = start.map_or(Duration::ZERO, |start| start.elapsed());

        let bounds = scene.bounds(tlas)?;
        let parted = meshes.and_then(|meshes| meshes.bulk_and_strays(bounds));
        let (bulk, strays) = parted.map_or((bounds, None), |[bulk, strays]| (bulk, Some(strays)));
        let count = model.blases.par_iter().map(unhittable).sum();
        warnings.extend((count > 0).then_some(Warning::InactiveTriangles { count }));
        if let inactive @ &[first, ..] = &scene.inactive_instances(tlas)?[..] {
            warnings.push(Warning::InactiveInstances { count: inactive.len(), first });
        }
        let uploaded = device.map(|device| device.upload(&mut scene, tlas, options, &mut warnings));
        Ok(Self {
            device: uploaded.transpose()?.flatten(),
            primitives: vec![OnceLock::new(); model.blases.len()],
            strays,
            places: Vec::new(),
            progress: None,
            model,
            scene,
            tlas,
            bulk,
            build_time,
            warnings,
        })
    }

    /// Has later calls tell `progress` how far they are, many times a second. If it breaks, the call ends
    /// with [`RaycastError::Cancelled`].
    pub fn set_progress(&mut self, progress: Option<ProgressFn>) {
        self.progress = progress;
    }

    pub(super) fn site(&self) -> Site {
        Site::new(self.origin(), self.bulk, self.strays)
    }

    pub(super) fn job(&self, count: usize) -> Job {
        Job::new(count, self.progress.clone())
    }

    /// However often it traces, the list stays short.
    pub(super) fn warn(&mut self, warning: Warning) {
        for known in &mut self.warnings {
            match (known, &warning) {
                (Warning::CutShort { rays }, Warning::CutShort { rays: more })
                | (
                    Warning::InvalidPoints { points: rays },
                    Warning::InvalidPoints { points: more },
                )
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
    /// far away, and follows if every instance moves far. The model, the scene, the bounds and the tracer below are all measured from it.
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
        let bounds = self.scene.bounds(self.tlas).expect("the host keeps this TLAS");
        self.tightened(bounds)
    }

    /// As [`bounds`](Self::bounds), but without stray triangles that lie hundreds of times the rest's size away.
    /// Trees that were already built are not searched for those.
    pub fn bulk_bounds(&self) -> Aabb {
        self.bulk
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

fn adopt(
    model: BuiltModel,
    options: &RaycasterOptions<'_>,
    warnings: &mut Vec<Warning>,
) -> Result<BuiltModel, RaycastError> {
    warnings.extend((options.builder != TreeBuilder::default()).then_some(Warning::AlreadyBuilt));
    Ok(model.with_masks_in_trees(true)?)
}

fn build(
    meshes: &Model,
    options: &RaycasterOptions<'_>,
    device: Option<&mut Device>,
    warnings: &mut Vec<Warning>,
) -> Result<BuiltModel, RaycastError> {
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

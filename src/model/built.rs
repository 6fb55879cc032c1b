//! A model with its trees built: what `xrq build` saves, and what gets traced.

use std::collections::HashMap;
use std::ops::ControlFlow;
use std::sync::Mutex;

use glam::DVec3;
use rayon::prelude::*;

use super::{AlphaImage, AlphaTable, Camera, Mesh, Model, Part, Up};
use crate::build::bake::FINE_BYTES;
use crate::{
    AlphaTexture, Blas, BuildError, BuildOptions, FileError, GeometryFlags, HostScene, Instance,
    MergedTree, Opacity, Scene, SceneError, TlasHandle, TlasOptions, Triangles,
};

/// The micromaps of all parts are as fine as fits in this.
const ALL_FINE_BYTES: usize = 16 << 20;

/// Why a model could not be built, loaded or saved.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
#[expect(missing_docs, reason = "each message describes its variant")]
pub enum ModelError {
    #[error("mesh {mesh}: {cause}")]
    Build { mesh: usize, cause: BuildError },
    #[error("merging the placements: {0}")]
    Merge(BuildError),
    #[error("mesh {mesh}: face {face} names a vertex that is not among the {count}")]
    Face { mesh: usize, face: usize, count: usize },
    #[error("instance {placement} names a mesh that is not among the {count}")]
    Placement { placement: usize, count: usize },
    #[error("image {image} is empty, too large, or not as large as its width and height say")]
    Image { image: usize },
    #[error(
        "mesh {mesh}, part {part}: the alpha mask is too large, or names a missing image or vertex"
    )]
    Mask { mesh: usize, part: usize },
    #[error(transparent)]
    File(#[from] FileError),
}

/// A model whose trees are built: its BLASes and instances, with its camera and origin.
#[derive(Clone, Debug, PartialEq)]
pub struct BuiltModel {
    /// A BLAS for each mesh.
    pub blases: Vec<Blas>,
    /// An instance for each placement.
    pub instances: Vec<Instance<usize>>,
    /// How the TLAS is to be built.
    pub tlas_options: TlasOptions,
    /// The tree into which the static instances were merged. If there is none, or the instances or their
    /// BLASes have changed since, the TLAS builds its own.
    pub merged: Option<MergedTree>,
    /// Alpha masks for a hook to test, which the geometries' user data refers to. [`Model::build`] leaves
    /// this empty, and bakes the masks into the trees instead.
    pub alpha: AlphaTable,
    /// As [`Model::camera`].
    pub camera: Option<Camera>,
    /// As [`Model::origin`].
    pub origin: DVec3,
    /// As [`Model::mesh_origins`].
    pub mesh_origins: Vec<DVec3>,
    /// As [`Model::up`]. A saved file keeps it only if there is no camera.
    pub up: Up,
}

impl Model {
    /// Builds a BLAS for every mesh, with its alpha masks baked in, and merges the placements into one tree
    /// as far as the default budget allows. With the offline builder, the TLAS may also
    /// [open](TlasOptions::open_instances) those that were not merged.
    pub fn build(&self, options: &BuildOptions<'_>) -> Result<BuiltModel, ModelError> {
        self.build_with(options, options.builder.into())
    }

    /// As [`build`](Self::build), for a TLAS with other options, such as another budget for merging.
    pub fn build_with(
        &self,
        options: &BuildOptions<'_>,
        tlas_options: TlasOptions,
    ) -> Result<BuiltModel, ModelError> {
        let opacities = self.bake_masks()?;
        let may_merge = self.placements.len() > 1
            && !options.allow_update
            && tlas_options.merge_budget_bytes > 0;
        let share = if may_merge { 0.5 } else { 1.0 };
        let report = self.reporter(options, share);
        let build = |mesh: usize| {
            let report = |fraction| report(mesh, fraction);
            let options =
                BuildOptions { progress: options.progress.and(Some(&report)), ..*options };
            Blas::build(&self.meshes[mesh].triangles(&opacities[mesh]), &options)
                .map_err(|cause| ModelError::Build { mesh, cause })
        };
        let blases = (0..self.meshes.len()).into_par_iter().map(build).collect::<Result<_, _>>()?;
        let mut built = self.built(blases, tlas_options);
        if may_merge {
            built.merge(|fraction| {
                options.progress.map_or(ControlFlow::Continue(()), |progress| {
                    progress(share + fraction * (1.0 - share))
                })
            })?;
        }
        Ok(built)
    }

    /// As [`build`](Self::build), with [`Blas::build_in_slices`] for each mesh. The first slice
    /// bakes the alpha masks. Nothing is merged.
    pub async fn build_in_slices(
        &self,
        options: &BuildOptions<'_>,
        mut pause: impl AsyncFnMut(),
    ) -> Result<BuiltModel, ModelError> {
        let opacities = self.bake_masks()?;
        let (report, mut blases) = (self.reporter(options, 1.0), Vec::new());
        for (mesh, opacities) in opacities.iter().enumerate() {
            let report = |fraction| report(mesh, fraction);
            let options =
                BuildOptions { progress: options.progress.and(Some(&report)), ..*options };
            let geometries = self.meshes[mesh].triangles(opacities);
            let blas = Blas::build_in_slices(&geometries, &options, &mut pause).await;
            blases.push(blas.map_err(|cause| ModelError::Build { mesh, cause })?);
        }
        Ok(self.built(blases, TlasOptions { merge_budget_bytes: 0, ..options.builder.into() }))
    }

    /// Bakes the alpha mask of each part of each mesh. Pass a mesh's entry to [`Mesh::triangles`].
    pub fn bake_masks(&self) -> Result<Vec<Vec<Option<Opacity>>>, ModelError> {
        let texture = |(image, texels): (usize, &AlphaImage)| {
            AlphaTexture::new(texels.clone()).map_err(|_| ModelError::Image { image })
        };
        let textures: Vec<_> = self.images.par_iter().enumerate().map(texture).collect();
        let textures = textures.into_iter().collect::<Result<Vec<_>, _>>()?;
        let masked =
            self.meshes.iter().flat_map(|mesh| &mesh.parts).filter(|part| part.mask.is_some());
        let triangle_bytes =
            ALL_FINE_BYTES / masked.map(|part| part.triangles.len()).sum::<usize>().max(1);
        let share = |part: &Part| (triangle_bytes * part.triangles.len()).min(FINE_BYTES);
        let bake = |mesh, (part, triangles): (usize, &Part)| {
            let baked = triangles.mask.as_ref().map(|mask| {
                Opacity::from_mask_within(mask, &textures, &triangles.triangles, share(triangles))
            });
            baked.transpose().map_err(|cause| match cause {
                BuildError::MaskLacks { .. } => ModelError::Mask { mesh, part },
                cause => ModelError::Build { mesh, cause },
            })
        };
        let meshes = self.meshes.iter().enumerate();
        meshes
            .map(|(index, mesh)| {
                mesh.parts.iter().enumerate().map(|part| bake(index, part)).collect()
            })
            .collect()
    }

    /// A static instance for each placement, which names its mesh by index.
    pub fn instances(&self) -> Vec<Instance<usize>> {
        self.placements.iter().map(|p| Instance::new(p.mesh, p.transform).fixed()).collect()
    }

    /// A function that takes the progress of one mesh, and reports that of them all as a `share` of the whole.
    fn reporter(
        &self,
        options: &BuildOptions<'_>,
        share: f32,
    ) -> impl Fn(usize, f32) -> ControlFlow<()> + Sync {
        let size = |mesh: &Mesh| {
            mesh.parts.iter().map(|part| part.triangles.len() as f64).sum::<f64>() + 1.0
        };
        let total: f64 = self.meshes.iter().map(size).sum();
        let done = Mutex::new((0.0, vec![0.0; self.meshes.len()]));
        move |mesh: usize, fraction: f32| {
            let (Some(progress), Ok(mut done)) = (options.progress, done.lock()) else {
                return ControlFlow::Continue(());
            };
            done.0 += f64::from(fraction - std::mem::replace(&mut done.1[mesh], fraction))
                * size(&self.meshes[mesh]);
            progress(((done.0 / total) as f32).min(1.0) * share)
        }
    }

    pub(crate) fn built(&self, blases: Vec<Blas>, tlas_options: TlasOptions) -> BuiltModel {
        BuiltModel {
            blases,
            instances: self.instances(),
            tlas_options,
            merged: None,
            alpha: AlphaTable::default(),
            camera: self.camera,
            origin: self.origin,
            mesh_origins: self.mesh_origins.clone(),
            up: self.up,
        }
    }
}

impl Mesh {
    /// Its parts as geometries for [`Blas::build`], with holes. `opacities` is this mesh's entry from
    /// [`Model::bake_masks`].
    pub fn triangles<'a>(&'a self, opacities: &'a [Option<Opacity>]) -> Vec<Triangles<'a>> {
        let geometries = self.parts.iter().zip(opacities).map(|(part, opacity)| Triangles {
            opacity: opacity.as_ref(),
            flags: part.flags(true),
            ..Triangles::indexed(&part.positions, &part.triangles)
        });
        geometries.collect()
    }

    /// Its parts as geometries for [`Blas::build`], for an alpha test in a hook. Those with a mask are
    /// non-opaque and have no holes. `masks` is this mesh's offsets from [`AlphaTable::new`], which become
    /// the geometries' user data.
    pub fn geometries(&self, masks: &[u32]) -> Vec<Triangles<'_>> {
        let geometries = self.parts.iter().zip(masks).map(|(part, &user_data)| Triangles {
            flags: part.flags(part.mask.is_none()),
            user_data,
            ..Triangles::indexed(&part.positions, &part.triangles)
        });
        geometries.collect()
    }
}

impl Part {
    fn flags(&self, is_opaque: bool) -> GeometryFlags {
        let mut flags = GeometryFlags::empty();
        flags.set(GeometryFlags::OPAQUE, is_opaque);
        flags.set(GeometryFlags::TRIANGLE_CULL_DISABLE, self.two_sided);
        flags
    }
}

impl BuiltModel {
    /// A scene that holds the model, and its one TLAS.
    pub fn to_scene(&self) -> Result<(Scene, TlasHandle), SceneError> {
        let mut scene = Scene::new();
        self.add_to(&mut scene).map(|tlas| (scene, tlas))
    }

    /// Adds the model to any scene, and gives its one TLAS.
    pub fn add_to(&self, scene: &mut HostScene) -> Result<TlasHandle, SceneError> {
        let (_, tlases) = scene.add_all(
            &self.blases,
            [(&self.instances[..], self.tlas_options, self.merged.as_ref())],
        )?;
        Ok(tlases[0])
    }

    /// Builds the merged tree. What a scene would refuse is left for `add_to` to report.
    fn merge(
        &mut self,
        progress: impl Fn(f32) -> ControlFlow<()> + Sync,
    ) -> Result<(), ModelError> {
        self.merged =
            match MergedTree::build(&self.blases, &self.instances, self.tlas_options, &progress) {
                Err(SceneError::Build(cause)) => return Err(ModelError::Merge(cause)),
                merged => merged.ok().flatten(),
            };
        let is_cancelled = self.merged.is_none() && progress(1.0).is_break();
        if is_cancelled { Err(ModelError::Merge(BuildError::Cancelled)) } else { Ok(()) }
    }

    /// The model with the masks of its [`alpha`](Self::alpha) table baked into the trees that lack them. That
    /// lets a split tree offer a triangle twice, so those are left alone unless it `may_repeat`.
    pub(crate) fn with_masks_in_trees(mut self, may_repeat: bool) -> Result<Self, ModelError> {
        let mut textures = HashMap::new();
        let blases =
            std::mem::take(&mut self.blases).into_iter().enumerate().map(|(mesh, blas)| {
                if blas.parts.has_rings && !may_repeat {
                    return Ok(blas);
                }
                self.alpha
                    .bake_into(blas, &mut textures)
                    .map_err(|cause| ModelError::Build { mesh, cause })
            });
        self.blases = blases.collect::<Result<_, _>>()?;
        Ok(self)
    }

    /// How many triangles are stored, counting each mesh once.
    pub fn triangle_count(&self) -> u64 {
        self.blases.iter().map(|blas| u64::from(blas.primitive_count())).sum()
    }
}

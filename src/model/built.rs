//! A model with its trees built: what `xrq build` saves, and what gets traced.

use std::ops::ControlFlow;
use std::path::Path;
use std::sync::Mutex;

use glam::DVec3;
use rayon::prelude::*;

use super::{AlphaTable, Camera, Mesh, Model};
use crate::{
    Archive, ArchiveError, Blas, BuildError, BuildOptions, Builder, FileError, GeometryFlags,
    HostScene, Instance, Scene, SceneError, TlasHandle, TlasOptions, Triangles,
};

/// Opens the user data of an archive that holds a model: "MODL".
const TAG: u32 = u32::from_be_bytes(*b"MODL");

/// Opens words that come before the model's, and is followed by their count: "ATCH".
const ATTACHMENT_TAG: u32 = u32::from_be_bytes(*b"ATCH");

/// Why a model could not be built, loaded or saved.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
#[expect(missing_docs, reason = "each message describes its variant")]
pub enum ModelError {
    #[error("mesh {mesh}: {cause}")]
    Build { mesh: usize, cause: BuildError },
    #[error("face {face} names a vertex that is not among the {count}")]
    Face { face: usize, count: usize },
    #[error("image {image} is empty, too large, or not as large as its width and height say")]
    Image { image: usize },
    #[error(
        "mesh {mesh}, part {part}: the alpha mask is too large, or names a missing image or vertex"
    )]
    Mask { mesh: usize, part: usize },
    #[error(transparent)]
    File(#[from] FileError),
}

/// The BLASes and instances of a model, with its alpha masks and its view.
#[derive(Clone, Debug, PartialEq)]
pub struct BuiltModel {
    /// A BLAS for each mesh.
    pub blases: Vec<Blas>,
    /// An instance for each placement.
    pub instances: Vec<Instance<usize>>,
    /// How the TLAS is to be built.
    pub tlas_options: TlasOptions,
    /// The masks, which each geometry's user data refers to.
    pub alpha: AlphaTable,
    /// As [`Model::camera`].
    pub camera: Option<Camera>,
    /// As [`Model::origin`].
    pub origin: DVec3,
}

impl Model {
    /// Builds every mesh. With the offline builder, the TLAS opens its instances too.
    pub fn build(&self, options: &BuildOptions<'_>) -> Result<BuiltModel, ModelError> {
        let (alpha, masks) = AlphaTable::new(self)?;
        let report = self.reporter(options);
        let build = |mesh: usize| {
            let report = |fraction| report(mesh, fraction);
            let options =
                BuildOptions { progress: options.progress.and(Some(&report)), ..*options };
            Blas::build(&self.meshes[mesh].geometries(&masks[mesh]), &options)
                .map_err(|cause| ModelError::Build { mesh, cause })
        };
        let blases = (0..self.meshes.len()).into_par_iter().map(build).collect::<Result<_, _>>()?;
        Ok(self.built(blases, alpha, options.builder))
    }

    /// As [`build`](Self::build), with [`Blas::build_in_slices`] for each mesh. The first slice
    /// copies the alpha masks.
    pub async fn build_in_slices(
        &self,
        options: &BuildOptions<'_>,
        mut pause: impl AsyncFnMut(),
    ) -> Result<BuiltModel, ModelError> {
        let (alpha, masks) = AlphaTable::new(self)?;
        let (report, mut blases) = (self.reporter(options), Vec::new());
        for (mesh, masks) in masks.iter().enumerate() {
            let report = |fraction| report(mesh, fraction);
            let options =
                BuildOptions { progress: options.progress.and(Some(&report)), ..*options };
            let geometries = self.meshes[mesh].geometries(masks);
            let blas = Blas::build_in_slices(&geometries, &options, &mut pause).await;
            blases.push(blas.map_err(|cause| ModelError::Build { mesh, cause })?);
        }
        Ok(self.built(blases, alpha, options.builder))
    }

    /// An instance for each placement, which names its mesh by index.
    pub fn instances(&self) -> Vec<Instance<usize>> {
        self.placements.iter().map(|p| Instance::new(p.mesh, p.transform)).collect()
    }

    /// A function that takes the progress of one mesh, and reports that of them all.
    fn reporter(
        &self,
        options: &BuildOptions<'_>,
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
            progress(((done.0 / total) as f32).min(1.0))
        }
    }

    pub(crate) fn built(
        &self,
        blases: Vec<Blas>,
        alpha: AlphaTable,
        builder: Builder,
    ) -> BuiltModel {
        BuiltModel {
            blases,
            instances: self.instances(),
            tlas_options: match builder {
                Builder::Runtime => TlasOptions::default(),
                Builder::Offline => TlasOptions::offline(),
            },
            alpha,
            camera: self.camera,
            origin: self.origin,
        }
    }
}

impl Mesh {
    /// Its parts as a builder takes them, given the user data that finds the mask of each, from
    /// [`AlphaTable::new`].
    pub fn geometries(&self, masks: &[u32]) -> Vec<Triangles<'_>> {
        let geometries = self.parts.iter().zip(masks).map(|(part, &user_data)| Triangles {
            flags: if part.mask.is_some() { GeometryFlags::empty() } else { GeometryFlags::OPAQUE },
            user_data,
            ..Triangles::indexed(&part.positions, &part.triangles)
        });
        geometries.collect()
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
        let (_, tlases) =
            scene.add_all(&self.blases, [(&self.instances[..], self.tlas_options)])?;
        Ok(tlases[0])
    }

    /// How many triangles are stored, counting each mesh once.
    pub fn triangle_count(&self) -> u64 {
        self.blases.iter().map(|blas| u64::from(blas.primitive_count())).sum()
    }

    /// Writes an `.xrq` file: an [`Archive`] whose user data holds the masks and the view.
    #[cfg(not(target_family = "wasm"))]
    pub fn save(self, path: impl AsRef<Path>) -> Result<(), FileError> {
        self.save_with(path.as_ref(), &[])
    }

    /// As `save`, with words that `load` passes over.
    #[cfg(not(target_family = "wasm"))]
    pub(crate) fn save_with(self, path: &Path, attachment: &[u32]) -> Result<(), FileError> {
        let opening: &[u32] =
            if attachment.is_empty() { &[] } else { &[ATTACHMENT_TAG, attachment.len() as u32] };
        let origin =
            self.origin.to_array().map(|x| [x.to_bits() as u32, (x.to_bits() >> 32) as u32]);
        let camera: [u32; 10] = self.camera.map_or([0; 10], bytemuck::cast);
        let user_data =
            [opening, attachment, &[TAG], origin.as_flattened(), &camera, &self.alpha.words]
                .concat();
        Archive {
            blases: self.blases,
            tlases: vec![(self.instances, self.tlas_options)],
            user_data,
        }
        .save(path)
    }

    /// Reads an `.xrq` file that has one TLAS. If its user data is not a model's, it has no masks.
    pub fn load(path: impl AsRef<Path>) -> Result<Self, FileError> {
        Ok(Self::load_with(path.as_ref())?.0)
    }

    /// As `load`, with the words that `save_with` attached.
    pub(crate) fn load_with(path: &Path) -> Result<(Self, Vec<u32>), FileError> {
        Self::from_archive(Archive::load(path)?)
            .map_err(|cause| FileError::Archive { path: path.to_owned(), cause })
    }

    /// As [`load`](Self::load), for a file in memory.
    pub fn from_bytes(bytes: &[u8]) -> Result<Self, ArchiveError> {
        Ok(Self::from_archive(Archive::from_bytes(bytes)?)?.0)
    }

    fn from_archive(archive: Archive) -> Result<(Self, Vec<u32>), ArchiveError> {
        let Archive { blases, tlases, user_data } = archive;
        let malformed = |fault| ArchiveError::Malformed { fault };
        let [(instances, tlas_options)] =
            tlases.try_into().map_err(|_| malformed("a model must have exactly one TLAS"))?;
        let mut model = Self {
            blases,
            instances,
            tlas_options,
            alpha: AlphaTable::default(),
            camera: None,
            origin: DVec3::ZERO,
        };
        let (attachment, user_data) = match &user_data[..] {
            [ATTACHMENT_TAG, count, words @ ..] => words
                .split_at_checked(*count as usize)
                .ok_or_else(|| malformed("the attachment is incomplete"))?,
            words => (&[][..], words),
        };
        if let [TAG, words @ ..] = user_data {
            let (view, alpha) = words
                .split_first_chunk::<16>()
                .filter(|(_, alpha)| !alpha.is_empty())
                .ok_or_else(|| malformed("the model's view is incomplete"))?;
            let [x0, x1, y0, y1, z0, z1, camera @ ..] = *view;
            let join =
                |[low, high]: [u32; 2]| f64::from_bits(u64::from(low) | (u64::from(high) << 32));
            model.origin = [[x0, x1], [y0, y1], [z0, z1]].map(join).into();
            model.camera = (camera != [0; 10]).then(|| bytemuck::cast(camera));
            model.alpha.words = alpha.to_vec();
        }
        Ok((model, attachment.to_vec()))
    }
}

//! A built model as an `.xrq` file: an archive whose user data holds the masks and the view.

use std::path::Path;

use glam::{DVec3, Vec3};

use super::{AlphaTable, BuiltModel, Camera, Up};
use crate::{Archive, ArchiveError, FileError};

/// Opens the user data of an archive that holds a model: "MODL".
const TAG: u32 = u32::from_be_bytes(*b"MODL");

/// Opens words that come before the model's, and is followed by their count: "ATCH".
const ATTACHMENT_TAG: u32 = u32::from_be_bytes(*b"ATCH");

/// The same for the meshes' origins, which come after any attachment: "ORGN".
const ORIGINS_TAG: u32 = u32::from_be_bytes(*b"ORGN");

fn section(tag: u32, words: &[u32]) -> Vec<u32> {
    if words.is_empty() { Vec::new() } else { [&[tag, words.len() as u32], words].concat() }
}

/// The words of a section, if `user_data` opens with it, and the rest.
fn split_section(tag: u32, user_data: &[u32]) -> Option<(&[u32], &[u32])> {
    match user_data {
        [first, count, words @ ..] if *first == tag => words.split_at_checked(*count as usize),
        words => Some((&[], words)),
    }
}

fn words_of(point: DVec3) -> [u32; 6] {
    bytemuck::cast(point.to_array().map(|x| [x.to_bits() as u32, (x.to_bits() >> 32) as u32]))
}

fn point_of(words: [u32; 6]) -> DVec3 {
    let halves: [[u32; 2]; 3] = bytemuck::cast(words);
    halves.map(|[low, high]| f64::from_bits(u64::from(low) | (u64::from(high) << 32))).into()
}

impl BuiltModel {
    /// Writes an `.xrq` file: an [`Archive`] whose user data holds the origin, the camera and the alpha
    /// table.
    #[cfg(not(target_family = "wasm"))]
    pub fn save(self, path: impl AsRef<Path>) -> Result<(), FileError> {
        self.save_with(path.as_ref(), &[])
    }

    /// As `save`, with words that `load` passes over.
    #[cfg(not(target_family = "wasm"))]
    pub(crate) fn save_with(self, path: &Path, attachment: &[u32]) -> Result<(), FileError> {
        let origins = Vec::from_iter(self.mesh_origins.iter().copied().flat_map(words_of));
        let opening =
            [section(ATTACHMENT_TAG, attachment), section(ORIGINS_TAG, &origins)].concat();
        let up = if self.up == Up::Y { Vec3::ZERO } else { self.up.axes()[1] };
        let camera: [u32; 10] =
            bytemuck::cast(self.camera.unwrap_or(Camera { up, ..bytemuck::Zeroable::zeroed() }));
        let user_data =
            [&opening[..], &[TAG], &words_of(self.origin), &camera, &self.alpha.words].concat();
        Archive {
            blases: self.blases,
            tlases: vec![(self.instances, self.tlas_options)],
            merged: self.merged.into_iter().enumerate().collect(),
            user_data,
        }
        .save(path)
    }

    /// Whether `archive` was saved as a model or a capture, so that its user data has an origin and a camera.
    pub fn is_in(archive: &Archive) -> bool {
        archive.tlases.len() == 1
            && matches!(archive.user_data.first(), Some(&(TAG | ATTACHMENT_TAG | ORIGINS_TAG)))
    }

    /// Reads an `.xrq` file that has one TLAS. If it was not saved as a model, the result has no camera, a
    /// zero origin and an empty alpha table.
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
        let Archive { blases, tlases, mut merged, user_data } = archive;
        let malformed = |fault| ArchiveError::Malformed { fault };
        let [(instances, tlas_options)] =
            tlases.try_into().map_err(|_| malformed("a model must have exactly one TLAS"))?;
        let mut model = Self {
            blases,
            instances,
            tlas_options,
            merged: merged.remove(&0),
            alpha: AlphaTable::default(),
            camera: None,
            origin: DVec3::ZERO,
            mesh_origins: Vec::new(),
            up: Up::Y,
        };
        let (attachment, user_data) = split_section(ATTACHMENT_TAG, &user_data)
            .ok_or_else(|| malformed("the attachment is incomplete"))?;
        let (origins, user_data) = split_section(ORIGINS_TAG, user_data)
            .ok_or_else(|| malformed("the meshes' origins are incomplete"))?;
        model.mesh_origins = origins.as_chunks().0.iter().copied().map(point_of).collect();
        if let [TAG, words @ ..] = user_data {
            let (view, alpha) = words
                .split_first_chunk::<16>()
                .filter(|(_, alpha)| !alpha.is_empty())
                .ok_or_else(|| malformed("the model's view is incomplete"))?;
            let [x0, x1, y0, y1, z0, z1, camera @ ..] = *view;
            model.origin = point_of([x0, x1, y0, y1, z0, z1]);
            let camera: Camera = bytemuck::cast(camera);
            model.camera =
                (camera.forward != Vec3::ZERO || camera.fov_degrees != 0.0).then_some(camera);
            model.up =
                [Up::X, Up::Z].into_iter().find(|up| up.axes()[1] == camera.up).unwrap_or_default();
            model.alpha.words = alpha.to_vec();
        }
        let model = model
            .with_masks_in_trees(false)
            .map_err(|_| malformed("the model's masks are too large for its trees"))?;
        Ok((model, attachment.to_vec()))
    }
}

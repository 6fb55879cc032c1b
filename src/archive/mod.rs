//! Saved structures: the `.xrq` file. `docs/format.md` lays it out.
//!
//! The file holds a scene's buffer, ready for a program in any language to upload, and then what it
//! takes to turn that back into BLASes and instances.

mod words;

use std::io;
use std::path::{Path, PathBuf};

use glam::Affine3A;
use words::Words;

use crate::format::{Node, Row, RowIndex, TreeError, VERSION};
use crate::limits::MAX_SCENE_BYTES;
use crate::{
    Aabb, Blas, BlasHandle, Builder, HostScene, Instance, InstanceFlags, SceneError, TlasHandle,
    TlasOptions,
};

/// The high byte and the line ends show up a transfer that treated the file as text.
const MAGIC: [u8; 8] = *b"\x89XRQ\r\n\x1a\n";
/// The version of a file that has sections after its TLASes. One that needs none has [`VERSION`].
const WITH_SECTIONS: u32 = 2;
/// "XFRM": the section of the transforms that updatable BLASes keep for their geometries.
const TRANSFORMS: u32 = u32::from_be_bytes(*b"XFRM");
const NO_BLAS: u32 = u32::MAX;
const INSTANCE_WORDS: usize = 17;

/// A scene's trees, and as much again for its instances and the caller's data.
const MAX_FILE_BYTES: u64 = 2 * MAX_SCENE_BYTES;

/// Built BLASes and the instances that place them, as a file that any machine can load.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Archive {
    /// The trees.
    pub blases: Vec<Blas>,
    /// For each TLAS, its instances, which name BLASes by index, and how to build it.
    pub tlases: Vec<(Vec<Instance<usize>>, TlasOptions)>,
    /// Anything else that belongs with them.
    pub user_data: Vec<u32>,
}

/// What is wrong with an archive, or with its bytes.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
#[non_exhaustive]
#[expect(missing_docs, reason = "each message describes its variant")]
pub enum ArchiveError {
    #[error("it is not an .xrq file")]
    Unrecognised,
    #[error("it has format version {found}, and this library reads versions up to {WITH_SECTIONS}")]
    Version { found: u32 },
    #[error("its checksum is wrong: it was truncated or damaged")]
    Checksum,
    #[error("its {size_bytes} bytes are more than the limit of {MAX_FILE_BYTES}")]
    TooLarge { size_bytes: u64 },
    #[error("it is malformed: {fault}")]
    Malformed { fault: &'static str },
    #[error("BLAS {blas}, {fault}")]
    Tree { blas: usize, fault: TreeError },
    #[error("TLAS {tlas}, {fault}")]
    Tlas { tlas: usize, fault: TreeError },
    #[error(transparent)]
    Scene(#[from] SceneError),
}

/// Why a file could not be loaded or saved.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
#[expect(missing_docs, reason = "each message describes its variant")]
pub enum FileError {
    #[error("{}: {cause}", path.display())]
    Io { path: PathBuf, cause: io::Error },
    #[error("{}: {cause}", path.display())]
    Archive { path: PathBuf, cause: ArchiveError },
}

impl Archive {
    /// Reads a file and checks all of it.
    pub fn load(path: impl AsRef<Path>) -> Result<Self, FileError> {
        let path = path.as_ref();
        let unreadable = |cause| FileError::Io { path: path.to_owned(), cause };
        let invalid = |cause| FileError::Archive { path: path.to_owned(), cause };
        let metadata = std::fs::metadata(path).map_err(unreadable)?;
        match metadata.len() {
            _ if !metadata.is_file() => Err(invalid(ArchiveError::Unrecognised)),
            size_bytes if size_bytes > MAX_FILE_BYTES => {
                Err(invalid(ArchiveError::TooLarge { size_bytes }))
            }
            _ => Self::from_bytes(&std::fs::read(path).map_err(unreadable)?).map_err(invalid),
        }
    }

    /// Writes a file. On any failure an existing one stays as it was.
    #[cfg(not(target_family = "wasm"))]
    pub fn save(&self, path: impl AsRef<Path>) -> Result<(), FileError> {
        let path = path.as_ref();
        let bytes =
            self.to_bytes().map_err(|cause| FileError::Archive { path: path.to_owned(), cause })?;
        let written = crate::AtomicFile::create(path).and_then(|mut file| {
            std::io::Write::write_all(&mut file, &bytes)?;
            file.commit()
        });
        written.map_err(|cause| FileError::Io { path: path.to_owned(), cause })
    }

    /// The bytes of the file. They hold the scene's buffer, so this builds the TLASes, and fails
    /// where [`add_to`](Self::add_to) would.
    pub fn to_bytes(&self) -> Result<Vec<u8>, ArchiveError> {
        let mut scene = HostScene::new();
        let (_, tlases) = self.add_to(&mut scene)?;
        let bounds = tlases.first().map_or(Ok(Aabb::EMPTY), |&tlas| scene.bounds(tlas))?;
        let mut bytes = MAGIC.to_vec();
        let mut put =
            |words: &[u32]| bytes.extend(words.iter().flat_map(|word| word.to_le_bytes()));
        let transform_count: usize = self.blases.iter().map(|blas| blas.transforms.len()).sum();
        let version = if transform_count > 0 { WITH_SECTIONS } else { VERSION };
        put(&[version, tlases.first().map_or(0, |tlas| tlas.id())]);
        put(&bytemuck::cast::<_, [u32; 6]>(bounds));
        put(&[scene.rows().len() as u32]);
        put(scene.rows().as_flattened());
        put(&[self.user_data.len() as u32]);
        put(&self.user_data);
        put(&[self.blases.len() as u32]);
        for blas in &self.blases {
            let Blas { node_count, geometry_count, primitive_count, stack_need, offline, .. } =
                *blas;
            put(&[
                node_count,
                geometry_count,
                primitive_count,
                stack_need,
                offline.into(),
                blas.updatable.into(),
                blas.number_rows,
                blas.rows.len() as u32,
            ]);
        }
        put(&[self.tlases.len() as u32]);
        for ((instances, options), tlas) in self.tlases.iter().zip(tlases) {
            put(&[
                tlas.id(),
                (options.builder == Builder::Offline).into(),
                options.open_instances.into(),
                instances.len() as u32,
            ]);
            for instance in instances {
                let Instance { blas, id, mask, hit_group_contribution, flags, .. } = *instance;
                put(&[
                    blas.map_or(NO_BLAS, |blas| blas as u32),
                    id,
                    mask.into(),
                    hit_group_contribution,
                    flags.bits(),
                ]);
                put(&instance.transform.to_cols_array().map(f32::to_bits));
            }
        }
        if version == WITH_SECTIONS {
            put(&[TRANSFORMS, transform_count as u32]);
            for (index, blas) in (0..).zip(&self.blases) {
                for (&geometry, transform) in &blas.transforms {
                    put(&[index, geometry]);
                    put(&transform.to_cols_array().map(f32::to_bits));
                }
            }
        }
        bytes.extend(crc32fast::hash(&bytes).to_le_bytes());
        match bytes.len() as u64 {
            size_bytes if size_bytes > MAX_FILE_BYTES => Err(ArchiveError::TooLarge { size_bytes }),
            _ => Ok(bytes),
        }
    }

    /// Reads the bytes of a file, checking the checksum and then every tree.
    pub fn from_bytes(bytes: &[u8]) -> Result<Self, ArchiveError> {
        let body = bytes.strip_prefix(&MAGIC).ok_or(ArchiveError::Unrecognised)?;
        let (version, body) = body.split_first_chunk().ok_or(ArchiveError::Checksum)?;
        let version = u32::from_le_bytes(*version);
        if !(VERSION..=WITH_SECTIONS).contains(&version) {
            return Err(ArchiveError::Version { found: version });
        }
        let (body, checksum) = body.split_last_chunk().ok_or(ArchiveError::Checksum)?;
        if crc32fast::hash(&bytes[..bytes.len() - 4]) != u32::from_le_bytes(*checksum) {
            return Err(ArchiveError::Checksum);
        }

        let mut words = Words::new(body);
        let (first_tlas, bounds) = (words.next()?, bytemuck::cast(words.array::<6>()?));
        let rows: Vec<Row> = words.list()?.collect();
        if size_of_val(&*rows) as u64 > MAX_SCENE_BYTES {
            return Err(ArchiveError::Malformed { fault: "it is larger than a scene can be" });
        }
        let mut archive =
            Self { user_data: words.list()?.map(|[word]| word).collect(), ..Self::default() };

        // The BLASes must lie just as a new scene lays them out.
        let (mut scene, mut blases) = (HostScene::new(), Vec::new());
        for index in 0..words.next()? as usize {
            let blas = read_blas(&mut words, rows.get(scene.rows().len()..).unwrap_or_default())?;
            blas.validate().map_err(|fault| ArchiveError::Tree { blas: index, fault })?;
            blases.push(scene.add_blas(&blas)?);
            archive.blases.push(blas);
        }
        let mut stored = scene
            .stored_tlases(&rows)
            .ok_or(ArchiveError::Malformed { fault: "the rows around the BLASes are wrong" })?;

        let mut first = 0;
        for tlas in 0..words.next()? as usize {
            let id = words.next()?;
            let builder = if words.flag()? { Builder::Offline } else { Builder::Runtime };
            let options = TlasOptions { builder, open_instances: words.flag()? };
            let instances = words.list()?.map(|words| read_instance(words, blases.len()));
            let instances: Vec<_> = instances.collect::<Result<_, _>>()?;
            let placed = stored.place(&Instance::resolve(&instances, &blases)?)?;
            stored
                .check(RowIndex(id), &placed, (tlas == 0).then_some(bounds))
                .map_err(|fault| ArchiveError::Tlas { tlas, fault })?;
            first = if tlas == 0 { id } else { first };
            archive.tlases.push((instances, options));
        }
        if first_tlas != first {
            return Err(ArchiveError::Malformed { fault: "the first TLAS's id is wrong" });
        }
        if !stored.is_all_checked() {
            return Err(ArchiveError::Malformed { fault: "some rows belong to no tree" });
        }
        if version == WITH_SECTIONS {
            read_transforms(&mut words, &mut archive.blases)?;
        }
        words.finish()?;
        Ok(archive)
    }

    /// Adds everything to `scene`, and gives the handles in the archive's order.
    pub fn add_to(
        &self,
        scene: &mut HostScene,
    ) -> Result<(Vec<BlasHandle>, Vec<TlasHandle>), SceneError> {
        let tlases = self.tlases.iter().map(|(instances, options)| (&instances[..], *options));
        scene.add_all(&self.blases, tlases)
    }
}

/// The BLAS that `words` describe, at the start of `rows`.
fn read_blas(words: &mut Words<'_>, rows: &[Row]) -> Result<Blas, ArchiveError> {
    let [node_count, geometry_count, primitive_count, stack_need] = words.array()?;
    let (offline, updatable, number_rows) = (words.flag()?, words.flag()?, words.next()?);
    let rows = rows.get(..words.next()? as usize).filter(|rows| rows.len() >= Node::ROWS as usize);
    let mut rows =
        rows.ok_or(ArchiveError::Malformed { fault: "a BLAS's rows are missing" })?.to_vec();
    // A scene marks the root.
    Node::at_mut(&mut rows, RowIndex::ZERO).reserved = [0; 3];
    Ok(Blas {
        rows,
        node_count,
        geometry_count,
        primitive_count,
        stack_need,
        offline,
        updatable,
        number_rows,
        transforms: Default::default(),
    })
}

fn read_transforms(words: &mut Words<'_>, blases: &mut [Blas]) -> Result<(), ArchiveError> {
    if words.next()? != TRANSFORMS {
        return Err(ArchiveError::Malformed { fault: "it has an unknown section" });
    }
    for [blas, geometry, transform @ ..] in words.list::<14>()? {
        let blas = blases.get_mut(blas as usize);
        blas.filter(|blas| blas.updatable && geometry < blas.geometry_count)
            .ok_or(ArchiveError::Malformed { fault: "a transform belongs to no geometry" })?
            .transforms
            .insert(geometry, Affine3A::from_cols_array(&transform.map(f32::from_bits)));
    }
    Ok(())
}

fn read_instance(
    words: [u32; INSTANCE_WORDS],
    blas_count: usize,
) -> Result<Instance<usize>, ArchiveError> {
    let [blas, id, mask, hit_group_contribution, flags, transform @ ..] = words;
    let blas = (blas != NO_BLAS).then_some(blas as usize);
    let mask = u8::try_from(mask).ok().filter(|_| blas.is_none_or(|blas| blas < blas_count));
    let mask = mask
        .ok_or(ArchiveError::Malformed { fault: "an instance's BLAS or mask is out of range" })?;
    let transform = Affine3A::from_cols_array(&transform.map(f32::from_bits));
    Ok(Instance {
        blas,
        transform,
        id,
        mask,
        hit_group_contribution,
        flags: InstanceFlags::from_bits_retain(flags),
    })
}

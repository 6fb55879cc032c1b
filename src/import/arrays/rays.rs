//! Puts rays together from one array or from several.

use std::path::{Path, PathBuf};

use glam::DVec3;

use super::array::{Array, joint_shape};
use super::columns::{self, DIRECTION, ORIGIN, T_MAX, T_MIN, Wanted};
use super::npz::Npz;
use super::{csv, npy};
use crate::Ray;
use crate::import::error::{Fault, ImportError};
use crate::import::file;
use crate::limits::MAX_FILE_RAYS;

/// Raw data is converted in pieces that stay in the cache.
const PIECE_RAYS: usize = 2048;

/// An array that gives some of each ray's eight numbers, from `first` on.
struct Source {
    path: PathBuf,
    array: Array,
    first: usize,
}

/// Reads rays from `.npy`, `.npz` or CSV, as the extension says. `docs/files.md` has the forms that they may take.
pub struct RayReader {
    sources: Vec<Source>,
    shape: Vec<u64>,
    remaining: u64,
}

impl RayReader {
    /// Opens a file of whole rays, and refuses it if it is truncated or of another type or shape.
    pub fn open(path: impl AsRef<Path>) -> Result<Self, ImportError> {
        let path = path.as_ref();
        let arrays = whole_rays(path).map_err(|fault| fault.in_file(path))?;
        Self::join(
            arrays
                .into_iter()
                .map(|(first, array)| Source { path: path.to_owned(), array, first })
                .collect(),
        )
    }

    /// Opens a file of origins and one of directions, each of shape (..., 3). They broadcast as in numpy.
    pub fn open_apart(
        origins: impl AsRef<Path>,
        directions: impl AsRef<Path>,
    ) -> Result<Self, ImportError> {
        let source = |path: &Path, wanted: Wanted| {
            let array =
                open(path, wanted).and_then(vectors).map_err(|fault| fault.in_file(path))?;
            Ok(Source { path: path.to_owned(), array, first: wanted.places().start })
        };
        Self::join(vec![
            source(origins.as_ref(), Wanted::Origins)?,
            source(directions.as_ref(), Wanted::Directions)?,
        ])
    }

    fn join(sources: Vec<Source>) -> Result<Self, ImportError> {
        let mut shape = Vec::new();
        for Source { path, array, .. } in &sources {
            let own = array.rows().1;
            let clash = || {
                Fault::malformed(format_args!(
                    "the leading shapes {shape:?} and {own:?} do not broadcast"
                ))
            };
            shape = joint_shape(&shape, own).ok_or_else(|| clash().in_file(path))?;
            if shape.iter().fold(1, |count: u64, &size| count.saturating_mul(size.max(1)))
                > MAX_FILE_RAYS
            {
                return Err(Fault::malformed(format_args!(
                    "the shape {shape:?} has more rays than the limit of {MAX_FILE_RAYS}"
                ))
                .in_file(path));
            }
        }
        let broadcast = |source: Source| match source.array.broadcast(&shape) {
            Ok(array) => Ok(Source { array, ..source }),
            Err(fault) => Err(fault.in_file(&source.path)),
        };
        let sources = sources.into_iter().map(broadcast).collect::<Result<_, _>>()?;
        Ok(Self { sources, remaining: shape.iter().product(), shape })
    }

    /// The shape of the array of rays. It is empty if the file is a single ray.
    pub fn shape(&self) -> &[u64] {
        &self.shape
    }

    /// How many rays the file holds, read or not.
    pub fn len(&self) -> u64 {
        self.shape.iter().product()
    }

    /// Whether the file holds no rays.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// The next `max` rays in C order: fewer near the end, and then none. `origin` is subtracted
    /// from their origins before these are rounded to `f32`.
    pub fn read(&mut self, max: usize, origin: DVec3) -> Result<Vec<Ray>, ImportError> {
        let mut rays = Vec::new();
        self.read_into(max, &mut rays)?;
        Ok(rays.into_iter().map(|ray| Ray::rounded(ray, origin)).collect())
    }

    /// Replaces `rays` with the next `max`, unrounded, as a [`Raycaster`](crate::batch::Raycaster) takes them.
    pub fn read_into(&mut self, max: usize, rays: &mut Vec<[f64; 8]>) -> Result<(), ImportError> {
        let count = self.remaining.min(max as u64) as usize;
        let mut numbers = Vec::new();
        rays.resize(count, [0.0; 8]);
        for piece in rays.chunks_mut(PIECE_RAYS) {
            piece.fill([0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, f64::INFINITY]);
            for Source { path, array, first } in &mut self.sources {
                let width = array.rows().0 as usize;
                array
                    .read(piece.len() * width, &mut numbers)
                    .map_err(|fault| fault.in_file(path))?;
                for (ray, row) in piece.iter_mut().zip(numbers.chunks_exact(width)) {
                    ray[*first..].iter_mut().zip(row).for_each(|(to, from)| *to = *from);
                }
            }
        }
        self.remaining -= count as u64;
        Ok(())
    }
}

impl std::fmt::Debug for RayReader {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("RayReader")
            .field("shape", &self.shape)
            .field("remaining", &self.remaining)
            .finish_non_exhaustive()
    }
}

/// The array in a file. Of several, it is the one that is named as such.
pub(super) fn open(path: &Path, wanted: Wanted) -> Result<Array, Fault> {
    match file::extension(path).as_str() {
        "csv" | "tsv" | "txt" => csv::read(&file::read(path)?, wanted),
        "npz" => {
            let mut npz = Npz::open(file::open(path)?.0)?;
            let is_unnamed = npz.names.len() == 1
                && (matches!(wanted, Wanted::Rays | Wanted::Points)
                    || [ORIGIN, DIRECTION].iter().all(|names| find(&npz, names).is_none()));
            let index = find(&npz, wanted.names()).or(is_unnamed.then_some(0));
            let advice = match wanted {
                Wanted::Points => "name one of them \"points\"",
                _ => "name them \"origins\" and \"directions\", or one of them \"rays\"",
            };
            let unknown =
                || Fault::malformed(format_args!("it holds the arrays {:?}: {advice}", npz.names));
            npz.array(index.ok_or_else(unknown)?)
        }
        _ => npy::open(file::open(path)?.0),
    }
}

fn find(npz: &Npz, names: &[&str]) -> Option<usize> {
    names
        .iter()
        .find_map(|wanted| npz.names.iter().position(|name| columns::plain(name) == *wanted))
}

/// The arrays of a file, each with the place in a ray of its first number.
fn whole_rays(path: &Path) -> Result<Vec<(usize, Array)>, Fault> {
    let mut npz =
        (file::extension(path) == "npz").then(|| Npz::open(file::open(path)?.0)).transpose()?;
    let apart = npz
        .as_ref()
        .filter(|npz| find(npz, Wanted::Rays.names()).is_none())
        .and_then(|npz| find(npz, ORIGIN).zip(find(npz, DIRECTION)));
    let mut arrays = match npz.as_mut().zip(apart) {
        Some((npz, (origins, directions))) => {
            vec![(0, vectors(npz.array(origins)?)?), (3, vectors(npz.array(directions)?)?)]
        }
        None => vec![(0, rows_of_rays(open(path, Wanted::Rays)?)?)],
    };
    for (first, names) in [(6, T_MIN), (7, T_MAX)] {
        if let Some((index, npz)) = npz.as_mut().and_then(|npz| Some((find(npz, names)?, npz))) {
            let mut array = npz.array(index)?;
            // Origins of shape (N, 3) go with ends of shape (N) or (N, 1).
            if array.shape.len()
                != arrays[0].1.shape.len().max(arrays[arrays.len() - 1].1.shape.len())
                || array.rows().0 != 1
            {
                array.shape.push(1);
            }
            arrays.push((first, array));
        }
    }
    Ok(arrays)
}

fn rows_of_rays(mut array: Array) -> Result<Array, Fault> {
    match array.shape[..] {
        [.., 6 | 8] => {}
        [ref leading @ .., 2, 3] => array.shape = [leading, &[6]].concat(),
        _ => {
            let (shape, needed) = (&array.shape, "a last axis of 6 or 8, or last axes of 2 and 3");
            return Err(Fault::malformed(format_args!(
                "the shape is {shape:?}, but rays need {needed}"
            )));
        }
    }
    Ok(array)
}

pub(super) fn vectors(array: Array) -> Result<Array, Fault> {
    match array.rows().0 {
        3 => Ok(array),
        _ => Err(Fault::malformed(format_args!(
            "the shape is {:?}, but points and directions need a last axis of 3",
            array.shape
        ))),
    }
}

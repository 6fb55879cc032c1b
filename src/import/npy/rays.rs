//! Reads rays from an array of floats.

use std::fs::File;
use std::io::{BufReader, Read, Seek, SeekFrom};
use std::path::{Path, PathBuf};

use glam::DVec3;
use npyz::{DType, Endianness, NpyHeader, Order, TypeChar};

use super::fortran::Transposer;
use crate::Ray;
use crate::import::error::{Fault, ImportError, check_present};
use crate::import::file;

/// numpy's own reader stops at about this length too.
const MAX_HEADER_BYTES: u64 = 10_000;

/// Raw data is converted in pieces that stay in the cache.
const PIECE_RAYS: usize = 4096;

/// Appends the rays in some bytes, given the number of columns and the origin.
type Convert = fn(&[u8], usize, DVec3, &mut Vec<Ray>);

#[derive(Debug)]
enum Data {
    C(File),
    Fortran(Transposer<BufReader<File>>),
}

/// Reads a `.npy` array of shape (..., 6), origin then direction, or (..., 8), with `t_min` and
/// `t_max` after them. It may hold `f32` or `f64` in either byte order, in C or Fortran order.
#[derive(Debug)]
pub struct RayReader {
    path: PathBuf,
    data: Data,
    shape: Vec<u64>,
    columns: usize,
    float_bytes: usize,
    convert: Convert,
    remaining: u64,
}

impl RayReader {
    /// Opens a file, and refuses it if it is truncated or of another type or shape.
    pub fn open(path: impl AsRef<Path>) -> Result<Self, ImportError> {
        let path = path.as_ref();
        Self::start(path).map_err(|fault| fault.in_file(path))
    }

    fn start(path: &Path) -> Result<Self, Fault> {
        let (mut file, size) = file::open(path)?;
        let header = read_header(&mut file)?;
        let (float_bytes, convert) = converter(&header.dtype())?;
        let Some((&columns @ (6 | 8), shape)) = header.shape().split_last() else {
            let shape = header.shape();
            let message = format!("the shape is {shape:?}, but rays need a last axis of 6 or 8");
            return Err(Fault::malformed(message));
        };
        let held = size.saturating_sub(file.stream_position()?);
        check_present(header.len().saturating_mul(float_bytes as u64), held, "bytes of rays")?;
        let data = match header.order() {
            Order::C => Data::C(file),
            // A page: a larger buffer would read far more than is used when runs are short.
            Order::Fortran => Data::Fortran(Transposer::new(
                BufReader::with_capacity(4096, file),
                header.shape(),
                float_bytes,
            )),
        };
        Ok(Self {
            path: path.to_owned(),
            data,
            shape: shape.to_vec(),
            columns: columns as usize,
            float_bytes,
            convert,
            remaining: header.len() / columns,
        })
    }

    /// The array's shape without its last axis. It is empty if the file is a single ray.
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
        let count = self.remaining.min(max as u64) as usize;
        let mut rays = Vec::with_capacity(count);
        let mut bytes = Vec::new();
        while rays.len() < count {
            bytes.resize(PIECE_RAYS.min(count - rays.len()) * self.columns * self.float_bytes, 0);
            let read = match &mut self.data {
                Data::C(file) => file.read_exact(&mut bytes),
                Data::Fortran(transposer) => transposer.read_exact(&mut bytes),
            };
            read.map_err(|error| Fault::from(error).in_file(&self.path))?;
            (self.convert)(&bytes, self.columns, origin, &mut rays);
        }
        self.remaining -= count as u64;
        Ok(rays)
    }
}

/// Leaves the file at its data. `npyz` trusts a header's length, nesting and sizes, so those are
/// looked at first.
fn read_header(file: &mut File) -> Result<NpyHeader, Fault> {
    let mut start = Vec::new();
    file.take(MAX_HEADER_BYTES).read_to_end(&mut start)?;
    let (offset, length) = match start.strip_prefix(b"\x93NUMPY") {
        Some(&[1, _, a, b, ..]) => (10, u32::from_le_bytes([a, b, 0, 0])),
        Some(&[_, _, a, b, c, d, ..]) => (12, u32::from_le_bytes([a, b, c, d])),
        _ => return Err(Fault::malformed("not a .npy file: write it with numpy.save")),
    };
    let end = offset + u64::from(length);
    check_present(end, start.len() as u64, "bytes").map_err(|fault| fault.at("header"))?;
    let text = file::text(&start[offset as usize..end as usize]);
    if text.matches(['{', '[', '(']).count() > 2 {
        return Err(Fault::malformed("the array is structured, but rays are plain f32 or f64"));
    }
    let mut numbers = text.split(|c: char| !c.is_ascii_digit()).filter_map(|n| n.parse().ok());
    if numbers.try_fold(1u64, |product, number: u64| product.checked_mul(number.max(1))).is_none() {
        return Err(Fault::malformed("truncated: the shape claims more than a file can hold"));
    }
    file.seek(SeekFrom::Start(end))?;
    NpyHeader::from_reader(start.as_slice()).map_err(|error| Fault::malformed(error).at("header"))
}

/// The size of one float, and how to make rays of such floats.
fn converter(dtype: &DType) -> Result<(usize, Convert), Fault> {
    let float = match dtype {
        DType::Plain(kind) if kind.type_char() == TypeChar::Float => {
            Some((kind.size_field(), kind.endianness()))
        }
        _ => None,
    };
    Ok(match float {
        Some((4, Endianness::Big)) => (4, |b, c, o, r| convert(b, c, o, r, f32::from_be_bytes)),
        Some((4, _)) => (4, |b, c, o, r| convert(b, c, o, r, f32::from_le_bytes)),
        Some((8, Endianness::Big)) => (8, |b, c, o, r| convert(b, c, o, r, f64::from_be_bytes)),
        Some((8, _)) => (8, |b, c, o, r| convert(b, c, o, r, f64::from_le_bytes)),
        _ => {
            let message = format!("the dtype is {}, but rays are f32 or f64", dtype.descr());
            return Err(Fault::malformed(message));
        }
    })
}

fn convert<const N: usize, F: Into<f64>>(
    bytes: &[u8],
    columns: usize,
    origin: DVec3,
    rays: &mut Vec<Ray>,
    decode: impl Fn([u8; N]) -> F,
) {
    rays.extend(bytes.as_chunks::<N>().0.chunks_exact(columns).map(|row| {
        let at = |column: usize| decode(row[column]).into();
        let [t_min, t_max] = if columns == 8 { [at(6), at(7)] } else { [0.0, f64::INFINITY] };
        Ray::rounded([at(0), at(1), at(2), at(3), at(4), at(5), t_min, t_max], origin)
    }));
}

//! Opens a `.npy` array of any integers or floats. `npyz` reads the header, and the data moves in bulk.

use std::fs::File;
use std::io::{BufReader, Read, Seek, SeekFrom};

use half::f16;
use npyz::{DType, Endianness, NpyHeader, Order, TypeChar};

use super::array::{Array, Decode};
use super::fortran::Transposer;
use crate::import::error::{Fault, check_present};
use crate::import::file;

/// numpy's own reader stops at about this length too.
const MAX_HEADER_BYTES: u64 = 10_000;

/// `file` stands at its start.
pub(super) fn open(mut file: File) -> Result<Array, Fault> {
    let header = read_header(&mut file)?;
    let (element_bytes, decode) = decoder(&header.dtype())?;
    let held = file.metadata()?.len().saturating_sub(file.stream_position()?);
    check_present(header.len().saturating_mul(element_bytes as u64), held, "bytes of numbers")?;
    let source: Box<dyn Read + Send + Sync> = match header.order() {
        // A page: a larger buffer would read far more than is used when runs are short.
        Order::Fortran if header.shape().len() > 1 => Box::new(Transposer::new(
            BufReader::with_capacity(4096, file),
            header.shape(),
            element_bytes,
        )),
        _ => Box::new(file),
    };
    Ok(Array::streamed(header.shape().to_vec(), source, element_bytes, decode))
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
        return Err(Fault::malformed("the array is structured, but plain numbers are needed"));
    }
    let mut numbers = text.split(|c: char| !c.is_ascii_digit()).filter_map(|n| n.parse().ok());
    if numbers.try_fold(1u64, |product, number: u64| product.checked_mul(number.max(1))).is_none() {
        return Err(Fault::malformed("truncated: the shape claims more than a file can hold"));
    }
    file.seek(SeekFrom::Start(end))?;
    NpyHeader::from_reader(start.as_slice()).map_err(|error| Fault::malformed(error).at("header"))
}

/// The size of one number, and how to read such numbers.
fn decoder(dtype: &DType) -> Result<(usize, Decode), Fault> {
    let refused = || {
        Fault::malformed(format!(
            "the dtype is {}, but integers or floats of up to 64 bits are needed",
            dtype.descr()
        ))
    };
    let DType::Plain(kind) = dtype else { return Err(refused()) };
    macro_rules! of {
        ($type:ty, $widen:expr) => {
            match kind.endianness() {
                Endianness::Big => |bytes, out| {
                    out.extend(
                        bytes.as_chunks().0.iter().copied().map(<$type>::from_be_bytes).map($widen),
                    )
                },
                _ => |bytes, out| {
                    out.extend(
                        bytes.as_chunks().0.iter().copied().map(<$type>::from_le_bytes).map($widen),
                    )
                },
            }
        };
    }
    let decode: Decode = match (kind.type_char(), kind.size_field()) {
        (TypeChar::Float, 2) => of!(f16, f64::from),
        (TypeChar::Float, 4) => of!(f32, f64::from),
        (TypeChar::Float, 8) => of!(f64, f64::from),
        (TypeChar::Int, 1) => of!(i8, f64::from),
        (TypeChar::Int, 2) => of!(i16, f64::from),
        (TypeChar::Int, 4) => of!(i32, f64::from),
        (TypeChar::Int, 8) => of!(i64, |n| n as f64),
        (TypeChar::Uint, 1) => of!(u8, f64::from),
        (TypeChar::Uint, 2) => of!(u16, f64::from),
        (TypeChar::Uint, 4) => of!(u32, f64::from),
        (TypeChar::Uint, 8) => of!(u64, |n| n as f64),
        _ => return Err(refused()),
    };
    Ok((kind.size_field() as usize, decode))
}

//! Rays as `_rays.py` hands them over.

use numpy::{Element, PyReadonlyArrayDyn, PyReadwriteArrayDyn};
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use xrq::batch::Rays;
use xrq::glam::DAffine3;
use xrq::{RayFlags, TraceOptions};

/// Two contiguous arrays of one type.
pub enum Numbers<'py> {
    Single([PyReadonlyArrayDyn<'py, f32>; 2]),
    Double([PyReadonlyArrayDyn<'py, f64>; 2]),
}

impl<'py> FromPyObject<'_, 'py> for Numbers<'py> {
    type Error = PyErr;

    fn extract(pair: Borrowed<'_, 'py, PyAny>) -> PyResult<Self> {
        let (first, second): (Bound<'py, PyAny>, Bound<'py, PyAny>) = pair.extract()?;
        Ok(match first.extract() {
            Ok(first) => Self::Single([first, second.extract()?]),
            Err(_) => Self::Double([first.extract()?, second.extract()?]),
        })
    }
}

/// The fields of `_rays.Source`.
#[derive(FromPyObject)]
pub struct Source<'py>(String, Numbers<'py>, Option<(f64, f64)>);

impl Source<'_> {
    pub fn rays(&self) -> PyResult<Rays<'_>> {
        let Self(form, numbers, interval) = self;
        let rays = match numbers {
            Numbers::Single([first, second]) => {
                of_form(form, first.as_slice()?, second.as_slice()?)
            }
            Numbers::Double([first, second]) => {
                of_form(form, first.as_slice()?, second.as_slice()?)
            }
        };
        let rays = rays.ok_or_else(|| {
            PyValueError::new_err(format!("these are no rays of the form {form:?}"))
        })?;
        Ok(if let &Some((t_min, t_max)) = interval { rays.within(t_min, t_max) } else { rays })
    }
}

fn of_form<'a, F: Into<f64> + Copy + Sync>(
    form: &str,
    first: &'a [F],
    second: &'a [F],
) -> Option<Rays<'a>> {
    let (origins, directions) = (first.as_chunks::<3>().0, second.as_chunks::<3>().0);
    let pose = || Some(affine(&first.first_chunk::<16>()?.map(Into::into)));
    let size = |width: F, height: F| [width, height].map(|side| side.into() as usize);
    Some(match (form, second) {
        ("six", _) => first.as_chunks::<6>().0.into(),
        ("eight", _) => first.as_chunks::<8>().0.into(),
        ("fans", _) => Rays::fans(origins, directions),
        ("pairs", _) => Rays::from_fn(origins.len().min(directions.len()), |index| {
            let ([x, y, z], [dx, dy, dz]) = (origins[index], directions[index]);
            [x, y, z, dx, dy, dz]
        }),
        ("pinhole", &[fov, width, height]) => {
            Rays::pinhole(pose()?, fov.into(), size(width, height))
        }
        ("orthographic", &[span, width, height]) => {
            Rays::orthographic(pose()?, span.into(), size(width, height))
        }
        ("lidar", &[azimuths, ref elevations @ ..]) => Rays::lidar(
            pose()?,
            &Vec::from_iter(elevations.iter().map(|&angle| angle.into())),
            azimuths.into() as usize,
        ),
        _ => return None,
    })
}

/// From the rows of a matrix.
pub fn affine(rows: &[f64; 16]) -> DAffine3 {
    DAffine3::from_mat4(xrq::glam::DMat4::from_cols_array(rows).transpose())
}

pub fn options(flags: u32) -> TraceOptions {
    RayFlags::from_bits_retain(flags).into()
}

/// An array that is to be filled, if it is wanted.
pub type Wanted<'py, T> = Option<PyReadwriteArrayDyn<'py, T>>;

pub fn room<'a, T: Element>(array: &'a mut Wanted<'_, T>) -> PyResult<&'a mut [T]> {
    Ok(array.as_mut().map(PyReadwriteArrayDyn::as_slice_mut).transpose()?.unwrap_or_default())
}

/// Fills `out` with eight numbers for each ray.
#[pyfunction]
pub fn list_rays(source: Source<'_>, mut out: PyReadwriteArrayDyn<'_, f64>) -> PyResult<()> {
    source.rays()?.read(0, out.as_slice_mut()?.as_chunks_mut().0);
    Ok(())
}

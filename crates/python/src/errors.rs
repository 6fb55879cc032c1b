//! The library's errors and warnings as Python's.

use std::ffi::CString;

use pyo3::exceptions::{PyMemoryError, PyRuntimeError, PyUserWarning, PyValueError};
use pyo3::prelude::*;
use xrq::FileError;
use xrq::batch::{RaycastError, Warning};
use xrq::import::{Cause, ImportError};
use xrq::model::ModelError;

pyo3::create_exception!(
    xrq,
    XrqWarning,
    PyUserWarning,
    "Something was skipped, cannot be hit, or ran elsewhere than was asked."
);

pub fn exception(error: RaycastError) -> PyErr {
    let message = error.to_string();
    match error {
        RaycastError::Import(ImportError { cause: Cause::Io(cause), .. })
        | RaycastError::File(FileError::Io { cause, .. })
        | RaycastError::Model(ModelError::File(FileError::Io { cause, .. })) => {
            std::io::Error::new(cause.kind(), message).into()
        }
        RaycastError::Memory { .. } => PyMemoryError::new_err(message),
        RaycastError::Trace(_) => PyRuntimeError::new_err(message),
        _ => PyValueError::new_err(message),
    }
}

/// Each is blamed on the line that called the package.
pub fn warn(py: Python<'_>, warnings: Vec<Warning>) -> PyResult<()> {
    warnings.into_iter().try_for_each(|warning| {
        PyErr::warn(
            py,
            &py.get_type::<XrqWarning>(),
            &CString::new(warning.to_string().replace('\0', ""))?,
            2,
        )
    })
}

//! `xrq._native`: `batch::Raycaster` for the package's Python, which checks and shapes the arrays.

#![forbid(unsafe_code)]

mod errors;
mod points;
mod rays;
mod scene;
mod work;

#[pyo3::pymodule]
mod _native {
    #[pymodule_export]
    use crate::errors::XrqWarning;
    #[pymodule_export]
    use crate::rays::list_rays;
    #[pymodule_export]
    use crate::scene::Raycaster;
}

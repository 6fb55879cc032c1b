//! Points as `_points.py` hands them over.

use pyo3::prelude::*;
use xrq::batch::Points;

use crate::rays::Numbers;

/// The fields of `_points.Source`: the points or, with the counts of a grid, its two corners.
#[derive(FromPyObject)]
pub struct PointSource<'py>(Numbers<'py>, Option<[usize; 3]>);

impl PointSource<'_> {
    pub fn points(&self) -> PyResult<Points<'_>> {
        Ok(match self {
            Self(Numbers::Double([low, high]), Some(counts)) => {
                let [low, high] =
                    [low.as_slice()?, high.as_slice()?].map(xrq::glam::DVec3::from_slice);
                Points::grid(low, high, *counts)
            }
            Self(Numbers::Double([points, _]), _) => points.as_slice()?.as_chunks::<3>().0.into(),
            Self(Numbers::Single([points, _]), _) => points.as_slice()?.as_chunks::<3>().0.into(),
        })
    }
}

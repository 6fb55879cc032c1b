//! A raycaster's calls for points, where their answers go, and their work on the CPU.

use std::ops::Range;

use glam::{DVec3, Vec3};

use super::job::{Shape, Tally, front};
use super::{Points, RaycastError, Raycaster, Warning};
use crate::cpu::Tracer;
use crate::{ClosestPoint, PointOptions};

/// A point takes about as long as this many rays.
const RAYS_FOR_A_POINT: usize = 8;

/// Waking a thread takes about as long as answering this many points.
const FEWEST_FOR_A_THREAD: usize = 32;

/// An array for each field of the closest points. One that is left empty is not wanted. Each of the others has an
/// item for each point. A GPU sends back least if only the distance is wanted.
#[derive(Debug, Default)]
pub struct PointArrays<'a> {
    /// As [`ClosestPoint::distance`]: infinite if nothing is in reach, and NaN for an invalid point.
    pub distance: &'a mut [f32],
    /// The closest point; NaN if there is none.
    pub position: &'a mut [[f64; 3]],
    /// The unit normal of its triangle's front; zero if there is none.
    pub normal: &'a mut [[f32; 3]],
    /// The weights of the triangle's second and third vertices.
    pub uv: &'a mut [[f32; 2]],
    /// As [`ClosestPoint::instance`].
    pub instance: &'a mut [u32],
    /// As [`ClosestPoint::geometry`].
    pub geometry: &'a mut [u32],
    /// As [`ClosestPoint::primitive`].
    pub primitive: &'a mut [u32],
    /// A [`HitStatus`](crate::HitStatus) as a number.
    pub status: &'a mut [u8],
}

impl PointArrays<'_> {
    fn lengths(&self) -> [(&'static str, usize); 8] {
        [
            ("distance", self.distance.len()),
            ("position", self.position.len()),
            ("normal", self.normal.len()),
            ("uv", self.uv.len()),
            ("instance", self.instance.len()),
            ("geometry", self.geometry.len()),
            ("primitive", self.primitive.len()),
            ("status", self.status.len()),
        ]
    }

    /// Takes what is wanted of `found`, whose positions are measured from `origin`.
    pub(super) fn fill(self, found: &[ClosestPoint], origin: DVec3) {
        fn each<T>(to: &mut [T], found: &[ClosestPoint], field: impl Fn(&ClosestPoint) -> T) {
            to.iter_mut().zip(found).for_each(|(to, found)| *to = field(found));
        }
        each(self.distance, found, |found| found.distance);
        each(self.position, found, |found| {
            if found.is_found() { origin + found.position.as_dvec3() } else { DVec3::NAN }.into()
        });
        each(self.normal, found, |found| found.normal.into());
        each(self.uv, found, |found| found.uv.into());
        each(self.instance, found, |found| found.instance);
        each(self.geometry, found, |found| found.geometry);
        each(self.primitive, found, |found| found.primitive);
        each(self.status, found, |found| found.status as u8);
    }
}

/// The answers to some points in a row.
pub(super) enum PointOutput<'a> {
    Closest(PointArrays<'a>),
    Inside(&'a mut [bool]),
}

impl PointOutput<'_> {
    pub fn shape(&self) -> Shape<'static> {
        match self {
            Self::Inside(_) => Shape::Bits,
            Self::Closest(arrays)
                if arrays.lengths()[1..].iter().all(|&(_, length)| length == 0) =>
            {
                Shape::Words(1)
            }
            Self::Closest(_) => Shape::Words(size_of::<ClosestPoint>() / 4),
        }
    }

    /// Splits off the part for its first `points`.
    pub fn take(&mut self, points: usize) -> Self {
        match self {
            Self::Inside(inside) => Self::Inside(front(inside, points)),
            Self::Closest(all) => Self::Closest(PointArrays {
                distance: front(&mut all.distance, points),
                position: front(&mut all.position, points),
                normal: front(&mut all.normal, points),
                uv: front(&mut all.uv, points),
                instance: front(&mut all.instance, points),
                geometry: front(&mut all.geometry, points),
                primitive: front(&mut all.primitive, points),
                status: front(&mut all.status, points),
            }),
        }
    }
}

/// All that either engine needs to know of a call.
#[derive(Clone, Copy)]
pub(super) struct Measure<'a> {
    pub points: &'a Points<'a>,
    pub origin: DVec3,
    pub options: PointOptions,
}

impl Raycaster {
    /// Finds the point on a triangle that is nearest to each of `points`. With [`PointOptions::is_signed`], the
    /// distance is negative inside, even where nothing is in reach.
    pub fn closest_points<'a>(
        &mut self,
        points: impl Into<Points<'a>>,
        options: &PointOptions,
        found: PointArrays<'_>,
    ) -> Result<(), RaycastError> {
        let points = &points.into();
        if options.radius.is_nan() || options.radius < 0.0 {
            return Err(RaycastError::Radius { radius: options.radius });
        }
        let mut wanted = found.lengths().into_iter().filter(|&(_, length)| length > 0);
        wanted.try_for_each(|(array, length)| {
            RaycastError::check_length(array, length, points.len())
        })?;
        self.measure(points, *options, PointOutput::Closest(found))
    }

    /// Says of each point whether it lies inside the scene's closed meshes. An invalid one does not.
    pub fn contains<'a>(
        &mut self,
        points: impl Into<Points<'a>>,
        inside: &mut [bool],
    ) -> Result<(), RaycastError> {
        let points = &points.into();
        RaycastError::check_length("inside", inside.len(), points.len())?;
        self.measure(points, PointOptions::default(), PointOutput::Inside(inside))
    }

    fn measure(
        &mut self,
        points: &Points<'_>,
        options: PointOptions,
        mut output: PointOutput<'_>,
    ) -> Result<(), RaycastError> {
        if points.is_empty() {
            return Ok(());
        }
        let (measure, mut job) =
            (Measure { points, origin: self.origin(), options }, self.job(points.len()));
        match self
            .device
            .as_mut()
            .filter(|device| device.is_worth(points.len().saturating_mul(RAYS_FOR_A_POINT)))
        {
            Some(device) => {
                let warnings =
                    device.measure((&mut self.scene, self.tlas), measure, output, &mut job)?;
                warnings.into_iter().for_each(|warning| self.warn(warning));
            }
            None => {
                let tracer = self.cpu_tracer();
                let answer = |scratch: &mut Scratch, range, part| {
                    scratch.answer(tracer, measure, range, part)
                };
                job.on_cpu(FEWEST_FOR_A_THREAD, |count| output.take(count), answer)?;
            }
        }
        if job.tally.invalid > 0 {
            self.warn(Warning::InvalidPoints { points: job.tally.invalid });
        }
        if job.tally.cut_short > 0 {
            self.warn(Warning::CutShort { rays: job.tally.cut_short });
        }
        Ok(())
    }
}

/// What a thread keeps from one piece of a batch to the next.
#[derive(Default)]
struct Scratch {
    points: Vec<Vec3>,
    found: Vec<ClosestPoint>,
}

impl Scratch {
    fn answer(
        &mut self,
        tracer: Tracer<'_>,
        measure: Measure<'_>,
        range: Range<usize>,
        part: PointOutput<'_>,
    ) -> Tally {
        let (Self { points, found }, first) = (self, range.start);
        points.clear();
        points.extend(measure.points.local(range, measure.origin));
        match part {
            PointOutput::Closest(arrays) => {
                found.resize(points.len(), ClosestPoint::NONE);
                tracer.closest_points(points, measure.options, found);
                arrays.fill(found, measure.origin);
                Tally::of(first, found.iter().map(|found| found.status))
            }
            PointOutput::Inside(inside) => {
                let statuses = inside.iter_mut().zip(&*points).map(|(is_inside, &point)| {
                    let status;
                    (*is_inside, status) = tracer.side(point, measure.options.mask);
                    status
                });
                Tally::of(first, statuses)
            }
        }
    }
}

//! The forms in which a raycaster takes points.

use std::sync::Arc;

use glam::DVec3;

/// Many points, in the coordinates of the scene's file or arrays. A slice of `[f32; 3]` or `[f64; 3]` becomes one by itself.
#[derive(Clone)]
pub struct Points<'a> {
    count: usize,
    read: Arc<Read<'a>>,
}

/// Fills a slice with the points from the given one on.
type Read<'a> = dyn Fn(usize, &mut [DVec3]) + Send + Sync + 'a;

impl<'a> Points<'a> {
    /// `count` points, each made from its index. `point` may be called on any thread.
    pub fn from_fn(count: usize, point: impl Fn(usize) -> DVec3 + Send + Sync + 'a) -> Self {
        let read = move |first: usize, points: &mut [DVec3]| {
            points.iter_mut().zip(first..).for_each(|(to, index)| *to = point(index));
        };
        Self { count, read: Arc::new(read) }
    }

    /// So many evenly spaced points along x, y and z, from `low` to `high` inclusive. z changes fastest.
    /// An axis with one point has it at `low`.
    pub fn grid(low: DVec3, high: DVec3, [nx, ny, nz]: [usize; 3]) -> Self {
        let as_vector = |counts: [usize; 3]| DVec3::from(counts.map(|count| count as f64));
        let steps = (as_vector([nx, ny, nz]) - 1.0).max(DVec3::ONE);
        Self::from_fn(nx.saturating_mul(ny).saturating_mul(nz), move |index| {
            let shares = as_vector([index / nz / ny, index / nz % ny, index % nz]) / steps;
            low * (1.0 - shares) + high * shares
        })
    }

    /// How many points there are.
    pub fn len(&self) -> usize {
        self.count
    }

    /// Whether there are none.
    pub fn is_empty(&self) -> bool {
        self.count == 0
    }

    /// Some of them, less `origin` and then rounded.
    pub(super) fn local(
        &self,
        range: std::ops::Range<usize>,
        origin: DVec3,
    ) -> impl Iterator<Item = glam::Vec3> {
        let mut points = vec![DVec3::ZERO; range.len()];
        (self.read)(range.start, &mut points);
        points.into_iter().map(move |point| (point - origin).as_vec3())
    }
}

impl<'a, F: Into<f64> + Copy + Sync> From<&'a [[F; 3]]> for Points<'a> {
    fn from(points: &'a [[F; 3]]) -> Self {
        Self::from_fn(points.len(), |index| points[index].map(Into::into).into())
    }
}

impl<'a, F: Into<f64> + Copy + Sync, const N: usize> From<&'a [[F; 3]; N]> for Points<'a> {
    fn from(points: &'a [[F; 3]; N]) -> Self {
        points[..].into()
    }
}

impl<'a, F: Into<f64> + Copy + Sync> From<&'a Vec<[F; 3]>> for Points<'a> {
    fn from(points: &'a Vec<[F; 3]>) -> Self {
        points[..].into()
    }
}

impl<'a> From<&Points<'a>> for Points<'a> {
    fn from(points: &Points<'a>) -> Self {
        points.clone()
    }
}

impl std::fmt::Debug for Points<'_> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Points").field("len", &self.count).finish_non_exhaustive()
    }
}

//! The forms in which a raycaster takes rays.

use std::sync::Arc;

use crate::Ray;

/// A ray in the coordinates of the scene's file or arrays.
///
/// It is a [`Ray`], or an array of `f32` or `f64`: an origin and a direction, and perhaps `t_min` and
/// `t_max` after them. Use `f64` where coordinates are large, as in a survey.
pub trait WorldRay: Copy + Sync {
    /// Whether it has ends of its own. Otherwise it runs from zero to infinity.
    const HAS_INTERVAL: bool = true;

    /// Its origin, direction, `t_min` and `t_max`.
    fn numbers(self) -> [f64; 8];
}

impl WorldRay for Ray {
    #[inline]
    fn numbers(self) -> [f64; 8] {
        let Self { origin: o, t_min, direction: d, t_max } = self;
        [o.x, o.y, o.z, d.x, d.y, d.z, t_min, t_max].map(f64::from)
    }
}

impl<F: Into<f64> + Copy + Sync> WorldRay for [F; 8] {
    #[inline]
    fn numbers(self) -> [f64; 8] {
        self.map(Into::into)
    }
}

impl<F: Into<f64> + Copy + Sync> WorldRay for [F; 6] {
    const HAS_INTERVAL: bool = false;

    #[inline]
    fn numbers(self) -> [f64; 8] {
        let [x, y, z, dx, dy, dz] = self.map(Into::into);
        [x, y, z, dx, dy, dz, 0.0, f64::INFINITY]
    }
}

/// Many rays, in the coordinates of the scene's file or arrays.
///
/// A slice of any [`WorldRay`] becomes one by itself. The other forms say what the rays have in common,
/// which then need not be sent to a GPU.
#[derive(Clone)]
pub struct Rays<'a> {
    // They form a table. A ray is that of its row plus that of its column, whose direction is first
    // multiplied by the row's weight.
    pub(super) rows: usize,
    read: Arc<ReadRows<'a>>,
    /// Whether the rows differ in their origins, their directions and their intervals.
    pub(super) varying: [bool; 3],
    interval: Option<[f64; 2]>,
    /// None if each row is one ray.
    pub(super) columns: Option<Arc<[[f64; 6]]>>,
    /// None if all are 1.
    pub(super) weights: Option<Arc<[f64]>>,
}

/// Fills a slice with the rows from the given one on.
type ReadRows<'a> = dyn Fn(usize, &mut [[f64; 8]]) + Send + Sync + 'a;

impl<'a> Rays<'a> {
    /// `count` rays, each made from its index. `ray` may be called more than once for an index, on any thread.
    pub fn from_fn<R: WorldRay>(count: usize, ray: impl Fn(usize) -> R + Send + Sync + 'a) -> Self {
        let read = move |first: usize, rows: &mut [[f64; 8]]| {
            rows.iter_mut().zip(first..).for_each(|(row, index)| *row = ray(index).numbers());
        };
        let varying = [true, true, R::HAS_INTERVAL];
        Self {
            rows: count,
            read: Arc::new(read),
            varying,
            interval: None,
            columns: None,
            weights: None,
        }
    }

    /// A ray from each of `origins` along each of `directions`: all those from the first origin, then
    /// all from the second, and so on. Either list may have a single item, which all the rays then share.
    pub fn fans<F: Into<f64> + Copy + Sync>(
        origins: &'a [[F; 3]],
        directions: &'a [[F; 3]],
    ) -> Self {
        let join = |[x, y, z]: [F; 3], [dx, dy, dz]: [F; 3]| [x, y, z, dx, dy, dz];
        match (origins, directions) {
            (&[_], _) => Self {
                varying: [false, true, false],
                ..Self::from_fn(directions.len(), move |index| join(origins[0], directions[index]))
            },
            (_, &[_]) => Self {
                varying: [true, false, false],
                ..Self::from_fn(origins.len(), move |index| join(origins[index], directions[0]))
            },
            _ => {
                let start = move |index: usize| {
                    let [x, y, z] = origins[index].map(Into::into);
                    [x, y, z, 0.0, 0.0, 0.0]
                };
                let columns = directions
                    .iter()
                    .map(|way| way.map(Into::into))
                    .map(|[x, y, z]| [0.0, 0.0, 0.0, x, y, z]);
                Self {
                    varying: [true, false, false],
                    columns: Some(columns.collect()),
                    ..Self::from_fn(origins.len(), start)
                }
            }
        }
    }

    /// The same rays, each with this interval in place of its own.
    #[must_use]
    pub fn within(mut self, t_min: f64, t_max: f64) -> Self {
        (self.interval, self.varying[2]) = (Some([t_min, t_max]), false);
        self
    }

    /// How many rays there are.
    pub fn len(&self) -> usize {
        self.rows.saturating_mul(self.columns.as_ref().map_or(1, |columns| columns.len()))
    }

    /// Whether there are none.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// Fills `rays` with the origin, direction, `t_min` and `t_max` of those from `first` on.
    ///
    /// # Panics
    /// If there are not that many.
    pub fn read(&self, first: usize, mut rays: &mut [[f64; 8]]) {
        assert!(first + rays.len() <= self.len(), "there are only {} rays", self.len());
        let Some(columns) = self.columns.as_ref().filter(|_| !rays.is_empty()) else {
            return self.read_rows(first, rays);
        };
        let (mut row, mut columns_left) =
            (first / columns.len(), &columns[first % columns.len()..]);
        while !rays.is_empty() {
            let (mut base, weight) = ([[0.0; 8]], self.weight(row));
            self.read_rows(row, &mut base);
            let run = rays.split_off_mut(..columns_left.len().min(rays.len())).unwrap_or_default();
            for (ray, column) in run.iter_mut().zip(columns_left) {
                *ray = base[0];
                (0..6).for_each(|i| ray[i] += if i < 3 { column[i] } else { weight * column[i] });
            }
            (row, columns_left) = (row + 1, columns);
        }
    }

    pub(super) fn read_rows(&self, first: usize, rows: &mut [[f64; 8]]) {
        (self.read)(first, rows);
        if let Some(interval) = self.interval {
            rows.iter_mut().for_each(|row| row[6..].copy_from_slice(&interval));
        }
    }

    pub(super) fn weight(&self, row: usize) -> f64 {
        self.weights.as_ref().map_or(1.0, |weights| weights[row])
    }

    pub(super) fn get(&self, index: usize) -> [f64; 8] {
        let mut ray = [[0.0; 8]];
        self.read(index, &mut ray);
        ray[0]
    }
}

impl<'a, R: WorldRay> From<&'a [R]> for Rays<'a> {
    fn from(rays: &'a [R]) -> Self {
        Self::from_fn(rays.len(), |index| rays[index])
    }
}

impl<'a, R: WorldRay, const N: usize> From<&'a [R; N]> for Rays<'a> {
    fn from(rays: &'a [R; N]) -> Self {
        rays[..].into()
    }
}

impl<'a, R: WorldRay> From<&'a Vec<R>> for Rays<'a> {
    fn from(rays: &'a Vec<R>) -> Self {
        rays[..].into()
    }
}

impl<'a> From<&Rays<'a>> for Rays<'a> {
    fn from(rays: &Rays<'a>) -> Self {
        rays.clone()
    }
}

impl std::fmt::Debug for Rays<'_> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Rays").field("len", &self.len()).finish_non_exhaustive()
    }
}

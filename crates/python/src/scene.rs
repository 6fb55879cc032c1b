//! A raycaster that Python's threads can share.

use std::path::PathBuf;
use std::sync::{Mutex, MutexGuard, PoisonError};

use numpy::{IntoPyArray, PyArray1, PyReadonlyArrayDyn, PyReadwriteArrayDyn};
use pyo3::exceptions::{PyIndexError, PyRuntimeError};
use pyo3::prelude::*;
use xrq::PointOptions;
use xrq::batch::{self, Contents, Engine, HitArrays, PointArrays, RaycastError, RaycasterOptions};
use xrq::glam::{DMat4, DVec3};
use xrq::import::ImportOptions;
use xrq::model::Model;

use crate::errors::{exception, warn};
use crate::points::PointSource;
use crate::rays::{Source, Wanted, affine, options, room};
use crate::work::{Watch, touch};

/// So few queries are answered on the caller's thread, since no other would be woken for them.
const FEW: usize = 8;

type Progress = Option<Py<PyAny>>;

/// The arrays of [`HitArrays`], in its order.
#[derive(FromPyObject)]
struct Fields<'py>(
    Wanted<'py, f32>,
    Wanted<'py, f32>,
    Wanted<'py, u32>,
    Wanted<'py, u32>,
    Wanted<'py, u32>,
    Wanted<'py, bool>,
    Wanted<'py, u8>,
    Wanted<'py, f32>,
    Wanted<'py, f64>,
);

/// The arrays of [`PointArrays`], in its order.
#[derive(FromPyObject)]
struct PointFields<'py>(
    Wanted<'py, f32>,
    Wanted<'py, f64>,
    Wanted<'py, f32>,
    Wanted<'py, f32>,
    Wanted<'py, u32>,
    Wanted<'py, u32>,
    Wanted<'py, u32>,
    Wanted<'py, u8>,
);

/// Where each ray's hits start, the words of the hits, and their positions.
type Lists<'py> =
    (Bound<'py, PyArray1<usize>>, Bound<'py, PyArray1<u32>>, Bound<'py, PyArray1<f64>>);

#[pyclass(frozen, module = "xrq._native")]
pub struct Raycaster {
    inner: Option<Mutex<batch::Raycaster>>,
    /// The process that opened its GPU, if it has one.
    gpu_owner: Option<u32>,
}

impl Raycaster {
    fn build(
        py: Python<'_>,
        on_gpu: Option<bool>,
        progress: Progress,
        contents: impl FnOnce() -> Result<Contents, RaycastError> + Send,
    ) -> PyResult<Self> {
        let (watch, engine) = (
            Watch::new(py, progress.as_ref())?,
            on_gpu.map_or(Engine::Auto, |is| if is { Engine::Software } else { Engine::Cpu }),
        );
        let mut inner = py.detach(|| {
            watch.run(|report| {
                let mut options = RaycasterOptions::default().with_engine(engine);
                options.progress = Some(&*report);
                batch::Raycaster::new(contents()?, &options)
            })
        })?;
        warn(py, inner.take_warnings())?;
        Ok(Self {
            gpu_owner: (inner.engine() != Engine::Cpu).then(std::process::id),
            inner: Some(Mutex::new(inner)),
        })
    }

    fn is_forked(&self) -> bool {
        self.gpu_owner.is_some_and(|owner| owner != std::process::id())
    }

    /// The interpreter must have been let go, or this may wait for a thread that waits for it.
    fn lock(&self) -> PyResult<MutexGuard<'_, batch::Raycaster>> {
        if Watch::is_calling_back() {
            return Err(PyRuntimeError::new_err(
                "a scene cannot be used from a progress function or a signal handler",
            ));
        }
        Ok(self
            .inner
            .as_ref()
            .expect("it is taken only when dropped")
            .lock()
            .unwrap_or_else(PoisonError::into_inner))
    }

    /// Does the `work` of `count` queries.
    fn run<T: Send>(
        &self,
        py: Python<'_>,
        count: usize,
        progress: Progress,
        work: impl FnOnce(&mut batch::Raycaster) -> Result<T, RaycastError> + Send,
    ) -> PyResult<T> {
        if self.is_forked() {
            return Err(PyRuntimeError::new_err(
                "a GPU does not survive a fork: make the scene with device=\"cpu\", or start processes with \"spawn\"",
            ));
        }
        let watch = Watch::new(py, progress.as_ref())?;
        let (value, warnings) = py.detach(|| {
            let inner = &mut *self.lock()?;
            let result = match count <= FEW && progress.is_none() {
                true => work(inner).map_err(exception),
                false => watch.run(|report| {
                    inner.set_progress(Some(report));
                    work(inner)
                }),
            };
            inner.set_progress(None);
            let warnings = inner.take_warnings();
            result.map(|value| (value, warnings))
        })?;
        warn(py, warnings).map(|()| value)
    }
}

impl Drop for Raycaster {
    /// A driver would wait for threads that only the parent has.
    fn drop(&mut self) {
        if self.is_forked() {
            std::mem::forget(self.inner.take());
        }
    }
}

#[pymethods]
impl Raycaster {
    #[staticmethod]
    fn open(
        py: Python<'_>,
        path: PathBuf,
        opaque: bool,
        on_gpu: Option<bool>,
        progress: Progress,
    ) -> PyResult<Self> {
        Self::build(py, on_gpu, progress, || match Contents::names_built_file(&path) {
            true => Contents::open(&path),
            false => Ok(ImportOptions::default().with_opaque(opaque).load(&path)?.into()),
        })
    }

    #[staticmethod]
    fn from_meshes(
        py: Python<'_>,
        meshes: Vec<(PyReadonlyArrayDyn<'_, f64>, PyReadonlyArrayDyn<'_, i64>)>,
        instances: Vec<(usize, [f64; 16])>,
        on_gpu: Option<bool>,
        progress: Progress,
    ) -> PyResult<Self> {
        let meshes = meshes.iter().map(|(vertices, faces)| {
            Ok((vertices.as_slice()?.as_chunks::<3>().0, faces.as_slice()?.as_chunks().0))
        });
        let meshes = meshes.collect::<PyResult<Vec<_>>>()?;
        let placements = Vec::from_iter(instances.iter().map(|(mesh, rows)| (*mesh, affine(rows))));
        Self::build(py, on_gpu, progress, || Ok(Model::from_meshes(&meshes, &placements)?.into()))
    }

    fn save(&self, py: Python<'_>, path: PathBuf) -> PyResult<()> {
        self.run(py, usize::MAX, None, |inner| Ok(inner.model().clone().save(path)?))
    }

    fn has_gpu(&self) -> bool {
        self.gpu_owner.is_some()
    }

    fn instance_count(&self, py: Python<'_>) -> PyResult<usize> {
        py.detach(|| Ok(self.lock()?.model().instances.len()))
    }

    fn bounds(&self, py: Python<'_>) -> PyResult<[[f64; 3]; 2]> {
        py.detach(|| {
            let inner = self.lock()?;
            let (bounds, origin) = (inner.bounds(), inner.origin());
            let origin = if bounds.is_empty() { DVec3::NAN } else { origin };
            Ok([bounds.min, bounds.max].map(|corner| (corner.as_dvec3() + origin).into()))
        })
    }

    fn transform(&self, py: Python<'_>, instance: i64) -> PyResult<[[f64; 4]; 4]> {
        py.detach(|| {
            let inner = self.lock()?;
            let transform = instance.try_into().ok().and_then(|instance| inner.transform(instance));
            let missing = || {
                PyIndexError::new_err(format!(
                    "instance {instance} is not among the {}",
                    inner.model().instances.len()
                ))
            };
            Ok(DMat4::from(transform.ok_or_else(missing)?).transpose().to_cols_array_2d())
        })
    }

    fn set_transform(&self, py: Python<'_>, instance: i64, rows: [f64; 16]) -> PyResult<()> {
        self.transform(py, instance)?;
        self.run(py, usize::MAX, None, |inner| {
            inner.set_transform(instance as usize, affine(&rows))
        })
    }

    fn cast(
        &self,
        py: Python<'_>,
        source: Source<'_>,
        flags: u32,
        mut out: Fields<'_>,
        progress: Progress,
    ) -> PyResult<()> {
        let rays = source.rays()?;
        let hits = HitArrays {
            t: room(&mut out.0)?,
            uv: room(&mut out.1)?.as_chunks_mut().0,
            instance: room(&mut out.2)?,
            geometry: room(&mut out.3)?,
            primitive: room(&mut out.4)?,
            front_face: room(&mut out.5)?,
            status: room(&mut out.6)?,
            normal: room(&mut out.7)?.as_chunks_mut().0,
            position: room(&mut out.8)?.as_chunks_mut().0,
        };
        self.run(py, rays.len(), progress, |inner| {
            touch!(hits: t, uv, instance, geometry, primitive, front_face, status, normal, position);
            inner.trace_arrays(rays, &options(flags), hits)
        })
    }

    fn blocked(
        &self,
        py: Python<'_>,
        source: Source<'_>,
        flags: u32,
        mut out: PyReadwriteArrayDyn<'_, bool>,
        progress: Progress,
    ) -> PyResult<()> {
        let (rays, out) = (source.rays()?, out.as_slice_mut()?);
        self.run(py, rays.len(), progress, |inner| inner.blocked(rays, &options(flags), out))
    }

    fn count_hits(
        &self,
        py: Python<'_>,
        source: Source<'_>,
        flags: u32,
        mut out: PyReadwriteArrayDyn<'_, u32>,
        progress: Progress,
    ) -> PyResult<()> {
        let (rays, out) = (source.rays()?, out.as_slice_mut()?);
        self.run(py, rays.len(), progress, |inner| inner.count_hits(rays, &options(flags), out))
    }

    fn all_hits<'py>(
        &self,
        py: Python<'py>,
        source: Source<'_>,
        flags: u32,
        progress: Progress,
    ) -> PyResult<Lists<'py>> {
        let rays = source.rays()?;
        let (lists, positions) = self.run(py, rays.len(), progress, |inner| {
            let (lists, mut ray) = (inner.trace_all(&rays, &options(flags))?, [[0.0; 8]]);
            let mut positions = Vec::with_capacity(3 * lists.hits.len());
            for index in (0..rays.len()).filter(|&index| !lists.of(index).is_empty()) {
                rays.read(index, &mut ray);
                let [origin, direction] = [0, 3].map(|at| DVec3::from_slice(&ray[0][at..]));
                positions.extend(
                    lists
                        .of(index)
                        .iter()
                        .flat_map(|hit| (origin + direction * f64::from(hit.t)).to_array()),
                );
            }
            Ok((lists, positions))
        })?;
        Ok((
            lists.starts.into_pyarray(py),
            bytemuck::cast_vec(lists.hits).into_pyarray(py),
            positions.into_pyarray(py),
        ))
    }

    fn closest_points(
        &self,
        py: Python<'_>,
        source: PointSource<'_>,
        radius: f32,
        is_signed: bool,
        mut out: PointFields<'_>,
        progress: Progress,
    ) -> PyResult<()> {
        let (points, options) =
            (source.points()?, PointOptions { radius, is_signed, ..PointOptions::default() });
        let found = PointArrays {
            distance: room(&mut out.0)?,
            position: room(&mut out.1)?.as_chunks_mut().0,
            normal: room(&mut out.2)?.as_chunks_mut().0,
            uv: room(&mut out.3)?.as_chunks_mut().0,
            instance: room(&mut out.4)?,
            geometry: room(&mut out.5)?,
            primitive: room(&mut out.6)?,
            status: room(&mut out.7)?,
        };
        self.run(py, points.len(), progress, |inner| {
            touch!(found: distance, position, normal, uv, instance, geometry, primitive, status);
            inner.closest_points(points, &options, found)
        })
    }

    fn contains(
        &self,
        py: Python<'_>,
        source: PointSource<'_>,
        mut out: PyReadwriteArrayDyn<'_, bool>,
        progress: Progress,
    ) -> PyResult<()> {
        let (points, out) = (source.points()?, out.as_slice_mut()?);
        self.run(py, points.len(), progress, |inner| inner.contains(points, out))
    }
}

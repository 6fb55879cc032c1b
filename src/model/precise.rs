//! A scene in its file's own coordinates, in `f64`: what files and arrays are read into.

use glam::{DAffine3, DVec3};

use super::{Model, ModelError, Part};

#[derive(Default)]
pub(crate) struct PreciseModel {
    pub meshes: Vec<Vec<PrecisePart>>,
    /// An index into `meshes`, and the transform to the file's world space.
    pub placements: Vec<(usize, DAffine3)>,
    pub camera: Option<PreciseCamera>,
    pub skipped: Skipped,
    /// All that has no coordinates.
    pub rest: Model,
}

impl PreciseModel {
    /// The scene of a format that has no hierarchy.
    pub fn single(positions: Vec<DVec3>, triangles: Vec<[u32; 3]>, skipped: Skipped) -> Self {
        Self {
            meshes: vec![vec![PrecisePart { positions, rest: Part::new(Vec::new(), triangles) }]],
            placements: vec![(0, DAffine3::IDENTITY)],
            skipped,
            ..Self::default()
        }
    }
}

#[derive(Default)]
pub(crate) struct PrecisePart {
    pub positions: Vec<DVec3>,
    /// All but the positions. Every index of its triangles is within those.
    pub rest: Part,
}

/// It looks down its own -z, with +y up.
pub(crate) struct PreciseCamera {
    pub transform: DAffine3,
    pub fov_degrees: f32,
}

/// What the file holds besides triangles. A line is one segment.
#[derive(Clone, Copy, Default, PartialEq)]
pub(crate) struct Skipped {
    pub points: u64,
    pub lines: u64,
}

impl Model {
    /// A model of one opaque mesh, from plain arrays of `f32` or `f64` and of any kind of integer. If
    /// it lies far from zero it gets an [`origin`](Self::origin), and loses no detail.
    pub fn from_mesh<F: Into<f64>, I: TryInto<u32> + Copy>(
        vertices: &[impl Into<[F; 3]> + Copy],
        faces: &[[I; 3]],
    ) -> Result<Self, ModelError> {
        Self::from_meshes(&[(vertices, faces)], &[(0, DAffine3::IDENTITY)])
    }

    /// As [`from_mesh`](Self::from_mesh), for several meshes. Each of the `placements` is the index of one, and its
    /// transform to the world.
    pub fn from_meshes<F: Into<f64>, V: Into<[F; 3]> + Copy, I: TryInto<u32> + Copy>(
        meshes: &[(&[V], &[[I; 3]])],
        placements: &[(usize, DAffine3)],
    ) -> Result<Self, ModelError> {
        if let Some(placement) = placements.iter().position(|&(mesh, _)| mesh >= meshes.len()) {
            return Err(ModelError::Placement { placement, count: meshes.len() });
        }
        let part = |(mesh, &(vertices, faces)): (usize, &(&[V], &[[I; 3]]))| {
            let positions =
                vertices.iter().map(|&vertex| DVec3::from(vertex.into().map(Into::into))).collect();
            let count = vertices.len();
            let triangle = |(face, corners): (usize, &[I; 3])| {
                let [a, b, c] = corners
                    .map(|index| index.try_into().ok().filter(|&index| (index as usize) < count));
                a.zip(b).zip(c).map(|((a, b), c)| [a, b, c]).ok_or(ModelError::Face {
                    mesh,
                    face,
                    count,
                })
            };
            let triangles = faces.iter().enumerate().map(triangle).collect::<Result<_, _>>()?;
            Ok(vec![PrecisePart { positions, rest: Part::new(Vec::new(), triangles) }])
        };
        let meshes = meshes.iter().enumerate().map(part).collect::<Result<_, ModelError>>()?;
        Ok(PreciseModel { meshes, placements: placements.to_vec(), ..PreciseModel::default() }
            .into())
    }
}

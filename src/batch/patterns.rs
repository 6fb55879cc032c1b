//! The rays of cameras and of a spinning lidar. A GPU makes them itself.

use std::f64::consts::TAU;

use glam::{DAffine3, DVec3};

use super::Rays;

impl Rays<'static> {
    /// A ray through the middle of each pixel of a picture, row by row from the top left.
    ///
    /// The camera looks down the -z of its `pose`, with +y up, as in glTF. Each direction has a z of -1 there,
    /// so a hit's t is its depth along the camera's axis. `fov_degrees` is the vertical field of view.
    pub fn pinhole(pose: DAffine3, fov_degrees: f64, [width, height]: [usize; 2]) -> Self {
        let pixel = 2.0 * (fov_degrees.to_radians() / 2.0).tan() / height as f64;
        let row = move |y| {
            ray(pose.translation, -pose.z_axis - pose.y_axis * pixel * from_middle(y, height))
        };
        let column = |x| ray(DVec3::ZERO, pose.x_axis * pixel * from_middle(x, width));
        Self::table(height, row, (0..width).map(column))
    }

    /// As [`pinhole`](Self::pinhole), with parallel rays from a rectangle that is `span` high.
    pub fn orthographic(pose: DAffine3, span: f64, [width, height]: [usize; 2]) -> Self {
        let pixel = span / height as f64;
        let row = move |y| {
            ray(pose.translation - pose.y_axis * pixel * from_middle(y, height), -pose.z_axis)
        };
        let column = |x| ray(pose.x_axis * pixel * from_middle(x, width), DVec3::ZERO);
        Self::table(height, row, (0..width).map(column))
    }

    /// One turn of a lidar: a row for each beam's elevation, with `azimuths` even steps in it.
    ///
    /// The lidar spins about the +z of its `pose`, from +x toward +y. Directions have a length of 1 there.
    pub fn lidar(pose: DAffine3, elevations_degrees: &[f64], azimuths: usize) -> Self {
        let (sines, cosines): (Vec<_>, Vec<_>) =
            elevations_degrees.iter().map(|angle| angle.to_radians().sin_cos()).unzip();
        let row = move |beam: usize| ray(pose.translation, pose.z_axis * sines[beam]);
        let column = |step| {
            let (sine, cosine) = (TAU * step as f64 / azimuths as f64).sin_cos();
            ray(DVec3::ZERO, pose.x_axis * cosine + pose.y_axis * sine)
        };
        let mut rays = Self::table(cosines.len(), row, (0..azimuths).map(column));
        rays.weights = Some(cosines.into());
        rays
    }

    fn table(
        rows: usize,
        row: impl Fn(usize) -> [f64; 6] + Send + Sync + 'static,
        columns: impl Iterator<Item = [f64; 6]>,
    ) -> Self {
        let mut rays = Self::from_fn(rows, row);
        rays.columns = Some(columns.collect());
        rays
    }
}

fn from_middle(pixel: usize, pixels: usize) -> f64 {
    pixel as f64 + 0.5 - pixels as f64 / 2.0
}

fn ray(origin: DVec3, direction: DVec3) -> [f64; 6] {
    bytemuck::must_cast([origin, direction])
}

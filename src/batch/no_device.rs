//! Stands in for `device.rs` in a build without wgpu, and in a browser, where nothing may wait for a GPU.

use super::job::Job;
use super::measure::{Measure, PointOutput};
use super::output::Output;
use super::trace::Trace;
use super::{Engine, RaycastError, RaycasterOptions, Warning};
use crate::model::{BuiltModel, Model};
use crate::{Scene, SceneError, TlasHandle};

pub(super) enum Device {}

impl Device {
    pub fn open(
        options: &RaycasterOptions<'_>,
        builds: bool,
    ) -> Result<Option<Self>, RaycastError> {
        match options.engine {
            Engine::Auto | Engine::Cpu if !builds => Ok(None),
            _ => Err(RaycastError::NoGpu),
        }
    }

    pub fn build(&mut self, _: &Model) -> Result<BuiltModel, RaycastError> {
        match *self {}
    }

    pub fn upload(
        self,
        _: &mut Scene,
        _: TlasHandle,
        _: &RaycasterOptions<'_>,
        _: &mut Vec<Warning>,
    ) -> Result<Option<Self>, RaycastError> {
        match self {}
    }

    pub fn engine(&self) -> Engine {
        match *self {}
    }

    pub fn is_worth(&self, _: usize) -> bool {
        match *self {}
    }

    pub fn set_transform(&mut self, _: usize, _: glam::Affine3A) -> Result<(), SceneError> {
        match *self {}
    }

    pub fn trace(
        &mut self,
        _: (&mut Scene, TlasHandle),
        _: Trace<'_>,
        _: Output<'_>,
        _: &mut Job,
    ) -> Result<Vec<Warning>, RaycastError> {
        match *self {}
    }

    pub fn measure(
        &mut self,
        _: (&mut Scene, TlasHandle),
        _: Measure<'_>,
        _: PointOutput<'_>,
        _: &mut Job,
    ) -> Result<Vec<Warning>, RaycastError> {
        match *self {}
    }
}

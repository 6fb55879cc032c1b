//! Stands in for the driver's structures without the `hardware` feature. No device has a slot then, so
//! none are ever made.

use super::staging::Staging;
use super::wgpu;
use crate::{HostScene, SceneError, TlasHandle};

pub(super) fn tlas_slots(_: &wgpu::Device) -> u32 {
    0
}

pub(super) enum Hardware {}

impl Hardware {
    pub fn new(_: &wgpu::Device) -> Self {
        unreachable!("no device has a slot")
    }

    pub fn follow(&mut self, _: &HostScene, _: &wgpu::Device) -> Result<bool, SceneError> {
        match *self {}
    }

    pub fn record(
        &mut self,
        _: &HostScene,
        _: &mut wgpu::CommandEncoder,
        _: &mut Staging,
        _: &wgpu::Buffer,
    ) -> Result<bool, SceneError> {
        match *self {}
    }

    pub fn why_software(&self, _: TlasHandle) -> Result<Option<&'static str>, SceneError> {
        match *self {}
    }

    pub fn entries(&self, _: u32) -> Option<[wgpu::BindGroupEntry<'_>; 0]> {
        match *self {}
    }
}

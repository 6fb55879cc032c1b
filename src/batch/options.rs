//! What a caller can choose about a raycaster.

use std::ops::ControlFlow;

use crate::TlasOptions;

/// What traces the rays. All find the same hits, but for ties and the last digits of t.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Engine {
    /// The device in the options, on its ray tracing hardware if that is enabled. With none given: a
    /// real GPU if one opens and holds the scene, and otherwise the CPU.
    #[default]
    Auto,
    /// The host's tracer, on all cores.
    Cpu,
    /// The WGSL traversal, on a GPU.
    Software,
    /// Ray tracing hardware. It needs the `hardware` feature, and a device from `Gpu::for_backend`.
    Hardware,
}

/// Which of the three builders makes the trees.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum TreeBuilder {
    /// The host's quick one.
    #[default]
    Runtime,
    /// The host's slow one, whose trees trace fastest.
    Offline,
    /// The one that runs on the GPU. Any engine can trace its trees.
    Gpu,
}

/// How a [`Raycaster`](super::Raycaster) is made. Start from the default, and set fields or call the
/// `with_` methods.
#[derive(Clone, Default)]
#[non_exhaustive]
pub struct RaycasterOptions<'a> {
    /// What traces.
    pub engine: Engine,
    /// What builds. An `.xrq` file is already built.
    pub builder: TreeBuilder,
    /// Whether a file that is opened leaves its alpha masks out, and so needs none of its textures.
    pub opaque: bool,
    /// [`TlasOptions::open_instances`], if it is not left to the builder.
    pub open_instances: Option<bool>,
    /// [`TlasOptions::merge_budget_bytes`], if it is not left at the default or at a built file's.
    pub merge_budget_bytes: Option<u64>,
    /// As [`BuildOptions::progress`](crate::BuildOptions::progress), for the host's builders.
    pub progress: Option<&'a (dyn Fn(f32) -> ControlFlow<()> + Sync)>,
    /// The device to use. Without it, one is opened if the engine or the builder needs one.
    #[cfg(all(any(feature = "wgpu-30", feature = "wgpu-31"), not(target_family = "wasm")))]
    pub gpu: Option<crate::blocking::Gpu>,
}

impl RaycasterOptions<'_> {
    /// `usual`, but for what is set here.
    pub(super) fn tlas_options(&self, usual: TlasOptions) -> TlasOptions {
        TlasOptions {
            open_instances: self.open_instances.unwrap_or(usual.open_instances),
            merge_budget_bytes: self.merge_budget_bytes.unwrap_or(usual.merge_budget_bytes),
            ..usual
        }
    }

    /// Sets the engine.
    #[must_use]
    pub fn with_engine(self, engine: Engine) -> Self {
        Self { engine, ..self }
    }

    /// Sets the builder.
    #[must_use]
    pub fn with_builder(self, builder: TreeBuilder) -> Self {
        Self { builder, ..self }
    }
}

impl std::fmt::Debug for RaycasterOptions<'_> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("RaycasterOptions")
            .field("engine", &self.engine)
            .field("builder", &self.builder)
            .field("opaque", &self.opaque)
            .field("open_instances", &self.open_instances)
            .field("merge_budget_bytes", &self.merge_budget_bytes)
            .finish_non_exhaustive()
    }
}

//! The choices that a caller has over a build.

use std::ops::ControlFlow;

use super::BuildError;
use crate::format::{ROW_BYTES, TriangleRecord};
use crate::limits::MAX_SCENE_BYTES;

/// Which of the host's two builders makes a tree. The one that takes longer makes faster trees.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum Builder {
    /// Fast enough for loading. Each primitive is a candidate at most once for each ray.
    #[default]
    Runtime,
    /// Takes several times as long, for the fastest tracing. A non-opaque triangle that the shader rejects
    /// may come to it again.
    Offline,
}

/// How to build a [`Blas`](crate::Blas).
#[derive(Clone, Copy)]
pub struct BuildOptions<'a> {
    /// Which builder to use.
    pub builder: Builder,
    /// How far a builder may go in splitting long or slanted triangles among several leaves, which
    /// makes rays faster and the tree larger. At 1, the default, the offline builder may double
    /// the records (triangles, or pairs of them), and the runtime builder may add 60%. Each adds
    /// only those that pay, and 0 splits nothing.
    ///
    /// It must be finite and not negative. More than 64 counts as 64, and for the runtime builder
    /// more than 1 counts as 1.
    pub split_budget: f32,
    /// Whether the tree can be refitted. It is then never split, keeps the primitives that cannot be
    /// hit so that they can come back, and takes about a fifth more room.
    pub allow_update: bool,
    /// Called with a rising fraction that ends at 1, from any thread but never from two at once.
    /// [`ControlFlow::Break`] ends the build with [`BuildError::Cancelled`].
    pub progress: Option<&'a (dyn Fn(f32) -> ControlFlow<()> + Sync)>,
}

impl BuildOptions<'_> {
    /// The defaults, with the offline builder.
    pub fn offline() -> Self {
        Self { builder: Builder::Offline, ..Self::default() }
    }

    /// The defaults, for a tree that can be refitted.
    pub fn updatable() -> Self {
        Self { allow_update: true, ..Self::default() }
    }

    pub(super) fn check(&self) -> Result<(), BuildError> {
        match self.split_budget {
            0.0..=f32::MAX => Ok(()),
            value => Err(BuildError::InvalidSplitBudget { value }),
        }
    }

    /// How many references splitting may add to `records`: never more than a scene could hold.
    pub(super) fn spare_references(&self, records: usize) -> usize {
        const MOST: usize = MAX_SCENE_BYTES as usize / (TriangleRecord::ROWS as usize * ROW_BYTES);
        let budget = match self.builder {
            _ if self.allow_update => 0.0,
            Builder::Runtime => self.split_budget.min(1.0) * 0.6,
            Builder::Offline => self.split_budget.min(64.0),
        };
        ((records as f64 * f64::from(budget)) as usize).min(MOST)
    }
}

impl Default for BuildOptions<'_> {
    fn default() -> Self {
        Self { builder: Builder::default(), split_budget: 1.0, allow_update: false, progress: None }
    }
}

impl std::fmt::Debug for BuildOptions<'_> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("BuildOptions")
            .field("builder", &self.builder)
            .field("split_budget", &self.split_budget)
            .field("allow_update", &self.allow_update)
            .finish_non_exhaustive()
    }
}

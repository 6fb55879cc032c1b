//! The notes on a captured ray, which shaders write and files keep.

use bytemuck::{Pod, Zeroable};

bitflags::bitflags! {
    /// What a shader did with a query besides running it.
    #[repr(transparent)]
    #[derive(Clone, Copy, Debug, PartialEq, Eq, Pod, Zeroable)]
    pub struct Notes: u32 {
        /// It aborted the search or shortened its interval, so the hit need not be the nearest.
        const STEERED = 1;
        /// It set `disableAHS`.
        const NO_ANY_HIT = 2;
        /// It traced a handle instead of a TLAS.
        const HANDLE = 4;
    }
}

//! Step 4: objects that move.

use xrq::effects::{Frame, Motion};
use xrq::glam::Affine3A;
use xrq::{Scene, SceneError, TlasHandle, wgpu};

/// Call it before `prepare`, with the index and the new transform of each object that has moved.
pub fn follow(
    scene: &mut Scene,
    tlas: TlasHandle,
    moved: &[(usize, Affine3A)],
) -> Result<(), SceneError> {
    for &(index, transform) in moved {
        scene.set_transform(tlas, index, transform)?;
    }
    Ok(())
}

/// Adds the renderer's motion vectors to the frame of step 2.
pub fn with_motion<'a>(frame: Frame<'a>, vectors: &'a wgpu::TextureView) -> Frame<'a> {
    Frame { motion: Some(Motion::new(vectors)), ..frame }
}

//! Records the passes, for one version of wgpu.

mod dispatch;
mod frame;
mod kernels;
mod textures;

use std::sync::Arc;

use dispatch::{Buffers, Dispatcher};
pub use frame::{Frame, Motion, Normals};
use glam::UVec2;
use kernels::Kernels;
use textures::Grid;
pub use textures::Masks;

use super::layer::{self, Scene, wgpu};
use crate::effects::EffectsError;
use crate::effects::lens::Sight;
use crate::limits::MAX_LIGHTS;
use layer::buffers::uniform_bytes;

/// What each frame adds to the lattice of samples in `trace.wgsl`.
const FRAME_STEP: UVec2 = UVec2::new(0x7713_8795, 0xae84_eb15);

/// The shadow and occlusion passes of one camera, with what they remember of its earlier frames.
#[derive(Debug)]
pub struct Effects {
    kernels: Arc<Kernels>,
    dispatcher: Dispatcher,
    masks: Option<Masks>,
    grid: Option<Grid>,
    /// The last frame's camera, if its history can be used.
    before: Option<Sight>,
    frame: u32,
    shift: UVec2,
}

impl Effects {
    /// Compiles the passes.
    #[allow(clippy::arc_with_non_send_sync, reason = "wgpu's types are both, except in a browser")]
    pub fn new(device: &wgpu::Device) -> Result<Self, EffectsError> {
        Ok(Self::with(Arc::new(Kernels::new(device)?)))
    }

    /// Passes that share these pipelines, and have masks and a history of their own.
    #[must_use]
    pub fn for_another_camera(&self) -> Self {
        Self::with(self.kernels.clone())
    }

    fn with(kernels: Arc<Kernels>) -> Self {
        let dispatcher = Dispatcher::new(&kernels.device);
        Self {
            kernels,
            dispatcher,
            masks: None,
            grid: None,
            before: None,
            frame: 0,
            shift: UVec2::ZERO,
        }
    }

    /// Discards what earlier frames found. Call it at a camera cut. Without it, the passes notice by
    /// themselves where that history no longer fits.
    pub fn forget_history(&mut self) {
        self.before = None;
    }

    /// The masks that a frame with a depth texture of `size` and up to this many lights will write, for a
    /// renderer that makes its bind groups before it records. If this call makes new textures,
    /// [`Masks::are_new`] is set in its result, and not again in that of [`record`](Self::record).
    pub fn reserve(&mut self, size: [u32; 2], lights: usize) -> Result<Masks, EffectsError> {
        if lights > MAX_LIGHTS {
            return Err(EffectsError::Lights { count: lights });
        }
        let (device, lights) = (&self.kernels.device, lights as u32);
        let most = device.limits().max_texture_dimension_2d;
        if !size.iter().all(|side| (1..=most).contains(side)) {
            return Err(EffectsError::value("the size", size, format!("1 to {most} on each side")));
        }
        let kept = self.masks.take().filter(|masks| masks.hold(size, lights));
        let masks = kept.unwrap_or_else(|| Masks::new(device, size, lights));
        self.masks = Some(Masks { are_new: false, ..masks.clone() });
        Ok(masks)
    }

    /// Records one compute pass that makes the frame's masks. It goes after `Scene::prepare` and after
    /// the depth has been drawn, and before the shading that reads the masks.
    pub fn record(
        &mut self,
        encoder: &mut wgpu::CommandEncoder,
        scene: &Scene,
        frame: &Frame<'_>,
    ) -> Result<Masks, EffectsError> {
        self.record_timed(encoder, scene, frame, None)
    }

    /// As [`record`](Self::record), with `timestamps` written at the beginning and the end of its pass.
    pub fn record_timed(
        &mut self,
        encoder: &mut wgpu::CommandEncoder,
        scene: &Scene,
        frame: &Frame<'_>,
        timestamps: Option<wgpu::ComputePassTimestampWrites<'_>>,
    ) -> Result<Masks, EffectsError> {
        let kernels = self.kernels.clone();
        let device = &kernels.device;
        scene.check_traceable(device, frame.tlas)?;
        let checked = frame.checked()?;
        let (cells, sight, [depth, normals, motion]) =
            (checked.sight.cells, checked.sight, &checked.inputs);
        let readers = kernels.readers(checked.is_multisampled)?;
        // Each with the number of its history.
        let occlusion = frame.occlusion.map(|occlusion| Ok((0, occlusion.signal()?)));
        let lights = frame.lights.iter().enumerate();
        let lights =
            lights.map(|(index, light)| Ok((index + 1, light.signal(index, sight.anchor())?)));
        let mut signals =
            occlusion.into_iter().chain(lights).collect::<Result<Vec<_>, EffectsError>>()?;
        let masks = self.reserve(checked.size, frame.lights.len())?;

        // A viewport that shrinks and grows again, as with dynamic resolution, keeps its history.
        let kept = self.grid.take().filter(|grid| {
            UVec2::from(grid.cells).cmpge(cells.into()).all()
                && UVec2::from(grid.cells).cmple(checked.size.into()).all()
        });
        let before = self.before.replace(sight).filter(|_| kept.is_some());
        let grid = self.grid.insert(kept.unwrap_or_else(|| Grid::new(device, cells)));
        grid.guides.reverse();
        self.frame = self.frame.wrapping_add(1);
        self.shift = match before == Some(sight) {
            true => self.shift.wrapping_add(FRAME_STEP),
            // A point that crosses the lattice at some speeds would meet the same samples again and again.
            false => FRAME_STEP.map(|step| scramble(self.frame.wrapping_mul(step))),
        };
        let mut histories = Vec::new();
        for (number, signal) in &mut signals {
            let history = signal.is_noisy().then(|| grid.history(device, *number, self.frame));
            signal.has_history = history.as_ref().is_some_and(|&(_, is_fresh)| is_fresh).into();
            signal.shift = self.shift.wrapping_add(UVec2::splat(scramble(*number as u32)));
            histories.push(history.map(|(history, _)| history));
        }
        grid.sweep(self.frame);
        let (dispatcher, scene) = (&mut self.dispatcher, Some(scene.buffer()?));
        let view = uniform_bytes(&checked.view(before.as_ref()));
        dispatcher.begin(encoder, view, signals.iter().map(|(_, signal)| uniform_bytes(signal)))?;

        let descriptor = wgpu::ComputePassDescriptor {
            label: Some("xrq effects"),
            timestamp_writes: timestamps,
        };
        let pass = &mut encoder.begin_compute_pass(&descriptor);
        let mut run = |kernel, size, buffers, textures: &[&wgpu::TextureView]| {
            dispatcher.run(pass, kernel, size, buffers, textures)
        };
        let Grid {
            guides: [guides, last_guides], origins, trails, scratch, blocks, limits, ..
        } = &*grid;
        run(
            &readers.locate,
            cells,
            Buffers { scene, signal: None },
            &[depth, normals, motion, last_guides, guides, origins, trails],
        );
        for (place, ((_, signal), history)) in (0..).zip(signals.iter().zip(&histories)) {
            let (none, own) = (Buffers::default(), Buffers { scene: None, signal: Some(place) });
            let [mut latest, carried] = scratch.each_ref();
            let trace = if signal.is_occlusion() { &kernels.occlusion } else { &kernels.shadow };
            // Where there is no history, any texture of words does.
            let last = history.as_ref().unwrap_or(guides);
            run(
                trace,
                cells,
                Buffers { scene, ..own },
                &[guides, origins, latest, trails, last, carried],
            );
            if let Some(history) = history {
                run(&kernels.compare, Grid::blocks(cells), none, &[latest, carried, blocks]);
                run(&kernels.judge, Grid::blocks(cells), none, &[blocks, limits]);
                run(&kernels.blend, cells, none, &[latest, carried, limits, history]);
                latest = history;
                for (smooth, next) in kernels.smooth.iter().zip(scratch.iter().cycle()) {
                    run(smooth, cells, own, &[guides, latest, next]);
                    latest = next;
                }
            }
            run(
                &readers.resolve,
                checked.pixels,
                own,
                &[depth, normals, guides, latest, &masks.shadows, &masks.occlusion],
            );
        }
        Ok(masks)
    }
}

fn scramble(word: u32) -> u32 {
    let mixed = (word ^ (word >> 15)).wrapping_mul(0x2c1b_3c6d);
    (mixed ^ (mixed >> 12)).wrapping_mul(0x297a_2d39)
}

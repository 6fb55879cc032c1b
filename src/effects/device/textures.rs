//! The masks that a renderer reads, and the textures behind them.

use super::layer::texture_descriptor;
use super::wgpu::{self, TextureFormat, TextureUsages, TextureView, TextureViewDimension};

/// A frame's results, in `Rgba8Unorm` textures of the depth texture's size.
///
/// Red, green and blue hold the same value, from 0 for blocked to 1 for open. The background is open. The
/// textures can be sampled, filtered and copied.
#[derive(Clone, Debug)]
pub struct Masks {
    /// A `texture_2d_array<f32>`, in which layer `i` is the share of light `i` that each pixel sees.
    pub shadows: TextureView,
    /// A `texture_2d<f32>`. A frame without occlusion leaves it as it was.
    pub occlusion: TextureView,
    /// Whether these are other textures than the last call gave, so that bind groups must be made again.
    pub are_new: bool,
}

impl Masks {
    pub(super) fn new(device: &wgpu::Device, size: [u32; 2], lights: u32) -> Self {
        // OpenGL takes one layer for a plain texture, and sixes of square ones for cubes.
        let layers = lights.max(2) + u32::from(lights.max(2).is_multiple_of(6));
        let format = TextureFormat::Rgba8Unorm;
        let (shadows, occlusion) =
            (texture(device, size, layers, format), texture(device, size, 1, format));
        Self { shadows, occlusion, are_new: true }
    }

    pub(super) fn hold(&self, size: [u32; 2], lights: u32) -> bool {
        let held = self.shadows.texture().size();
        [held.width, held.height] == size && held.depth_or_array_layers >= lights
    }
}

/// What the passes keep for each cell. The shaders say what each texture holds.
#[derive(Debug)]
pub(super) struct Grid {
    /// As many as there is room for.
    pub cells: [u32; 2],
    /// This frame's and the last one's.
    pub guides: [TextureView; 2],
    pub origins: TextureView,
    pub trails: TextureView,
    /// Estimates on their way from one pass to the next.
    pub scratch: [TextureView; 2],
    pub blocks: TextureView,
    pub limits: TextureView,
    /// The occlusion's, then each light's.
    histories: Vec<Option<History>>,
}

#[derive(Debug)]
struct History {
    estimates: TextureView,
    /// The last frame that wrote it.
    frame: u32,
}

impl Grid {
    pub fn new(device: &wgpu::Device, cells: [u32; 2]) -> Self {
        use TextureFormat::*;
        let of_cells = |format| texture(device, cells, 1, format);
        let of_blocks = |format| texture(device, Self::blocks(cells), 1, format);
        Self {
            cells,
            guides: [Rgba16Uint; 2].map(of_cells),
            origins: of_cells(Rgba32Uint),
            trails: of_cells(Rgba16Uint),
            scratch: [R32Uint; 2].map(of_cells),
            blocks: of_blocks(Rgba32Float),
            limits: of_blocks(R32Float),
            histories: Vec::new(),
        }
    }

    pub fn blocks(cells: [u32; 2]) -> [u32; 2] {
        cells.map(|side| side.div_ceil(4))
    }

    /// Drops the histories that `frame` has not written.
    pub fn sweep(&mut self, frame: u32) {
        self.histories
            .iter_mut()
            .for_each(|history| drop(history.take_if(|history| history.frame != frame)));
    }

    /// The history that `frame` is to write for a signal, and whether the frame before wrote it.
    pub fn history(
        &mut self,
        device: &wgpu::Device,
        signal: usize,
        frame: u32,
    ) -> (TextureView, bool) {
        self.histories.resize_with(self.histories.len().max(signal + 1), || None);
        let new =
            || History { estimates: texture(device, self.cells, 1, TextureFormat::R32Uint), frame };
        let history = self.histories[signal].get_or_insert_with(new);
        let written = std::mem::replace(&mut history.frame, frame);
        (history.estimates.clone(), written.wrapping_add(1) == frame)
    }
}

fn texture(
    device: &wgpu::Device,
    [width, height]: [u32; 2],
    layers: u32,
    format: TextureFormat,
) -> TextureView {
    let size = wgpu::Extent3d { width, height, depth_or_array_layers: layers };
    let usage =
        TextureUsages::STORAGE_BINDING | TextureUsages::TEXTURE_BINDING | TextureUsages::COPY_SRC;
    let texture = device.create_texture(&texture_descriptor("xrq effects", size, format, usage));
    let dimension =
        Some(if layers > 1 { TextureViewDimension::D2Array } else { TextureViewDimension::D2 });
    texture.create_view(&wgpu::TextureViewDescriptor { dimension, ..Default::default() })
}

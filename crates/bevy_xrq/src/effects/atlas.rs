//! All of a view's masks in one texture, since Bevy's view bind group has room for no more.
//!
//! From the top it has tiles of the viewport's size, with four channels each. Channel 0 is the occlusion,
//! where Bevy expects it, and channel n is the shadow of traced light n - 1. From the bottom row up it has
//! a table, which gives each of Bevy's lights its channel, or 0. The directional lights come first.

use bevy::prelude::*;
use bevy::render::texture::CachedTexture;
use xrq::wgpu_30::wgpu;

use crate::gpu;

pub struct Atlas {
    pub texture: CachedTexture,
    tile: UVec2,
    tile_count: u32,
    /// As the texture has it.
    table: Vec<u8>,
    params: wgpu::Buffer,
    /// The inputs that were last packed, and their bind group.
    bound: Option<([(wgpu::TextureView, UVec2); 2], wgpu::BindGroup)>,
}

/// A texture to pack, and where the viewport starts in it.
pub type Input<'a> = (&'a wgpu::TextureView, UVec2);

impl Atlas {
    /// How many lights fit with a table of `table_len` entries.
    pub fn room(device: &wgpu::Device, tile: UVec2, table_len: usize) -> usize {
        let height =
            device.limits().max_texture_dimension_2d.saturating_sub(table_rows(tile, table_len));
        (4 * (height / tile.y) as usize).saturating_sub(1)
    }

    /// Makes room for `light_count` lights, and stores `table`.
    pub fn update(
        &mut self,
        (device, queue): (&wgpu::Device, &wgpu::Queue),
        tile: UVec2,
        light_count: usize,
        table: &[u8],
    ) {
        // A viewport that is as high as a texture can be has occlusion alone.
        let table = if Self::room(device, tile, table.len()) == 0 { &[] } else { table };
        let (tile_count, rows) = (light_count as u32 / 4 + 1, table_rows(tile, table.len()));
        let height = tile_count * tile.y + rows;
        if (self.tile, self.tile_count, self.texture.texture.height()) != (tile, tile_count, height)
        {
            *self = Self::new(device, tile, tile_count, rows);
        }
        if self.table != table {
            self.table = table.to_vec();
            let mut texels: Vec<_> = table.iter().map(|&channel| [channel; 4]).collect();
            texels.resize((rows * tile.x) as usize, [0; 4]);
            let bytes: Vec<u8> =
                texels.rchunks(tile.x as usize).flatten().flatten().copied().collect();
            let origin = wgpu::Origin3d { x: 0, y: height - rows, z: 0 };
            queue.write_texture(
                wgpu::TexelCopyTextureInfo { origin, ..self.texture.texture.as_image_copy() },
                &bytes,
                wgpu::TexelCopyBufferLayout { bytes_per_row: Some(4 * tile.x), ..default() },
                wgpu::Extent3d { width: tile.x, height: rows, depth_or_array_layers: 1 },
            );
        }
    }

    pub fn new(device: &wgpu::Device, tile: UVec2, tile_count: u32, table_rows: u32) -> Self {
        use wgpu::TextureUsages as Usages;
        let texture = device.create_texture(&wgpu::TextureDescriptor {
            label: Some("bevy_xrq atlas"),
            size: wgpu::Extent3d {
                width: tile.x,
                height: tile_count * tile.y + table_rows,
                depth_or_array_layers: 1,
            },
            mip_level_count: 1,
            sample_count: 1,
            dimension: wgpu::TextureDimension::D2,
            format: wgpu::TextureFormat::Rgba8Unorm,
            usage: Usages::STORAGE_BINDING | Usages::TEXTURE_BINDING | Usages::COPY_DST,
            view_formats: &[],
        });
        let default_view = texture.create_view(&default()).into();
        let usage = wgpu::BufferUsages::UNIFORM | wgpu::BufferUsages::COPY_DST;
        let params = gpu::buffer(device, "bevy_xrq atlas", 32, usage);
        let texture = CachedTexture { texture: texture.into(), default_view };
        Self { texture, tile, tile_count, table: Vec::new(), params, bound: None }
    }

    /// Records the filling of the tiles.
    pub fn pack(
        &mut self,
        (device, queue): (&wgpu::Device, &wgpu::Queue),
        encoder: &mut wgpu::CommandEncoder,
        kernel: &wgpu::ComputePipeline,
        shadows: Input,
        occlusion: Input,
    ) {
        let inputs = [shadows, occlusion].map(|(view, corner)| (view.clone(), corner));
        self.bound.take_if(|(old, _)| *old != inputs);
        let (_, group) = self.bound.get_or_insert_with(|| {
            let params = [self.tile, shadows.1, occlusion.1];
            queue.write_buffer(&self.params, 0, bytemuck::cast_slice(&params));
            let views = [shadows.0, occlusion.0, &self.texture.default_view]
                .map(wgpu::BindingResource::TextureView);
            let resources = [self.params.as_entire_binding()].into_iter().chain(views);
            (inputs, gpu::bind(device, kernel, resources))
        });
        let groups = [self.tile.x.div_ceil(8), self.tile.y.div_ceil(8), self.tile_count];
        gpu::dispatch(&mut gpu::begin_pass(encoder, "bevy_xrq atlas"), kernel, group, groups);
    }
}

fn table_rows(tile: UVec2, table_len: usize) -> u32 {
    (table_len as u32).div_ceil(tile.x)
}

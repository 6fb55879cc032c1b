//! Reads a texture back.

use xrq::blocking::Gpu;
use xrq::{TraceError, wgpu};

/// The red, green and blue bytes of each texel of one layer, row by row.
pub fn read(gpu: &Gpu, texture: &wgpu::Texture, layer: u32) -> Result<Vec<[u8; 3]>, TraceError> {
    let size = wgpu::Extent3d { depth_or_array_layers: 1, ..texture.size() };
    let row = size.width.next_multiple_of(wgpu::COPY_BYTES_PER_ROW_ALIGNMENT / 4);
    let buffer = &gpu.zeroed::<u32>((row * size.height) as usize);
    let origin = wgpu::Origin3d { z: layer, ..Default::default() };
    let from = wgpu::TexelCopyTextureInfo { origin, ..texture.as_image_copy() };
    let layout = wgpu::TexelCopyBufferLayout { bytes_per_row: Some(4 * row), ..Default::default() };
    gpu.submit(|encoder| {
        encoder.copy_texture_to_buffer(from, wgpu::TexelCopyBufferInfo { buffer, layout }, size);
        Ok(())
    })?;
    let texels: Vec<[u8; 4]> = gpu.read(buffer)?;
    let rows = texels.chunks(row as usize).flat_map(|row| &row[..size.width as usize]);
    Ok(rows.map(|&[r, g, b, _]| [r, g, b]).collect())
}

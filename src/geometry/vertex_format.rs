//! The encodings of a vertex position.

use glam::Vec3;
use half::f16;

/// How a position is stored. Two-component formats have z = 0; a fourth component is never read,
/// so it may overlap the next vertex.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[expect(missing_docs, reason = "the names are those of wgpu's vertex formats")]
pub enum VertexFormat {
    #[default]
    Float32x3,
    Float32x2,
    Float16x2,
    Float16x4,
    Snorm16x2,
    Snorm16x4,
    Unorm16x2,
    Unorm16x4,
    Snorm8x2,
    Snorm8x4,
    Unorm8x2,
    Unorm8x4,
    Unorm10_10_10_2,
}

impl VertexFormat {
    /// How many bytes of each vertex are read.
    pub fn size_bytes(self) -> usize {
        use VertexFormat::*;
        match self {
            Float32x3 => 12,
            Float32x2 => 8,
            Float16x4 | Snorm16x4 | Unorm16x4 => 6,
            Float16x2 | Snorm16x2 | Unorm16x2 | Unorm10_10_10_2 => 4,
            Snorm8x4 | Unorm8x4 => 3,
            Snorm8x2 | Unorm8x2 => 2,
        }
    }

    /// Decodes the position that opens `bytes`.
    #[inline]
    pub(crate) fn decode(self, bytes: &[u8]) -> Vec3 {
        use VertexFormat::*;
        let bytes = &bytes[..self.size_bytes()];
        match self {
            Float32x3 => bytemuck::pod_read_unaligned(bytes),
            Float32x2 => components(bytes, f32::from_ne_bytes),
            Float16x2 | Float16x4 => components(bytes, |b| f16::from_ne_bytes(b).to_f32()),
            Snorm16x2 | Snorm16x4 => {
                components(bytes, |b| (f32::from(i16::from_ne_bytes(b)) / 32767.0).max(-1.0))
            }
            Unorm16x2 | Unorm16x4 => {
                components(bytes, |b| f32::from(u16::from_ne_bytes(b)) / 65535.0)
            }
            Snorm8x2 | Snorm8x4 => {
                components(bytes, |b| (f32::from(i8::from_ne_bytes(b)) / 127.0).max(-1.0))
            }
            Unorm8x2 | Unorm8x4 => components(bytes, |[b]| f32::from(b) / 255.0),
            Unorm10_10_10_2 => {
                let word: u32 = bytemuck::pod_read_unaligned(bytes);
                [0, 10, 20].map(|shift| ((word >> shift) & 1023) as f32 / 1023.0).into()
            }
        }
    }
}

fn components<const N: usize>(bytes: &[u8], decode: impl Fn([u8; N]) -> f32) -> Vec3 {
    let mut position = Vec3::ZERO;
    for (axis, &component) in bytes.as_chunks().0.iter().enumerate() {
        position[axis] = decode(component);
    }
    position
}

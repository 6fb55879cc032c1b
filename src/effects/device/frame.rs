//! What a renderer hands in for one frame, and the checks on it.

use encase::ShaderType;
use glam::{DVec2, IVec2, Mat3, Mat4, UVec2, Vec2, Vec3};

use super::wgpu::{self, TextureFormat, TextureSampleType, TextureView};
use crate::TlasHandle;
use crate::effects::lens::{Lens, Sight};
use crate::effects::{DepthOrder, EffectsError, Light, Occlusion, Resolution};

/// One camera's view of the scene. Start from [`Frame::new`].
///
/// Each texture needs the `TEXTURE_BINDING` usage. Its first mip level is read.
#[derive(Clone, Copy, Debug)]
pub struct Frame<'a> {
    /// The TLAS whose instances cast the shadows and occlude.
    pub tlas: TlasHandle,
    /// The depth that was drawn: in any depth format, or in the first channel of an `R16Unorm` or 32-bit
    /// float texture. A depth of exactly 0 or 1 is the background. Of a multisampled texture, the first
    /// sample is read.
    pub depth: &'a TextureView,
    /// The projection times the view matrix, column by column, exactly as the depth was drawn: with any jitter.
    pub world_to_clip: [[f32; 4]; 4],
    /// Which end of the depth range is near.
    pub depth_order: DepthOrder,
    /// Each gets a layer of [`Masks::shadows`](super::Masks::shadows). Keep their order from frame to frame.
    pub lights: &'a [Light],
    /// The ambient occlusion to trace, if any.
    pub occlusion: Option<Occlusion>,
    /// The shading normals. Without them, occlusion shows the facets of a coarse mesh.
    pub normals: Option<Normals<'a>>,
    /// The motion vectors. Without them the camera's own motion is still followed, but a moving object is
    /// noisier than a still one.
    pub motion: Option<Motion<'a>>,
    /// The x, y, width and height of the part that was drawn, in pixels, if that is not all. The rest of
    /// the masks is left alone.
    pub viewport: Option<[u32; 4]>,
    /// Which layer to read, of textures that have several.
    pub layer: Option<u32>,
    /// From how many pixels rays are traced.
    pub resolution: Resolution,
    /// How far, in world units, a drawn surface may lie from the traced one, as when it is another level of
    /// detail. It is 0 if the same triangles are drawn and traced.
    pub tolerance: f32,
}

/// A texture of shading normals. A format that has no negative values holds `normal * 0.5 + 0.5`, and any other the normal itself.
#[derive(Clone, Copy, Debug)]
pub enum Normals<'a> {
    /// In world space.
    World(&'a TextureView),
    /// In view space, with the matrix from world to view space, column by column.
    View(&'a TextureView, [[f32; 4]; 4]),
}

/// A texture of motion vectors, without jitter.
#[derive(Clone, Copy, Debug)]
pub struct Motion<'a> {
    /// Its first two channels are read.
    pub texture: &'a TextureView,
    /// What to multiply a stored vector by. The product must be a point's position now minus its position in
    /// the last frame, where the viewport runs from (0, 0) at its top left to (1, 1).
    pub scale: [f32; 2],
}

impl<'a> Motion<'a> {
    /// With a scale of 1.
    pub fn new(texture: &'a TextureView) -> Self {
        Self { texture, scale: [1.0; 2] }
    }
}

/// As in `view.wgsl`.
#[derive(ShaderType)]
pub(super) struct View {
    lens: Lens,
    before: Lens,
    anchor: Vec3,
    tlas: u32,
    normal_to_world: Mat3,
    normal_coding: Vec2,
    motion_scale: Vec2,
    first_pixel: IVec2,
    pixels: IVec2,
    pixels_per_cell: i32,
    depth_quantum: f32,
    tolerance: f32,
    has_history: u32,
}

/// A frame that has passed its checks.
pub(super) struct Checked<'a> {
    frame: &'a Frame<'a>,
    /// The depth, the normals and the motion. The depth stands in for one that is absent.
    pub inputs: [TextureView; 3],
    pub is_multisampled: bool,
    pub size: [u32; 2],
    first_pixel: UVec2,
    pub pixels: [u32; 2],
    pixels_per_cell: u32,
    pub sight: Sight,
}

impl<'a> Frame<'a> {
    /// A frame with no lights and no occlusion yet.
    pub fn new(
        tlas: TlasHandle,
        depth: &'a TextureView,
        world_to_clip: [[f32; 4]; 4],
        depth_order: DepthOrder,
    ) -> Self {
        Self {
            tlas,
            depth,
            world_to_clip,
            depth_order,
            lights: &[],
            occlusion: None,
            normals: None,
            motion: None,
            viewport: None,
            layer: None,
            resolution: Resolution::Full,
            tolerance: 0.0,
        }
    }

    pub(super) fn checked(&'a self) -> Result<Checked<'a>, EffectsError> {
        let texture = self.depth.texture();
        let depth = input("depth", self.depth, 1, self)?;
        let or_depth = |name, view: Option<&TextureView>, channels| {
            view.map_or(Ok(depth.clone()), |view| input(name, view, channels, self))
        };
        let normals = or_depth("normal", self.normals.map(Normals::texture), 3)?;
        let motion = or_depth("motion", self.motion.map(|motion| motion.texture), 2)?;
        if !(0.0..f32::INFINITY).contains(&self.tolerance) {
            return Err(EffectsError::value(
                "the tolerance",
                self.tolerance,
                "finite and not negative",
            ));
        }

        let size @ [width, height] = [texture.width(), texture.height()];
        let viewport @ [x, y, across, down] = self.viewport.unwrap_or([0, 0, width, height]);
        let fits = |first: u32, count, side: u32| (1..=side.saturating_sub(first)).contains(&count);
        if !fits(x, across, width) || !fits(y, down, height) {
            let range = format!("a part of the {width}x{height} depth texture");
            return Err(EffectsError::value("the viewport", viewport, range));
        }
        // The first of the standard sample positions.
        let sample = match texture.sample_count() {
            1 => DVec2::splat(0.5),
            2 => DVec2::splat(0.75),
            4 => DVec2::new(0.375, 0.125),
            8 => DVec2::new(0.5625, 0.3125),
            _ => DVec2::splat(0.5625),
        };
        let (pixels, pixels_per_cell) =
            ([across, down], 1 + u32::from(self.resolution == Resolution::Half));
        Ok(Checked {
            frame: self,
            inputs: [depth, normals, motion],
            is_multisampled: texture.sample_count() > 1,
            size,
            first_pixel: UVec2::new(x, y),
            pixels,
            pixels_per_cell,
            sight: Sight::new(
                &self.world_to_clip,
                self.depth_order,
                pixels,
                sample,
                pixels_per_cell,
            )?,
        })
    }
}

impl<'a> Normals<'a> {
    fn texture(self) -> &'a TextureView {
        let (Self::World(texture) | Self::View(texture, _)) = self;
        texture
    }

    fn coding(self) -> Vec2 {
        use TextureFormat::*;
        match self.texture().texture().format() {
            Rgba8Unorm | Bgra8Unorm | Rgb10a2Unorm | Rgba16Unorm | Rg11b10Ufloat | Rgb9e5Ufloat => {
                Vec2::new(2.0, -1.0)
            }
            _ => Vec2::X,
        }
    }
}

impl Checked<'_> {
    /// `before` is the last frame's camera, if its history can be used.
    pub fn view(&self, before: Option<&Sight>) -> View {
        let Frame { tlas, depth, normals, motion, tolerance, .. } = *self.frame;
        let anchor = self.sight.anchor();
        let pixels = UVec2::from(self.pixels);
        View {
            lens: self.sight.lens(anchor),
            before: before.unwrap_or(&self.sight).lens(anchor),
            anchor,
            tlas: tlas.id(),
            normal_to_world: match normals {
                Some(Normals::View(_, to_view)) => {
                    Mat3::from_mat4(Mat4::from_cols_array_2d(&to_view)).transpose()
                }
                _ => Mat3::IDENTITY,
            },
            normal_coding: normals.map_or(Vec2::ZERO, Normals::coding),
            motion_scale: motion
                .map_or(Vec2::ZERO, |motion| Vec2::from(motion.scale) * Vec2::new(2.0, -2.0)),
            first_pixel: self.first_pixel.as_ivec2(),
            pixels: pixels.as_ivec2(),
            pixels_per_cell: self.pixels_per_cell as i32,
            depth_quantum: match depth.texture().format() {
                TextureFormat::Depth16Unorm | TextureFormat::R16Unorm => 1.0 / 65535.0,
                TextureFormat::Depth24Plus | TextureFormat::Depth24PlusStencil8 => f32::EPSILON,
                _ => 0.0,
            },
            tolerance,
            has_history: before.is_some().into(),
        }
    }
}

/// The view to bind for `view`, if the passes can read `channels` floats from it for `frame`.
fn input(
    name: &'static str,
    view: &TextureView,
    channels: u8,
    frame: &Frame<'_>,
) -> Result<TextureView, EffectsError> {
    let fail = |fault: String| Err(EffectsError::Texture { texture: name, fault });
    let (texture, aspect) = (view.texture(), wgpu::TextureAspect::DepthOnly);
    let (format, depth) = (texture.format(), frame.depth.texture());
    if !texture.usage().contains(wgpu::TextureUsages::TEXTURE_BINDING) {
        return fail("lacks the TEXTURE_BINDING usage".to_owned());
    }
    let is_float = matches!(
        format.sample_type(Some(aspect), None),
        Some(TextureSampleType::Float { .. } | TextureSampleType::Depth)
    );
    if !is_float
        || format != format.remove_srgb_suffix()
        || format.components_with_aspect(aspect) < channels
    {
        return fail(format!(
            "is {format:?}, and must have {channels} or more linear float, unorm or snorm channels"
        ));
    }
    let is_precise = format.has_depth_aspect()
        || matches!(
            format,
            TextureFormat::R32Float
                | TextureFormat::Rg32Float
                | TextureFormat::Rgba32Float
                | TextureFormat::R16Unorm
        );
    if channels == 1 && !is_precise {
        return fail(format!("is {format:?}, and must have a depth format or 32-bit floats"));
    }
    let shape = |t: &wgpu::Texture| {
        format!("{}x{} with {} samples", t.width(), t.height(), t.sample_count())
    };
    let numbers = |t: &wgpu::Texture| (t.width(), t.height(), t.sample_count());
    if numbers(texture) != numbers(depth) {
        return fail(format!("is {}, and the depth texture {}", shape(texture), shape(depth)));
    }
    let layers = texture.depth_or_array_layers();
    if layers == 1 && texture.mip_level_count() == 1 && !format.has_stencil_aspect() {
        return Ok(view.clone());
    }
    // wgpu does not tell what a view shows, and one that was made for drawing cannot always be bound.
    let Some(base_array_layer) =
        (if layers == 1 { Some(0) } else { frame.layer.filter(|&layer| layer < layers) })
    else {
        return fail(format!("has {layers} layers, and `Frame::layer` must name one"));
    };
    Ok(texture.create_view(&wgpu::TextureViewDescriptor {
        aspect: if format.has_depth_aspect() { aspect } else { wgpu::TextureAspect::All },
        dimension: Some(wgpu::TextureViewDimension::D2),
        mip_level_count: Some(1),
        base_array_layer,
        array_layer_count: Some(1),
        ..Default::default()
    }))
}

//! The alpha of images, read back from the GPU. That serves compressed formats too, and images whose
//! data the host has dropped.

use std::sync::{Arc, OnceLock};

use bevy::image::{ImageAddressMode, ImageFilterMode, ImageSamplerDescriptor};
use bevy::platform::collections::{HashMap, HashSet};
use bevy::prelude::*;
use bevy::render::render_asset::RenderAssets;
use bevy::render::texture::GpuImage;
use xrq::wgpu_30::{Readback, uniform_buffer, wgpu};
use xrq::{AlphaImage, AlphaTexture, BuildError, Wrap};

use super::Names;
use crate::gpu;

/// A larger image is thinned to at most this many texels each way, since the scene stores them.
const MAX_SIDE: u32 = 2048;

#[derive(Clone, Copy, Default)]
pub struct Sampling {
    pub wrap: [Wrap; 2],
    pub nearest: bool,
}

impl From<&ImageSamplerDescriptor> for Sampling {
    fn from(sampler: &ImageSamplerDescriptor) -> Self {
        let wrap = [sampler.address_mode_u, sampler.address_mode_v].map(|mode| match mode {
            ImageAddressMode::Repeat => Wrap::Repeat,
            ImageAddressMode::MirrorRepeat => Wrap::Mirror,
            ImageAddressMode::ClampToEdge | ImageAddressMode::ClampToBorder => Wrap::Clamp,
        });
        Self { wrap, nearest: sampler.mag_filter == ImageFilterMode::Nearest }
    }
}

/// An image's alpha. Its clones share one [`AlphaTexture`], which the scene therefore stores once.
#[derive(Clone)]
pub struct Alpha {
    pub sampling: Sampling,
    texels: Arc<Texels>,
}

struct Texels {
    size: UVec2,
    words: Vec<u32>,
    texture: OnceLock<Result<AlphaTexture, BuildError>>,
}

impl Alpha {
    /// The first call does work in proportion to the image, so only builds make it.
    pub fn texture(&self) -> Result<&AlphaTexture, BuildError> {
        let Texels { size, words, texture } = &*self.texels;
        let texture = texture.get_or_init(|| {
            let rows = bytemuck::cast_slice(words).chunks(size.x.next_multiple_of(4) as usize);
            let texels = rows.flat_map(|row| &row[..size.x as usize]).copied().collect();
            AlphaTexture::new(AlphaImage { width: size.x, height: size.y, texels })
        });
        texture.as_ref().map_err(Clone::clone)
    }
}

/// An image that trees are cut by.
#[derive(Default)]
struct Entry {
    /// It stays while a newer one is being read. With `Some(None)`, the image cannot be read.
    known: Option<Option<Alpha>>,
    reading: Option<Reading>,
    /// A read has started since the image last changed.
    is_current: bool,
}

struct Reading {
    size: UVec2,
    words: Readback<Vec<u32>>,
}

#[derive(Default)]
pub struct Alphas {
    samplings: HashMap<AssetId<Image>, Sampling>,
    entries: HashMap<AssetId<Image>, Entry>,
    kernel: Option<wgpu::ComputePipeline>,
}

impl Alphas {
    /// Notes that an image is new, changed or, with no `sampling`, gone. Tells whether it came or went.
    pub fn replace(&mut self, image: AssetId<Image>, sampling: Option<Sampling>) -> bool {
        let Some(sampling) = sampling else {
            self.entries.remove(&image);
            return self.samplings.remove(&image).is_some();
        };
        self.entries.entry(image).and_modify(|entry| entry.is_current = false);
        self.samplings.insert(image, sampling).is_none()
    }

    /// Whether the image has been loaded.
    pub fn has(&self, image: AssetId<Image>) -> bool {
        self.samplings.contains_key(&image)
    }

    /// The image's alpha, or `Some(None)` if it cannot be read. From now on it is kept up to date.
    pub fn get(&mut self, image: AssetId<Image>) -> Option<Option<Alpha>> {
        self.entries.entry(image).or_default().known.clone()
    }

    /// Forgets the alpha of all other images.
    pub fn keep_only(&mut self, images: &HashSet<AssetId<Image>>) {
        self.entries.retain(|image, _| images.contains(image));
    }

    /// How many images are still to be read.
    pub fn busy_count(&self) -> usize {
        self.entries.values().filter(|entry| !entry.is_current || entry.reading.is_some()).count()
    }

    /// Starts the reads that are due, and calls `arrived` for each that has ended.
    pub fn advance(
        &mut self,
        device: &wgpu::Device,
        encoder: &mut wgpu::CommandEncoder,
        images: &RenderAssets<GpuImage>,
        names: &Names,
        mut arrived: impl FnMut(AssetId<Image>),
    ) {
        for (&id, entry) in &mut self.entries {
            // A read is left to finish, or an image that changes in every frame would never be known.
            let outcome = match &entry.reading {
                Some(reading) => reading.poll(self.samplings[&id]).transpose(),
                None if entry.is_current => None,
                None => images.get(id).and_then(|image| {
                    entry.is_current = true;
                    let reading = read(device, encoder, &mut self.kernel, &image.texture);
                    reading.map(|reading| entry.reading = Some(reading)).err().map(Err)
                }),
            };
            let Some(outcome) = outcome else { continue };
            if let Err(cause) = &outcome {
                warn!(
                    "Rays meet image {} as solid, since its alpha cannot be read: {cause}",
                    names.of(id)
                );
            }
            (entry.known, entry.reading) = (Some(outcome.ok()), None);
            arrived(id);
        }
    }
}

impl Reading {
    fn poll(&self, sampling: Sampling) -> Result<Option<Alpha>, String> {
        let words = self.words.poll().map_err(|error| error.to_string())?;
        let texels = words.map(|words| Texels { size: self.size, words, texture: default() });
        Ok(texels.map(|texels| Alpha { sampling, texels: Arc::new(texels) }))
    }
}

fn read(
    device: &wgpu::Device,
    encoder: &mut wgpu::CommandEncoder,
    kernel: &mut Option<wgpu::ComputePipeline>,
    texture: &wgpu::Texture,
) -> Result<Reading, String> {
    let kind = texture.format().sample_type(None, Some(device.features()));
    if !matches!(kind, Some(wgpu::TextureSampleType::Float { .. })) {
        return Err(format!("its format is {:?}", texture.format()));
    }
    if texture.dimension() != wgpu::TextureDimension::D2 || texture.sample_count() > 1 {
        return Err("it is not a plain 2D image".into());
    }
    if !texture.usage().contains(wgpu::TextureUsages::TEXTURE_BINDING) {
        return Err("it lacks the TEXTURE_BINDING usage".into());
    }
    let whole = UVec2::new(texture.width(), texture.height());
    let step = whole.max_element().div_ceil(MAX_SIDE);
    let size = whole.map(|side| side.div_ceil(step));
    let words_per_row = size.x.div_ceil(4);

    let params = uniform_buffer(device, &xrq::glam::uvec4(size.x, size.y, step, words_per_row))
        .map_err(|error| error.to_string())?;
    let view = texture.create_view(&wgpu::TextureViewDescriptor {
        dimension: Some(wgpu::TextureViewDimension::D2),
        usage: Some(wgpu::TextureUsages::TEXTURE_BINDING),
        ..default()
    });
    let usage = wgpu::BufferUsages::STORAGE | wgpu::BufferUsages::COPY_SRC;
    let words = gpu::buffer(device, "bevy_xrq alpha", u64::from(4 * words_per_row * size.y), usage);
    let kernel =
        kernel.get_or_insert_with(|| gpu::kernel(device, wgpu::include_wgsl!("alpha.wgsl")));
    let view = wgpu::BindingResource::TextureView(&view);
    let resources = [params.as_entire_binding(), view, words.as_entire_binding()];
    let groups = [words_per_row.div_ceil(8), size.y.div_ceil(8), 1];
    let group = gpu::bind(device, kernel, resources);
    gpu::dispatch(&mut gpu::begin_pass(encoder, "bevy_xrq alpha"), kernel, &group, groups);
    Ok(Reading { size, words: Readback::record(device, encoder, [words.slice(..)]) })
}

//! Fetches and decodes the images that the job needs, each once.

use std::borrow::Cow;
use std::collections::HashMap;
use std::io::Cursor;

use gltf::json::{self, Index};
use image::{DynamicImage, ImageDecoder, ImageFormat, ImageReader, RgbaImage};

use super::buffers::Buffers;
use super::document::{Texture, lookup};
use crate::import::error::{Fault, Within, check_limit, check_present};
use crate::limits::{MAX_FILE_TEXELS, MAX_IMAGE_SIDE};
use crate::model::{AlphaImage, ColourImage};

/// Deflate shrinks data at most 1032 times, and a PNG texel takes at least a bit.
const MAX_TEXELS_PER_BYTE: u64 = 1032 * 8;

/// What is kept of an image.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum Channels {
    Alpha,
    Colour,
}

#[derive(Default)]
pub(super) struct Images {
    pub alphas: Vec<AlphaImage>,
    pub colours: Vec<ColourImage>,
    /// For an image of the file, its place in a list, nothing if it has no alpha, or why it cannot be read.
    places: HashMap<(usize, Channels), Result<Option<usize>, String>>,
    texels: u64,
}

impl Images {
    /// The place of a texture's image. Nothing means that it is solid or white everywhere.
    pub fn place(
        &mut self,
        buffers: &Buffers,
        texture: &Texture,
        channels: Channels,
    ) -> Result<Option<usize>, Fault> {
        let Some(source) = texture.source()? else { return Ok(None) };
        let key = (source.value(), channels);
        if let Some(known) = self.places.get(&key) {
            return known.clone().map_err(Fault::malformed);
        }
        let place = self.add(buffers, source, channels).within("image", source);
        self.places.insert(key, place.as_ref().copied().map_err(Fault::to_string));
        place
    }

    fn add(
        &mut self,
        buffers: &Buffers,
        source: Index<json::Image>,
        channels: Channels,
    ) -> Result<Option<usize>, Fault> {
        let image = lookup(&buffers.document.images, source, "images")?;
        let Some(image) = self.decode(buffers, image, channels)? else { return Ok(None) };
        let (width, height) = image.dimensions();
        Ok(Some(match channels {
            Channels::Alpha => {
                self.alphas.push(AlphaImage {
                    width,
                    height,
                    texels: image.pixels().map(|pixel| pixel[3]).collect(),
                });
                self.alphas.len() - 1
            }
            Channels::Colour => {
                self.colours.push(ColourImage {
                    width,
                    height,
                    texels: bytemuck::pod_collect_to_vec(&image),
                });
                self.colours.len() - 1
            }
        }))
    }

    fn decode(
        &mut self,
        buffers: &Buffers,
        image: &json::Image,
        channels: Channels,
    ) -> Result<Option<RgbaImage>, Fault> {
        let is_jpeg = |format| channels == Channels::Alpha && format == Some(ImageFormat::Jpeg);
        let bytes = match (image.buffer_view, &image.uri) {
            (Some(view), _) => Cow::Borrowed(buffers.view(view)?.0),
            (None, Some(uri)) => match buffers.fetch(uri) {
                // A JPEG has no alpha, so a mask can do without it.
                Err(_) if is_jpeg(ImageFormat::from_path(uri).ok()) => return Ok(None),
                fetched => Cow::Owned(fetched?),
            },
            (None, None) => return Err(Fault::malformed("it has no URI and no buffer view")),
        };
        let mut reader = ImageReader::new(Cursor::new(&*bytes)).with_guessed_format()?;
        match reader.format() {
            format if is_jpeg(format) => return Ok(None),
            Some(ImageFormat::Png | ImageFormat::Jpeg | ImageFormat::WebP) => reader.no_limits(),
            _ => return Err(Fault::unsupported("an image that is not PNG, JPEG or WebP")),
        }
        let is_webp = reader.format() == Some(ImageFormat::WebP);
        let decoder = reader.into_decoder().map_err(Fault::malformed)?;
        if channels == Channels::Alpha && !decoder.color_type().has_alpha() {
            return Ok(None);
        }
        let (width, height) = decoder.dimensions();
        let texels = u64::from(width) * u64::from(height);
        check_limit(width.max(height).into(), MAX_IMAGE_SIDE, "texels along a side")?;
        // A plain WebP image of any size fits in a few bytes.
        check_present(
            if is_webp { 0 } else { texels / MAX_TEXELS_PER_BYTE },
            bytes.len() as u64,
            "bytes",
        )?;
        self.texels += texels;
        check_limit(self.texels, MAX_FILE_TEXELS, "texels in all images that are read")?;
        Ok(Some(DynamicImage::from_decoder(decoder).map_err(Fault::malformed)?.into_rgba8()))
    }
}

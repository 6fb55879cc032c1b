//! An alpha image that can tell quickly what lies in any rectangle of it.

use std::ops::RangeInclusive;
use std::sync::Arc;

use glam::UVec2;

use super::BuildError;
use crate::limits::MAX_IMAGE_SIDE;
use crate::{AlphaImage, Wrap};

/// A rectangle is looked up at the level where it is at most about this many entries across.
const MOST_ACROSS: u32 = 8;

/// An image, ready for [`Opacity::from_mask`](crate::Opacity::from_mask). A scene stores it once,
/// however many geometries were baked with it.
#[derive(Clone)]
pub struct AlphaTexture {
    pub(super) image: Arc<AlphaImage>,
    /// The least and the most alpha in blocks of 2, 4, 8 and more texels across.
    levels: Vec<Vec<[u8; 2]>>,
}

impl AlphaImage {
    pub(crate) fn check(&self) -> Result<(), BuildError> {
        let Self { width, height, ref texels } = *self;
        let fits =
            [width, height].iter().all(|&side| (1..=MAX_IMAGE_SIDE).contains(&(side as usize)));
        (fits && width as usize * height as usize == texels.len())
            .then_some(())
            .ok_or(BuildError::InvalidImage { width, height, texels: texels.len() })
    }
}

impl AlphaTexture {
    /// Checks the image, and makes the tables that speed up baking. They take two thirds as much memory as
    /// the image, until this is dropped.
    pub fn new(image: AlphaImage) -> Result<Self, BuildError> {
        image.check()?;
        let mut texture = Self { image: Arc::new(image), levels: Vec::new() };
        while texture.size(texture.levels.len()).max_element() > MOST_ACROSS {
            let below = texture.levels.len();
            let (size, last) = (texture.size(below + 1), texture.size(below) - 1);
            let blocks = (0..size.y).flat_map(|y| (0..size.x).map(move |x| 2 * UVec2::new(x, y)));
            let level =
                blocks.map(|low| texture.range_at(below, low, (low + 1).min(last))).collect();
            texture.levels.push(level);
        }
        Ok(texture)
    }

    /// One solid texel, for a mask that has no image.
    pub(crate) fn solid() -> Self {
        let image = AlphaImage { width: 1, height: 1, texels: vec![u8::MAX] };
        Self { image: Arc::new(image), levels: Vec::new() }
    }

    pub(super) fn size(&self, level: usize) -> UVec2 {
        ((UVec2::new(self.image.width, self.image.height) - 1) >> level as u32) + 1
    }

    /// Bounds on the texels in two ranges of coordinates, which may reach past the image.
    pub(super) fn range(&self, spans: [RangeInclusive<i64>; 2], sampling: u32) -> [u8; 2] {
        let [across, down] = [0, 1].map(|axis| {
            wrapped(&spans[axis], self.size(0)[axis].into(), (sampling >> (2 * axis)) & 3)
        });
        let rectangles = across
            .into_iter()
            .flatten()
            .flat_map(|x| down.into_iter().flatten().map(move |y| (x, y)));
        let ranges = rectangles.map(|(x, y)| {
            let [low, high] = [0, 1].map(|end| UVec2::new(x[end] as u32, y[end] as u32));
            let level = (((high - low).max_element() / MOST_ACROSS * 2) | 1).ilog2();
            let level = level.min(self.levels.len() as u32);
            self.range_at(level as usize, low >> level, high >> level)
        });
        ranges.fold(NO_RANGE, joined)
    }

    fn range_at(&self, level: usize, low: UVec2, high: UVec2) -> [u8; 2] {
        let width = self.size(level).x as usize;
        let lines = (low.y..=high.y).map(|y| {
            let line = y as usize * width + low.x as usize..=y as usize * width + high.x as usize;
            match level.checked_sub(1) {
                None => {
                    self.image.texels[line].iter().map(|&alpha| [alpha; 2]).fold(NO_RANGE, joined)
                }
                Some(level) => self.levels[level][line].iter().copied().fold(NO_RANGE, joined),
            }
        });
        lines.fold(NO_RANGE, joined)
    }
}

const NO_RANGE: [u8; 2] = [u8::MAX, 0];

fn joined(a: [u8; 2], b: [u8; 2]) -> [u8; 2] {
    [a[0].min(b[0]), a[1].max(b[1])]
}

/// One or two ranges of an image's own coordinates that hold all which `span` wraps to.
fn wrapped(span: &RangeInclusive<i64>, size: i64, mode: u32) -> [Option<[i64; 2]>; 2] {
    let (ends, last) = ([*span.start(), *span.end()], size - 1);
    let (tiles, [low, high]) =
        (ends.map(|end| end.div_euclid(size)), ends.map(|end| end.rem_euclid(size)));
    let in_tile =
        |tile: i64, [low, high]: [i64; 2]| match mode == Wrap::Mirror as u32 && tile % 2 != 0 {
            true => Some([last - high, last - low]),
            false => Some([low, high]),
        };
    match tiles[1] - tiles[0] {
        _ if mode == Wrap::Clamp as u32 => [Some(ends.map(|end| end.clamp(0, last))), None],
        0 => [in_tile(tiles[0], [low, high]), None],
        1 => [in_tile(tiles[0], [low, last]), in_tile(tiles[1], [0, high])],
        _ => [Some([0, last]), None],
    }
}

impl std::fmt::Debug for AlphaTexture {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("AlphaTexture").field("size", &self.size(0)).finish_non_exhaustive()
    }
}

//! The steps that each pixel's ray takes, as colours with a labelled scale.

use anyhow::Result;
use noto_sans_mono_bitmap::{FontWeight, RasterHeight, get_raster, get_raster_width};
use rayon::prelude::*;
use xrq::batch::{Engine, Raycaster, Rays};
use xrq::cpu::Verdict;
use xrq::glam::Vec2;
use xrq::{Hit, HitStatus, Ray, TraceOptions};

use crate::shading::Shot;

const RAYS_PER_BAND: u32 = 1 << 20;

const FONT: (FontWeight, RasterHeight) = (FontWeight::Regular, RasterHeight::Size16);
const LETTER_WIDTH: usize = get_raster_width(FONT.0, FONT.1);
const LINE_HEIGHT: usize = FONT.1.val();
const MARGIN: usize = 6;
const BAR_WIDTH: usize = 256;
const BAR_HEIGHT: usize = 10;

/// The colour of `steps` on a scale that ends at `top`. Lightness rises evenly along it.
pub fn colour(steps: u32, top: u32) -> [u8; 3] {
    colorous::INFERNO.eval_continuous(f64::from(steps) / f64::from(top.max(1))).as_array()
}

pub struct HeatMap {
    width: usize,
    steps: Vec<u32>,
    pub cut_short: u64,
}

impl HeatMap {
    /// Traces a ray through the middle of each pixel.
    pub fn new(
        raycaster: &mut Raycaster,
        shot: &Shot,
        mut progress: impl FnMut(f32),
    ) -> Result<Self> {
        // A limit, even one that no ray meets, keeps the search off hardware, which counts no steps.
        let options = TraceOptions { max_iterations: Some(u32::MAX), ..TraceOptions::default() };
        let ([width, height], origin) = (shot.size, raycaster.origin());
        let (pixels, through) = (width * height, shot.camera.rays(shot.size));
        let ray = |pixel| through(Vec2::new((pixel % width) as f32, (pixel / width) as f32) + 0.5);
        let mut map = Self { width: width as usize, steps: Vec::new(), cut_short: 0 };
        for first in (0..pixels).step_by(RAYS_PER_BAND as usize) {
            let mut hits = vec![Hit::MISS; RAYS_PER_BAND.min(pixels - first) as usize];
            let ray = |index: usize| ray(first + index as u32);
            if raycaster.engine() == Engine::Cpu {
                // An observed ray takes the steps that a shader would.
                let tracer = raycaster.cpu_tracer();
                hits.par_iter_mut().enumerate().for_each(|(index, hit)| {
                    *hit = tracer.trace_observed(ray(index), options, |_| Verdict::Accept, drop).0;
                });
            } else {
                let rays = Rays::from_fn(hits.len(), |index| {
                    let Ray { origin: start, direction, .. } = ray(index);
                    bytemuck::must_cast::<_, [f64; 6]>([
                        origin + start.as_dvec3(),
                        direction.as_dvec3(),
                    ])
                });
                raycaster.trace(rays, &options, &mut hits)?;
            }
            map.steps.extend(hits.iter().map(|hit| hit.iterations));
            map.cut_short +=
                hits.iter().filter(|hit| hit.status() == HitStatus::CutShort).count() as u64;
            progress(map.steps.len() as f32 / pixels as f32);
        }
        Ok(map)
    }

    pub fn mean(&self) -> f32 {
        (self.steps.iter().copied().map(f64::from).sum::<f64>() / self.steps.len() as f64) as f32
    }

    pub fn summary(&self) -> String {
        let mean = self.mean();
        format!("steps per ray: mean {mean:.1}, most {}", self.steps.iter().max().unwrap_or(&0))
    }

    /// A round number that all but one pixel in a thousand stay under.
    pub fn suitable_top(&self) -> u32 {
        let mut steps = self.steps.clone();
        let high = *steps.select_nth_unstable(self.steps.len() - 1 - self.steps.len() / 1000).1;
        high.max(1).next_multiple_of(10u32.pow(high.max(10).ilog10() - 1) * 10)
    }

    /// Eight-bit sRGB, with the scale at the bottom left if the picture has room for it.
    pub fn picture(&self, top: u32) -> Vec<u8> {
        let mut pixels: Vec<_> = self.steps.par_iter().map(|&steps| colour(steps, top)).collect();
        let (title, high) = ("steps per ray", format!("{top}+"));
        let bar = BAR_WIDTH.min(self.width.saturating_sub(2 * MARGIN));
        let height = BAR_HEIGHT + LINE_HEIGHT + 2 * MARGIN;
        let rows = self.steps.len() / self.width;
        if rows < 2 * height || bar < (title.len() + 2 * high.len() + 2) * LETTER_WIDTH {
            return pixels.into_flattened();
        }
        let mut put = |x, y, colour| pixels[(rows - height + y) * self.width + x] = colour;
        (0..height).for_each(|y| (0..bar + 2 * MARGIN).for_each(|x| put(x, y, [255; 3])));
        for (x, y) in (0..bar).flat_map(|x| (0..BAR_HEIGHT).map(move |y| (x, y))) {
            put(MARGIN + x, MARGIN + y, colour(x as u32, bar as u32 - 1));
        }
        // Each label takes none, half or all of the room that it leaves free as its indent.
        for (halves, text) in ["0", title, &high].into_iter().enumerate() {
            let start = MARGIN + (bar - text.len() * LETTER_WIDTH) * halves / 2;
            let letters = text.chars().filter_map(|letter| get_raster(letter, FONT.0, FONT.1));
            for (left, letter) in (start..).step_by(LETTER_WIDTH).zip(letters) {
                for (y, row) in (MARGIN + BAR_HEIGHT + 2..).zip(letter.rows()) {
                    (left..).zip(row).for_each(|(x, ink)| put(x, y, [255 - ink; 3]));
                }
            }
        }
        pixels.into_flattened()
    }
}

//! The scene behind the viewer: rebuilds, recompiles and traces it as the settings change.

use std::collections::BTreeMap;
use std::time::Instant;

use anyhow::Result;
use clap::ValueEnum;
use eframe::egui::{ColorImage, Context, Rect, TextureHandle, TextureId, TextureOptions};
use xrq::limits::MAX_PICTURE_SIDE;
use xrq::model::Camera;

use crate::heat::{Counter, HeatMap};
use crate::options::{Builder, Device, Loaded, QueryOptions, Source, Variant};
use crate::shading::{Lighting, Mode, Shaded, Shot};

/// While the camera moves, the picture shrinks until a frame takes about this long.
const DRAFT_SECONDS: f32 = 0.03;

/// At rest, it takes as many samples as fit in this time.
const STILL_SECONDS: f32 = 0.5;
const MOST_SAMPLES: f32 = 64.0;

#[derive(Clone, Copy, PartialEq)]
pub struct Settings {
    pub mode: Mode,
    pub builder: Builder,
    pub query: QueryOptions,
    /// The top of the heat scale, if it is fixed.
    pub heat_max: Option<u32>,
}

impl Settings {
    pub fn new(builder: Builder, query: QueryOptions) -> Self {
        Self { mode: Mode::default(), builder, query, heat_max: None }
    }
}

/// What a picture shows.
#[derive(Clone, Copy, PartialEq)]
struct Request {
    settings: Settings,
    camera: Camera,
    size: [u32; 2],
}

pub struct Stage {
    pub source: Source,
    pub loaded: Loaded,
    device: Device,
    builder: Builder,
    shaded: Option<Shaded>,
    counter: Option<Counter>,
    lighting: Option<Lighting>,
    /// The last picture, and whether it was only a draft.
    shown: Option<(Request, bool)>,
    texture: Option<TextureHandle>,
    seconds_per_sample: f32,
    /// The milliseconds for one sample of each pixel, for the settings tried from this viewpoint.
    pub times: BTreeMap<(Mode, Builder, Variant), f32>,
    pub heat_top: u32,
    /// What the last picture has to say, or why there is none.
    pub remark: Result<String, String>,
}

pub fn name(value: impl ValueEnum) -> String {
    value.to_possible_value().map(|value| value.get_name().to_owned()).unwrap_or_default()
}

impl Stage {
    pub fn new(source: Source, loaded: Loaded, device: Device, builder: Builder) -> Result<Self> {
        device.gpu()?;
        Ok(Self {
            source,
            loaded,
            device,
            builder,
            shaded: None,
            counter: None,
            lighting: None,
            shown: None,
            texture: None,
            seconds_per_sample: 1e-6,
            times: BTreeMap::new(),
            heat_top: 100,
            remark: Ok(String::new()),
        })
    }

    /// The settings of the finished picture.
    pub fn caption(&self) -> Option<String> {
        let (Request { settings, .. }, _) = self.shown.filter(|&(_, is_draft)| !is_draft)?;
        let names = [name(settings.mode), name(settings.builder), name(settings.query.variant)];
        Some(if self.remark.is_ok() { names.join(", ") } else { "error".to_owned() })
    }

    /// A change gives a quick draft, and the finished picture follows once the camera rests.
    pub fn picture(
        &mut self,
        context: &Context,
        settings: Settings,
        camera: Camera,
        rect: Rect,
        is_moving: bool,
    ) -> Option<TextureId> {
        let pixels = rect.size() * context.pixels_per_point();
        let size = [pixels.x, pixels.y].map(|side| (side as u32).clamp(1, MAX_PICTURE_SIDE));
        let request = Request { settings, camera, size };
        let is_new = self.shown.is_none_or(|(shown, _)| shown != request);
        if is_new || (!is_moving && self.shown == Some((request, true))) {
            let traced = self.follow(request).and_then(|()| self.trace(request, is_new));
            self.shown = Some((request, is_new && traced.is_ok()));
            (self.texture, self.remark) = match traced {
                Ok((image, remark)) => (
                    Some(context.load_texture("picture", image, TextureOptions::LINEAR)),
                    Ok(remark),
                ),
                Err(error) => (None, Err(format!("{error:#}"))),
            };
            context.request_repaint();
        } else if is_moving {
            context.request_repaint();
        }
        self.texture.as_ref().map(TextureHandle::id)
    }

    /// Drops what `request` makes stale.
    fn follow(&mut self, request: Request) -> Result<()> {
        let Some((last, _)) = self.shown else { return Ok(()) };
        let Settings { mode, builder, query, .. } = request.settings;
        if (last.camera, last.size) != (request.camera, request.size) {
            self.times.clear();
        }
        if query != last.settings.query {
            (self.shaded, self.counter) = (None, None);
        }
        self.lighting.take_if(|_| mode != last.settings.mode || builder != self.builder);
        if builder != self.builder {
            self.loaded = self.source.build(builder, None, &self.device)?;
            self.builder = builder;
        }
        Ok(())
    }

    fn trace(&mut self, request: Request, is_draft: bool) -> Result<(ColorImage, String)> {
        let Request { settings: Settings { mode, builder, query, heat_max }, camera, size } =
            request;
        let seconds = self.seconds_per_sample * (size[0] * size[1]) as f32;
        let scale = if is_draft { (DRAFT_SECONDS / seconds).sqrt().clamp(0.125, 1.0) } else { 1.0 };
        let size = size.map(|side| (side as f32 * scale).ceil() as u32);
        let samples = (STILL_SECONDS / seconds).clamp(1.0, MOST_SAMPLES) as u32;
        let shot = Shot {
            camera,
            size,
            samples: if is_draft || mode == Mode::Heat { 1 } else { samples },
        };

        let gpu = self.device.gpu()?;
        let (picture, cut_short, mut remark, time) = if mode == Mode::Heat {
            let counter = made(&mut self.counter, || Counter::new(gpu, query, &self.loaded))?;
            let start = Instant::now();
            let map = HeatMap::new(Some(counter), &mut self.loaded, &shot, |_| {})?;
            let time = start.elapsed();
            self.heat_top = heat_max.unwrap_or_else(|| map.suitable_top());
            (map.picture(self.heat_top), map.cut_short, map.summary(), time)
        } else {
            let shaded = made(&mut self.shaded, || Shaded::new(gpu, query, &self.loaded))?;
            let lighting = made(&mut self.lighting, || Lighting::new(mode, &self.loaded, camera))?;
            let start = Instant::now();
            let (picture, cut_short) = shaded.expose(&mut self.loaded, lighting, &shot, |_| {})?;
            let remark = format!("{}x{}, samples: {}", size[0], size[1], shot.samples);
            (picture, cut_short, remark, start.elapsed())
        };
        if cut_short > 0 {
            remark += &format!("; {cut_short} rays were cut short");
        }
        // A draft's time is mostly overhead, and may include the driver's compiling.
        if !is_draft {
            let seconds = time.as_secs_f32() / shot.samples as f32;
            self.seconds_per_sample = seconds / (size[0] * size[1]) as f32;
            self.times.insert((mode, builder, query.variant), seconds * 1e3);
        }
        Ok((ColorImage::from_rgb(size.map(|side| side as usize), &picture), remark))
    }
}

fn made<T>(slot: &mut Option<T>, make: impl FnOnce() -> Result<T>) -> Result<&T> {
    let value = slot.take().map_or_else(make, Ok)?;
    Ok(slot.insert(value))
}

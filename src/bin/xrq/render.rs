//! `xrq render`: a picture of a scene or of what it costs, as a PNG.

use std::io::BufWriter;
use std::path::PathBuf;

use anyhow::{Context, Result, ensure};
use xrq::AtomicFile;
use xrq::batch::Engine;
use xrq::limits::MAX_PICTURE_SIDE;

use crate::heat::HeatMap;
use crate::load::SceneFile;
use crate::options::{CameraOptions, TracerOptions};
use crate::progress::Progress;
use crate::shading::{Lighting, Mode, Shaded, Shot, shade_on_cpu};

#[derive(clap::Args)]
pub struct Arguments {
    /// The scene file [default: a built-in scene]
    scene: Option<PathBuf>,
    /// What to show.
    #[arg(long, value_enum, default_value_t)]
    mode: Mode,
    /// The PNG file to write.
    #[arg(long, value_name = "X.png")]
    out: PathBuf,
    /// The picture's size in pixels.
    #[arg(long, value_name = "WxH", default_value = "960x540", value_parser = size)]
    size: [u32; 2],
    /// Samples in each pixel. A heat map has one.
    #[arg(long, value_name = "N", default_value_t = 32, value_parser = clap::value_parser!(u32).range(1..=1 << 20))]
    samples: u32,
    /// The steps at the top of the heat scale, so that two pictures compare [default: to suit the picture]
    #[arg(long, value_name = "STEPS", value_parser = clap::value_parser!(u32).range(1..))]
    heat_max: Option<u32>,
    /// Leave out the alpha masks of a glTF file.
    #[arg(long)]
    opaque: bool,
    #[command(flatten)]
    camera: CameraOptions,
    #[command(flatten)]
    tracer: TracerOptions,
}

fn size(text: &str) -> Result<[u32; 2]> {
    let (width, height) =
        text.split_once(['x', 'X']).context("expected a size such as 1280x720")?;
    let size = [width.parse()?, height.parse()?];
    ensure!(
        size.iter().all(|side| (1..=MAX_PICTURE_SIDE).contains(side)),
        "each side must be 1 to the limit of {MAX_PICTURE_SIDE}"
    );
    Ok(size)
}

pub fn run(arguments: &Arguments) -> Result<()> {
    let Arguments { mode, size, samples, heat_max, tracer: TracerOptions { query, .. }, .. } =
        *arguments;
    ensure!(heat_max.is_none() || mode == Mode::Heat, "--heat-max needs `--mode heat`");
    let name = || arguments.out.display().to_string();
    let format = image::ImageFormat::Png;
    let named = image::ImageFormat::from_path(&arguments.out).unwrap_or(format);
    ensure!(named == format, "{}: pictures are written as PNG", name());
    let mut file = AtomicFile::create(&arguments.out).with_context(name)?;
    let scene = SceneFile::read(arguments.scene.as_deref(), arguments.opaque)?;
    scene.check_output(&arguments.out)?;
    let mut raycaster = scene.load(&arguments.tracer)?;
    let shot =
        Shot { camera: arguments.camera.camera(&scene.name, &raycaster, size)?, size, samples };

    let bar = Progress::new("rendering");
    let progress = |fraction| bar.set(fraction);
    let (picture, cut_short) = if mode == Mode::Heat {
        let map = HeatMap::new(&mut raycaster, &shot, progress)?;
        drop(bar);
        say!("{}", map.summary());
        (map.picture(heat_max.unwrap_or_else(|| map.suitable_top())), map.cut_short)
    } else {
        let lighting = Lighting::new(mode, &raycaster, shot.camera);
        match raycaster.engine() {
            Engine::Cpu => shade_on_cpu(&raycaster, &lighting, &shot, progress),
            _ => {
                Shaded::new(query, &raycaster)?.expose(&raycaster, &lighting, &shot, 0, progress)?
            }
        }
    };
    raycaster.warnings().iter().for_each(|warning| say!("warning: {warning}"));
    if cut_short > 0 {
        say!(
            "warning: {cut_short} rays were cut short, so some pixels are wrong; `--backend cpu` has no \
             limit on steps"
        );
    }
    let [width, height] = arguments.size;
    let colour = image::ColorType::Rgb8;
    let mut writer = BufWriter::new(&mut file);
    image::write_buffer_with_format(&mut writer, &picture, width, height, colour, format)
        .with_context(name)?;
    writer.into_inner().map_err(|error| error.into_error()).with_context(name)?;
    file.commit().with_context(name)
}

//! What the examples share: their command line, their scene, and saving a picture.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use clap::Parser;
use xrq::model::{Camera, Model};
use xrq::{Scene, TlasHandle};

#[derive(Parser)]
pub struct Arguments {
    /// A glTF, OBJ, STL or PLY file; it needs `--features import` [default: a built-in scene]
    pub scene: Option<PathBuf>,
    /// The PNG file to write.
    #[arg(long, value_name = "X.png", default_value = concat!(env!("CARGO_CRATE_NAME"), ".png"))]
    pub out: PathBuf,
    /// The picture's size in pixels.
    #[arg(long, value_name = "WxH", default_value = "960x540", value_parser = size)]
    pub size: [u32; 2],
    /// Samples in each pixel, or frames of a real-time example.
    #[arg(long, default_value_t = 32, value_parser = clap::value_parser!(u32).range(1..=1 << 20))]
    #[allow(dead_code, reason = "the reflections take one")]
    pub samples: u32,
}

fn size(text: &str) -> Result<[u32; 2]> {
    let (width, height) = text.split_once('x').context("expected a size such as 1280x720")?;
    Ok([width.parse()?, height.parse()?])
}

impl Arguments {
    pub fn model(&self) -> Result<Model> {
        match &self.scene {
            None => Ok(Model::built_in()),
            #[cfg(feature = "import")]
            Some(path) => {
                Ok(xrq::import::ImportOptions::default().with_shading(true).load(path)?)
            }
            #[cfg(not(feature = "import"))]
            Some(path) => anyhow::bail!("reading {} needs `--features import`", path.display()),
        }
    }

    pub fn save(&self, rgb: &[u8]) -> Result<()> {
        self.save_as(&self.out, rgb)
    }

    pub fn save_as(&self, path: &Path, rgb: &[u8]) -> Result<()> {
        let [width, height] = self.size;
        image::save_buffer(path, rgb, width, height, image::ColorType::Rgb8)
            .with_context(|| path.display().to_string())?;
        println!("wrote {}", path.display());
        Ok(())
    }
}

/// The model's own camera, else one that sees all of it.
pub fn camera(model: &Model, scene: &Scene, tlas: TlasHandle) -> Result<Camera> {
    Ok(model.camera.unwrap_or(Camera::fitting(scene.bounds(tlas)?, model.up, 40.0, 1.0)))
}

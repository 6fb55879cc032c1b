//! Shows how far long work has come, on a terminal only.

use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};

const STEPS: u64 = 1000;

pub struct Progress(ProgressBar);

impl Progress {
    pub fn new(task: &'static str) -> Self {
        let style = ProgressStyle::with_template("{msg} {wide_bar} {percent}%, {eta} left");
        let bar = ProgressBar::new(STEPS).with_style(style.expect("the template is fixed"));
        Self(bar.with_message(task).with_finish(ProgressFinish::AndClear))
    }

    pub fn set(&self, fraction: f32) {
        self.0.set_position((fraction * STEPS as f32) as u64);
    }
}

//! Times work that stays on the GPU.

use anyhow::Result;
use xrq::TraceError;
use xrq::blocking::Gpu;
use xrq::wgpu::CommandEncoder;

use crate::common::{TURNS, race};

/// The work is recorded this many times in a submission.
const REPEATS: usize = 20;

/// As `race`, without the time that the host takes to record.
pub fn race_on_device(
    gpu: &Gpu,
    count: usize,
    contenders: usize,
    record: impl Fn(&mut CommandEncoder, usize) -> Result<(), TraceError>,
) -> Result<Vec<f64>> {
    let commands = |turn: usize| {
        let mut encoder = gpu.device.create_command_encoder(&Default::default());
        (0..REPEATS)
            .try_for_each(|_| record(&mut encoder, turn % contenders))
            .map(|()| encoder.finish())
    };
    let mut commands =
        (0..contenders * TURNS).map(commands).collect::<Result<Vec<_>, _>>()?.into_iter();
    race(REPEATS * count, contenders, |_| {
        gpu.queue.submit(commands.next());
        Ok(gpu.submit(|_| Ok(()))?)
    })
}

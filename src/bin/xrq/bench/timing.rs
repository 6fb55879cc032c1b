//! Times jobs, taking turns so that drift touches all alike. It uses the GPU's own clock where a
//! timestamp can stand between passes, and otherwise the host's, as on Apple's GPUs.

use std::time::{Duration, Instant};

use anyhow::Result;
use xrq::blocking::Gpu;

use super::Job;

pub const FEATURES: wgpu::Features =
    wgpu::Features::TIMESTAMP_QUERY.union(wgpu::Features::TIMESTAMP_QUERY_INSIDE_ENCODERS);

const WARM_UP: Duration = Duration::from_millis(250);

/// How long one sample should last, so that the gaps between submissions do not count.
const SAMPLE_SECONDS: f64 = 0.01;

/// The same on the host's clock, which also counts the submitting and the waiting.
const WALL_SAMPLE_SECONDS: f64 = 0.1;

/// For each job, the seconds that one run of it took in each round, in rising order.
pub fn measure(gpu: &Gpu, jobs: &[Job<'_>], rounds: u32) -> Result<Vec<Vec<f64>>> {
    let has_timestamps = gpu.device.features().contains(FEATURES);
    let sample_seconds = if has_timestamps { SAMPLE_SECONDS } else { WALL_SAMPLE_SECONDS };
    let clock = if has_timestamps { on_gpu_clock } else { on_wall_clock };
    let time = |job: &Job<'_>, repeats| anyhow::Ok(clock(gpu, job, repeats)? / f64::from(repeats));

    let mut repeats = vec![1; jobs.len()];
    let start = Instant::now();
    while start.elapsed() < WARM_UP {
        for (job, repeats) in jobs.iter().zip(&mut repeats) {
            *repeats = ((sample_seconds / time(job, *repeats)?) as u32).clamp(1, 200);
        }
    }
    let mut samples = vec![Vec::new(); jobs.len()];
    for _ in 0..rounds {
        for ((job, &repeats), samples) in jobs.iter().zip(&repeats).zip(&mut samples) {
            samples.push(time(job, repeats)?);
        }
    }
    samples.iter_mut().for_each(|samples| samples.sort_by(f64::total_cmp));
    Ok(samples)
}

fn on_gpu_clock(gpu: &Gpu, job: &Job<'_>, repeats: u32) -> Result<f64> {
    let query_set = gpu.device.create_query_set(&wgpu::QuerySetDescriptor {
        label: None,
        ty: wgpu::QueryType::Timestamp,
        count: 2,
    });
    let resolved = gpu.device.create_buffer(&wgpu::BufferDescriptor {
        label: None,
        size: 16,
        usage: wgpu::BufferUsages::QUERY_RESOLVE | wgpu::BufferUsages::COPY_SRC,
        mapped_at_creation: false,
    });
    let ticks: Vec<u64> = gpu.receive(|encoder| {
        encoder.write_timestamp(&query_set, 0);
        job(encoder, repeats)?;
        encoder.write_timestamp(&query_set, 1);
        encoder.resolve_query_set(&query_set, 0..2, &resolved, 0);
        Ok(xrq::Readback::record(&gpu.device, encoder, [resolved.slice(..)]))
    })?;
    Ok(ticks[1].wrapping_sub(ticks[0]) as f64 * f64::from(gpu.queue.get_timestamp_period()) * 1e-9)
}

fn on_wall_clock(gpu: &Gpu, job: &Job<'_>, repeats: u32) -> Result<f64> {
    let commands = gpu.checked(|| {
        let mut encoder = gpu.device.create_command_encoder(&Default::default());
        job(&mut encoder, repeats).map(|()| encoder.finish())
    })?;
    let start = Instant::now();
    gpu.queue.submit([commands]);
    gpu.device.poll(wgpu::PollType::wait_indefinitely())?;
    Ok(start.elapsed().as_secs_f64())
}

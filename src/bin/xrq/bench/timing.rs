//! Times jobs on the GPU's own clock, taking turns so that drift touches all alike.

use std::time::{Duration, Instant};

use anyhow::Result;
use xrq::blocking::Gpu;

use super::Job;

pub const FEATURES: wgpu::Features =
    wgpu::Features::TIMESTAMP_QUERY.union(wgpu::Features::TIMESTAMP_QUERY_INSIDE_ENCODERS);

const WARM_UP: Duration = Duration::from_millis(250);

/// How long one sample should last, so that the gaps between submissions do not count.
const SAMPLE_SECONDS: f64 = 0.01;

/// For each job, the seconds that one run of it took in each round, in rising order.
pub fn measure(gpu: &Gpu, jobs: &[Job<'_>], rounds: u32) -> Result<Vec<Vec<f64>>> {
    let query_set = gpu.device.create_query_set(&wgpu::QuerySetDescriptor {
        label: None,
        ty: wgpu::QueryType::Timestamp,
        count: 2,
    });
    let usage = wgpu::BufferUsages::QUERY_RESOLVE | wgpu::BufferUsages::COPY_SRC;
    let resolved = gpu.device.create_buffer(&wgpu::BufferDescriptor {
        label: None,
        size: 16,
        usage,
        mapped_at_creation: false,
    });
    let time = |job: &Job<'_>, repeats: u32| -> Result<f64> {
        let ticks: Vec<u64> = gpu.receive(|encoder| {
            encoder.write_timestamp(&query_set, 0);
            job(encoder, repeats)?;
            encoder.write_timestamp(&query_set, 1);
            encoder.resolve_query_set(&query_set, 0..2, &resolved, 0);
            Ok(xrq::Readback::record(&gpu.device, encoder, [resolved.slice(..)]))
        })?;
        let nanoseconds =
            ticks[1].wrapping_sub(ticks[0]) as f64 * f64::from(gpu.queue.get_timestamp_period());
        Ok(nanoseconds * 1e-9 / f64::from(repeats))
    };

    let mut repeats = vec![1; jobs.len()];
    let start = Instant::now();
    while start.elapsed() < WARM_UP {
        for (job, repeats) in jobs.iter().zip(&mut repeats) {
            *repeats = ((SAMPLE_SECONDS / time(job, *repeats)?) as u32).clamp(1, 200);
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

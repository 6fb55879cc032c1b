//! Reads, works and writes at the same time, a chunk at a time.

use std::sync::mpsc::channel;

use anyhow::Result;

/// One for each stage, and one to even out their pace.
const CHUNKS: usize = 4;

/// Passes chunks through the three stages in order, until `read` gives false or a stage fails. Chunks are used again.
pub fn run_stages<C: Default + Send>(
    mut read: impl FnMut(&mut C) -> Result<bool> + Send,
    mut work: impl FnMut(&mut C) -> Result<()>,
    mut write: impl FnMut(&C) -> Result<()> + Send,
) -> Result<()> {
    let [(to_read, for_reading), (to_work, for_work), (to_write, for_writing)] =
        [(); 3].map(|()| channel());
    // A stage that ends closes its channels, which ends the others.
    std::thread::scope(|scope| {
        let reader = scope.spawn(move || {
            for mut chunk in std::iter::repeat_with(C::default).take(CHUNKS).chain(for_reading) {
                if !read(&mut chunk)? || to_work.send(chunk).is_err() {
                    break;
                }
            }
            Ok(())
        });
        let writer = scope.spawn(move || {
            for_writing
                .into_iter()
                .try_for_each(|chunk| write(&chunk).map(|()| drop(to_read.send(chunk))))
        });
        let worked = for_work
            .into_iter()
            .try_for_each(move |mut chunk| work(&mut chunk).map(|()| drop(to_write.send(chunk))));
        let [read, written] = [reader, writer]
            .map(|stage| stage.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)));
        read.and(worked).and(written)
    })
}

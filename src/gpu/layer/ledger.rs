//! Finds out what became of the encoders that carry uploads: whether they ran, and in order.
//!
//! Uploads are numbered. Each one's encoder copies the number of the last that ran into a receipt,
//! and then replaces it with its own. The receipt is mapped when the encoder has run. If the encoder
//! is dropped, wgpu drops the mapping's callback with it, which tells at once.

use std::collections::VecDeque;
use std::sync::{Arc, OnceLock};

use super::buffers::buffer;
use super::staging::Staging;
use super::wgpu::{self, BufferUsages};
use crate::SceneError;

const NUMBER_BYTES: u64 = size_of::<u64>() as u64;

/// The most receipts that are kept for reuse.
const SPARE_RECEIPTS: usize = 64;

#[derive(Clone, Copy, PartialEq, Eq)]
enum Fate {
    InOrder,
    /// It ran without the upload before it.
    Early,
    /// It ran after a later upload, and may have overwritten that.
    Late,
    NeverRan,
}

type SharedFate = Arc<OnceLock<Fate>>;

/// Sets a fate that nothing else has set, when it is dropped.
struct Reporter(SharedFate);

impl Drop for Reporter {
    fn drop(&mut self) {
        self.0.get_or_init(|| Fate::NeverRan);
    }
}

struct Entry<T> {
    receipt: wgpu::Buffer,
    number: u64,
    /// Whether its receipt tells that the upload before it ran. One that makes up for others cannot.
    vouches: bool,
    fate: SharedFate,
    contents: T,
}

impl<T> Entry<T> {
    fn has_failed(&self) -> bool {
        self.fate.get().is_some_and(|&fate| fate != Fate::InOrder)
    }

    fn has_run(&self) -> bool {
        self.fate.get().is_some_and(|&fate| fate != Fate::NeverRan)
    }
}

/// The numbers of the next upload, and of the first that is not known to have run.
#[derive(Clone, Copy)]
pub(crate) struct Progress {
    pub next: u64,
    pub first_open: u64,
}

/// What must be sent again.
pub(crate) enum Mishap<T> {
    /// What these uploads carried, oldest first.
    Uploads(Vec<T>),
    /// Everything: an upload that had been made up for has run after all.
    Everything,
}

/// The uploads that are not known to have run, each with a `T` that says what it carried.
pub(crate) struct Ledger<T> {
    device: wgpu::Device,
    /// The number of the last upload that ran.
    latest: wgpu::Buffer,
    number: u64,
    open: VecDeque<Entry<T>>,
    /// Uploads that were made up for while their encoders could still be submitted.
    written_off: Vec<SharedFate>,
    /// Whether the next upload makes up for earlier ones, and so needs none of them.
    is_starting_over: bool,
    spare: Vec<wgpu::Buffer>,
}

impl<T> Ledger<T> {
    pub fn new(device: &wgpu::Device) -> Self {
        Self {
            device: device.clone(),
            latest: buffer(
                device,
                2 * NUMBER_BYTES,
                BufferUsages::COPY_SRC | BufferUsages::COPY_DST,
            ),
            number: 0,
            open: VecDeque::new(),
            written_off: Vec::new(),
            is_starting_over: false,
            spare: Vec::new(),
        }
    }

    /// Notes that `encoder` carries an upload of `contents`.
    pub fn record(
        &mut self,
        encoder: &mut wgpu::CommandEncoder,
        staging: &mut Staging,
        contents: T,
    ) -> Result<(), SceneError> {
        let usage = BufferUsages::MAP_READ | BufferUsages::COPY_DST;
        let receipt =
            self.spare.pop().unwrap_or_else(|| buffer(&self.device, 2 * NUMBER_BYTES, usage));
        self.number += 1;
        let (number, needs_previous) = (self.number, !std::mem::take(&mut self.is_starting_over));
        encoder.copy_buffer_to_buffer(&self.latest, 0, &receipt, 0, NUMBER_BYTES);
        let row = [bytemuck::cast([number, 0])];
        staging.send(encoder, &row, std::slice::from_ref(&(0..1)), &self.latest)?;
        // A receipt without its own number comes from an encoder that wgpu refused.
        encoder.copy_buffer_to_buffer(&self.latest, 0, &receipt, NUMBER_BYTES, NUMBER_BYTES);

        let fate = SharedFate::default();
        let (reporter, mapped) = (Reporter(Arc::clone(&fate)), receipt.clone());
        encoder.map_buffer_on_submit(&receipt, wgpu::MapMode::Read, .., move |result| {
            let view = result.ok().and_then(|()| mapped.get_mapped_range(..).ok());
            let numbers = view.map(|view| bytemuck::pod_read_unaligned::<[u64; 2]>(&view));
            reporter.0.get_or_init(|| match numbers {
                Some([previous, own]) if own == number && previous > number => Fate::Late,
                Some([previous, own]) if own == number => match previous + 1 == number {
                    false if needs_previous => Fate::Early,
                    _ => Fate::InOrder,
                },
                _ => Fate::NeverRan,
            });
            drop(reporter);
        });
        self.open.push_back(Entry { receipt, number, vouches: needs_previous, fate, contents });
        Ok(())
    }

    /// Whether an upload is known to have gone wrong, and has not been made up for.
    pub fn is_broken(&self) -> bool {
        self.is_starting_over || self.has_late_write_off() || self.first_to_make_up().is_some()
    }

    /// Where in `open` the uploads start that cannot be counted on. Those before a dropped one may
    /// just be in flight, unless a later one has overtaken them.
    fn first_to_make_up(&self) -> Option<usize> {
        let unheard = self.open.iter().position(|entry| entry.fate.get().is_none());
        let is_overtaken = |&first: &usize| {
            self.open
                .range(first..)
                .any(|later| later.has_run() && (later.has_failed() || !later.vouches))
        };
        unheard
            .filter(is_overtaken)
            .into_iter()
            .chain(self.open.iter().position(Entry::has_failed))
            .min()
    }

    pub fn progress(&self) -> Progress {
        let next = self.number + 1;
        Progress { next, first_open: self.open.front().map_or(next, |entry| entry.number) }
    }

    fn has_late_write_off(&self) -> bool {
        self.written_off.iter().any(|fate| fate.get() == Some(&Fate::Late))
    }

    /// Whether the fate of an upload is yet to be heard.
    pub fn is_waiting(&self) -> bool {
        self.open
            .iter()
            .map(|entry| &entry.fate)
            .chain(&self.written_off)
            .any(|f| f.get().is_none())
    }

    /// Forgets the uploads that have run. After a mishap it gives up the rest too, since they built
    /// on what is missing: the next upload must make up for them all.
    pub fn settle(&mut self) -> Option<Mishap<T>> {
        while self.open.front().is_some_and(|entry| entry.fate.get() == Some(&Fate::InOrder)) {
            let entry = self.open.pop_front()?;
            entry.receipt.unmap();
            self.spare.extend((self.spare.len() < SPARE_RECEIPTS).then_some(entry.receipt));
        }
        let mut is_late = false;
        self.written_off.retain(|fate| {
            let fate = fate.get();
            is_late |= fate == Some(&Fate::Late);
            fate.is_none()
        });
        let first = if is_late { 0 } else { self.first_to_make_up()? };
        self.is_starting_over = true;
        let mut uploads = Vec::new();
        for Entry { fate, contents, .. } in self.open.drain(first..) {
            self.written_off.extend(fate.get().is_none().then_some(fate));
            uploads.push(contents);
        }
        Some(if is_late { Mishap::Everything } else { Mishap::Uploads(uploads) })
    }

    /// The number of the last upload that ran, and a judge for when that has been read back.
    pub fn audit(&self) -> (wgpu::BufferSlice<'_>, Audit) {
        let fates =
            self.open.iter().map(|entry| (Arc::clone(&entry.fate), entry.vouches)).collect();
        (self.latest.slice(..NUMBER_BYTES), Audit { number: self.number, fates })
    }
}

/// Tells whether all the uploads up to some point of an encoder had run there.
pub(crate) struct Audit {
    number: u64,
    fates: Vec<(SharedFate, bool)>,
}

impl Audit {
    /// `None` means that a receipt is on its way. It waits only for uploads that a later one
    /// vouches for, and so never for a receipt that will not come.
    pub fn passes(&self, latest: u64) -> Option<bool> {
        if latest != self.number {
            return Some(false);
        }
        let mut has_run = true;
        for (fate, vouches) in self.fates.iter().rev() {
            match fate.get() {
                Some(Fate::InOrder) => has_run = *vouches,
                None if has_run => return None,
                _ => return Some(false),
            }
        }
        Some(true)
    }
}

//! Runs long work on other threads, while the caller's looks out for Ctrl-C and reports progress.

use std::cell::Cell;
use std::ops::ControlFlow;
use std::sync::atomic::{AtomicBool, AtomicU32, Ordering};
use std::sync::mpsc::{RecvTimeoutError, channel};
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use pyo3::exceptions::PyRuntimeError;
use pyo3::prelude::*;
use rayon::prelude::*;
use rayon::{ThreadPool, ThreadPoolBuilder};
use xrq::batch::{ProgressFn, RaycastError};

use crate::errors::exception;

const LOOK_EVERY: Duration = Duration::from_millis(50);

thread_local!(static IS_CALLING_BACK: Cell<bool> = const { Cell::new(false) });

/// A forked process has none of its parent's threads, so each process gets a pool of its own. The lock
/// is taken only with the interpreter attached, so that no fork finds it held.
fn pool(_: Python<'_>) -> PyResult<&'static ThreadPool> {
    static POOL: Mutex<Option<(u32, &ThreadPool)>> = Mutex::new(None);
    let (mut kept, process) =
        (POOL.lock().unwrap_or_else(PoisonError::into_inner), std::process::id());
    if let Some((_, pool)) = kept.filter(|&(owner, _)| owner == process) {
        return Ok(pool);
    }
    let pool = ThreadPoolBuilder::new()
        .build()
        .map_err(|error| PyRuntimeError::new_err(error.to_string()))?;
    Ok(kept.insert((process, Box::leak(Box::new(pool)))).1)
}

/// Where work is run from, once the interpreter has been let go.
pub struct Watch<'a> {
    pool: &'static ThreadPool,
    progress: Option<&'a Py<PyAny>>,
}

impl<'a> Watch<'a> {
    /// `progress` is called with the share that is done.
    pub fn new(py: Python<'_>, progress: Option<&'a Py<PyAny>>) -> PyResult<Self> {
        Ok(Self { pool: pool(py)?, progress })
    }

    /// `work` is given a function to report to, which tells it when to stop.
    pub fn run<T: Send>(
        &self,
        work: impl FnOnce(ProgressFn) -> Result<T, RaycastError> + Send,
    ) -> PyResult<T> {
        let state = Arc::new((AtomicU32::new(0), AtomicBool::new(false)));
        let shared = Arc::clone(&state);
        let report: ProgressFn = Arc::new(move |done: f32| {
            shared.0.store(done.to_bits(), Ordering::Relaxed);
            if shared.1.load(Ordering::Relaxed) {
                ControlFlow::Break(())
            } else {
                ControlFlow::Continue(())
            }
        });
        let (sender, receiver) = channel();
        self.pool.in_place_scope(|scope| {
            scope.spawn(move |_| drop(sender.send(work(report))));
            loop {
                match receiver.recv_timeout(LOOK_EVERY) {
                    Ok(result) => {
                        return result.map_err(exception).and_then(|value| {
                            self.progress.map_or(Ok(()), |_| self.call_back(1.0)).map(|()| value)
                        });
                    }
                    Err(RecvTimeoutError::Timeout) => {}
                    // The scope passes the panic on.
                    Err(RecvTimeoutError::Disconnected) => {
                        return Err(PyRuntimeError::new_err("the work was lost"));
                    }
                }
                let done = f32::from_bits(state.0.load(Ordering::Relaxed));
                self.call_back(done).inspect_err(|_| state.1.store(true, Ordering::Relaxed))?;
            }
        })
    }

    fn call_back(&self, done: f32) -> PyResult<()> {
        IS_CALLING_BACK.set(true);
        let result = Python::attach(|py| {
            py.check_signals()?;
            self.progress.map_or(Ok(()), |progress| progress.call1(py, (done,)).map(drop))
        });
        IS_CALLING_BACK.set(false);
        result
    }

    /// Whether this thread is running Python's code while it waits for some work.
    pub fn is_calling_back() -> bool {
        IS_CALLING_BACK.get()
    }
}

/// numpy asks for memory in pages of this size.
pub const PAGE_BYTES: usize = 2 << 20;

pub fn touch_pages<T: Copy + Default + Send>(array: &mut [T]) {
    array.par_chunks_mut(PAGE_BYTES / size_of::<T>()).for_each(|page| page[0] = T::default());
}

/// Has the system provide the memory of a struct's large new arrays, on all threads. The threads that fill an
/// array work so close together that they would all wait for one page.
macro_rules! touch {
    ($arrays:ident: $($field:ident),+) => {
        if false $(|| size_of_val($arrays.$field) > crate::work::PAGE_BYTES)+ {
            rayon::scope(|scope| {
                $(scope.spawn(|_| crate::work::touch_pages($arrays.$field));)+
            });
        }
    };
}
pub(crate) use touch;

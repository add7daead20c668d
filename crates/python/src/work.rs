//! Running Rust without the interpreter's lock, where Ctrl-C can stop it and errors become exceptions.

use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::sync::mpsc::{RecvTimeoutError, channel};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use anyhow::Result;
use pyo3::exceptions::{PyOSError, PyRuntimeError, PyValueError};
use pyo3::prelude::*;
use rayon::ThreadPool;
use sparsight_pipeline::{Error, Observer};

const POLL: Duration = Duration::from_millis(50);

static THREADS: AtomicUsize = AtomicUsize::new(0);

#[pyfunction]
pub fn set_threads(count: usize) {
    THREADS.store(count, Ordering::Relaxed);
}

/// Threads do not survive a fork, so each process makes its own.
fn pool() -> Result<Arc<ThreadPool>> {
    type Owner = (u32, usize);
    static POOL: Mutex<Option<(Owner, Arc<ThreadPool>)>> = Mutex::new(None);
    let (mut known, owner) =
        (POOL.lock().unwrap_or_else(PoisonError::into_inner), (std::process::id(), THREADS.load(Ordering::Relaxed)));
    if let Some((_, pool)) = known.as_ref().filter(|(earlier, _)| *earlier == owner) {
        return Ok(pool.clone());
    }
    let pool = Arc::new(rayon::ThreadPoolBuilder::new().num_threads(owner.1).build()?);
    // Dropping a parent's pool would wait on locks that no thread here holds.
    std::mem::forget(known.replace((owner, pool.clone())).filter(|(earlier, _)| earlier.0 != owner.0));
    Ok(pool)
}

/// Collects messages, and passes on an interrupt.
#[derive(Default)]
pub struct Watch {
    is_interrupted: AtomicBool,
    /// Each with the logger's method for it.
    messages: Mutex<Vec<(&'static str, String)>>,
}

impl Observer for Watch {
    fn say(&self, line: &str) {
        self.messages().push(("info", line.trim_end().to_owned()));
    }

    fn note(&self, text: &str) {
        self.messages().push(("warning", text.to_owned()));
    }

    fn is_interrupted(&self) -> bool {
        self.is_interrupted.load(Ordering::Relaxed)
    }
}

impl Watch {
    fn messages(&self) -> MutexGuard<'_, Vec<(&'static str, String)>> {
        self.messages.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Passes the messages so far to the logger `sparsight`, and raises what a signal's handler raises.
    fn attend(&self, py: Python) -> PyResult<()> {
        let messages = std::mem::take(&mut *self.messages());
        for (level, text) in messages {
            py.import("logging")?.call_method1("getLogger", ("sparsight",))?.call_method1(level, ("%s", text))?;
        }
        py.check_signals()
    }
}

fn exception(error: anyhow::Error) -> PyErr {
    let message = format!("{error:#}");
    match error.downcast_ref() {
        _ if sparsight_cli::is_wrong_call(&error) || error.is::<sparsight_math::Error>() => {
            PyValueError::new_err(message)
        }
        Some(Error::Algorithm(_)) => PyValueError::new_err(message),
        Some(Error::Cache(_) | Error::Data(_)) => PyOSError::new_err(message),
        _ if error.is::<sparsight_dataset::Error>() => PyOSError::new_err(message),
        _ => PyRuntimeError::new_err(message),
    }
}

/// Runs work of a few milliseconds, which must start no parallel work, on the calling thread.
pub fn briefly<T: Send>(py: Python, work: impl FnOnce() -> Result<T> + Send) -> PyResult<T> {
    py.detach(work).map_err(exception)
}

/// Runs `work` on the pool while the calling thread attends to signals.
pub fn interruptibly<T: Send>(py: Python, work: impl FnOnce(&Watch) -> Result<T> + Send) -> PyResult<T> {
    let watch = &Watch::default();
    let (outcome, signal) = py.detach(|| {
        let (pool, (sender, receiver)) = (pool().map_err(exception)?, channel());
        PyResult::Ok(pool.in_place_scope(|scope| {
            scope.spawn(move |_| _ = sender.send(work(watch)));
            let mut signal = Ok(());
            loop {
                match receiver.recv_timeout(POLL) {
                    Err(RecvTimeoutError::Timeout) => {
                        signal = signal.and_then(|()| Python::attach(|py| watch.attend(py)))
                    }
                    outcome => return (outcome.map_err(anyhow::Error::from).and_then(|outcome| outcome), signal),
                }
                watch.is_interrupted.store(signal.is_err(), Ordering::Relaxed);
            }
        }))
    })?;
    signal.and_then(|()| watch.attend(py))?;
    outcome.map_err(exception)
}

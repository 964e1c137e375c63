//! A subsystem's work on another thread, such as reading or writing a file. Its result enters the world as an input, so
//! the journal records the result, and a replay never runs the job again.

use std::any::Any;
use std::sync::mpsc::{Receiver, TryRecvError, channel};
use std::sync::{Arc, OnceLock};

use greenroom_storage::{SaveDirectory, Sections};
use greenroom_world::Map;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_bytes::ByteBuf;

use super::encoding::encode;
use super::mailbox::STACK_BYTES;
use super::replica::Replica;

pub(crate) trait Job: Serialize + DeserializeOwned + 'static {
    type Output: Serialize + DeserializeOwned + Send + Sync + 'static;

    /// `snapshot` is the world as a save, if [`Self::output_in_snapshot`] asks for it.
    fn run(self, resources: &Resources, snapshot: Option<&dyn Sections>) -> Result<Self::Output, String>;

    /// If this returns an output, the job gets a snapshot of the world in which the job has already ended with that
    /// output. The world waits for such a job before it is saved or closed.
    fn output_in_snapshot(&self) -> Option<Self::Output> {
        None
    }
}

/// For a subsystem that has no jobs.
#[derive(Serialize, Deserialize)]
pub(crate) enum NoJob {}

impl Job for NoJob {
    type Output = ();

    fn run(self, _: &Resources, _: Option<&dyn Sections>) -> Result<(), String> {
        match self {}
    }
}

/// Reads a map for `world.load_map`, by its path in the world. The error starts with the file.
pub type MapReader = Arc<dyn Fn(&str) -> Result<Map, String> + Send + Sync>;

/// What the process provides to jobs. These resources are not part of the world's state.
pub(crate) struct Resources {
    pub read_map: Option<MapReader>,
    pub save_directory: SaveDirectory,
    pub named_saves_max: usize,
    /// Set before the first tick of a world that has a standby.
    pub replica: OnceLock<Arc<dyn Replica>>,
}

/// How a job ended, as the journal has it.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct JobResult {
    pub subsystem: String,
    /// Each subsystem numbers its jobs from 1.
    pub id: u64,
    pub output: Result<JobOutput, String>,
}

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct JobOutput {
    bytes: Arc<ByteBuf>,
    /// The output before it was encoded, so that the world need not wait to decode a large one. `None` if the result
    /// was read from disk.
    #[serde(skip)]
    decoded: Option<Arc<dyn Any + Send + Sync>>,
}

impl JobOutput {
    pub fn of<T: Serialize + Send + Sync + 'static>(output: T) -> Self {
        Self { bytes: Arc::new(ByteBuf::from(encode(&output))), decoded: Some(Arc::new(output)) }
    }

    pub(super) fn decode<T: DeserializeOwned + Send + Sync + 'static>(self) -> Result<Arc<T>, String> {
        match self.decoded.and_then(|decoded| decoded.downcast().ok()) {
            Some(decoded) => Ok(decoded),
            None => rmp_serde::from_slice(&self.bytes).map(Arc::new).map_err(|error| error.to_string()),
        }
    }
}

/// How far this process has got with a job.
pub(super) enum JobProgress {
    Running(Receiver<Result<JobOutput, String>>),
    Done(Result<JobOutput, String>),
    /// The job's result has been submitted as an input.
    Submitted,
}

impl JobProgress {
    pub fn poll(&mut self, waits: bool) {
        if let Self::Running(running) = self {
            match if waits { running.recv().map_err(|_| TryRecvError::Disconnected) } else { running.try_recv() } {
                Ok(output) => *self = Self::Done(output),
                Err(TryRecvError::Disconnected) => *self = Self::Done(Err("its thread has failed".into())),
                Err(TryRecvError::Empty) => {}
            }
        }
    }
}

pub(crate) fn in_the_background<T: Send + 'static>(
    work: impl FnOnce() -> Result<T, String> + Send + 'static,
) -> Receiver<Result<T, String>> {
    let (done, result) = channel();
    let failed = done.clone();
    // Nobody need be waiting for the result.
    if let Err(error) = std::thread::Builder::new()
        .name("files".into())
        .stack_size(STACK_BYTES)
        .spawn(move || done.send(work()).unwrap_or_default())
    {
        failed.send(Err(format!("cannot start a thread: {error}"))).unwrap_or_default();
    }
    result
}

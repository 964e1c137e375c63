//! A world that runs another process's journal as it grows, and can take over from that process.
//!
//! A record says how the ticks before it went, so a follower runs only the ticks before its last record. The ticks of
//! that record's lease may yet be cut short or get inputs, and run when the next record comes or the follower leads.

use std::sync::Arc;
use std::sync::mpsc::TryRecvError;

use greenroom_kernel::Rules;
use greenroom_script::{Program, Scripts};

use super::start::{Opened, Options, StartError, Storage, World};
use super::{Engine, Status};
use crate::persistence::Writing;
use crate::runtime::{Replica, in_the_background};
use crate::scheduler::{Divergence, Scheduler};

#[derive(Debug, thiserror::Error)]
pub enum FollowError {
    #[error(transparent)]
    Differs(Divergence),
    #[error("the leader's recovery has changed ticks that this process has run")]
    Amended,
    #[error("{0}")]
    Failed(String),
}

fn failed(cause: impl ToString) -> FollowError {
    FollowError::Failed(cause.to_string())
}

/// Nothing leaves a follower's world: no printed line, log line, request, packet or frame. Its methods block. After an
/// error it must be dropped.
pub struct Follower {
    opened: Opened,
    /// The checkpoint that is being written.
    writing: Option<Writing>,
}

impl Follower {
    /// Loads the newest checkpoint of the data folder, and runs no tick. A folder with no history gives a world that
    /// can only [lead](Self::lead).
    pub fn open(world: World, options: Options, storage: Storage) -> Result<Self, StartError> {
        Ok(Self { opened: Opened::new(world, options, storage)?, writing: None })
    }

    pub fn status(&self) -> Status {
        self.opened.engine.status()
    }

    pub fn program(&self) -> Arc<Program> {
        self.opened.engine.program()
    }

    /// Adds the records to the folder's journal, and runs and checks every tick before the last of them.
    pub fn follow(&mut self, records: &[Vec<u8>]) -> Result<(), FollowError> {
        let Opened { engine, store: Some(store), history: Some(history), .. } = &mut self.opened else {
            return Err(failed("it has no history to follow"));
        };
        for record in records {
            if history.push(record).map_err(failed)? {
                return Err(FollowError::Amended);
            }
        }
        store.append(records).map_err(failed)?;
        let mut lent = std::mem::take(history);
        let ran = engine.attend(async move |scheduler| Ok((scheduler.follow(&mut lent).await?, lent)));
        let (divergence, returned) = ran.map_err(failed)?;
        *history = returned;
        divergence.map_or(Ok(()), |divergence| Err(FollowError::Differs(divergence)))
    }

    /// Call after a record that precedes a checkpoint. Begins to write this folder's checkpoint, unless the last one is
    /// still being written, and returns the world's hash.
    pub fn checkpoint(&mut self) -> Result<String, FollowError> {
        let Opened { engine, store: Some(store), .. } = &mut self.opened else {
            return Err(failed("it has no data folder"));
        };
        let folder = store.folder().to_owned();
        let snapshot = engine.attend(async move |scheduler| scheduler.snapshot(scheduler.spool_limits(&folder)).await);
        let snapshot = snapshot.map_err(failed)?;
        let hash = snapshot.hash_with_records().map_err(failed)?;
        match self.writing.as_ref().map(Writing::try_recv) {
            Some(Err(TryRecvError::Empty)) => return Ok(hash),
            Some(Ok(Err(problem))) => tracing::error!("a checkpoint was not written: {problem}"),
            _ => {}
        }
        let job = store.begin_checkpoint().map_err(failed)?;
        self.writing = Some(in_the_background(|| job.stream(&snapshot.lay_out()).map_err(|error| error.to_string())));
        Ok(hash)
    }

    /// Runs the rest of the history, as a recovery does. The folder then has a checkpoint, even for a new world.
    ///
    /// `choose` gets the program that the world runs, and gives the rules and scripts to run from the first tick on.
    /// Those that a reload refuses are logged, and do not keep the process from leading.
    pub fn lead(
        self,
        choose: impl FnOnce(&Program) -> (Rules, Scripts) + Send + 'static,
    ) -> Result<Engine, StartError> {
        let engine = self.opened.begin(Some(Box::new(choose)))?;
        engine.attend(async |scheduler| scheduler.write_genesis().await)?.map_err(StartError::World)?;
        Ok(engine)
    }
}

impl Engine {
    /// Call before the first tick. The replica must have all that the data folder has.
    pub async fn replicate_to(&self, replica: Arc<dyn Replica>) {
        let attach = async move |scheduler: &mut Scheduler| {
            scheduler.subsystems().resources().replica.get_or_init(|| replica);
            Ok(())
        };
        self.handle.between_ticks(attach).await;
    }

    /// Halts the world, and closes its data folder with no last checkpoint.
    pub async fn release_folder(&self) {
        self.halt();
        let release = async |scheduler: &mut Scheduler| {
            scheduler.drop_journal();
            Ok(())
        };
        self.handle.between_ticks(release).await;
    }
}

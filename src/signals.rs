//! SIGINT and SIGTERM, which end a world between two ticks.

use std::io;
use std::pin::pin;
use std::time::Duration;

use greenroom_engine::{Ending, Engine, Pace};
use tokio::signal::unix::{Signal, SignalKind, signal};

use crate::Error;

/// How long a tick may take to end. One that prints to a full pipe never does.
const GRACE: Duration = Duration::from_secs(10);

pub fn listen(kind: SignalKind) -> Result<Signal, Error> {
    signal(kind).map_err(Error::system("listen for signals"))
}

pub struct StopSignals {
    interrupt: Signal,
    terminate: Signal,
    /// The status that a shell gives for the first signal, once there has been one.
    status: Option<u8>,
}

impl StopSignals {
    pub fn listen() -> Result<Self, Error> {
        Ok(Self {
            interrupt: listen(SignalKind::interrupt())?,
            terminate: listen(SignalKind::terminate())?,
            status: None,
        })
    }

    pub fn status(&self) -> Option<u8> {
        self.status
    }

    /// Runs the world to its end, or halts it at a signal, after `on_signal`. A second signal stops the waiting.
    pub async fn run(&mut self, engine: &Engine, pace: Pace, on_signal: impl FnOnce()) -> Result<Ending, Error> {
        let mut running = pin!(engine.run(pace));
        tokio::select! {
            biased;
            ending = &mut running => return Ok(ending),
            status = self.next() => self.status = Some(status),
        }
        on_signal();
        engine.halt();
        let cause = tokio::select! {
            biased;
            ending = running => return Ok(ending),
            _ = self.next() => io::ErrorKind::Interrupted,
            () = tokio::time::sleep(GRACE) => io::ErrorKind::TimedOut,
        };
        Err(Error::system("finish the last tick")(cause.into()))
    }

    pub async fn next(&mut self) -> u8 {
        let kind = tokio::select! {
            _ = self.interrupt.recv() => SignalKind::interrupt(),
            _ = self.terminate.recv() => SignalKind::terminate(),
        };
        128 + kind.as_raw_value() as u8
    }
}

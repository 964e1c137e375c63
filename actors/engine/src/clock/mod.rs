//! The clock owns ticks and rounds. It alone looks at real time, and all that comes from outside enters through it.

mod background;
mod barrier;
mod borders;
mod clients;
mod conductor;
mod durability;
mod input;
mod levels;
mod lockstep;
mod looks;
mod memory;
mod movement;
mod operators;
mod pause;
mod replay;
mod saving;

use std::collections::VecDeque;
use std::pin::Pin;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};

use actix::{Actor, ActorFutureExt, AsyncContext, Context, Handler, Message, SpawnHandle, WrapFuture};
use serde::Serialize;
use tokio::sync::oneshot;

pub(crate) use self::conductor::Conductor;
pub(crate) use self::input::{Action, Input, Verb};
pub use self::lockstep::Pending;
pub use self::looks::{Detail, Edition, Layout, Summary};
pub(crate) use self::replay::Moment;
pub(crate) use self::saving::NamedSaves;
use crate::engine::Shared;
use crate::{Ending, Pace};

/// When real time has run ahead by more ticks than this, simulated time slips.
const CATCH_UP_TICKS: u32 = 3;
/// Once a tick is due, errands may begin for so much longer. The rest wait until it has run.
const ERRANDS_GRACE: Duration = Duration::from_millis(2);

/// Asks a subsystem for all its state, as bytes that do not depend on how it got there.
pub(crate) struct Encode;

/// Gives those bytes, on any thread and at any later time.
#[derive(Clone)]
pub(crate) struct Encoding(Arc<dyn Fn() -> Vec<u8> + Send + Sync>);

impl Encoding {
    pub fn now(state: &impl Serialize) -> Self {
        let bytes = encode(state);
        Self::later(move || bytes.clone())
    }

    /// For a large state that is cheaper to share or copy than to encode.
    pub fn later(encode: impl Fn() -> Vec<u8> + Send + Sync + 'static) -> Self {
        Self(Arc::new(encode))
    }

    pub fn bytes(self) -> Vec<u8> {
        self.0()
    }
}

pub(crate) fn encode(state: &impl Serialize) -> Vec<u8> {
    rmp_serde::to_vec(state).expect("plain data can be written to memory")
}

/// Borrows the conductor.
pub(crate) type Errand = Box<dyn FnOnce(Box<Conductor>) -> Pin<Box<dyn Future<Output = Box<Conductor>>>> + Send>;

pub(crate) enum Command {
    Run(Pace, oneshot::Sender<Ending>),
    Submit(Input),
    BetweenTicks(Errand),
    /// Something that it should notice has changed.
    Look,
}

impl Message for Command {
    type Result = ();
}

struct Run {
    pace: Pace,
    next_tick_at: Instant,
    reply: oneshot::Sender<Ending>,
}

pub(crate) struct Clock {
    /// Away while it runs a tick or an errand.
    conductor: Option<Box<Conductor>>,
    shared: Arc<Shared>,
    period: Duration,
    run: Option<Run>,
    /// The world can run no more.
    ending: Option<Ending>,
    inputs: Vec<Input>,
    errands: VecDeque<Errand>,
    /// When the conductor last came back from a tick.
    last_tick_end: Instant,
    alarm: Option<SpawnHandle>,
}

impl Actor for Clock {
    type Context = Context<Self>;
}

impl Handler<Command> for Clock {
    type Result = ();

    fn handle(&mut self, command: Command, context: &mut Context<Self>) {
        match command {
            Command::Run(pace, reply) => self.run = Some(Run { pace, next_tick_at: Instant::now(), reply }),
            Command::Submit(..) if self.ending.is_some() => self.shared.clock_meter.depth.dec(),
            Command::Submit(input) => return self.inputs.push(input),
            Command::BetweenTicks(errand) => self.errands.push_back(errand),
            Command::Look => {}
        }
        self.go_on(context);
    }
}

impl Clock {
    pub fn new(conductor: Conductor) -> Self {
        let (shared, period) = (conductor.shared.clone(), conductor.period());
        let (inputs, errands) = Default::default();
        Self {
            conductor: Some(Box::new(conductor)),
            shared,
            period,
            run: None,
            ending: None,
            inputs,
            errands,
            last_tick_end: Instant::now(),
            alarm: None,
        }
    }

    /// Starts whatever is next, unless the conductor is away. It is called again when the conductor is back.
    fn go_on(&mut self, context: &mut Context<Self>) {
        let Some(mut conductor) = self.conductor.take() else { return };
        if self.ending.is_none() && self.shared.is_halted.load(Relaxed) {
            self.end(Ending::Halted);
        }
        if !self.is_tick_overdue()
            && let Some(errand) = self.errands.pop_front()
        {
            return self.lend(context, async move { (errand(conductor).await, None) });
        }
        let is_finished = |run: &Run| run.pace == Pace::Fast { ticks: Some(0) };
        if let Some(run) = self.run.take_if(|run| self.ending.is_some() || is_finished(run)) {
            conductor.sum_up_log();
            // Whoever asked may have gone.
            run.reply.send(self.ending.unwrap_or(Ending::Finished)).unwrap_or_default();
        }
        let now = Instant::now();
        let deadline = match &mut self.run {
            None => return self.conductor = Some(conductor),
            Some(Run { pace: Pace::Fast { ticks }, .. }) => {
                *ticks = ticks.map(|left| left - 1);
                None
            }
            Some(Run { next_tick_at, .. }) if *next_tick_at > now => {
                let alarm = context.run_later(*next_tick_at - now, |clock, context| clock.go_on(context));
                self.alarm.replace(alarm).into_iter().for_each(|earlier| _ = context.cancel_future(earlier));
                return self.conductor = Some(conductor);
            }
            Some(Run { next_tick_at, .. }) => {
                self.alarm = None;
                let slip = (now - *next_tick_at).saturating_sub(self.period * CATCH_UP_TICKS);
                *next_tick_at += slip + self.period;
                Some(now + self.period)
            }
        };
        let inputs = std::mem::take(&mut self.inputs);
        self.lend(context, async move {
            let ending = conductor.advance(inputs, deadline).await.unwrap_or(Some(Ending::Crashed));
            (conductor, Some(ending))
        });
    }

    fn is_tick_overdue(&self) -> bool {
        let run = self.run.as_ref().filter(|run| run.pace == Pace::RealTime && self.ending.is_none());
        run.is_some_and(|run| run.next_tick_at.max(self.last_tick_end) + ERRANDS_GRACE < Instant::now())
    }

    /// The mailbox stays open while the conductor is away. It comes back from a tick with the ending, if there is one.
    fn lend(
        &mut self,
        context: &mut Context<Self>,
        work: impl Future<Output = (Box<Conductor>, Option<Option<Ending>>)> + 'static,
    ) {
        context.spawn(work.into_actor(self).map(|(conductor, tick), clock, context| {
            clock.conductor = Some(conductor);
            if let Some(ending) = tick {
                clock.last_tick_end = Instant::now();
                ending.into_iter().for_each(|ending| clock.end(ending));
            }
            clock.go_on(context);
        }));
    }

    fn end(&mut self, ending: Ending) {
        self.ending = Some(ending);
        self.shared.clock_meter.depth.sub(self.inputs.drain(..).len() as i64);
        self.shared.requests.close();
    }
}

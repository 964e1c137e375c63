//! The scheduler's mailbox. It decides when a tick runs, and collects what comes from outside until then.

use std::collections::VecDeque;
use std::pin::Pin;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};

use actix::{Actor, ActorFutureExt, AsyncContext, Context, Handler, Message, SpawnHandle, WrapFuture};
use tokio::sync::oneshot;

use super::Scheduler;
use super::shared::Shared;
use crate::persistence::Input;

/// If the world is more than this many ticks behind real time, it stops catching up, and simulated time falls behind.
const CATCH_UP_TICKS: u32 = 3;
/// Once a tick is due, interludes may still begin for this long. The rest wait until the tick has run.
const INTERLUDE_GRACE: Duration = Duration::from_millis(2);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Pace {
    /// As fast as possible, for this many more ticks, or with `None` until the world ends.
    Fast {
        ticks: Option<u64>,
    },
    RealTime,
    /// One tick of a longer fast run, so the log goes on folding its repeats.
    Step,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Ending {
    /// The world has run the requested ticks, and can run more.
    Finished,
    /// By `world.stop`, with that status.
    Stopped(u8),
    DirectorFailed,
    /// By [`Engine::halt`].
    Halted,
    /// A subsystem has panicked.
    Crashed,
}

/// Work between two ticks, which borrows the scheduler.
pub(crate) type Interlude = Box<dyn FnOnce(Box<Scheduler>) -> Pin<Box<dyn Future<Output = Box<Scheduler>>>> + Send>;

pub(crate) enum ClockMessage {
    /// The run is finished early if the function returns true between two ticks.
    Run(Pace, fn() -> bool, oneshot::Sender<Ending>),
    Submit(Input),
    BetweenTicks(Interlude),
    /// Makes the clock check its state again, for example after `is_halted` has been set.
    Look,
}

impl Message for ClockMessage {
    type Result = ();
}

struct Run {
    pace: Pace,
    is_done: fn() -> bool,
    next_tick_at: Instant,
    reply: oneshot::Sender<Ending>,
    is_step: bool,
}

pub(crate) struct Clock {
    /// `None` while the scheduler is lent to a tick or an interlude.
    scheduler: Option<Box<Scheduler>>,
    shared: Arc<Shared>,
    period: Duration,
    run: Option<Run>,
    /// The world can run no more.
    ending: Option<Ending>,
    inputs: Vec<Input>,
    interludes: VecDeque<Interlude>,
    /// When the scheduler last came back from a tick.
    last_tick_end: Instant,
    alarm: Option<SpawnHandle>,
}

impl Actor for Clock {
    type Context = Context<Self>;
}

impl Handler<ClockMessage> for Clock {
    type Result = ();

    fn handle(&mut self, command: ClockMessage, context: &mut Context<Self>) {
        match command {
            ClockMessage::Run(pace, is_done, reply) => {
                let is_step = pace == Pace::Step;
                let pace = if is_step { Pace::Fast { ticks: Some(1) } } else { pace };
                self.run = Some(Run { pace, is_done, next_tick_at: Instant::now(), reply, is_step });
            }
            ClockMessage::Submit(..) if self.ending.is_some() => self.shared.clock_meter.depth.dec(),
            ClockMessage::Submit(input) => return self.inputs.push(input),
            ClockMessage::BetweenTicks(interlude) => self.interludes.push_back(interlude),
            ClockMessage::Look => {}
        }
        self.go_on(context);
    }
}

impl Clock {
    pub fn new(scheduler: Scheduler) -> Self {
        let (shared, period) = (scheduler.shared().clone(), scheduler.period());
        let (inputs, interludes) = Default::default();
        Self {
            scheduler: Some(Box::new(scheduler)),
            shared,
            period,
            run: None,
            ending: None,
            inputs,
            interludes,
            last_tick_end: Instant::now(),
            alarm: None,
        }
    }

    /// Starts whatever is next, unless the scheduler is away. It is called again when the scheduler is back.
    fn go_on(&mut self, context: &mut Context<Self>) {
        let Some(mut scheduler) = self.scheduler.take() else { return };
        if self.ending.is_none() && self.shared.is_halted.load(Relaxed) {
            self.end(Ending::Halted);
        }
        if !self.is_tick_overdue()
            && let Some(interlude) = self.interludes.pop_front()
        {
            return self.lend(context, async move { (interlude(scheduler).await, None) });
        }
        let is_finished = |run: &Run| run.pace == Pace::Fast { ticks: Some(0) } || (run.is_done)();
        if let Some(run) = self.run.take_if(|run| self.ending.is_some() || is_finished(run)) {
            if !run.is_step || self.ending.is_some() {
                scheduler.sum_up_log();
            }
            // The requester may have gone.
            run.reply.send(self.ending.unwrap_or(Ending::Finished)).unwrap_or_default();
        }
        let now = Instant::now();
        let deadline = match &mut self.run {
            None => return self.scheduler = Some(scheduler),
            Some(Run { pace: Pace::Fast { ticks }, .. }) => {
                *ticks = ticks.map(|left| left - 1);
                None
            }
            Some(Run { next_tick_at, .. }) if *next_tick_at > now => {
                let alarm = context.run_later(*next_tick_at - now, |clock, context| clock.go_on(context));
                self.alarm.replace(alarm).into_iter().for_each(|earlier| _ = context.cancel_future(earlier));
                return self.scheduler = Some(scheduler);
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
            let ending = scheduler.advance(inputs, deadline).await.unwrap_or(Some(Ending::Crashed));
            (scheduler, Some(ending))
        });
    }

    fn is_tick_overdue(&self) -> bool {
        let run = self.run.as_ref().filter(|run| run.pace == Pace::RealTime && self.ending.is_none());
        run.is_some_and(|run| run.next_tick_at.max(self.last_tick_end) + INTERLUDE_GRACE < Instant::now())
    }

    /// Lends the scheduler to a tick or an interlude, while the clock's mailbox stays open. A tick returns the
    /// scheduler, with the world's ending if there is one.
    fn lend(
        &mut self,
        context: &mut Context<Self>,
        work: impl Future<Output = (Box<Scheduler>, Option<Option<Ending>>)> + 'static,
    ) {
        context.spawn(work.into_actor(self).map(|(scheduler, tick), clock, context| {
            clock.scheduler = Some(scheduler);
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

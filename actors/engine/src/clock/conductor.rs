//! One tick: outside inputs, the queued events, rounds until no work is left, and then the walkers' steps.

use std::io::Write;
use std::sync::Arc;
use std::time::{Duration, Instant};

use greenroom_kernel::{ActorId, Letter, Rules, Stamp, Tick, Ticket, stage_of};
use greenroom_script::{
    DirectoryOrder, Effects, MemoryBudget, News, Pass, Program, ProgramError, Scripts, Turnstile, Views,
};
use greenroom_world::Point;

use super::background::Background;
use super::durability::Journal;
use super::memory::HeldBytes;
use super::operators::Newborn;
use super::{Action, Input, NamedSaves};
use crate::blackboard::Board;
use crate::cluster::{Ledger, Links};
use crate::cues::Cues;
use crate::directory::Directory;
use crate::engine::Shared;
use crate::events::{Dispatch, Events};
use crate::gateway::Happening;
use crate::hosting::{Address, Crashed};
use crate::journal::{Past, Trace, sum_up};
use crate::keys::Keys;
use crate::level::{Level, MapReader};
use crate::log::Log;
use crate::metrics::KindMeters;
use crate::navigation::Navigation;
use crate::oversight::{Oversight, RoundId};
use crate::physics::Dynamics;
use crate::restore::Dormant;
use crate::snapshot::{Bookkeeping, ClockState};
use crate::space::Bodies;
use crate::stage::{Inbox, Play, Stage, Tray};
use crate::zones::Areas;
use crate::{Ending, Options};

pub(super) struct StageLink {
    pub address: Address<Stage>,
    pub due: Tick,
    /// An empty one stands in while the stage has it.
    pub tray: Box<Tray>,
    stand_in: Option<Box<Tray>>,
}

/// What ends a tick that still has work, before `rounds_per_tick` does.
#[derive(Clone, Copy)]
pub(super) enum Limit {
    None,
    /// No round begins after it.
    RealTime(Instant),
    /// As real time once did.
    Rounds(u32),
}

/// The clock's hold on the other actors. Between ticks no letter is on its way: each is in a mailbox.
pub(crate) struct Conductor {
    pub shared: Arc<Shared>,
    pub(super) program: Arc<Program>,
    pub(super) state: ClockState,
    pub(super) books: Bookkeeping,
    pub(super) keys: Keys,
    pub(super) turnstile: Arc<Turnstile>,
    pub(super) views: Views,
    /// Stands in for a view while its subsystem changes it, so that nothing shares the real one and it is not copied.
    pub(super) blank: Views,

    pub(super) stages: Vec<StageLink>,
    pub(super) directory: Address<Directory>,
    pub(super) events: Address<Events>,
    pub(super) space: Address<Bodies>,
    pub(super) navigation: Address<Navigation>,
    pub(super) blackboard: Address<Board>,
    pub(super) zones: Address<Areas>,
    pub(super) physics: Address<Dynamics>,
    pub(super) cues: Address<Cues>,
    pub(super) links: Address<Links>,
    /// What the bridge is shown once the last tick is on disk.
    pub(super) ledger: Option<Ledger>,
    pub(super) zones_have_dwellers: bool,
    pub(super) cue_due: Option<Tick>,
    pub(super) has_queued_events: bool,
    pub(super) walkers: usize,
    pub(super) held_bytes: HeldBytes,

    pub(super) journal: Option<Journal>,
    /// Empty, unless a history is being run again.
    pub(super) oversight: Oversight,
    /// The number of the next round in its tick.
    next_round: u32,
    pub(super) named_saves: NamedSaves,
    pub(super) read_map: Option<MapReader>,
    pub(super) next_level: Background<Box<Level>>,
    /// Inputs of its own, for the next tick.
    held: Vec<Input>,
    /// Pauses, resumes and steps that wait for their turn. They have not entered the world yet.
    pub(super) later_controls: Vec<Input>,
    /// How the last tick ended the world, if it did.
    pub(super) last_ending: Option<Ending>,

    // Of the tick that is running.
    pub(super) ending: Option<Ending>,
    pub(super) is_in_pause: bool,
    pub(super) news: Vec<News>,
    pub(super) moved: Vec<(ActorId, Point)>,
    pub(super) quarantined: Vec<ActorId>,
    /// Only in a cluster.
    pub(super) ended: Vec<ActorId>,
    pub(super) traces: Vec<Trace>,
    pub(super) printed: Vec<u8>,
    pub(super) newborn: Newborn,
    /// For the clients.
    pub(super) happenings: Vec<(Tick, Happening)>,

    output: Box<dyn Write + Send>,
    pub(super) log: Log,
    pub(super) meters: KindMeters,
}

impl Conductor {
    /// The subsystems and the first stage share the clock's thread, since they never have work at the same time. The
    /// stages must be [introduced](Self::introduce) to the program next.
    pub fn new(
        world: Dormant,
        named_saves: NamedSaves,
        read_map: Option<MapReader>,
        Options { output, game, .. }: Options,
        shared: Arc<Shared>,
    ) -> std::io::Result<Self> {
        let Dormant {
            clock,
            program,
            keys,
            directory,
            events,
            space,
            ground,
            walks,
            blackboard,
            zones,
            physics,
            cues,
            links,
            actors,
        } = world;
        let (physics, zone_count, abroad) = (Arc::new(physics), zones.len(), links.view());
        let zone_crowding = zones.crowding();
        let (metrics, threads) = (&shared.metrics, actors.len());
        let turnstile = Arc::new(Turnstile::new(threads, clock.last_id));
        let has_a_core_each = std::thread::available_parallelism().is_ok_and(|cores| threads <= cores.get());
        let link = |(index, actors)| {
            let stage = Stage::new(index, actors, program.clone(), turnstile.clone(), metrics.clone());
            let address = match index {
                0 => Address::start(stage, metrics),
                _ => Address::start_apart(format!("stage {index}"), stage, metrics, has_a_core_each)?,
            };
            let inbox = Inbox { letters: vec![Vec::new(); threads], ..Inbox::default() };
            Ok(StageLink {
                address,
                due: Tick::NEVER,
                tray: Box::new(Tray { inbox, effects: Effects::new(threads), traces: None }),
                stand_in: None,
            })
        };
        let (directory, roster) = Directory::new(directory, KindMeters::new(metrics.clone()));
        let (subscriptions, blackboard, space, ground) =
            (events.subscriptions.clone(), Arc::new(blackboard), Arc::new(space), Arc::new(ground));
        Ok(Self {
            stages: actors.into_iter().enumerate().map(link).collect::<std::io::Result<_>>()?,
            has_queued_events: events.has_queue(),
            walkers: walks.len(),
            held_bytes: HeldBytes { in_flight: 0, zones: zones.bytes(), cues: cues.bytes(), news: events.news_bytes() },
            zones_have_dwellers: zones.has_dwellers(),
            cue_due: cues.due(),
            zones: Address::start(Areas::new(zones), metrics),
            physics: Address::start(Dynamics(physics.clone()), metrics),
            cues: Address::start(cues, metrics),
            links: Address::start(links, metrics),
            ledger: None,
            next_level: Background::NotBegun,
            is_in_pause: false,
            read_map,
            directory: Address::start(directory, metrics),
            events: Address::start(events, metrics),
            space: Address::start(Bodies(space.clone()), metrics),
            navigation: Address::start(Navigation::new(ground.clone(), walks), metrics),
            blackboard: Address::start(Board::new(blackboard.clone(), metrics.registry.clone()), metrics),
            meters: KindMeters::new(metrics.clone()),
            views: Views {
                roster,
                subscriptions,
                blackboard,
                space,
                ground,
                physics,
                abroad,
                zone_count,
                zone_crowding,
                memory: 0,
                budget: MemoryBudget::default(),
                game,
            },
            blank: Views::empty(),
            state: clock.state,
            books: Bookkeeping { save_outcome: None, ..clock.books },
            journal: None,
            oversight: Oversight::default(),
            next_round: RoundId::FIRST_IN_PAUSE,
            held: Vec::new(),
            later_controls: Vec::new(),
            last_ending: None,
            ending: None,
            news: Vec::new(),
            moved: Vec::new(),
            quarantined: Vec::new(),
            ended: Vec::new(),
            traces: Vec::new(),
            printed: Vec::new(),
            newborn: Newborn::default(),
            happenings: Vec::new(),
            log: Log::new(),
            program,
            keys,
            turnstile,
            named_saves,
            output,
            shared,
        })
    }

    pub fn tick(&self) -> Tick {
        self.state.tick
    }

    pub fn period(&self) -> Duration {
        Duration::from_secs_f64(1.0 / self.program.rules.tick_rate)
    }

    pub(super) fn stamp(&self, at: Instant) -> Stamp {
        Stamp(at.saturating_duration_since(self.shared.metrics.epoch).as_nanos() as u64)
    }

    pub(super) fn inbox_of(&mut self, actor: ActorId) -> &mut Inbox {
        let stage = stage_of(actor, self.stages.len());
        &mut self.stages[stage].tray.inbox
    }

    /// In the next round, after the letters from other script actors.
    pub(super) fn deliver(&mut self, letter: Letter) {
        self.inbox_of(letter.to).direct.push(letter);
    }

    fn has_mail(&self) -> bool {
        self.stages.iter().any(|stage| stage.tray.inbox.len() > 0)
    }

    /// Keeps what scripts print and log from going out.
    pub fn mute(&mut self, is_muted: bool) {
        self.log.is_muted = is_muted;
    }

    pub(super) fn trace_turns(&mut self) {
        self.stages.iter_mut().for_each(|stage| _ = stage.tray.traces.get_or_insert_default());
    }

    pub fn hold(&mut self, action: Option<Action>) {
        self.held.extend(action.map(Input::unasked));
    }

    /// Checks a version as a reload would, unless it is the one that runs.
    pub fn check_present(&self, mut rules: Rules, scripts: Scripts) -> Result<Option<Arc<Program>>, ProgramError> {
        rules.limits.keep_fitted_memory(&self.program.rules.limits);
        if (&rules, &scripts) == (&self.program.rules, &self.program.scripts) {
            return Ok(None);
        }
        self.program.successor(rules, scripts, &self.views).map(|program| Some(Arc::new(program)))
    }

    /// Runs the next tick, unless the journal cannot be written.
    pub async fn advance(&mut self, inputs: Vec<Input>, deadline: Option<Instant>) -> Result<Option<Ending>, Crashed> {
        if self.last_ending.is_some() {
            return Ok(self.last_ending);
        }
        self.shared.latest().at = Instant::now();
        self.shared.clock_meter.depth.sub(inputs.len() as i64);
        self.shared.clock_meter.peak.note(inputs.len(), Instant::now());
        let mut inputs = self.choose_inputs(inputs);
        // A world that was loaded may have files to see to before its first tick.
        self.begin_background_work().await?;
        let saved = self.named_saves.progress.take_outcome(deadline.is_none()).map(Action::Saved);
        let level = self.next_level.take_outcome(deadline.is_none()).map(Action::Level);
        inputs.splice(..0, self.held.drain(..).chain([saved, level].into_iter().flatten().map(Input::unasked)));
        let Some(inputs) = self.write_ahead(inputs).await? else { return Ok(None) };
        if !self.stays_paused(&inputs) {
            let past = self.play(inputs, deadline.map_or(Limit::None, Limit::RealTime)).await?;
            self.record(past).await?;
            self.post_ledger();
            self.show_scene();
            self.tend_checkpoints().await?;
        } else {
            if !inputs.is_empty() {
                self.take_in_pause(inputs).await?;
            }
            self.post_ledger();
            self.show_scene();
        }
        self.begin_background_work().await?;
        self.last_ending = self.ending.take();
        Ok(self.last_ending)
    }

    async fn begin_background_work(&mut self) -> Result<(), Crashed> {
        self.begin_reading_level();
        self.begin_due_save().await
    }

    pub(super) async fn play(&mut self, inputs: Vec<Input>, limit: Limit) -> Result<Past, Crashed> {
        let (began, mut past) = (Instant::now(), Past { tick: self.state.tick, ..Past::default() });
        self.traces.clear();
        self.next_round = 0;
        self.announce_round();
        self.turnstile.begin_tick();
        self.finish_level_change();
        let mut waiting = self.admit(inputs).await?;
        if !self.news.is_empty() {
            self.tell_events().await?;
        }
        if self.has_queued_events {
            let room = self.memory_budget().room_for_events();
            let dispatch = Dispatch { space: self.views.space.clone(), program: self.program.clone(), room };
            self.views.subscriptions = self.blank.subscriptions.clone();
            let post = self.events.post(1, dispatch).await?;
            self.take_post(post);
        }
        if !self.state.cast.is_empty() {
            let spawns =
                self.state.cast.drain(..).map(|birth| (ActorId::OUTSIDE, DirectoryOrder::Spawn(Box::new(birth))));
            self.stages[0].tray.effects.directory.extend(spawns);
            self.news.extend((self.state.tick == Tick(0)).then_some(News::Started));
            self.take_effects().await?;
        }

        self.round(Pass::Run).await?;
        self.answer_after_first_round(&mut waiting);
        for rounds in 1..self.program.rules.rounds_per_tick {
            if self.ending.is_some() || !self.has_mail() {
                break;
            }
            past.cut = match limit {
                Limit::None => None,
                Limit::RealTime(deadline) => (Instant::now() >= deadline).then_some(rounds),
                Limit::Rounds(most) => (rounds >= most).then_some(rounds),
            };
            if past.cut.is_some() {
                break;
            }
            self.round(Pass::Run).await?;
        }
        if self.ending.is_none() {
            self.move_bodies().await?;
        }
        self.announce_saves();
        self.settle().await?;
        self.close_borders().await?;
        self.end_tick(began, matches!(limit, Limit::RealTime(_)));
        self.answer_at_end(waiting);
        past.traces = if self.traces.is_empty() { Vec::new() } else { sum_up(&self.traces) };
        Ok(past)
    }

    /// Leaves no letter on its way. A refusal is a letter too, but nothing refuses a refusal, so this ends.
    pub(super) async fn settle(&mut self) -> Result<(), Crashed> {
        while self.has_mail() {
            self.round(Pass::Deliver).await?;
        }
        self.held_bytes.in_flight = 0;
        if self.news.is_empty() { Ok(()) } else { self.tell_events().await }
    }

    /// Tells a rehearsal's observer that work on the next round has begun.
    pub(super) fn announce_round(&self) -> RoundId {
        let round = RoundId { tick: self.state.tick.0, number: self.next_round };
        self.oversight.announce(round);
        round
    }

    pub(super) async fn round(&mut self, pass: Pass) -> Result<(), Crashed> {
        let (tick, oversight) = (self.state.tick, self.oversight.of(self.announce_round()));
        self.next_round = self.next_round.saturating_add(1);
        let has_work = |(_, stage): &(usize, &StageLink)| stage.due <= tick || stage.tray.inbox.len() > 0;
        let playing: Vec<_> = self.stages.iter().enumerate().filter(has_work).map(|(index, _)| index).collect();
        if playing.is_empty() {
            return Ok(());
        }
        self.views.budget = self.memory_budget();
        self.held_bytes.in_flight = 0;
        self.turnstile.begin_round(playing.iter().copied());
        let play = |&index: &usize| {
            let stage = &mut self.stages[index];
            let tray = std::mem::replace(&mut stage.tray, stage.stand_in.take().unwrap_or_default());
            let (views, oversight) = (self.views.clone(), oversight.clone());
            stage.address.post(tray.inbox.len().max(1), Play { tick, pass, views, oversight, tray })
        };
        let replies: Vec<_> = playing.iter().map(play).collect();
        for (index, reply) in playing.into_iter().zip(replies) {
            let (played, stage) = (reply.await?, &mut self.stages[index]);
            stage.stand_in = Some(std::mem::replace(&mut stage.tray, played.tray));
            stage.due = played.due.max(tick.after(1));
            stage.tray.traces.iter_mut().for_each(|traces| self.traces.append(traces));
            self.views.memory = self.views.memory.saturating_add_signed(played.memory_change);
            self.held_bytes.in_flight += played.in_flight;
            self.books.messages += played.messages;
        }
        self.barrier().await
    }

    /// Lets out what has been printed, and shows where the world is.
    pub(super) fn let_out(&mut self) {
        let printed = std::mem::take(&mut self.printed);
        if !printed.is_empty() && !self.log.is_muted {
            // A reader that has gone is no reason to end the world.
            self.output.write_all(&printed).and_then(|()| self.output.flush()).unwrap_or_default();
        }
        self.quarantined.clear();
        self.publish();
    }

    fn end_tick(&mut self, began: Instant, is_in_real_time: bool) {
        (self.state.tick, self.next_round) = (self.state.tick.after(1), RoundId::FIRST_IN_PAUSE);
        self.keys.prune(self.state.tick, &self.program.rules);
        self.let_out();
        let (now, metrics) = (Instant::now(), &self.shared.metrics);
        self.log.end_tick(now);
        if !self.log.is_muted {
            metrics.ticks.inc();
            metrics.tick_seconds.observe((now - began).as_secs_f64());
        }
        if is_in_real_time && now - began > self.period() {
            metrics.tick_overruns.inc();
        }
    }

    /// Lets other threads see where the world is.
    pub fn publish(&self) {
        self.shared.requests.draw_above(Ticket(self.books.last_ticket));
        self.shared.metrics.world.record(&self.views, self.walkers, self.state.is_paused);
        self.shared.metrics.world.record_memory(self.memory_budget().used, self.program.rules.limits.world_memory);
        let mut latest = self.shared.latest();
        latest.at = Instant::now();
        (latest.tick, latest.actors, latest.is_paused) =
            (self.state.tick, self.views.roster.total(), self.state.is_paused);
    }

    pub fn sum_up_log(&mut self) {
        self.log.sum_up(Instant::now());
    }

    /// What is running, and what its scripts see.
    pub fn glimpse(&self) -> (Arc<Program>, Views) {
        (self.program.clone(), self.views.clone())
    }
}

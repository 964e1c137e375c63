//! One tick: outside inputs, the queued events, rounds until no work is left, and then the walkers' steps.

use std::io::Write;
use std::sync::Arc;
use std::time::{Duration, Instant};

use greenroom_kernel::{ActorId, Letter, Stamp, Tick, stage_of};
use greenroom_script::{Birth, Births, DirectoryOrder, Effects, Ground, News, Program, Views};
use greenroom_world::Point;
use xxhash_rust::xxh3::Xxh3;

use super::{Encode, Input, encode};
use crate::blackboard::Board;
use crate::directory::Directory;
use crate::engine::Shared;
use crate::events::{Dispatch, Events};
use crate::hosting::{Address, Crashed};
use crate::log::Log;
use crate::metrics::KindMeters;
use crate::navigation::Navigation;
use crate::space::Bodies;
use crate::stage::{Digest, Inbox, Play, Stage, Tray};
use crate::{Ending, Report};

pub(crate) struct Opening {
    pub program: Arc<Program>,
    pub births: Arc<Births>,
    pub cast: Vec<Birth>,
    pub ground: Ground,
    pub threads: usize,
    pub output: Box<dyn Write + Send>,
    pub shared: Arc<Shared>,
}

pub(super) struct StageLink {
    pub address: Address<Stage>,
    pub due: Tick,
    /// An empty one stands in while the stage has it.
    pub tray: Box<Tray>,
    stand_in: Option<Box<Tray>>,
}

/// The clock's hold on the other actors. Between ticks no letter is on its way: each is in a mailbox.
pub(crate) struct Conductor {
    pub shared: Arc<Shared>,
    pub(super) program: Arc<Program>,
    /// The one that is running, or the next.
    pub(super) tick: Tick,
    pub(super) views: Views,
    /// Stands in for a view while its subsystem changes it, so that nothing shares the real one and it is not copied.
    pub(super) blank: Views,
    pub(super) stages: Vec<StageLink>,
    pub(super) directory: Address<Directory>,
    pub(super) events: Address<Events>,
    pub(super) space: Address<Bodies>,
    pub(super) navigation: Address<Navigation>,
    pub(super) blackboard: Address<Board>,
    births: Arc<Births>,
    /// Spawned at the start of the first tick.
    cast: Vec<Birth>,
    pub(super) has_queued_events: bool,
    pub(super) walkers: usize,
    pub(super) moved: Vec<(ActorId, Point)>,
    pub(super) ending: Option<Ending>,
    /// In this tick.
    pub(super) quarantined: Vec<ActorId>,
    pub(super) printed: Vec<u8>,
    output: Box<dyn Write + Send>,
    pub(super) log: Log,
    pub(super) meters: KindMeters,
    messages: u64,
    pub(super) errors: u64,
}

impl Conductor {
    /// The subsystems and the first stage share the clock's thread, since they never have work at the same time.
    pub fn new(Opening { program, births, cast, ground, threads, output, shared }: Opening) -> std::io::Result<Self> {
        let metrics = &shared.metrics;
        let has_a_core_each = std::thread::available_parallelism().is_ok_and(|cores| threads <= cores.get());
        let link = |index| {
            let stage = Stage::new(index, program.clone(), births.clone(), metrics.clone());
            let address = match index {
                0 => Address::start(stage, metrics),
                _ => Address::start_apart(format!("stage {index}"), stage, metrics, has_a_core_each)?,
            };
            let tray = Tray {
                inbox: Inbox { letters: vec![Vec::new(); threads], ..Inbox::default() },
                effects: Effects::new(threads),
            };
            Ok(StageLink { address, due: Tick::NEVER, tray: Box::new(tray), stand_in: None })
        };
        let views = Views { ground: Arc::new(ground), ..Views::empty() };
        Ok(Self {
            stages: (0..threads).map(link).collect::<std::io::Result<_>>()?,
            directory: Address::start(Directory::new(KindMeters::new(metrics.clone())), metrics),
            events: Address::start(Events::default(), metrics),
            space: Address::start(Bodies::default(), metrics),
            navigation: Address::start(Navigation::new(views.ground.clone()), metrics),
            blackboard: Address::start(
                Board::new(metrics.registry.clone(), program.rules.limits.metric_names),
                metrics,
            ),
            meters: KindMeters::new(metrics.clone()),
            tick: Tick(0),
            blank: Views::empty(),
            has_queued_events: false,
            walkers: 0,
            moved: Vec::new(),
            ending: None,
            quarantined: Vec::new(),
            printed: Vec::new(),
            log: Log::new(),
            messages: 0,
            errors: 0,
            views,
            program,
            births,
            cast,
            output,
            shared,
        })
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

    /// Past `deadline`, no further round begins.
    pub async fn tick(
        &mut self,
        inputs: Vec<(Input, Instant)>,
        deadline: Option<Instant>,
    ) -> Result<Option<Ending>, Crashed> {
        let began = Instant::now();
        if self.has_queued_events {
            let dispatch = Dispatch { space: self.views.space.clone(), program: self.program.clone() };
            self.views.subscriptions = self.blank.subscriptions.clone();
            let post = self.events.post(1, dispatch).await?;
            self.take_post(post);
        }
        if !self.cast.is_empty() {
            let spawns = self.cast.drain(..).map(|birth| (ActorId::OUTSIDE, DirectoryOrder::Spawn(Box::new(birth))));
            self.stages[0].tray.effects.directory.extend(spawns);
            self.barrier(vec![News::Started]).await?;
        }
        let reloads = if inputs.is_empty() { Vec::new() } else { self.admit(inputs).await? };

        self.round(true).await?;
        reloads.into_iter().for_each(|reply| drop(reply.send(Ok(self.quarantined.clone()))));
        for _ in 1..self.program.rules.rounds_per_tick {
            if self.ending.is_some() || !self.has_mail() || deadline.is_some_and(|deadline| Instant::now() >= deadline)
            {
                break;
            }
            self.round(true).await?;
        }
        if self.walkers > 0 && self.ending.is_none() {
            self.move_walkers().await?;
        }
        // A refusal is a letter too, but nothing refuses a refusal, so this ends.
        while self.has_mail() {
            self.round(false).await?;
        }
        self.end_tick(began, deadline.is_some());
        Ok(self.ending)
    }

    async fn round(&mut self, runs_code: bool) -> Result<(), Crashed> {
        let tick = self.tick;
        let has_work = |(_, stage): &(usize, &StageLink)| stage.due <= tick || stage.tray.inbox.len() > 0;
        let playing: Vec<_> = self.stages.iter().enumerate().filter(has_work).map(|(index, _)| index).collect();
        if playing.is_empty() {
            return Ok(());
        }
        self.births.begin_round(playing.iter().copied());
        let play = |&index: &usize| {
            let stage = &mut self.stages[index];
            let tray = std::mem::replace(&mut stage.tray, stage.stand_in.take().unwrap_or_default());
            stage.address.post(tray.inbox.len().max(1), Play { tick, runs_code, views: self.views.clone(), tray })
        };
        let replies: Vec<_> = playing.iter().map(play).collect();
        for (index, reply) in playing.into_iter().zip(replies) {
            let (played, stage) = (reply.await?, &mut self.stages[index]);
            stage.stand_in = Some(std::mem::replace(&mut stage.tray, played.tray));
            stage.due = played.due.max(tick.after(1));
            self.views.memory = self.views.memory.saturating_add_signed(played.memory_change);
            self.messages += played.messages;
        }
        self.barrier(Vec::new()).await
    }

    fn end_tick(&mut self, began: Instant, is_in_real_time: bool) {
        if !self.printed.is_empty() {
            // A reader that has gone is no reason to end the world.
            self.output.write_all(&self.printed).and_then(|()| self.output.flush()).unwrap_or_default();
            self.printed = Vec::new();
        }
        self.tick = self.tick.after(1);
        self.quarantined.clear();
        let (now, metrics) = (Instant::now(), &self.shared.metrics);
        self.log.end_tick(now);
        metrics.ticks.inc();
        metrics.tick_seconds.observe((now - began).as_secs_f64());
        if is_in_real_time && now - began > self.period() {
            metrics.tick_overruns.inc();
        }
        let mut latest = self.shared.latest();
        (latest.tick, latest.actors) = (self.tick, self.views.roster.total());
    }

    pub fn sum_up_log(&mut self) {
        self.log.sum_up(Instant::now());
    }

    pub fn glimpse(&self) -> (Arc<Program>, Views) {
        (self.program.clone(), self.views.clone())
    }

    pub async fn report(&mut self) -> Result<Report, Crashed> {
        let mut digests = Vec::new();
        for reply in self.stages.iter().map(|stage| stage.address.post(1, Digest)).collect::<Vec<_>>() {
            digests.extend(reply.await?);
        }
        digests.sort_unstable();
        let mut hash = Xxh3::new();
        hash.update(&encode(&(self.tick, self.births.last(), &self.program.version, &self.program.rules)));
        digests.iter().for_each(|(_, digest)| hash.update(&digest.to_le_bytes()));
        hash.update(&self.directory.post(1, Encode).await?);
        hash.update(&self.events.post(1, Encode).await?);
        hash.update(&self.space.post(1, Encode).await?);
        hash.update(&self.navigation.post(1, Encode).await?);
        hash.update(&self.blackboard.post(1, Encode).await?);
        let (ticks, actors, hash) = (self.tick.0, self.views.roster.total(), format!("{:032x}", hash.digest128()));
        Ok(Report { ticks, actors, messages: self.messages, errors: self.errors, hash })
    }
}

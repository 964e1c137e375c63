//! `world.load_map`: announcing it, reading the file, clearing the old level away, and placing the new one's actors.

use std::ops::Range;
use std::sync::Arc;

use greenroom_kernel::{ActorId, Answer, Failure, Letter, Payload, Purpose, Ticket, Value};
use greenroom_script::{Birth, News};

use super::Conductor;
use super::background::Background;
use super::input::text;
use crate::hosting::Crashed;
use crate::level::Level;
use crate::snapshot::LevelChange;
use crate::store::in_the_background;
use crate::{navigation, zones};

impl Conductor {
    /// Those who hear `map_loading` have a tick with the old map.
    pub(super) fn plan_level_change(&mut self, path: String, waiter: (ActorId, Ticket)) {
        if self.state.level_change.is_some() {
            return self.tell(waiter, Answer::Failed(Failure::Busy), Payload::default());
        }
        self.news.push(News::MapLoading(path.clone()));
        self.state.level_change = Some(LevelChange { path, due: self.state.tick.after(1), waiter, cast: None });
    }

    /// Between two ticks.
    pub(super) fn begin_reading_level(&mut self) {
        let due =
            self.state.level_change.as_ref().filter(|change| change.due < self.state.tick && change.cast.is_none());
        if let (Some(change), Background::NotBegun) = (due, &self.next_level) {
            let (path, read_map) = (change.path.clone(), self.read_map.clone());
            self.next_level = Background::Running(in_the_background(move || {
                let map = read_map.ok_or_else(|| format!("{path}: this world has no folder"))?(&path)?;
                map.warnings().iter().for_each(|warning| tracing::warn!("{warning}"));
                Level::of(&path, &map).map(Box::new)
            }));
        }
    }

    /// The old map's actors are told to stop. The new one's come a tick later, when those names are free.
    pub(super) async fn change_level(&mut self, level: Result<Box<Level>, String>) -> Result<(), Crashed> {
        self.next_level = Background::NotBegun;
        let Some(change) = self.state.level_change.take() else { return Ok(()) };
        let members = self.views.roster.sorted().into_iter().map(|(id, _)| id);
        let leaving: Vec<_> = members.filter(|id| self.state.placed.contains(id)).collect();
        let room = (self.program.rules.limits.actors + leaving.len()).saturating_sub(self.views.roster.total());
        let (cast, level) = match level.and_then(|level| Ok((level.cast(&change.path, &self.program, room)?, level))) {
            Ok(read) => read,
            Err(problem) => {
                self.log.bad_map(&problem);
                self.tell(change.waiter, Answer::Failed(Failure::BadMap), text(&problem));
                return Ok(());
            }
        };
        self.views.ground = Arc::new(level.ground);
        for walk in self.navigation.post(1, navigation::Replace(self.views.ground.clone())).await? {
            self.tell(walk, Answer::Failed(Failure::Interrupted), Payload::default());
        }
        self.walkers = 0;
        let replace = zones::Replace {
            zones: level.zones,
            space: self.views.space.clone(),
            leaving: leaving.clone(),
            room: self.memory_budget().room(),
        };
        let crossed = self.zones.post(1, replace).await?;
        self.take_crossings(crossed);
        leaving
            .into_iter()
            .for_each(|id| self.deliver(Letter::new(ActorId::OUTSIDE, id, Purpose::Stop, self.state.tick)));
        self.state.level_change = Some(LevelChange { cast: Some(cast), ..change });
        self.state.has_changed_level = true;
        Ok(())
    }

    /// The ids of the old map's actors, while the new map waits for its own. Zones do not follow their moves.
    pub(super) fn leavers(&self) -> Option<Range<ActorId>> {
        self.state.level_change.as_ref()?.cast.as_ref().map(|_| self.state.placed.clone())
    }

    /// At the start of a tick, once none of the old map's actors has a name that the new map needs.
    pub(super) fn finish_level_change(&mut self) {
        let holder = |birth: &Birth| self.views.roster.named(birth.name.as_ref()?.as_bytes());
        let is_clear =
            |cast: &Vec<Birth>| !cast.iter().filter_map(holder).any(|(id, _)| self.state.placed.contains(id));
        let Some(LevelChange { path, waiter, cast, .. }) =
            self.state.level_change.take_if(|change| change.cast.as_ref().is_some_and(is_clear))
        else {
            return;
        };
        let first = ActorId(self.turnstile.last_id().0 + 1);
        for mut birth in cast.into_iter().flatten() {
            if let Some(name) = birth.name.take_if(|name| self.views.roster.named(name.as_bytes()).is_some()) {
                self.log.bad_map(&format!("{path}: the name {name:?} is taken, so that object's actor has none"));
            }
            if !self.program.has_kind(birth.kind) {
                self.log.bad_map(&format!("{path}: an object has no actor, since a reload has removed its kind"));
            }
            self.state.cast.push(Birth { id: self.turnstile.next_id(), ..birth });
        }
        self.state.placed = first..ActorId(self.turnstile.last_id().0 + 1);
        self.news.push(News::MapLoaded(path));
        self.tell(waiter, Answer::Done, Payload::of(&Value::Boolean(true)));
    }
}

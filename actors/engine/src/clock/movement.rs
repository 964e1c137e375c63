//! The subsystems that have to do with bodies: what each is told at a barrier, and the step that ends a tick.

use std::sync::Arc;
use std::time::Instant;

use greenroom_kernel::{ActorId, Answer, Failure, Letter, Payload, Purpose, Value};
use greenroom_script::{Authored, CueOrder, News};
use greenroom_world::{Moves, Point, WalkEnd};

use super::Conductor;
use crate::hosting::Crashed;
use crate::{cues, navigation, physics, space, zones};

impl Conductor {
    /// At a barrier. A subsystem that holds nothing is not told of bodies that come and go.
    pub(super) async fn change_bodies(&mut self, bodies: space::Orders) -> Result<(), Crashed> {
        let ended = |is_concerned: bool| if is_concerned { bodies.removed.clone() } else { Vec::new() };

        let (count, orders) = self.gather(|effects| &mut effects.physics).unwrap_or_default();
        let orders = physics::Orders { orders, ended: ended(count > 0 || !self.views.physics.is_empty()) };
        if let count @ 1.. = count + orders.ended.len() {
            self.views.physics = self.blank.physics.clone();
            self.views.physics = self.physics.post(count, orders).await?;
        }
        let (count, orders) = self.gather(|effects| &mut effects.cues).unwrap_or_default();
        let ended = ended(count > 0 || self.cue_due.is_some());
        if let count @ 1.. = count + ended.len() {
            self.tell_cues(count, orders, ended).await?;
        }

        let mut jumps = Vec::new();
        if self.views.zone_count > 0 {
            jumps.extend(bodies.placed.iter().map(|&(actor, _, at)| (actor, Some(at))));
            if let Some(leavers) = self.leavers() {
                jumps.retain(|(actor, _)| !leavers.contains(actor));
            }
            jumps.extend(bodies.removed.iter().map(|&actor| (actor, None)));
        }
        if let count @ 1.. = bodies.placed.len() + bodies.removed.len() {
            self.views.space = self.blank.space.clone();
            self.views.space = self.space.post(count, bodies).await?;
        }
        let (count, orders) = self.gather(|effects| &mut effects.zones).unwrap_or_default();
        if let count @ 1.. = count + jumps.len() {
            let crossed = self
                .zones
                .post(
                    count,
                    zones::Orders { jumps, orders, space: self.views.space.clone(), room: self.memory_budget().room() },
                )
                .await?;
            self.take_crossings(crossed);
        }
        Ok(())
    }

    async fn tell_cues(
        &mut self,
        count: usize,
        orders: Vec<Authored<CueOrder>>,
        ended: Vec<ActorId>,
    ) -> Result<(), Crashed> {
        let orders = cues::Orders { tick: self.state.tick, program: self.program.clone(), orders, ended };
        let (news, due, bytes) = self.cues.post(count, orders).await?;
        self.news.extend(news);
        (self.cue_due, self.held_bytes.cues) = (due, bytes);
        Ok(())
    }

    pub(super) fn take_crossings(&mut self, crossed: zones::Crossed) {
        let zones::Crossed { crossings, count, has_dwellers, crowding, bytes, kept_out } = crossed;
        (self.views.zone_crowding, self.held_bytes.zones) = (crowding, bytes);
        kept_out.into_iter().for_each(|actor| self.report_lack_of_memory(actor));
        (self.views.zone_count, self.zones_have_dwellers) = (count, has_dwellers);
        self.news.extend(crossings.into_iter().map(News::from));
    }

    fn is_heard(&self, event: &str) -> bool {
        self.views.subscriptions.listeners.contains_key(event.as_bytes())
    }

    /// After a tick's last round: walkers, then dynamic bodies, then the zones that either has crossed.
    pub(super) async fn move_bodies(&mut self) -> Result<(), Crashed> {
        if self.cue_due.is_some_and(|due| due <= self.state.tick) {
            self.tell_cues(1, Vec::new(), Vec::new()).await?;
        }
        if self.walkers == 0 && self.views.physics.dynamic_count() == 0 && !self.zones_have_dwellers {
            return Ok(());
        }
        let (mut moved, mut corners, mut ended) = (std::mem::take(&mut self.moved), Vec::new(), Vec::new());
        let (seconds, threads) = (1.0 / self.program.rules.tick_rate, self.stages.len());
        moved.clear();
        if self.walkers > 0 {
            let advanced = self.navigation.post(1, navigation::Advance { seconds, threads, moved }).await?;
            (moved, corners, ended, self.walkers) =
                (advanced.moved, advanced.corners, advanced.ended, advanced.walkers);
        }
        if self.views.physics.dynamic_count() > 0 {
            Moves { ends: moved, corners } = self.step_physics(Moves { ends: moved, corners }, seconds).await?;
        }
        let moved = Arc::new(moved);
        if self.zones_have_dwellers || self.views.zone_count > 0 && !moved.is_empty() {
            let followed = match self.leavers() {
                Some(leavers) => {
                    Arc::new(moved.iter().filter(|(actor, _)| !leavers.contains(actor)).copied().collect())
                }
                None => moved.clone(),
            };
            let follow = zones::Follow {
                before: self.views.space.clone(),
                corners,
                moved: followed,
                room: self.memory_budget().room(),
            };
            let crossed = self.zones.post(moved.len().max(1), follow).await?;
            self.take_crossings(crossed);
        }
        if !moved.is_empty() {
            if self.is_heard("actor_moved") {
                let has_moved = |(actor, at): &&(ActorId, Point)| self.views.space.position(*actor) != Some(*at);
                self.news.extend(moved.iter().filter(has_moved).map(|&(actor, at)| News::Moved(actor, at)));
            }
            self.views.space = self.blank.space.clone();
            self.views.space = self.space.post(moved.len(), space::Shift(moved.clone(), threads)).await?;
        }
        self.moved = Arc::into_inner(moved).unwrap_or_default();

        let arrivals_are_heard = self.is_heard("arrived");
        for (actor, ticket, outcome) in ended {
            let has_arrived = matches!(outcome, WalkEnd::Arrived);
            if has_arrived && arrivals_are_heard {
                self.news.extend(self.views.space.position(actor).map(|at| News::Arrived(actor, at)));
            }
            self.tell(
                (actor, ticket),
                if has_arrived { Answer::Done } else { Answer::Failed(Failure::Unreachable) },
                Payload::default(),
            );
        }
        Ok(())
    }

    async fn step_physics(&mut self, walked: Moves, seconds: f64) -> Result<Moves, Crashed> {
        self.views.physics = self.blank.physics.clone();
        let step =
            physics::Step { ground: self.views.ground.clone(), before: self.views.space.clone(), walked, seconds };
        let physics::Stepped { physics, moved, contacts } = self.physics.post(1, step).await?;
        self.views.physics = physics;
        let stamp = self.stamp(Instant::now());
        for (actor, other) in contacts {
            self.news.push(News::Collision(actor, other));
            for (to, other) in [(actor, other)].into_iter().chain(other.map(|other| (other, Some(actor)))) {
                let payload = Payload::of(&Value::record([("other", other.map_or(Value::Nil, Value::from))]));
                self.deliver(Letter {
                    name: "collision".into(),
                    payload,
                    stamp,
                    ..Letter::new(ActorId::OUTSIDE, to, Purpose::Notice, self.state.tick)
                });
            }
        }
        Ok(moved)
    }
}

//! What can be read of a running world from outside. Each query runs between two ticks, and is no input.

use std::sync::Arc;

use greenroom_kernel::{ActorId, Failure, Name, Target};
use greenroom_world::{FieldOfView, Ground, Point, SpatialIndex, Watchers, Way, Zone};

use super::Engine;
use crate::runtime::{Crashed, Refusal};
use crate::scheduler::Scheduler;
use crate::shard::{GetInspection, GetProfile, GetStatuses, Inspection, Observe};
use crate::subsystems::navigation::Navigation;
use crate::subsystems::zones::Zones;
use crate::telemetry::{Profile, RecentError};

pub struct Summary {
    pub id: ActorId,
    pub kind: Name,
    pub name: Option<Arc<Name>>,
    pub at: Option<Point>,
    pub status: &'static str,
    pub mailbox: usize,
}

pub struct Detail {
    pub summary: Summary,
    pub inspection: Inspection,
    pub way: Way,
    /// In radians. `None` without a body.
    pub facing: Option<f64>,
    pub sight: Option<FieldOfView>,
    pub is_connected: bool,
}

/// Identifies the current walls, objects and zones. Comparable only within one process.
pub type LayoutVersion = [u64; 2];

pub struct Layout {
    pub version: LayoutVersion,
    pub ground: Arc<Ground>,
    pub zones: Vec<Zone>,
}

fn no_actor() -> Refusal {
    Refusal::Failure { failure: Failure::NoActor, detail: None }
}

/// Summaries of the live actors among `ids`, in order of id.
async fn summaries(scheduler: &Scheduler, ids: Vec<ActorId>) -> Result<Vec<Summary>, Crashed> {
    let mut statuses = scheduler.ask_shards(|| GetStatuses(ids.clone())).await?.concat();
    statuses.sort_unstable();
    let views = scheduler.views();
    let summary = |(id, status, mailbox)| {
        let (member, at) = (views.roster.get(id)?, views.get::<SpatialIndex>().position(id));
        let (kind, name) = (scheduler.program().kind_name(member.kind).clone(), member.name.clone());
        Some(Summary { id, kind, name, at, status, mailbox })
    };
    Ok(statuses.into_iter().filter_map(summary).collect())
}

async fn detail(scheduler: &Scheduler, of: &Target) -> Result<Option<Detail>, Crashed> {
    let Some(id) = scheduler.views().roster.find(of) else { return Ok(None) };
    let inspection = scheduler.ask_shards(|| GetInspection(id)).await?.into_iter().flatten().next();
    let way = scheduler.subsystems().query(move |navigation: &Navigation| navigation.walks().way_of(id)).await?;
    let (summary, is_connected) =
        (summaries(scheduler, vec![id]).await?.pop(), scheduler.shared().audience.has_player(id));
    let facing = scheduler.views().get::<SpatialIndex>().facing(id);
    let sight = scheduler.views().get::<Watchers>().get(id).map(|(field, _)| field.clone());
    let (Some(summary), Some(inspection)) = (summary, inspection) else { return Ok(None) };
    Ok(Some(Detail { summary, inspection, way, facing, sight, is_connected }))
}

impl Engine {
    async fn query<T: Send + 'static>(
        &self,
        query: impl AsyncFnOnce(&mut Scheduler) -> Result<T, Crashed> + Send + 'static,
    ) -> Result<T, Refusal> {
        self.handle.between_ticks(query).await.ok_or(Refusal::Stopped)
    }

    async fn observe(&self, what: fn() -> Observe) -> Result<(), Refusal> {
        self.query(async move |scheduler| scheduler.ask_shards(what).await.map(drop)).await
    }

    /// From now on, each actor's last few messages are kept for [`Engine::actor`].
    pub async fn remember_mail(&self) -> Result<(), Refusal> {
        self.observe(|| Observe::RecentMail).await
    }

    /// Stops updating the profile, and the per-kind metrics of mailboxes, time and memory.
    pub async fn stop_measuring(&self) -> Result<(), Refusal> {
        self.observe(|| Observe::Nothing).await
    }

    /// The id of a live actor.
    pub async fn find(&self, target: Target) -> Result<ActorId, Refusal> {
        self.query(async move |scheduler| Ok(scheduler.views().roster.find(&target))).await?.ok_or_else(no_actor)
    }

    /// A page of actors with ids above `after`, in the order of their ids, and the `after` of the next page if there is
    /// one.
    pub async fn actors(
        &self,
        kind: Option<&str>,
        after: ActorId,
        most: usize,
    ) -> Result<(Vec<Summary>, Option<ActorId>), Refusal> {
        self.actors_where(|_, _| true, kind, after, most).await
    }

    /// Like [`Self::actors`], with only the actors whose id and name `is_wanted` accepts.
    pub async fn actors_where(
        &self,
        is_wanted: impl Fn(ActorId, Option<&Name>) -> bool,
        kind: Option<&str>,
        after: ActorId,
        most: usize,
    ) -> Result<(Vec<Summary>, Option<ActorId>), Refusal> {
        // A large roster takes a while to go through, so that is done here and not on the scheduler's thread.
        let (program, roster) =
            self.query(async |scheduler| Ok((scheduler.program().clone(), scheduler.views().roster.clone()))).await?;
        let kind = kind.map(|name| program.kind(name.as_bytes()));
        let fits =
            roster.iter().filter(|(id, member)| *id > after && kind.is_none_or(|kind| kind == Some(member.kind)));
        let wanted = fits.filter(|(id, member)| is_wanted(*id, member.name.as_deref()));
        let mut ids: Vec<_> = wanted.map(|(id, _)| id).collect();
        drop(roster);
        let next = (ids.len() > most).then(|| ids.select_nth_unstable(most).0.iter().max().copied()).flatten();
        ids.truncate(most);
        Ok((self.query(async move |scheduler| summaries(scheduler, ids).await).await?, next))
    }

    pub async fn actor(&self, target: Target) -> Result<Detail, Refusal> {
        self.query(async move |scheduler| detail(scheduler, &target).await).await?.ok_or_else(no_actor)
    }

    /// The paths of up to `most` walkers in the rectangle between two corners.
    pub async fn ways(&self, corners: [Point; 2], most: usize) -> Result<Vec<(ActorId, Way)>, Refusal> {
        let read = move |navigation: &Navigation| navigation.walks().ways_within(corners).take(most).collect();
        self.query(async move |scheduler| scheduler.subsystems().query(read).await).await
    }

    /// The names of the kinds that the current scripts define.
    pub async fn kinds(&self) -> Result<Vec<Name>, Refusal> {
        let program = self.query(async |scheduler| Ok(scheduler.program().clone())).await?;
        Ok(program.kind_names().into_iter().filter(|name| program.kind(name.as_bytes()).is_some()).collect())
    }

    pub async fn ground(&self) -> Result<Arc<Ground>, Refusal> {
        self.query(async |scheduler| Ok(scheduler.views().get_owned::<Ground>())).await
    }

    /// The walls, objects and zones, or `None` if they are still at the `known` version.
    pub async fn layout(&self, known: Option<LayoutVersion>) -> Result<Option<Layout>, Refusal> {
        self.query(async move |scheduler| {
            let ground = scheduler.views().get_owned::<Ground>();
            let walls = ground.terrain.wall_fingerprint();
            let known_zones = known.filter(|[known_walls, _]| *known_walls == walls).map(|[_, zones]| zones);
            let (revision, zones) = scheduler.subsystems().query(move |zones: &Zones| zones.list(known_zones)).await?;
            Ok(zones.map(|zones| Layout { version: [walls, revision], ground, zones }))
        })
        .await
    }

    /// The profile since the process began.
    pub async fn profile(&self) -> Result<Profile, Refusal> {
        let parts = self.query(async |scheduler| scheduler.ask_shards(|| GetProfile).await).await?;
        let mut profile = Profile { span: self.handle.shared.metrics.epoch.elapsed(), ..Profile::default() };
        parts.into_iter().for_each(|part| profile.add(part));
        Ok(profile)
    }

    /// The last 100 distinct script errors, oldest first.
    pub fn errors(&self) -> Vec<RecentError> {
        self.handle.shared.errors.all()
    }

    /// Forgets each error whose last occurrence has this number or a lower one.
    pub fn clear_errors(&self, through: u64) {
        self.handle.shared.errors.clear_through(through);
    }

    /// How many actors are in quarantine. It does not wait for a tick that is running.
    pub fn quarantined(&self) -> usize {
        self.handle.shared.metrics.quarantined()
    }

    /// Returns once the tick that is running has ended, and has been counted in the metrics.
    pub async fn tick_ended(&self) -> Result<(), Refusal> {
        self.query(async |_| Ok(())).await
    }
}

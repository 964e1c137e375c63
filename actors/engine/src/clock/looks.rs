//! What can be read of a running world from outside. Each look is taken between two ticks, and is no input.

use std::sync::Arc;

use greenroom_kernel::{ActorId, Failure, Name, Target, stage_of};
use greenroom_script::Ground;
use greenroom_world::{Point, Zone};

use super::Conductor;
use crate::errors::RecentError;
use crate::hosting::Crashed;
use crate::navigation::{WayOf, WaysWithin};
use crate::stage::{Glance, Observe, Portrait, Portray, Profiles};
use crate::{Engine, Profile, Refusal, zones};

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
    pub portrait: Portrait,
    /// Where it is, and the rest of its walk.
    pub way: Vec<Point>,
    pub is_connected: bool,
}

/// The same for the same walls, objects and zones, within one process.
pub type Edition = [u64; 2];

pub struct Layout {
    pub edition: Edition,
    pub ground: Arc<Ground>,
    pub zones: Vec<Zone>,
}

fn no_actor() -> Refusal {
    Refusal::Failure { failure: Failure::NoActor, detail: None }
}

impl Conductor {
    /// Those that are alive, in the order of their ids.
    async fn summaries(&mut self, ids: Vec<ActorId>) -> Result<Vec<Summary>, Crashed> {
        let mut glances = Vec::new();
        for reply in self.stages.iter().map(|stage| stage.address.post(1, Glance(ids.clone()))).collect::<Vec<_>>() {
            glances.extend(reply.await?);
        }
        glances.sort_unstable();
        let summary = |(id, status, mailbox)| {
            let (member, at) = (self.views.roster.get(id)?, self.views.space.position(id));
            let (kind, name) = (self.program.kind_name(member.kind).clone(), member.name.clone());
            Some(Summary { id, kind, name, at, status, mailbox })
        };
        Ok(glances.into_iter().filter_map(summary).collect())
    }

    async fn detail(&mut self, of: &Target) -> Result<Option<Detail>, Crashed> {
        let Some(id) = self.views.roster.find(of) else { return Ok(None) };
        let portrait = self.stages[stage_of(id, self.stages.len())].address.post(1, Portray(id)).await?;
        let (way, is_connected) = (self.navigation.post(1, WayOf(id)).await?, self.shared.audience.has_player(id));
        let summary = self.summaries(vec![id]).await?.pop();
        Ok(summary.zip(portrait).map(|(summary, portrait)| Detail { summary, portrait, way, is_connected }))
    }
}

impl Engine {
    async fn look<T: Send + 'static>(
        &self,
        look: impl AsyncFnOnce(&mut Conductor) -> Result<T, Crashed> + Send + 'static,
    ) -> Result<T, Refusal> {
        self.handle.between_ticks(look).await.ok_or(Refusal::Stopped)
    }

    async fn observe(&self, what: fn() -> Observe) -> Result<(), Refusal> {
        self.look(async move |conductor| {
            for stage in &conductor.stages {
                stage.address.post(1, what()).await?;
            }
            Ok(())
        })
        .await
    }

    /// From now on, each actor's last few messages are kept for [`Engine::actor`].
    pub async fn remember_mail(&self) -> Result<(), Refusal> {
        self.observe(|| Observe::RecentMail).await
    }

    /// From now on, the metrics of the kinds' mailboxes, time and memory stand still, and so does the profile.
    pub async fn stop_measuring(&self) -> Result<(), Refusal> {
        self.observe(|| Observe::Nothing).await
    }

    /// The id of a live actor.
    pub async fn find(&self, target: Target) -> Result<ActorId, Refusal> {
        self.look(async move |conductor| Ok(conductor.views.roster.find(&target))).await?.ok_or_else(no_actor)
    }

    /// So many actors with ids above `after`, in that order, and the `after` of the next page if there is one.
    pub async fn actors(
        &self,
        kind: Option<&str>,
        after: ActorId,
        most: usize,
    ) -> Result<(Vec<Summary>, Option<ActorId>), Refusal> {
        // A large roster takes a while to go through, so that is done here and not on the clock.
        let (program, roster) =
            self.look(async |conductor| Ok((conductor.program.clone(), conductor.views.roster.clone()))).await?;
        let kind = kind.map(|name| program.kind(name.as_bytes()));
        let fits =
            roster.iter().filter(|(id, member)| *id > after && kind.is_none_or(|kind| kind == Some(member.kind)));
        let mut ids: Vec<_> = fits.map(|(id, _)| id).collect();
        drop(roster);
        let next = (ids.len() > most).then(|| ids.select_nth_unstable(most).0.iter().max().copied()).flatten();
        ids.truncate(most);
        Ok((self.look(async move |conductor| conductor.summaries(ids).await).await?, next))
    }

    pub async fn actor(&self, target: Target) -> Result<Detail, Refusal> {
        self.look(async move |conductor| conductor.detail(&target).await).await?.ok_or_else(no_actor)
    }

    /// The walks of so many of the bodies between two corners.
    pub async fn ways(&self, corners: [Point; 2], most: usize) -> Result<Vec<(ActorId, Vec<Point>)>, Refusal> {
        self.look(async move |conductor| conductor.navigation.post(1, WaysWithin(corners, most)).await).await
    }

    /// `None` if it is still the `known` edition.
    pub async fn layout(&self, known: Option<Edition>) -> Result<Option<Layout>, Refusal> {
        self.look(async move |conductor| {
            let ground = conductor.views.ground.clone();
            let walls = ground.terrain.fingerprint();
            let known_zones = known.filter(|[known_walls, _]| *known_walls == walls).map(|[_, zones]| zones);
            let (revision, zones) = conductor.zones.post(1, zones::List(known_zones)).await?;
            Ok(zones.map(|zones| Layout { edition: [walls, revision], ground, zones }))
        })
        .await
    }

    /// Since the process began.
    pub async fn profile(&self) -> Result<Profile, Refusal> {
        let (span, parts) = self
            .look(async |conductor| {
                let mut parts = Vec::new();
                for reply in conductor.stages.iter().map(|stage| stage.address.post(1, Profiles)).collect::<Vec<_>>() {
                    parts.push(reply.await?);
                }
                Ok((conductor.shared.metrics.epoch.elapsed(), parts))
            })
            .await?;
        let mut profile = Profile { span, ..Profile::default() };
        parts.into_iter().for_each(|part| profile.add(part));
        Ok(profile)
    }

    /// The last hundred different ones, oldest first.
    pub fn errors(&self) -> Vec<RecentError> {
        self.handle.shared.errors.all()
    }
}

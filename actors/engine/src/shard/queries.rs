//! What a shard shows of its actors between two ticks. None of it changes the world.

use greenroom_kernel::{ActorId, KindId, Value};
use greenroom_script::QuarantineCause;

use super::Shard;
use super::actor_table::heard;
use crate::gateway::Heard;
use crate::runtime::Handles;
use crate::telemetry::{Cost, Profile, SampledStack};

const TASKS_MAX: usize = 100;
const MAIL_MAX: usize = 20;

/// Changes what a shard records for operators to inspect.
pub(crate) enum Observe {
    RecentMail,
    /// No metrics by kind, and no profile.
    Nothing,
}

/// Asks for the status and the mailbox depth of each listed actor that is on this shard.
pub(crate) struct GetStatuses(pub Vec<ActorId>);

pub(crate) struct GetInspection(pub ActorId);

pub(crate) struct GetProfile;

pub struct Inspection {
    /// The actor's `self`.
    pub state: Value,
    pub memory: usize,
    pub task_count: usize,
    /// The oldest 100 tasks.
    pub tasks: Value,
    /// The name and state of each machine and tree.
    pub states: Vec<(String, String)>,
    /// The head of its mailbox.
    pub mail: Vec<Heard>,
    pub recent: Vec<Heard>,
    pub quarantine: Option<QuarantineCause>,
}

impl Handles<Observe> for Shard {
    type Reply = ();

    fn handle(&mut self, observe: Observe) {
        match observe {
            Observe::RecentMail => self.actors.remembers_mail = true,
            Observe::Nothing => self.tallies.measures = false,
        }
    }
}

impl Handles<GetStatuses> for Shard {
    type Reply = Vec<(ActorId, &'static str, usize)>;

    fn handle(&mut self, GetStatuses(ids): GetStatuses) -> Self::Reply {
        let glance = |id| match self.actors.hibernating.actors.get(&id) {
            Some(actor) if actor.is_at_rest => Some((id, "running", 0)),
            _ => self.actors.look_at(id, &self.program, |slot| (id, slot.actor.status(), slot.actor.mail_count())),
        };
        ids.into_iter().filter_map(glance).collect()
    }
}

impl Handles<GetInspection> for Shard {
    type Reply = Option<Inspection>;

    fn handle(&mut self, GetInspection(id): GetInspection) -> Option<Inspection> {
        self.actors.look_at(id, &self.program, |slot| Inspection {
            state: slot.actor.state(),
            memory: slot.actor.memory(),
            task_count: slot.actor.task_count(),
            tasks: slot.actor.tasks(TASKS_MAX, &self.program),
            states: slot.actor.active_states(),
            mail: slot.actor.mail().take(MAIL_MAX).map(heard).collect(),
            quarantine: slot.actor.quarantine_cause().cloned(),
            recent: slot.recent.iter().cloned().collect(),
        })
    }
}

impl Handles<GetProfile> for Shard {
    type Reply = Profile;

    fn handle(&mut self, _: GetProfile) -> Profile {
        let mut all = Profile::default();
        for (kind, profile) in (0..).map(KindId).zip(self.tallies.profiles()) {
            let handler =
                |place: usize| (self.program.kind_name(kind).to_string(), profile.handlers[place].label.clone());
            for (place, own) in profile.handlers.iter().enumerate() {
                all.handlers.insert(handler(place), Cost { count: own.runs, steps: own.steps, seconds: own.seconds });
            }
            for ((place, frames), sampled) in &profile.stacks {
                let (kind, handler) = handler(*place);
                let stack = SampledStack { kind, handler, frames: frames.clone(), line: sampled.line.clone() };
                all.stacks.insert(stack, Cost { count: sampled.samples, steps: sampled.steps, seconds: 0.0 });
            }
        }
        all
    }
}

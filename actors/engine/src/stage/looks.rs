//! What a stage shows of its actors between two ticks. None of it changes the world.

use greenroom_kernel::{ActorId, KindId, Value};

use super::Stage;
use super::cast::heard;
use crate::gateway::Heard;
use crate::hosting::Handles;
use crate::profile::{Cost, Profile, Stack};

const TASKS_MAX: usize = 100;
const MAIL_MAX: usize = 20;

/// What it keeps track of for those who look.
pub(crate) enum Observe {
    RecentMail,
    /// No metrics by kind, and no profile.
    Nothing,
}

/// The reply is the status and the mailbox depth of each of these that is on this stage.
pub(crate) struct Glance(pub Vec<ActorId>);

pub(crate) struct Portray(pub ActorId);

pub(crate) struct Profiles;

pub struct Portrait {
    /// Its `self`.
    pub state: Value,
    pub memory: usize,
    pub task_count: usize,
    /// The oldest hundred.
    pub tasks: Value,
    /// The name and state of each machine and tree.
    pub states: Vec<(String, String)>,
    /// The head of its mailbox.
    pub mail: Vec<Heard>,
    pub recent: Vec<Heard>,
}

impl Handles<Observe> for Stage {
    type Reply = ();

    fn handle(&mut self, observe: Observe) {
        match observe {
            Observe::RecentMail => self.cast.remembers_mail = true,
            Observe::Nothing => self.tallies.measures = false,
        }
    }
}

impl Handles<Glance> for Stage {
    type Reply = Vec<(ActorId, &'static str, usize)>;

    fn handle(&mut self, Glance(ids): Glance) -> Self::Reply {
        let glance = |id| self.cast.find(id).map(|seat| (id, seat.actor.status(), seat.actor.mail_count()));
        ids.into_iter().filter_map(glance).collect()
    }
}

impl Handles<Portray> for Stage {
    type Reply = Option<Portrait>;

    fn handle(&mut self, Portray(id): Portray) -> Option<Portrait> {
        let seat = self.cast.find(id)?;
        Some(Portrait {
            state: seat.actor.state(),
            memory: seat.actor.memory(),
            task_count: seat.actor.task_count(),
            tasks: seat.actor.tasks(TASKS_MAX, &self.program),
            states: seat.actor.active_states(),
            mail: seat.actor.mail().take(MAIL_MAX).map(heard).collect(),
            recent: seat.recent.iter().cloned().collect(),
        })
    }
}

impl Handles<Profiles> for Stage {
    type Reply = Profile;

    fn handle(&mut self, _: Profiles) -> Profile {
        let mut all = Profile::default();
        for (kind, profile) in (0..).map(KindId).zip(self.tallies.profiles()) {
            let handler =
                |place: usize| (self.program.kind_name(kind).to_string(), profile.handlers[place].label.clone());
            for (place, own) in profile.handlers.iter().enumerate() {
                all.handlers.insert(handler(place), Cost { count: own.runs, steps: own.steps, seconds: own.seconds });
            }
            for ((place, frames), sampled) in &profile.stacks {
                let (kind, handler) = handler(*place);
                let stack = Stack { kind, handler, frames: frames.clone(), line: sampled.line.clone() };
                all.stacks.insert(stack, Cost { count: sampled.samples, steps: sampled.steps, seconds: 0.0 });
            }
        }
        all
    }
}

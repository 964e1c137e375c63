//! An actor's tasks, as plain data. Each has a Lua thread, which holds the rest.

mod origin;
mod timers;

use greenroom_kernel::{ActorId, Name, Payload, Tick, Ticket, prefetch};
use greenroom_lua::{Anchor, Stack};
use serde::{Deserialize, Serialize};

pub(crate) use self::origin::{DroppedListener, TopLevel};
use self::timers::Timers;

const SLOT_BITS: u32 = 20;

/// A ticket is a serial number above the slot of the task that drew it.
#[inline]
pub(crate) fn slot_of(ticket: Ticket) -> usize {
    (ticket.0 & ((1 << SLOT_BITS) - 1)) as usize
}

/// A task, by the first ticket that it drew.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct TaskId(pub(crate) Ticket);

impl TaskId {
    /// How many tickets its actor had drawn once it was created.
    pub(crate) fn serial(self) -> u64 {
        self.0.0 >> SLOT_BITS
    }
}

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Task {
    pub id: TaskId,
    /// The ticket of the task's latest wait. An answer with any other ticket is late.
    pub ticket: Ticket,
    pub thread: Anchor,
    pub role: Role,
    pub state: State,
    /// What the host function that it waits in will return.
    pub results: Payload,
    /// `run` started it, directly or not.
    pub from_run: bool,
    /// How many of the actor's atomic sections it is inside.
    pub atomic_depth: u32,
    pub extras: Option<Box<TaskExtras>>,
}

/// The fields that most tasks never use.
#[derive(Clone, Default, Serialize, Deserialize)]
pub(crate) struct TaskExtras {
    pub handle: Option<Anchor>,
    pub joiners: Vec<Ticket>,
    pub race: Option<Race>,
    /// Who sent the event or message that has woken it.
    pub event_sender: Option<ActorId>,
    /// It was cancelled while it ran, and ends as soon as control is back with it.
    pub cancelled: bool,
    /// How many `require` calls it is inside.
    pub requiring: u32,
    /// When it first paused, if it has not waited since.
    pub busy_since: Option<Tick>,
    /// An error that a host function passed on, and the traceback from where it was raised.
    pub cause: Option<(Vec<u8>, Vec<String>)>,
    /// The top level of a file started it, directly or not.
    #[serde(default)]
    pub top_level: Option<TopLevel>,
    /// For each `require` call that it is inside, outermost first: the module, and the owner of what the module has
    /// started, if any.
    #[serde(default)]
    pub running_modules: Vec<(Name, Option<TopLevel>)>,
    /// The listener of a top level that it has last unsubscribed.
    #[serde(default)]
    pub dropped_listener: Option<Box<DroppedListener>>,
}

#[derive(Clone, Serialize, Deserialize)]
pub(crate) enum Race {
    Open(Vec<TaskId>),
    /// `results` is packed as for a handle.
    Decided {
        winner: u32,
        results: Anchor,
    },
}

#[derive(Clone, Serialize, Deserialize)]
pub(crate) enum Role {
    /// Runs the behaviour's file.
    Load,
    Init,
    Run,
    Tick,
    Stop,
    /// Runs the behaviour's new file, and then its hook.
    Reloaded,
    Handler {
        name: Name,
        caller: Option<Caller>,
    },
    Listener {
        name: Name,
    },
    Eval {
        caller: Caller,
    },
    Spawned,
    Racer {
        parent: TaskId,
        index: u32,
    },
    /// Never runs. It starts a task for each firing, of which there have been `fired`.
    Every {
        function: Anchor,
        start: Tick,
        seconds: f64,
        fired: u64,
        /// How long before `start` it really began, in a world that is older than this one.
        #[serde(default, skip_serializing_if = "is_zero")]
        head_start: u64,
    },
}

impl Role {
    /// For the log.
    pub fn label(&self) -> String {
        match self {
            Self::Load => "load".into(),
            Self::Init => "init".into(),
            Self::Run => "run".into(),
            Self::Tick => "tick".into(),
            Self::Stop => "stop".into(),
            Self::Reloaded => "reloaded".into(),
            Self::Handler { name, .. } => format!("on_{name}"),
            Self::Listener { name } => format!("listener of {name}"),
            Self::Eval { .. } => "eval".into(),
            Self::Spawned | Self::Every { .. } => "spawned".into(),
            Self::Racer { index, .. } => format!("racer {index}"),
        }
    }

    /// Whether its code came from outside the world, and not from a script.
    pub fn is_operators(&self) -> bool {
        matches!(self, Self::Eval { caller } if caller.actor == ActorId::OUTSIDE)
    }

    #[inline]
    pub fn may_wait(&self) -> bool {
        !matches!(self, Self::Load | Self::Init | Self::Tick | Self::Stop | Self::Reloaded)
    }

    #[inline]
    pub fn caller_mut(&mut self) -> Option<&mut Caller> {
        match self {
            Self::Handler { caller, .. } => caller.as_mut(),
            Self::Eval { caller } => Some(caller),
            _ => None,
        }
    }
}

/// Who waits for a handler's results.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub(crate) struct Caller {
    pub actor: ActorId,
    pub ticket: Ticket,
    pub holds: bool,
    pub knows_it_began: bool,
}

#[derive(Clone, Serialize, Deserialize)]
pub(crate) enum State {
    /// New, woken or paused.
    Ready,
    /// It is running, or running another task.
    Running,
    Waiting(Wait),
}

#[derive(Clone, Serialize, Deserialize)]
pub(crate) enum Wait {
    /// For its timer, or for ever. Its results are already set.
    Time,
    Call {
        callee: ActorId,
        deadline: Tick,
        holds: bool,
        begun: bool,
    },
    Event(Name),
    Trigger {
        audience: Option<u32>,
        heard: u32,
        ran: bool,
    },
    /// For a subsystem's answer.
    Subsystem,
    Walk {
        since: Tick,
    },
    /// For a task that it joined or raced.
    Task,
    /// For the answer of a subsystem that is told if the task stops waiting. The inspector shows the name.
    Request(Name),
    /// In `actor.receive`.
    Message(Name),
}

impl Task {
    pub fn extras(&mut self) -> &mut TaskExtras {
        self.extras.get_or_insert_default()
    }

    #[inline]
    pub fn is_cancelled(&self) -> bool {
        self.extras.as_ref().is_some_and(|extras| extras.cancelled)
    }

    #[inline]
    pub fn busy_since(&self) -> Option<Tick> {
        self.extras.as_ref()?.busy_since
    }
}

#[derive(Clone, Serialize, Deserialize)]
enum Entry {
    Free { next: Option<u32> },
    Used(Task),
}

#[derive(Clone, Default, Serialize, Deserialize)]
pub(crate) struct Tasks {
    entries: Vec<Entry>,
    first_free: Option<u32>,
    count: u32,
    tickets: u64,
    /// An idle thread. Making one for each message would halve the rate.
    spare: Option<Anchor>,
    pub timers: Timers,
}

impl Tasks {
    /// Scripts can start no more. The slots above are for the tasks that the engine starts.
    pub const MAX: u32 = 1_000_000;

    #[inline]
    pub fn count(&self) -> u32 {
        self.count
    }

    /// What going through them all costs. Slots that have been used stay until no task is left.
    pub fn slots(&self) -> usize {
        self.entries.len()
    }

    /// How many it has drawn.
    pub fn tickets(&self) -> u64 {
        self.tickets
    }

    /// Whether it could have been so between two turns.
    pub fn is_sound(&self) -> bool {
        let fits = |(slot, entry): (usize, &Entry)| match entry {
            Entry::Free { .. } => true,
            Entry::Used(task) => {
                [task.id.0, task.ticket].map(slot_of) == [slot; 2] && !matches!(task.state, State::Running)
            }
        };
        self.entries.iter().enumerate().all(fits)
            && self.iter().count() == self.count as usize
            && self.timers.tickets().all(|ticket| self.task_with(ticket).is_some())
    }

    /// An empty set of tasks, for a new Lua state. Ticket numbers continue, so that old answers stay late.
    pub fn renewed(&self) -> Self {
        Self { tickets: self.tickets, ..Self::default() }
    }

    /// Makes a ready task of the function and arguments at the top, `values` in all.
    #[inline(always)]
    pub fn create(&mut self, stack: &mut Stack<'_>, values: usize, role: Role) -> &mut Task {
        let thread = self.spare.take().unwrap_or_else(|| stack.new_task_thread());
        stack.prepare(thread, values);
        let slot = match self.first_free.map(|slot| (slot as usize, self.entries.get(slot as usize))) {
            Some((slot, Some(&Entry::Free { next }))) => {
                self.first_free = next;
                slot
            }
            _ => self.add_slot(),
        };
        self.count += 1;
        let ticket = self.draw(slot);
        let (state, results) = (State::Ready, Payload::default());
        let task = Task {
            id: TaskId(ticket),
            ticket,
            thread,
            role,
            state,
            results,
            from_run: false,
            atomic_depth: 0,
            extras: None,
        };
        let entry = &mut self.entries[slot];
        // Known to own nothing, it can be built over in place.
        assert!(matches!(entry, Entry::Free { .. }));
        *entry = Entry::Used(task);
        match entry {
            Entry::Used(task) => task,
            Entry::Free { .. } => unreachable!("it was filled just now"),
        }
    }

    #[cold]
    fn add_slot(&mut self) -> usize {
        if self.entries.len() == self.entries.capacity() {
            self.entries.reserve_exact(1 + self.entries.len() / 2);
        }
        self.entries.push(Entry::Free { next: None });
        self.entries.len() - 1
    }

    #[inline]
    fn draw(&mut self, slot: usize) -> Ticket {
        self.tickets = self.tickets.wrapping_add(1);
        Ticket(self.tickets << SLOT_BITS | slot as u64)
    }

    #[inline]
    pub fn get(&self, id: TaskId) -> Option<&Task> {
        match self.entries.get(slot_of(id.0)) {
            Some(Entry::Used(task)) if task.id == id => Some(task),
            _ => None,
        }
    }

    #[inline]
    pub fn get_mut(&mut self, id: TaskId) -> Option<&mut Task> {
        match self.entries.get_mut(slot_of(id.0)) {
            Some(Entry::Used(task)) if task.id == id => Some(task),
            _ => None,
        }
    }

    /// Its own role or, for a racer, that of the task that began the races.
    #[inline]
    pub fn role_behind(&self, id: TaskId) -> Option<&Role> {
        let mut role = &self.get(id)?.role;
        for _ in 0..200 {
            let Role::Racer { parent, .. } = role else { break };
            role = &self.get(*parent)?.role;
        }
        Some(role)
    }

    /// The task whose latest wait has that ticket.
    pub fn task_with(&self, ticket: Ticket) -> Option<&Task> {
        match self.entries.get(slot_of(ticket)) {
            Some(Entry::Used(task)) if task.ticket == ticket => Some(task),
            _ => None,
        }
    }

    /// The task that still waits under that ticket.
    #[inline]
    pub fn waiting(&mut self, ticket: Ticket) -> Option<&mut Task> {
        match self.entries.get_mut(slot_of(ticket)) {
            Some(Entry::Used(task)) if task.ticket == ticket && matches!(task.state, State::Waiting(_)) => Some(task),
            _ => None,
        }
    }

    /// Makes a task wait under a new ticket, until `due` at the latest.
    #[inline(always)]
    pub fn begin_wait(&mut self, id: TaskId, wait: Wait, due: Tick) -> Ticket {
        let ticket = self.draw(slot_of(id.0));
        if let Some(task) = self.get_mut(id) {
            (task.ticket, task.state) = (ticket, State::Waiting(wait));
            self.timers.add(due, ticket);
        }
        ticket
    }

    /// Removes and returns a task. The caller must [`recycle`](Self::recycle) its thread.
    pub fn take(&mut self, id: TaskId) -> Option<Task> {
        self.vacate(
            id,
            |entry, free| if let Entry::Used(task) = std::mem::replace(entry, free) { Some(task) } else { None },
        )?
    }

    /// Removes a task without returning it, which saves an expensive move.
    #[inline(always)]
    pub fn remove(&mut self, id: TaskId) {
        self.vacate(id, |entry, free| *entry = free);
    }

    #[inline(always)]
    fn vacate<T>(&mut self, id: TaskId, replace: impl FnOnce(&mut Entry, Entry) -> T) -> Option<T> {
        if let &Task { state: State::Waiting(_), ticket, .. } = self.get(id)? {
            self.timers.remove(ticket);
        }
        let slot = slot_of(id.0);
        let result = replace(&mut self.entries[slot], Entry::Free { next: self.first_free.replace(slot as u32) });
        self.count = self.count.saturating_sub(1);
        if self.count == 0 && self.entries.len() > 8 {
            *self = Self { spare: self.spare, ..self.renewed() };
        }
        Some(result)
    }

    /// Most actors have a task or two.
    #[inline(always)]
    pub fn prefetch(&self) {
        prefetch(self.entries.as_ptr(), 1);
        if self.entries.len() > 1 {
            prefetch(self.entries.as_ptr().wrapping_add(1), 1);
        }
        self.timers.prefetch();
    }

    #[inline]
    pub fn recycle(&mut self, stack: &mut Stack<'_>, idle_thread: Anchor) {
        if let Some(surplus) = self.spare.replace(idle_thread) {
            stack.release(surplus);
        }
    }

    pub fn iter(&self) -> impl Iterator<Item = &Task> {
        self.entries.iter().filter_map(|entry| if let Entry::Used(task) = entry { Some(task) } else { None })
    }

    pub fn iter_mut(&mut self) -> impl Iterator<Item = &mut Task> {
        self.entries.iter_mut().filter_map(|entry| if let Entry::Used(task) = entry { Some(task) } else { None })
    }

    /// Those that `wanted` picks, newest first.
    pub fn select(&self, wanted: impl Fn(&Task) -> bool) -> Vec<TaskId> {
        let mut ids: Vec<_> = self.iter().filter(|task| wanted(task)).map(|task| task.id).collect();
        ids.sort_unstable_by(|a, b| b.cmp(a));
        ids
    }
}

fn is_zero(number: &u64) -> bool {
    *number == 0
}

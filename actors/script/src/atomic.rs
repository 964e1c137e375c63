//! Atomic sections: while one is open, only its owner and the tasks that it starts may run.

use greenroom_kernel::{Letter, Mailbox};
use greenroom_lua::Stack;

use crate::actor::Actor;
use crate::listeners::{Ear, Listeners};
use crate::tasks::{TaskId, Tasks};
use crate::turn::Turn;

/// Whether a task inside the innermost of `depth` sections waits for this event.
fn is_awaited(event: &Letter, listeners: &Listeners, tasks: &Tasks, depth: usize) -> bool {
    listeners.of(&event.name).iter().any(|listener| match listener.ear {
        Ear::Waiter(ticket) => tasks.holder_of(ticket).is_some_and(|task| task.atomic_depth as usize >= depth),
        _ => false,
    })
}

impl Actor {
    pub fn awaited_event_has_come(&self, mailbox: &Mailbox) -> bool {
        let depth = self.seldom.atomic_owners.len();
        mailbox.iter().any(|letter| letter.is_fresh_event() && is_awaited(letter, &self.listeners, &self.tasks, depth))
    }
}

impl Turn<'_, '_> {
    pub fn may_run(&self, id: TaskId) -> bool {
        self.me.tasks.get(id).is_none_or(|task| task.atomic_depth as usize >= self.me.seldom.atomic_owners.len())
    }

    pub fn enter_atomic_section(&mut self, id: TaskId) {
        self.me.unsettle().atomic_owners.push(id);
        if let Some(task) = self.me.tasks.get_mut(id) {
            task.atomic_depth = self.me.seldom.atomic_owners.len() as u32;
        }
    }

    /// Closes the innermost section that the task owns, if it owns one.
    pub fn leave_atomic_section(&mut self, id: TaskId) -> bool {
        let Some(level) = self.me.seldom.atomic_owners.iter().rposition(|owner| *owner == id) else { return false };
        self.me.seldom.atomic_owners.remove(level);
        self.me
            .tasks
            .iter_mut()
            .filter(|task| task.atomic_depth as usize > level)
            .for_each(|task| task.atomic_depth -= 1);
        self.me.agenda.extend(self.me.seldom.deferred.drain(..));
        true
    }

    /// Events are mail, which a section holds back, so one that a task inside it waits for is taken out of turn. It
    /// stays in the mailbox for the subscribers.
    pub fn offer_events_to_atomic_section(&mut self, stack: &mut Stack<'_>) -> bool {
        let (me, depth) = (&*self.me, self.me.seldom.atomic_owners.len());
        stack.charge(self.mailbox.len() / 4);
        let Some(event) = self.mailbox.wait_out(|letter| is_awaited(letter, &me.listeners, &me.tasks, depth)).cloned()
        else {
            return false;
        };
        for listener in self.me.listeners.of(&event.name).to_vec() {
            if let Ear::Waiter(waiter) = listener.ear {
                self.wake_with_event(waiter, &event);
            }
        }
        self.drop_waiters(&event);
        true
    }
}

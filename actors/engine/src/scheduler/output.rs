//! What leaves the world: prints, the log, answers and messages for clients.

use std::time::Instant;

use greenroom_kernel::{Purpose, Ticket};
use greenroom_script::Output;

use super::Scheduler;
use super::clock::Ending;

impl Scheduler {
    pub(super) fn emit(&mut self, output: Output) {
        let (program, roster) = (&*self.program, &*self.views.roster);
        match output {
            Output::Print(line) => self.output.printed.extend(line),
            Output::Log { who, level, text } => {
                self.output.log.script(program.kind_name(who.kind), who.id, level, &text)
            }
            Output::Error(error) => {
                self.bookkeeping.errors += 1;
                if !error.is_operators {
                    self.output.meters.of(error.who.kind).errors.inc();
                }
                self.output.log.error(program, &error);
                self.current.pending_spawns.note(&error);
                if !self.output.log.is_muted {
                    self.shared.errors.note(program, *error);
                }
            }
            Output::Quarantined(who) => {
                self.current.quarantined.push(who.id);
                self.output.log.quarantine(program, &who);
            }
            Output::DirectorStarted => self.note_director_started(),
            Output::DirectorFailed => {
                (self.bookkeeping.has_failed_director, self.current.ending) = (true, Some(Ending::DirectorFailed))
            }
            Output::OutOfMemory(who) => {
                self.output.meters.of(who.kind).memory_refusals.inc();
                self.output.log.out_of_memory(program, &who);
            }
            Output::DeadLetter(letter) => {
                self.shared.metrics.count_dead_letters(letter.reason, letter.count);
                self.output.log.dead_letter(program, roster, &letter);
            }
            Output::Overload { who, sender, letters } => {
                self.output.log.overload(program, roster, &who, sender, letters)
            }
            Output::Answer(letter) => {
                if let Purpose::Answer { ticket, answer } = letter.purpose {
                    self.answer(ticket, answer, letter.payload);
                }
            }
            Output::ToClient { actor, name, payload } => self.shared.audience.send(actor, name, payload),
            Output::Edited(edit) => self.current.edits.push(*edit),
            Output::StopWorld(status) => self.current.ending = self.current.ending.or(Some(Ending::Stopped(status))),
        }
    }

    /// Discards, or stops discarding, what scripts print and log.
    pub fn mute(&mut self, is_muted: bool) {
        self.output.log.is_muted = is_muted;
    }

    /// Flushes the printed lines, and publishes the world's status.
    pub(super) fn flush_output(&mut self) {
        let printed = std::mem::take(&mut self.output.printed);
        if !printed.is_empty() && !self.output.log.is_muted {
            // A closed output is no reason to end the world.
            self.output.writer.write_all(&printed).and_then(|()| self.output.writer.flush()).unwrap_or_default();
        }
        self.current.quarantined.clear();
        self.publish();
    }

    /// Publishes the world's status to other threads.
    pub fn publish(&self) {
        self.shared.requests.draw_above(Ticket(self.bookkeeping.last_ticket));
        self.shared.metrics.world.record(&self.views, self.state.is_paused, self.program.rules.limits.steps_per_tick);
        self.shared.metrics.world.record_memory(self.memory_budget().used, self.program.rules.limits.world_memory);
        let mut latest = self.shared.latest();
        latest.at = Instant::now();
        (latest.tick, latest.actors, latest.is_paused) =
            (self.state.tick, self.views.roster.total(), self.state.is_paused);
    }

    pub fn sum_up_log(&mut self) {
        self.output.log.sum_up(Instant::now());
    }
}

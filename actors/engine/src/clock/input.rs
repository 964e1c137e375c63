//! The one door into the world. A world is a function of how it began and of what came through here, at which tick.

use std::sync::Arc;
use std::time::Instant;

use greenroom_kernel::{ActorId, Answer, Failure, Letter, Name, Payload, Purpose, Target, Tick, Ticket};
use greenroom_script::{DeadLetter, Output, Program, ProgramError};
use tokio::sync::oneshot;

use super::Conductor;
use crate::hosting::Crashed;
use crate::stage::Meet;

pub(crate) enum Input {
    Request {
        to: Target,
        verb: Verb,
        name: Name,
        payload: Payload,
        ticket: Ticket,
    },
    /// Nobody waits for that call any more.
    Withdraw {
        to: ActorId,
        ticket: Ticket,
    },
    /// The reply lists the actors that were quarantined as they took it up.
    Reload {
        program: Arc<Program>,
        reply: ReloadReply,
    },
}

pub(crate) type ReloadReply = oneshot::Sender<Result<Vec<ActorId>, ProgramError>>;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Verb {
    Send,
    Call,
    Eval,
    Revive,
}

impl Conductor {
    /// At the start of a tick. It gives the replies that must wait until the first round has run.
    pub(super) async fn admit(&mut self, inputs: Vec<(Input, Instant)>) -> Result<Vec<ReloadReply>, Crashed> {
        let (meter, mut replies) = (self.shared.clock_meter.clone(), Vec::new());
        meter.peak.note(inputs.len(), Instant::now());
        for (input, submitted) in inputs {
            let began = Instant::now();
            meter.depth.dec();
            match input {
                Input::Request { to, verb, name, payload, ticket } => {
                    self.admit_request(to, verb, name, payload, ticket, submitted)
                }
                Input::Withdraw { to, ticket } => {
                    self.deliver(Letter::new(
                        ActorId::OUTSIDE,
                        to,
                        Purpose::Withdraw { ticket, reason: Failure::Timeout },
                        self.tick,
                    ));
                }
                Input::Reload { program, reply } => match program.check_covers(&self.program, &self.views.roster) {
                    Ok(()) => {
                        self.reload(program).await?;
                        replies.push(reply);
                    }
                    Err(error) => drop(reply.send(Err(error))),
                },
            }
            meter.record_batch(1, began - submitted, began.elapsed());
        }
        Ok(replies)
    }

    fn admit_request(
        &mut self,
        to: Target,
        verb: Verb,
        name: Name,
        payload: Payload,
        ticket: Ticket,
        submitted: Instant,
    ) {
        let Some(id) = self.views.roster.find(&to) else {
            self.shared.requests.answer(ticket, Answer::Failed(Failure::NoActor), Payload::default());
            if matches!(verb, Verb::Send | Verb::Call) {
                let letter = DeadLetter { from: ActorId::OUTSIDE, to, name, reason: Failure::NoActor, count: 1 };
                self.emit(Output::DeadLetter(Box::new(letter)));
            }
            return;
        };
        let purpose = match verb {
            Verb::Send => Purpose::Request { ticket },
            Verb::Call => Purpose::Call { ticket, deadline: Tick::NEVER, holds: false },
            Verb::Eval => Purpose::Eval { ticket },
            Verb::Revive => Purpose::Revive { ticket },
        };
        if self.shared.requests.address(ticket, id) {
            let stamp = self.stamp(submitted);
            self.deliver(Letter { name, payload, stamp, ..Letter::new(ActorId::OUTSIDE, id, purpose, self.tick) });
        }
    }

    async fn reload(&mut self, program: Arc<Program>) -> Result<(), Crashed> {
        self.shared.metrics.introduce(&program);
        let replies: Vec<_> = self.stages.iter().map(|stage| stage.address.post(1, Meet(program.clone()))).collect();
        for (stage, reply) in self.stages.iter_mut().zip(replies) {
            stage.due = reply.await?;
        }
        self.shared.latest().program = program.clone();
        self.program = program;
        Ok(())
    }
}

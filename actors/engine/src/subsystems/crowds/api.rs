//! A behaviour's `body.avoid`.

use greenroom_script::{Argument, BodyField, Checked, NavigationCommand, Stack, Turn, refuse};
use greenroom_world::{AgentSpec, Avoiders};

use super::SetAvoid;
use crate::subsystems::navigation::own_mover;

pub(super) const AVOID: BodyField = BodyField { name: "avoid", read: read_avoid };

/// What the actor's behaviour has said in this turn, which the view does not show yet.
#[derive(Default)]
struct OwnAvoid(bool);

/// Whether the caller's body avoids others, and so is moved by the crowd.
pub(crate) fn avoids_others(turn: &Turn<'_, '_>) -> bool {
    turn.overlay_if_any().map_or_else(|| turn.views().get::<Avoiders>().contains(turn.id()), |OwnAvoid(own)| *own)
}

fn read_avoid(turn: &mut Turn<'_, '_>, stack: &mut Stack<'_>, avoid: Option<Argument<'_>>) -> Checked<()> {
    let (avoids, avoided) = (avoid.map_or(Ok(false), |avoid| avoid.boolean(stack))?, avoids_others(turn));
    let body = turn.body_spec();
    if avoids && body.sensor {
        return refuse("a sensor passes through other bodies, so it cannot avoid them");
    }
    if avoids || avoided {
        let speed = turn.walking_speed(stack).or_else(refuse)?;
        turn.command(SetAvoid(avoids.then(|| AgentSpec::new(&body, speed, own_mover(turn)))));
        *turn.overlay() = OwnAvoid(avoids);
    }
    if avoids != avoided && turn.is_walking() {
        turn.command(NavigationCommand::SetSteered(avoids));
    }
    Ok(())
}

//! `print`, `log` and `metrics`.

use greenroom_kernel::check_name_length;
use greenroom_lua::{Flow, Stack};

use crate::fault::{Checked, Fault, argument, refuse};
use crate::memory::PRINTED_COPIES;
use crate::turn::Turn;
use crate::{BlackboardOrder, Level, MetricType, Output};

/// A line of the log is cut here.
const LOG_BYTES_MAX: usize = 8192;

/// The arguments, which are strings, with `separator` between them. Writing is slow, and the actor pays for it.
fn joined(turn: &mut Turn<'_, '_>, stack: &mut Stack<'_>, separator: &[u8]) -> Checked<Vec<u8>> {
    let parts = (1..=stack.top()).map(|place| argument(place).string(stack).map(<[u8]>::len));
    let size = parts.sum::<Checked<usize>>()? + stack.top();
    if size > turn.round.program.rules.limits.actor_memory {
        return Err(Box::new(Fault::Memory));
    }
    turn.hold_memory(stack, size)?;
    stack.charge(20 + size / 4);
    Ok((1..=stack.top()).map(|place| argument(place).string(stack)).collect::<Checked<Vec<_>>>()?.join(separator))
}

pub(super) fn print(turn: &mut Turn<'_, '_>, stack: &mut Stack<'_>) -> Checked<Flow> {
    let mut line = joined(turn, stack, b"\t")?;
    turn.spend(PRINTED_COPIES * line.len())?;
    line.reserve_exact(1);
    line.push(b'\n');
    turn.round.effects.output.push((turn.me.id, Output::Print(line)));
    Ok(Flow::Return(0))
}

/// Standard output, for `io`.
pub(super) fn write(turn: &mut Turn<'_, '_>, stack: &mut Stack<'_>) -> Checked<Flow> {
    let text = joined(turn, stack, b"")?;
    turn.round.effects.output.push((turn.me.id, Output::Print(text)));
    Ok(Flow::Return(0))
}

fn log(turn: &mut Turn<'_, '_>, stack: &mut Stack<'_>, level: Level, separator: &[u8]) -> Checked<Flow> {
    let line = joined(turn, stack, separator)?;
    stack.charge(500);
    let text = String::from_utf8_lossy(&line[..line.len().min(LOG_BYTES_MAX)]).into_owned();
    turn.round.effects.output.push((turn.me.id, Output::Log { who: turn.me.who(), level, text }));
    Ok(Flow::Return(0))
}

pub(super) fn debug(turn: &mut Turn<'_, '_>, stack: &mut Stack<'_>) -> Checked<Flow> {
    log(turn, stack, Level::Debug, b" ")
}

pub(super) fn info(turn: &mut Turn<'_, '_>, stack: &mut Stack<'_>) -> Checked<Flow> {
    log(turn, stack, Level::Info, b" ")
}

pub(super) fn warn(turn: &mut Turn<'_, '_>, stack: &mut Stack<'_>) -> Checked<Flow> {
    log(turn, stack, Level::Warn, b" ")
}

pub(super) fn error(turn: &mut Turn<'_, '_>, stack: &mut Stack<'_>) -> Checked<Flow> {
    log(turn, stack, Level::Error, b" ")
}

/// Lua's own `warn`. Its control messages, such as `@on`, change nothing.
pub(super) fn lua_warn(turn: &mut Turn<'_, '_>, stack: &mut Stack<'_>) -> Checked<Flow> {
    if argument(1).string(stack)?.starts_with(b"@") && stack.top() == 1 {
        Ok(Flow::Return(0))
    } else {
        log(turn, stack, Level::Warn, b"")
    }
}

fn check_metric_name(name: &[u8]) -> Result<(), &'static str> {
    check_name_length(name)?;
    let fits = name.iter().all(|byte| byte.is_ascii_alphanumeric() || *byte == b'_');
    if fits { Ok(()) } else { Err("may have only letters, digits and '_'") }
}

fn record(turn: &mut Turn<'_, '_>, stack: &mut Stack<'_>, wanted: MetricType, value: f64) -> Checked<Flow> {
    let name = argument(1).name(stack, check_metric_name)?;
    turn.hold_memory(stack, 0)?;
    stack.charge(10);
    let (known, most) = (&turn.round.views.blackboard.metrics, turn.round.program.rules.limits.metric_names);
    let found = match known.get(&name) {
        Some(found) => *found,
        None => {
            let own = &mut turn.own().metrics;
            if known.len() + own.len() >= most && !own.contains_key(&name) {
                return refuse(format!("scripts have their limit of {most} metric names (limits.metric_names)"));
            }
            *own.entry(name.clone()).or_insert(wanted)
        }
    };
    if found != wanted {
        return argument(1)
            .bad(format!("'{name}' is already a {}", if found == MetricType::Gauge { "gauge" } else { "counter" }));
    }
    turn.round.effects.blackboard.push((turn.me.id, BlackboardOrder::Metric(name, wanted, value)));
    Ok(Flow::Return(0))
}

pub(super) fn count(turn: &mut Turn<'_, '_>, stack: &mut Stack<'_>) -> Checked<Flow> {
    argument(1).string(stack)?;
    let amount =
        argument(2).given(stack).map_or(Ok(1.0), |amount| amount.finite(stack).and(amount.not_negative(stack)))?;
    record(turn, stack, MetricType::Counter, amount)
}

pub(super) fn gauge(turn: &mut Turn<'_, '_>, stack: &mut Stack<'_>) -> Checked<Flow> {
    argument(1).string(stack)?;
    let value = argument(2).number(stack)?;
    record(turn, stack, MetricType::Gauge, value)
}

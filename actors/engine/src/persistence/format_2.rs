//! Reads what formats 1 and 2 stored differently from format 3.
//!
//! Their sections have fixed places and no names. A subsystem's section has no [`Schedule`]. Named saves and
//! `world.load_map` are in the scheduler's section, and the journal has an action for the result of each.

use std::collections::{BTreeSet, VecDeque};
use std::ops::Range;

use greenroom_kernel::{ActorId, Tick};
use greenroom_script::Birth;
use serde::Deserialize;

use super::input::Action;
use super::sections::{NamedSections, SCHEDULER_SECTION, decode_section};
use super::snapshot::{Bookkeeping, SchedulerSection, SchedulerState};
use crate::runtime::{Job, JobOutput, JobResult, Schedule, Subsystem, encode};
use crate::subsystems::levels::{LevelChange, Levels, ReadMap};
use crate::subsystems::saves::{PlannedSave, Saves, WriteSave};

pub(super) const FORMAT_2_SECTIONS: [&str; 13] = [
    "clock",
    "scripts",
    "keys",
    "directory",
    "events",
    "space",
    "navigation",
    "blackboard",
    "zones",
    "physics",
    "cues",
    "actors",
    "cluster",
];

#[derive(Deserialize)]
struct OldSchedulerSection {
    state: OldState,
    last_id: ActorId,
    bookkeeping: OldBookkeeping,
}

#[derive(Deserialize)]
struct OldState {
    tick: Tick,
    pending_births: Vec<Birth>,
    saves: VecDeque<PlannedSave>,
    last_save: Option<Tick>,
    map_actors: Range<ActorId>,
    level_change: Option<LevelChange>,
    has_changed_map: bool,
    is_paused: bool,
    #[serde(default)]
    connected: BTreeSet<ActorId>,
}

#[derive(Deserialize)]
struct OldBookkeeping {
    messages: u64,
    errors: u64,
    last_ticket: u64,
    save_outcome: Option<Result<(), String>>,
    #[serde(default)]
    first_layout: Option<u64>,
}

/// A job's result. `id` 0 means the subsystem's oldest job, and 1 means the job that [`with_schedule`] added.
fn result_of<S: Subsystem>(id: u64, output: Result<<S::Job as Job>::Output, String>) -> JobResult {
    JobResult { subsystem: S::NAME.into(), id, output: output.map(JobOutput::of) }
}

fn with_schedule(job: Option<Vec<u8>>, state: Vec<u8>) -> Vec<u8> {
    let mut schedule = Schedule::awake();
    job.into_iter().for_each(|job| schedule.add_job(job));
    [encode(&schedule), state].concat()
}

/// A section as format 3 would have it.
pub(super) fn upgraded_section(sections: &NamedSections<'_>, name: &str) -> Result<Option<Vec<u8>>, String> {
    let old = || {
        let bytes = sections.save.section(sections.place(SCHEDULER_SECTION)?)?;
        decode_section::<OldSchedulerSection>(SCHEDULER_SECTION, &bytes)
    };
    Ok(match name {
        SCHEDULER_SECTION => {
            let OldSchedulerSection { state, last_id, bookkeeping } = old()?;
            let OldState { tick, pending_births, map_actors, has_changed_map, is_paused, connected, .. } = state;
            let OldBookkeeping { messages, errors, last_ticket, save_outcome, first_layout } = bookkeeping;
            let job_results = save_outcome.map(|written| result_of::<Saves>(1, written)).into_iter().collect();
            Some(encode(&SchedulerSection {
                state: SchedulerState {
                    tick,
                    pending_births,
                    map_actors,
                    has_changed_map,
                    is_paused,
                    connected,
                    ..SchedulerState::default()
                },
                last_id,
                bookkeeping: Bookkeeping {
                    messages,
                    errors,
                    last_ticket,
                    job_results,
                    first_layout,
                    has_failed_director: false,
                },
            }))
        }
        Saves::NAME => {
            let OldState { tick, saves, last_save, .. } = old()?.state;
            let job = saves.front().filter(|save| save.due < tick).map(|save| encode(&WriteSave(save.name.clone())));
            let state = encode(&Saves { planned: saves, last_due: last_save, is_writing: job.is_some() });
            Some(with_schedule(job, state))
        }
        Levels::NAME => {
            let OldState { tick, level_change, .. } = old()?.state;
            let reading = level_change.as_ref().filter(|change| change.due < tick && change.births.is_none());
            Some(with_schedule(reading.map(|change| encode(&ReadMap(change.path.clone()))), encode(&level_change)))
        }
        "space" | "navigation" | "blackboard" | "zones" | "physics" | "cues" => {
            Some(with_schedule(None, sections.save.section(sections.place(name)?)?))
        }
        _ => sections.stored(name)?,
    })
}

/// The action as format 3 would have it.
pub(super) fn upgraded_action(action: Action) -> Action {
    match action {
        Action::Format2Saved(written) => Action::JobDone(result_of::<Saves>(0, written)),
        Action::Format2Level(level) => Action::JobDone(result_of::<Levels>(0, level.map(|level| *level))),
        other => other,
    }
}

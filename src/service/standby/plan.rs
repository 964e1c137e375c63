//! What a process that neither leads nor follows does next. It compares its folder with the end of the stream.

use std::time::Duration;

use greenroom_engine::FORMAT_VERSION;

use super::SILENCE;
use super::folder::Holding;
use super::message::{Header, Progress};
use super::past::Past;

/// How long a process listens for a newer folder than its own before it fills an empty stream.
const LISTENING: Duration = Duration::from_secs(1);
const AWAITS_LAST_LEADER: &str = "NATS has lost records, and this follower's folder may lack acknowledged requests; \
    start the last leader with its folder, or if that folder is gone, start this process once with --accept-loss";

/// What has been seen of the leader that wrote the stream's last message.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Leader {
    #[default]
    Unknown,
    Alive,
    /// It has written nothing for [`SILENCE`].
    Silent,
}

#[derive(Clone, Copy)]
pub struct Situation<'a> {
    pub own: Holding,
    pub own_past: &'a Past,
    /// `None` if the stream is empty.
    pub last: Option<&'a Header>,
    pub leader: Leader,
    /// For how long the other processes' announcements have been heard.
    pub listened: Duration,
    /// Another process has a better claim to fill the stream.
    pub is_outranked: bool,
    /// The process that led this folder's last term is up, with its folder.
    pub hears_own_leader: bool,
    pub accepts_loss: bool,
    /// The last process with this folder died during its recovery, so one of the last ticks may be fatal.
    pub was_interrupted: bool,
    /// This process has started from the stream's base twice, and differed from the leader both times.
    pub differs: bool,
    pub accepts_divergence: bool,
    /// The object store lacks the stream's base.
    pub is_base_missing: bool,
}

#[derive(Debug, PartialEq)]
pub enum Plan {
    /// The text says why, unless the wait is short and usual.
    Wait(Option<&'static str>),
    /// The folder has acknowledged changes that following would discard.
    Refuse(&'static str),
    /// Lead, with this folder's history or else with a new world.
    Fill,
    Follow,
    /// Lead, with the stream's history, by an ordinary recovery.
    Recover,
}

pub fn plan(situation: Situation<'_>) -> Plan {
    let Situation { own, leader, is_outranked, .. } = situation;
    // A follower may not have read its leader's last records. If NATS has lost records, only that leader can tell.
    let is_ahead_of_nats = own.progress() > situation.last.map_or_else(Progress::default, |last| last.progress);
    let may_lack_records = is_ahead_of_nats && !own.has_led() && !situation.hears_own_leader;
    let fill = if is_outranked {
        Plan::Wait(None)
    } else if may_lack_records && !situation.accepts_loss {
        Plan::Wait(Some(AWAITS_LAST_LEADER))
    } else {
        Plan::Fill
    };
    let Some(last) = situation.last else {
        // A follower gives its leader time to connect again.
        let patience = if own == Holding::Nothing || own.has_led() { LISTENING } else { SILENCE };
        return match own {
            Holding::Interrupted => {
                Plan::Wait(Some("neither NATS nor this folder has the world; start another process"))
            }
            _ if situation.listened < patience => Plan::Wait(None),
            _ => fill,
        };
    };
    if let (Holding::History { stamp, .. }, Some(folder)) = (own, own.lineage(situation.own_past)) {
        if stamp.world_id != last.world_id {
            return Plan::Refuse("NATS has another world of this name");
        }
        // A fill discards the stream, so the folder must have all of the stream's records.
        let has_stream = last.lineage().is_prefix_of(folder);
        let ran_alone = stamp.parted_at.is_some() && !folder.is_prefix_of(last.lineage());
        if ran_alone && (leader == Leader::Alive || !has_stream) {
            return Plan::Refuse("this folder has run without cluster.standby, and the world in NATS has gone on too");
        }
        let is_ahead = has_stream && (ran_alone || own.progress() > last.progress);
        let is_only_copy = situation.is_base_missing && own.progress() >= last.progress;
        match leader {
            Leader::Silent if is_ahead || is_only_copy => return fill,
            Leader::Unknown if is_ahead => return Plan::Wait(None),
            _ => {}
        }
    }
    let is_silent = leader == Leader::Silent;
    let has_final_checkpoint = last.resignation.is_some() && last.base.position == last.progress.position;
    if last.format > FORMAT_VERSION {
        Plan::Wait(Some("the leader's release writes a newer format, so this process can never follow it"))
    } else if last.format < FORMAT_VERSION || last.base.format < FORMAT_VERSION {
        let why = "the leader's history has an earlier format, so this process will take over from a checkpoint";
        if is_silent || has_final_checkpoint { Plan::Recover } else { Plan::Wait(Some(why)) }
    } else if situation.differs {
        let why = "this process differs from the leader, and waits for the next checkpoint";
        if is_silent && situation.accepts_divergence { Plan::Recover } else { Plan::Wait(Some(why)) }
    } else if situation.was_interrupted && last.progress.position <= own.progress().position {
        // A process that has claimed the lead may yet die of the same tick. Only a later record shows that it has not.
        if is_silent { Plan::Recover } else { Plan::Wait(None) }
    } else {
        Plan::Follow
    }
}

#[cfg(test)]
mod tests {
    use std::sync::LazyLock;

    use super::*;
    use crate::service::standby::folder::Stamp;
    use crate::service::standby::message::{Base, Resignation};

    /// In these tests, a term's id is its number. Term 1 ended at position 30, and term 2 at 50.
    static PAST: LazyLock<Past> = LazyLock::new(|| Past::default().after((1, 30)).after((2, 50)));

    fn header() -> Header {
        let (progress, format) = (Progress { term: 2, position: 50, ran_alone: false }, FORMAT_VERSION);
        let (base, past) = (Base { format, position: 40, ..Base::default() }, Past::default().after((1, 30)));
        Header { world_id: 7, progress, term_id: 2, past, format, base, ..Header::default() }
    }

    fn folder(term: u64, position: u64) -> Holding {
        Holding::History { stamp: Stamp { world_id: 7, term, term_id: term, ..Stamp::default() }, position }
    }

    fn leaders_folder(term: u64, position: u64) -> Holding {
        let stamp = Stamp { world_id: 7, term, term_id: term, has_led: true, parted_at: None };
        Holding::History { stamp, position }
    }

    fn plans_after_running_alone_from(term: u64, position: u64) -> [Plan; 3] {
        let stamp = Stamp { world_id: 7, term, term_id: 99, has_led: true, parted_at: Some(position) };
        let (own, past) = (Holding::History { stamp, position: 1000 }, Past::default().after((term, position)));
        by_leader(Situation { own_past: &past, ..seeing(own, Some(&header()), Leader::Unknown) })
    }

    fn seeing(own: Holding, last: Option<&Header>, leader: Leader) -> Situation<'_> {
        Situation {
            own,
            own_past: &PAST,
            last,
            leader,
            listened: SILENCE,
            is_outranked: false,
            hears_own_leader: false,
            accepts_loss: false,
            was_interrupted: false,
            differs: false,
            accepts_divergence: false,
            is_base_missing: false,
        }
    }

    fn by_leader(situation: Situation<'_>) -> [Plan; 3] {
        [Leader::Unknown, Leader::Alive, Leader::Silent].map(|leader| plan(Situation { leader, ..situation }))
    }

    #[test]
    fn only_the_best_folder_fills_an_empty_stream() {
        let empty = Situation { hears_own_leader: true, ..seeing(folder(2, 50), None, Leader::Unknown) };
        assert_eq!(plan(empty), Plan::Fill);
        assert_eq!(plan(Situation { is_outranked: true, ..empty }), Plan::Wait(None));
        assert_eq!(plan(Situation { listened: LISTENING, ..empty }), Plan::Wait(None));
        assert!(matches!(plan(Situation { own: Holding::Interrupted, ..empty }), Plan::Wait(Some(_))));
    }

    #[test]
    fn folder_that_is_ahead_fills_the_stream_unless_a_leader_is_alive() {
        let last = header();
        for ahead in [leaders_folder(2, 51), leaders_folder(3, 50)] {
            assert_eq!(
                by_leader(seeing(ahead, Some(&last), Leader::Unknown)),
                [Plan::Wait(None), Plan::Follow, Plan::Fill]
            );
        }
        for own in [Holding::Nothing, Holding::Interrupted, folder(2, 50), folder(1, 60)] {
            assert_eq!(
                by_leader(seeing(own, Some(&last), Leader::Unknown)),
                [Plan::Follow, Plan::Follow, Plan::Follow]
            );
        }
    }

    #[test]
    fn follower_replaces_lost_records_only_with_its_leader_up_or_the_operators_consent() {
        let shortened = header();
        for last in [None, Some(&shortened)] {
            let alone = seeing(folder(2, 51), last, Leader::Silent);
            assert_eq!(plan(alone), Plan::Wait(Some(AWAITS_LAST_LEADER)));
            assert_eq!(plan(Situation { is_base_missing: true, ..alone }), Plan::Wait(Some(AWAITS_LAST_LEADER)));
            assert_eq!(plan(Situation { hears_own_leader: true, ..alone }), Plan::Fill);
            assert_eq!(plan(Situation { accepts_loss: true, ..alone }), Plan::Fill);
            assert_eq!(plan(Situation { own: leaders_folder(2, 51), ..alone }), Plan::Fill);
        }
        let has_every_record = seeing(folder(2, 50), Some(&shortened), Leader::Silent);
        assert_eq!(plan(Situation { is_base_missing: true, ..has_every_record }), Plan::Fill);
    }

    #[test]
    fn folder_that_ran_alone_wins_only_if_the_stream_has_no_record_past_their_parting() {
        assert!(matches!(plans_after_running_alone_from(2, 50), [Plan::Wait(None), Plan::Refuse(_), Plan::Fill]));
        for (term, position) in [(2, 49), (1, 30), (1, 60)] {
            assert!(plans_after_running_alone_from(term, position).iter().all(|plan| matches!(plan, Plan::Refuse(_))));
        }
    }

    #[test]
    fn higher_term_of_another_history_does_not_overwrite_the_stream() {
        let last = Header { term_id: 99, ..header() };
        assert_eq!(plan(seeing(folder(3, 60), Some(&last), Leader::Silent)), Plan::Follow);
    }

    #[test]
    fn later_release_takes_over_from_the_final_checkpoint_and_an_earlier_one_never() {
        let mut last = Header { format: FORMAT_VERSION - 1, resignation: Some(Resignation::HandOver), ..header() };
        last.base.format = FORMAT_VERSION - 1;
        assert!(matches!(plan(seeing(Holding::Nothing, Some(&last), Leader::Unknown)), Plan::Wait(Some(_))));
        assert_eq!(plan(seeing(Holding::Nothing, Some(&last), Leader::Silent)), Plan::Recover);
        last.base.position = last.progress.position;
        assert_eq!(plan(seeing(Holding::Nothing, Some(&last), Leader::Unknown)), Plan::Recover);
        last.format = FORMAT_VERSION + 1;
        assert!(matches!(plan(seeing(Holding::Nothing, Some(&last), Leader::Silent)), Plan::Wait(Some(_))));
    }

    #[test]
    fn process_that_differs_leads_only_with_the_operators_consent() {
        let last = header();
        let differing = Situation { differs: true, ..seeing(folder(2, 45), Some(&last), Leader::Silent) };
        assert!(by_leader(differing).iter().all(|plan| matches!(plan, Plan::Wait(Some(_)))));
        assert_eq!(plan(Situation { accepts_divergence: true, ..differing }), Plan::Recover);
    }
}

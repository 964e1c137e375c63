//! Finding the fewest actors whose quarantine lets a history run to its end. Each guess is tested by a rehearsal.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use greenroom_engine::{Freeze, RoundId, Suspect};

use super::rehearsal::{Death, Outcome};

/// How many ticks before a death the actors' growth is summed over, and a freeze may begin.
const LOOK_BACK_TICKS: u64 = 8;
/// Growth from this much on suggests that memory ran out, in which case whoever was running may be innocent.
const SUSPICIOUS_BYTES: isize = 4 << 20;
/// How often single actors are added for one tick, before whole kinds are.
const SINGLE_GUESSES_MAX: usize = 4;
const FATAL_TICKS_MAX: usize = 64;

/// Rehearses with those freezes, and has turns reported from that tick on.
type Rehearse<'a> = dyn FnMut(&[Freeze], u64) -> Outcome + 'a;

struct Search<'a, 'b> {
    rehearse: &'a mut Rehearse<'b>,
    turns_from: u64,
    /// Those that get past the fatal ticks so far.
    freezes: Vec<Freeze>,
    /// How the last rehearsal ended.
    death: Option<Death>,
}

pub fn search(rehearse: &mut Rehearse<'_>) -> Result<Vec<Freeze>, String> {
    let Some(first) = rehearse(&[], u64::MAX)? else { return Ok(Vec::new()) };
    let turns_from = first.round.tick.saturating_sub(LOOK_BACK_TICKS);
    let mut search = Search { death: rehearse(&[], turns_from)?, rehearse, turns_from, freezes: Vec::new() };
    for _ in 0..FATAL_TICKS_MAX {
        let Some(death) = search.death.clone() else { return search.drop_the_needless() };
        if !(search.blame_growth(&death)? || search.blame_running(&death)? || search.blame_kinds(&death)?) {
            return Err(format!("tick {} kills the process whichever actors are quarantined", death.round.tick));
        }
    }
    Err(format!("more than {FATAL_TICKS_MAX} ticks kill the process"))
}

/// A pause's earlier rounds may be long past, so in a pause it is the round itself.
fn start_of_tick(round: RoundId) -> RoundId {
    if round.number < RoundId::FIRST_IN_PAUSE { RoundId { number: 0, ..round } } else { round }
}

/// With the bytes that each has added, most first.
fn kinds_by_growth(death: &Death) -> Vec<(&String, isize)> {
    let mut sums = BTreeMap::new();
    death.growth.values().for_each(|(kind, bytes)| *sums.entry(kind).or_default() += bytes);
    let mut kinds = Vec::from_iter(sums);
    kinds.sort_by_key(|(_, bytes)| Reverse(*bytes));
    kinds
}

impl Search<'_, '_> {
    /// Keeps the guess if it gets the history past the tick of `death`.
    fn try_guess(&mut self, guess: &[Freeze], death: &Death) -> Result<bool, String> {
        let freezes = [&self.freezes, guess].concat();
        self.death = (self.rehearse)(&freezes, self.turns_from)?;
        let gets_past = self.death.as_ref().is_none_or(|later| later.round.tick > death.round.tick);
        if gets_past {
            self.freezes = freezes;
        }
        Ok(gets_past)
    }

    /// The actor that has grown most, and then the kind.
    fn blame_growth(&mut self, death: &Death) -> Result<bool, String> {
        let actor = death.growth.iter().map(|(id, (_, bytes))| (Suspect::Actor(*id), *bytes));
        let kind = kinds_by_growth(death).first().map(|&(kind, bytes)| (Suspect::Kind(kind.clone()), bytes));
        let most = kind.as_ref().map_or(0, |(_, bytes)| *bytes);
        let actor = actor.max_by_key(|(_, bytes)| *bytes).filter(|(_, bytes)| *bytes > most / 2);
        let mut rounds = vec![death.round, start_of_tick(death.round)];
        rounds.dedup();
        for (suspect, _) in actor.into_iter().chain(kind).filter(|(_, bytes)| *bytes >= SUSPICIOUS_BYTES) {
            for &from in &rounds {
                if self.try_guess(&[Freeze { from, suspect: suspect.clone() }], death)? {
                    return Ok(true);
                }
            }
        }
        Ok(false)
    }

    /// Whoever was in a turn, from that round on, so that all that was answered before it stays as it was.
    fn blame_running(&mut self, death: &Death) -> Result<bool, String> {
        let (mut guess, mut latest) = (Vec::new(), Some(death.clone()));
        for _ in 0..SINGLE_GUESSES_MAX {
            let Some(Death { round, running, .. }) = latest.filter(|latest| !latest.running.is_empty()) else { break };
            guess.extend(running.into_iter().map(|id| Freeze { from: round, suspect: Suspect::Actor(id) }));
            if self.try_guess(&guess, death)? {
                return Ok(true);
            }
            latest = self.death.clone();
        }
        Ok(false)
    }

    /// One kind more each time, beginning with those that were running, and then all of them from ever earlier ticks.
    fn blame_kinds(&mut self, death: &Death) -> Result<bool, String> {
        let mut kinds = kinds_by_growth(death);
        kinds.sort_by_key(|(kind, _)| !death.running.iter().any(|id| death.growth[id].0 == **kind));
        let earlier = (1..=LOOK_BACK_TICKS).filter_map(|ticks| death.round.tick.checked_sub(ticks));
        let in_this_tick = (1..=kinds.len()).map(|count| (count, start_of_tick(death.round)));
        for (count, from) in in_this_tick.chain(earlier.map(|tick| (kinds.len(), RoundId { tick, number: 0 }))) {
            let freeze = |(kind, _): &(&String, _)| Freeze { from, suspect: Suspect::Kind((*kind).clone()) };
            if self.try_guess(&Vec::from_iter(kinds[..count].iter().map(freeze)), death)? {
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// Leaves only the freezes without which the history dies.
    fn drop_the_needless(mut self) -> Result<Vec<Freeze>, String> {
        for place in (0..self.freezes.len()).rev() {
            let mut others = self.freezes.clone();
            others.remove(place);
            if (self.rehearse)(&others, u64::MAX)?.is_none() {
                self.freezes = others;
            }
        }
        Ok(self.freezes)
    }
}

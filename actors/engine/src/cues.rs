//! The cues subsystem owns what is playing: animations, sounds and videos, of which it knows only names and lengths.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use greenroom_kernel::{ActorId, Name, Tick, merge_by_actor};
use greenroom_script::{Authored, CueOrder, News, Program};
use serde::{Deserialize, Serialize};

use crate::clock::{Encode, Encoding};
use crate::hosting::{Handles, Subsystem};

/// For one actor. One more ends the oldest.
const PLAYING_MAX: usize = 32;
/// About what one takes, in both lists.
const CUE_BYTES: usize = 384;

type Playing = BTreeMap<(ActorId, Name), Cue>;

#[derive(Default, Deserialize)]
#[serde(from = "Playing")]
pub(crate) struct Cues {
    playing: Playing,
    ends: BTreeSet<(Tick, ActorId, Name)>,
}

#[derive(Serialize, Deserialize)]
pub(crate) struct Cue {
    start: Tick,
    seconds: f64,
    loops: Option<u64>,
    played: u64,
    /// The end of the loop that is playing.
    due: Tick,
}

/// The reply is what has happened up to `tick`, when it is next due, and the bytes that it holds.
pub(crate) struct Orders {
    pub tick: Tick,
    pub program: Arc<Program>,
    pub orders: Vec<Authored<CueOrder>>,
    pub ended: Vec<ActorId>,
}

impl From<Playing> for Cues {
    fn from(playing: Playing) -> Self {
        Self { ends: playing.iter().map(|((actor, name), cue)| (cue.due, *actor, name.clone())).collect(), playing }
    }
}

impl Subsystem for Cues {
    const NAME: &'static str = "cues";
}

impl Cues {
    /// `None` if nothing is playing.
    pub fn due(&self) -> Option<Tick> {
        self.ends.first().map(|(due, ..)| *due)
    }

    /// What it counts for in the world's memory.
    pub fn bytes(&self) -> usize {
        self.playing.len() * CUE_BYTES
    }

    /// Oldest first.
    fn names_of(&self, actor: ActorId) -> Vec<Name> {
        let own = self.playing.range((actor, Name::default())..).take_while(|((owner, _), _)| *owner == actor);
        own.map(|((_, name), cue)| (cue.start, name.clone()))
            .collect::<BTreeSet<_>>()
            .into_iter()
            .map(|(_, name)| name)
            .collect()
    }

    fn end(&mut self, actor: ActorId, name: &Name, news: &mut Vec<News>) {
        if let Some(cue) = self.playing.remove(&(actor, name.clone())) {
            self.ends.remove(&(cue.due, actor, name.clone()));
            news.push(News::CueEnded(actor, name.clone()));
        }
    }

    /// Loops do not drift, but each takes a tick at least.
    fn play(&mut self, actor: ActorId, name: Name, mut cue: Cue, now: Tick, program: &Program) {
        cue.due = cue.start.after(program.rules.ticks(cue.seconds * (cue.played as f64 + 1.0))).max(now.after(1));
        self.ends.insert((cue.due, actor, name.clone()));
        self.playing.insert((actor, name), cue);
    }
}

impl Handles<Orders> for Cues {
    type Reply = (Vec<News>, Option<Tick>, usize);

    fn handle(&mut self, Orders { tick, program, mut orders, ended }: Orders) -> Self::Reply {
        let mut news = Vec::new();
        while self.due().is_some_and(|due| due <= tick)
            && let Some((_, actor, name)) = self.ends.pop_first()
        {
            let Some(mut cue) = self.playing.remove(&(actor, name.clone())) else { continue };
            cue.played = cue.played.saturating_add(1);
            if cue.loops.is_some_and(|loops| cue.played >= loops) {
                news.push(News::CueEnded(actor, name));
            } else {
                news.push(News::CueLooped(actor, name.clone(), cue.played));
                self.play(actor, name, cue, tick, &program);
            }
        }
        merge_by_actor(
            &mut orders,
            |(author, _)| *author,
            |(actor, CueOrder { name, seconds, loops })| {
                self.end(actor, &name, &mut news);
                if loops != Some(0) {
                    self.names_of(actor)
                        .iter()
                        .rev()
                        .skip(PLAYING_MAX - 1)
                        .for_each(|oldest| self.end(actor, oldest, &mut news));
                    news.push(News::CueStarted(actor, name.clone(), seconds, loops));
                    self.play(actor, name, Cue { start: tick, seconds, loops, played: 0, due: tick }, tick, &program);
                }
            },
        );
        for actor in ended {
            self.names_of(actor).iter().for_each(|name| self.end(actor, name, &mut news));
        }
        (news, self.due(), self.bytes())
    }
}

impl Handles<Encode> for Cues {
    type Reply = Encoding;

    fn handle(&mut self, _: Encode) -> Encoding {
        Encoding::now(&self.playing)
    }
}

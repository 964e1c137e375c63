//! The subsystem's state, its mail, and what it makes of the bridge's tidings.

use std::collections::BTreeMap;
use std::sync::Arc;

use greenroom_kernel::{ActorId, Letter, Name, NameMap, Tick, merge_by_actor};
use greenroom_script::{Abroad, AbroadOrder, Authored, DeadLetter, Program, Rebase, Roster, Wish};
use serde::{Deserialize, Serialize};

use super::items::{Contents, File, Item, Mail};
use super::journeys::{Away, Comer, Leaver};
use super::link::{Link, Queue};
use super::routing::Hold;
use super::{Backlog, Ledger, Peer, Tidings, Traffic};
use crate::clock::{Encode, Encoding};
use crate::hosting::{Handles, Subsystem};

/// The tags of so many lives of this world are kept.
const TAGS_MAX: usize = 256;

#[derive(Default, Serialize, Deserialize)]
pub(crate) struct Links {
    pub(super) abroad: Arc<Abroad>,
    pub(super) links: NameMap<Link>,
    /// Also for worlds that it has never met.
    pub(super) queues: NameMap<Queue>,
    pub(super) last_place: u64,
    /// Whose each tag is.
    pub(super) homes: BTreeMap<u32, Name>,
    /// Where mail for an id was last sent, and where mail from an id that is far from home came from, with the ticks.
    pub(super) sent_to: BTreeMap<ActorId, (Name, Tick)>,
    pub(super) heard_from: BTreeMap<ActorId, (Name, Tick)>,
    /// For the actors that are awaited.
    pub(super) holds: BTreeMap<ActorId, Hold>,
    /// With the ticks at which they are given up.
    pub(super) wishes: BTreeMap<ActorId, (Wish, Tick)>,
    pub(super) away: BTreeMap<ActorId, Away>,
    /// What those that are away run in, since a reload may come before they are refused. By the chunks' ids.
    pub(super) files: BTreeMap<u64, File>,
    /// The worlds that each actor here has left.
    pub(super) visited: BTreeMap<ActorId, Vec<Name>>,
    /// What was on its way to a world when its link began anew.
    pub(super) abandoned: Vec<Mail>,

    /// From this tick's packets.
    #[serde(skip)]
    pub(super) unread: Vec<(Name, Item)>,
    #[serde(skip)]
    pub(super) traffic: Traffic,
}

pub(crate) struct Business {
    pub tick: Tick,
    pub program: Arc<Program>,
    pub roster: Arc<Roster>,
    pub matter: Matter,
}

/// From `Tidings` on, in the order in which a tick has them.
pub(crate) enum Matter {
    /// A life begins, after so many ids.
    Join {
        name: Name,
        tag: u32,
        serials: u64,
    },
    /// No connection outlasts the process that had it.
    Restarted,
    Tidings(Tidings),
    /// Asks who comes in this tick.
    Open,
    /// They have been seated, or refused. What came with them can now be read.
    Came(Vec<Comer>),
    Orders(Vec<Authored<AbroadOrder>>),
    /// Gives up what has waited too long, and asks who may leave.
    Close,
    Left(Vec<Leaver>),
    /// These actors have ended. The tick's packets are made.
    Seal {
        ended: Vec<ActorId>,
        next: Tick,
    },
}

#[derive(Default)]
pub(crate) struct Outcome {
    pub abroad: Option<Arc<Abroad>>,
    pub letters: Vec<Letter>,
    pub dead_letters: Vec<DeadLetter>,
    /// As watched and watcher.
    pub watches: Vec<(ActorId, ActorId)>,
    pub events: Vec<Letter>,
    pub comers: Vec<Comer>,
    pub wishes: Vec<(ActorId, Wish)>,
    /// Those that another world has taken for good.
    pub gone: Vec<ActorId>,
    pub problems: Vec<String>,
    pub ledger: Option<Ledger>,
}

/// One piece of business while it is being done.
pub(super) struct Desk<'a> {
    pub tick: Tick,
    pub program: &'a Program,
    pub roster: &'a Roster,
    pub outcome: Outcome,
}

impl Desk<'_> {
    pub fn after(&self, seconds: f64) -> Tick {
        self.tick.after(self.program.rules.ticks(seconds))
    }

    pub fn clock(&self) -> (Tick, f64) {
        (self.tick, self.program.rules.tick_rate)
    }
}

impl Subsystem for Links {
    const NAME: &'static str = "cluster";
}

impl Links {
    /// `None` if the world has never joined.
    pub fn view(&self) -> Option<Arc<Abroad>> {
        (!self.abroad.tags.is_empty()).then(|| self.abroad.clone())
    }

    pub(super) fn abroad_mut(&mut self) -> &mut Abroad {
        Arc::make_mut(&mut self.abroad)
    }

    fn join(&mut self, name: Name, tag: u32, serials: u64) {
        let abroad = self.abroad_mut();
        if abroad.tags.is_empty() {
            abroad.elders = serials;
        } else if abroad.tags.len() >= TAGS_MAX {
            abroad.tags.remove(1);
        }
        abroad.tags.push(tag);
        abroad.name = name;
        self.links.values_mut().for_each(Link::reset_numbers);
        self.links.keys().cloned().collect::<Vec<_>>().iter().for_each(|world| self.begin_anew(world));
    }

    /// One of the two has lost its history, so nobody can tell what became of the packets on their way.
    fn begin_anew(&mut self, world: &Name) {
        let entries = self.links.get_mut(world).map(Link::abandon).unwrap_or_default();
        let mail =
            entries.into_iter().filter_map(|entry| if let Item::Mail(mail) = entry.item { Some(mail) } else { None });
        self.abandoned.extend(mail);
        self.call_back_from(world);
    }

    fn meet(&mut self, Peer { name, tags, url }: Peer, turn: u64) {
        let (world, life) = (Name::from(name.as_str()), tags.last().copied().unwrap_or(0));
        if self.links.get(&world).is_some_and(|link| link.life != life) {
            self.begin_anew(&world);
        }
        let link = self.links.entry(world.clone()).or_default();
        (link.life, link.turn, link.down_since) = (life, turn, None);
        self.homes.retain(|_, home| *home != world);
        self.homes.extend(tags.into_iter().map(|tag| (tag, world.clone())));
        if self.abroad.urls.get(&world) != Some(&url) {
            self.abroad_mut().urls.insert(world, url);
        }
    }

    fn link_to(&mut self, world: &str, life: u32) -> Option<&mut Link> {
        self.links.get_mut(world.as_bytes()).filter(|link| link.life == life)
    }

    fn hear(&mut self, tidings: Tidings, desk: &mut Desk<'_>) {
        match tidings {
            Tidings::Up { peer, turn } => self.meet(peer, turn),
            Tidings::Down { world, published, turn } => {
                let Some(link) = self.links.get_mut(world.as_bytes()) else { return };
                (link.turn, link.down_since) = (turn, link.down_since.or(Some(desk.tick)));
                let queue = self.queues.entry(world.as_str().into()).or_default();
                link.recall(published).into_iter().for_each(|entry| queue.insert(entry));
            }
            Tidings::Receipt { world, life, number } => {
                self.traffic.messages_out +=
                    self.link_to(&world, life).map_or(0, |link| link.acknowledge(number)) as u64;
            }
            Tidings::Packet { world, life, first, number, bytes } => {
                if self.link_to(&world, life).is_some_and(|link| link.take(first, number)) {
                    match rmp_serde::from_slice(&bytes) {
                        Ok(contents) => self.unpack(&world.as_str().into(), contents, desk),
                        Err(error) => {
                            desk.outcome.problems.push(format!("a packet from {world:?} is damaged: {error}"))
                        }
                    }
                }
            }
        }
    }

    fn unpack(&mut self, world: &Name, Contents { clock, entries }: Contents, desk: &mut Desk<'_>) {
        let rebase = Rebase { then: clock, now: desk.clock() };
        self.traffic.messages_in += entries.len() as u64;
        for mut item in entries.into_iter().map(|entry| entry.item) {
            match &mut item {
                Item::Verdict(id, ticket, verdict) => self.take_verdict(*id, *ticket, *verdict, desk),
                Item::Forget(id) => self.forget(*id),
                Item::Traveller(_) => self.unread.push((world.clone(), item)),
                Item::Mail(Mail { letter, .. }) | Item::Event(letter) => {
                    rebase.letter(letter);
                    self.unread.push((world.clone(), item));
                }
            }
        }
    }

    fn seal(&mut self, next: Tick, desk: &mut Desk<'_>) {
        let (rules, mut unknown) = (&desk.program.rules, Backlog::default());
        for (world, queue) in &mut self.queues {
            match self.links.get_mut(world) {
                Some(link) => link.seal(queue, (next, rules.tick_rate)),
                None => queue.add_to(&mut unknown, desk.tick, rules),
            }
        }
        self.queues.retain(|_, queue| !queue.is_empty());
        desk.outcome.ledger = Some(Ledger { unknown, ..self.ledger(desk) });
    }

    fn ledger(&self, desk: &Desk<'_>) -> Ledger {
        let state = |(world, link): (&Name, &Link)| {
            let name = String::from_utf8_lossy(world.as_bytes()).into();
            (name, link.state(self.queues.get(world), desk.tick, &desk.program.rules))
        };
        let links = self.links.iter().map(state).collect();
        Ledger { tags: self.abroad.tags.clone(), links, unknown: Backlog::default(), traffic: self.traffic.clone() }
    }
}

impl Handles<Business> for Links {
    type Reply = Box<Outcome>;

    fn handle(&mut self, Business { tick, program, roster, matter }: Business) -> Box<Outcome> {
        let desk = &mut Desk { tick, program: &program, roster: &roster, outcome: Outcome::default() };
        match matter {
            Matter::Join { name, tag, serials } => self.join(name, tag, serials),
            Matter::Restarted => self.links.values_mut().for_each(|link| _ = link.down_since.get_or_insert(tick)),
            Matter::Tidings(tidings) => self.hear(tidings, desk),
            Matter::Open => self.name_comers(desk),
            Matter::Came(comers) => {
                self.note_comers(comers, desk);
                self.read_unread(desk);
            }
            Matter::Orders(mut orders) => {
                merge_by_actor(&mut orders, |(author, _)| *author, |(author, order)| self.obey(author, order, desk));
            }
            Matter::Close => {
                self.expire(desk);
                self.name_leavers(desk);
            }
            Matter::Left(leavers) => leavers.into_iter().for_each(|leaver| self.see_off(leaver, desk)),
            Matter::Seal { ended, next } => {
                ended.into_iter().for_each(|id| self.bury(id, desk));
                self.seal(next, desk);
            }
        }
        Box::new(Outcome { abroad: self.view(), ..std::mem::take(&mut desk.outcome) })
    }
}

/// Asks for the ledger, and changes nothing.
pub(crate) struct Audit(pub Tick, pub Arc<Program>);

impl Handles<Audit> for Links {
    type Reply = Ledger;

    fn handle(&mut self, Audit(tick, program): Audit) -> Ledger {
        self.ledger(&Desk { tick, program: &program, roster: &Roster::default(), outcome: Outcome::default() })
    }
}

impl Handles<Encode> for Links {
    type Reply = Encoding;

    fn handle(&mut self, _: Encode) -> Encoding {
        Encoding::now(self)
    }
}

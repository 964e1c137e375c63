//! Three processes and three NATS servers are killed, frozen and cut off while writers pay.
//!
//! `FAULTS` sets how many faults there are, and `SEED` which.

use std::collections::{BTreeMap, BTreeSet};
use std::io::Write;
use std::net::{TcpListener, TcpStream};
use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::thread::{self, sleep};
use std::time::{Duration, Instant};

use greenroom_kernel::Random;
use greenroom_test_support::{Nats, Pending, Proxy, Service, World, poll};
use rustix::process::Signal;

use super::Member;

const LEDGER: &str = "return {
  init = function(self) self.orders = {} end,
  on_pay = function(self, order) table.insert(self.orders, order) return { #self.orders, world.tick() } end,
}";
const WRITERS: u64 = 4;
const FAULTS_AT_ONCE: usize = 3;
/// After this many faults everything is mended, and the world must then take a payment.
const FAULTS_BETWEEN_RESTS: usize = 10;
const RECOVERY_PATIENCE: Duration = Duration::from_secs(180);
/// After this long with no fault and no payment, the test asks NATS whether it is stuck.
const NATS_PATIENCE: Duration = Duration::from_secs(60);

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Harm {
    Kill,
    Freeze,
    Cut,
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Victim {
    Process(usize),
    Server(usize),
}

/// One run of one process.
struct Run {
    number: usize,
    service: Service,
}

struct Rig {
    world: World,
    servers: Vec<Nats>,
    /// `routes[from][to]` joins two servers, and `links[process][server]` a process and a server.
    routes: Vec<Vec<Proxy>>,
    links: Vec<Vec<Proxy>>,
    /// What each server tells the others is its address, so that they cannot go round `routes`. It never answers.
    _dead_end: TcpListener,
    processes: [Option<Run>; 3],
    folders: [usize; 3],
    /// Of every run so far, by its number.
    logs: Vec<String>,
    faults: Vec<(Victim, Harm)>,
}

fn proxies() -> Vec<Vec<Proxy>> {
    (0..3).map(|_| (0..3).map(|_| Proxy::to("")).collect()).collect()
}

impl Rig {
    fn new() -> Self {
        let (routes, dead_end) = (proxies(), TcpListener::bind("127.0.0.1:0").unwrap());
        let nowhere = dead_end.local_addr().unwrap().to_string();
        let server = |index: usize| {
            let others = (0..3).filter(|to| *to != index).map(|to| format!("nats://{}", routes[index][to].address));
            let (name, others) = (format!("server-{index}"), others.collect::<Vec<_>>().join(","));
            let cluster = ["--cluster", "nats://127.0.0.1:-1", "--cluster_name", "test", "--no_advertise"];
            let own = ["--name", &name, "--routes", &others, "--cluster_advertise", &nowhere];
            Nats::start(&[&cluster[..], &own].concat())
        };
        let world = World::new(&[("main.lua", LEDGER), ("world.toml", "[limits]\nactor_memory = '256 MiB'")]);
        let (servers, links, processes) = ((0..3).map(server).collect(), proxies(), Default::default());
        let (logs, faults) = (Vec::new(), Vec::new());
        let mut rig =
            Self { world, servers, routes, links, _dead_end: dead_end, processes, folders: [0, 1, 2], logs, faults };
        rig.rewire(|_| true);
        (0..3).for_each(|index| rig.start(index));
        rig
    }

    fn has(&self, victim: Victim, harm: Harm) -> bool {
        self.faults.contains(&(victim, harm))
    }

    /// Makes the links of the chosen processes and servers fit the faults.
    fn rewire(&self, is_chosen: impl Fn(Victim) -> bool) {
        for (from, to) in (0..3).flat_map(|from| (0..3).map(move |to| (from, to))) {
            let (server, far) = (&self.servers[to], Victim::Server(to));
            let ends = [
                (&self.routes[from][to], Victim::Server(from), server.route_address()),
                (&self.links[from][to], Victim::Process(from), Some(server.address.clone())),
            ];
            for (proxy, near, target) in ends.into_iter().filter(|(_, near, _)| is_chosen(*near) || is_chosen(far)) {
                // A server that is cut off from the other servers keeps its clients, which is the harder case.
                if self.has(near, Harm::Cut) || self.has(far, Harm::Cut) && matches!(near, Victim::Server(_)) {
                    proxy.cut();
                } else {
                    proxy.restore(&target.filter(|_| !self.has(far, Harm::Kill)).unwrap_or_default());
                }
            }
        }
    }

    fn start(&mut self, index: usize) {
        let urls = self.links[index].iter().map(|link| link.address.as_str()).collect::<Vec<_>>().join(",");
        let (url, folder) = (format!("--set=cluster.url={urls}"), format!("data-{}", self.folders[index]));
        let settings = ["--set=cluster.standby=true", "--set=data.checkpoint_seconds=3", "--set=data.checkpoints=20"];
        let service = self.world.serve(&[&settings[..], &[&url, "--data", &folder]].concat());
        self.processes[index] = Some(Run { number: self.logs.len(), service });
        self.logs.push(String::new());
    }

    fn keep_log(&mut self, Run { number, mut service }: Run, signal: Signal) {
        assert!(!service.process.has_ended(), "a process has ended by itself");
        service.process.signal(signal);
        self.logs[number] = service.process.finish().stderr;
    }

    fn run(&self, index: usize) -> &Service {
        &self.processes[index].as_ref().unwrap().service
    }

    fn leader(&self) -> Option<usize> {
        let is_awake =
            |index: &usize| self.processes[*index].is_some() && !self.has(Victim::Process(*index), Harm::Freeze);
        (0..3).filter(is_awake).find(|index| self.run(*index).get("/readyz").status == 200)
    }

    fn harm(&mut self, victim: Victim, harm: Harm) {
        self.faults.push((victim, harm));
        match (victim, harm) {
            (Victim::Process(index), Harm::Kill) => {
                let run = self.processes[index].take().unwrap();
                self.keep_log(run, Signal::KILL);
            }
            (Victim::Process(index), Harm::Freeze) => self.run(index).process.signal(Signal::STOP),
            (Victim::Server(index), Harm::Freeze) => self.servers[index].signal(Signal::STOP),
            (Victim::Server(index), Harm::Kill) => {
                self.servers[index].kill();
                self.rewire(|each| each == victim);
            }
            (_, Harm::Cut) => self.rewire(|each| each == victim),
        }
    }

    fn mend(&mut self, fault: usize, loses_disk: bool) {
        match self.faults.remove(fault) {
            (Victim::Process(index), Harm::Kill) => {
                self.folders[index] += if loses_disk { 3 } else { 0 };
                self.start(index);
            }
            (Victim::Process(index), Harm::Freeze) => self.run(index).process.signal(Signal::CONT),
            (Victim::Server(index), Harm::Freeze) => self.servers[index].signal(Signal::CONT),
            (victim @ Victim::Server(index), Harm::Kill) => {
                self.servers[index].revive();
                self.rewire(|each| each == victim);
            }
            (victim, Harm::Cut) => self.rewire(|each| each == victim),
        }
    }

    /// Whether a client of the test's own can read the journal's last message.
    fn does_nats_answer(&self) -> bool {
        let read = async |address: &str| {
            let jetstream = async_nats::jetstream::new(async_nats::connect(address).await.ok()?);
            let journal = jetstream.get_stream_no_info("greenroom_world_journal").await.ok()?;
            journal.get_last_raw_message_by_subject(">").await.ok()
        };
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
        self.servers.iter().any(|server| {
            let patience = Duration::from_secs(10);
            let answer = runtime.block_on(async { tokio::time::timeout(patience, read(&server.address)).await });
            answer.is_ok_and(|message| message.is_some())
        })
    }

    /// Call with no fault left. NATS 2.9 can elect a server whose copy of a stream is broken, and then answers nobody.
    /// Its servers are then restarted, as an operator would do. The world gets no such help while NATS answers.
    fn wait_for_recovery(&mut self, books: &Books) {
        if books.has_payments_within(NATS_PATIENCE) {
            return;
        }
        if !self.does_nats_answer() {
            eprintln!("NATS is stuck, so its servers are restarted");
            (0..3).for_each(|index| self.harm(Victim::Server(index), Harm::Kill));
            (0..3).for_each(|_| self.mend(0, false));
        }
        assert!(books.has_payments_within(RECOVERY_PATIENCE), "the world has not come back");
    }

    fn addresses(&self) -> Vec<(usize, String)> {
        self.processes.iter().flatten().map(|run| (run.number, run.service.address.clone())).collect()
    }
}

impl Drop for Rig {
    fn drop(&mut self) {
        if thread::panicking() {
            self.logs
                .iter()
                .enumerate()
                .rev()
                .take(12)
                .for_each(|(run, log)| eprintln!("the log of run {run}:\n{log}"));
        }
    }
}

struct Acknowledged {
    order: u64,
    /// Its place in the ledger, from 1.
    place: usize,
    tick: u64,
    run: usize,
}

#[derive(Default)]
struct Books {
    /// The runs that are up, each with its address. A writer holds the lock while it connects, so that it cannot reach a
    /// port that has been given up.
    addresses: Mutex<Vec<(usize, String)>>,
    acknowledged: Mutex<Vec<Acknowledged>>,
    /// Orders that were promised to have had no effect.
    refused: Mutex<BTreeSet<u64>>,
    is_closed: AtomicBool,
}

impl Books {
    fn send(&self, choice: usize, order: u64, has_key: bool) -> Option<(usize, Pending)> {
        let addresses = self.addresses.lock().unwrap();
        let (run, address) = addresses.get(choice % addresses.len().max(1))?;
        let mut stream = TcpStream::connect(address).ok()?;
        let (key, body) =
            (if has_key { format!("Idempotency-Key: {order}\r\n") } else { String::new() }, order.to_string());
        let head = format!("POST /v1/actors/main/call/pay HTTP/1.1\r\nHost: {address}\r\nConnection: close\r\n{key}");
        stream.set_read_timeout(Some(Duration::from_secs(8))).ok()?;
        write!(stream, "{head}Content-Length: {}\r\n\r\n{body}", body.len()).ok()?;
        Some((*run, Pending::from(stream)))
    }

    /// Half of the writers repeat an order under its key until it is acknowledged. The others try each order once.
    fn write(&self, writer: u64) {
        let (has_key, mut order, mut choice) = (writer.is_multiple_of(2), writer, writer as usize);
        while !self.is_closed.load(Relaxed) {
            let sent = self.send(choice, order, has_key);
            let answer = sent.and_then(|(run, pending)| Some((run, pending.try_finish().ok()?)));
            let answer = answer.and_then(|(run, response)| Some((run, serde_json::from_str(&response.body).ok()?)));
            let (run, body): (usize, serde_json::Value) = answer.unwrap_or_default();
            if let (Some(place), Some(tick)) = (body["reply"][0].as_u64(), body["reply"][1].as_u64()) {
                self.acknowledged.lock().unwrap().push(Acknowledged { order, place: place as usize, tick, run });
                order += WRITERS;
                continue;
            }
            if !has_key {
                if matches!(body["error"]["code"].as_str(), Some("standby" | "storage" | "starting")) {
                    self.refused.lock().unwrap().insert(order);
                }
                order += WRITERS;
            }
            choice += 1;
            sleep(Duration::from_millis(50));
        }
    }

    fn has_payments_within(&self, patience: Duration) -> bool {
        let count = || self.acknowledged.lock().unwrap().len();
        let (wanted, began) = (count() + 10, Instant::now());
        while count() < wanted && began.elapsed() < patience {
            sleep(Duration::from_millis(50));
        }
        count() >= wanted
    }
}

/// Ends the writers even if the test fails.
struct Closing<'a>(&'a Books);

impl Drop for Closing<'_> {
    fn drop(&mut self) {
        self.0.is_closed.store(true, Relaxed);
    }
}

/// Returns how many faults there were of each kind.
fn do_harm(rig: &mut Rig, books: &Books, faults: usize, seed: u64) -> BTreeMap<(&'static str, Harm), usize> {
    let (mut random, mut counts) = (Random::new(seed, 0), BTreeMap::new());
    let mut below = |bound: usize| random.up_to(bound as u64 - 1) as usize;
    let publish = |rig: &Rig| *books.addresses.lock().unwrap() = rig.addresses();
    publish(rig);
    rig.wait_for_recovery(books);
    for number in 1..=faults {
        // Each nine faults in a row have every harm for every role.
        let (role, harm) = (
            ["leader", "server", "follower"][number % 3],
            [Harm::Kill, Harm::Freeze, Harm::Cut][(number / 3 + seed as usize) % 3],
        );
        let (first, keeps, pause) =
            (below(3), below(FAULTS_AT_ONCE), [0, 200, 1500, 3500, 5000][below(5)] + below(300));
        while rig.faults.len() > keeps {
            rig.mend(0, first == 0);
            publish(rig);
        }
        let victim = loop {
            let leader = rig.leader();
            let fitting = (0..3).map(|offset| (first + offset) % 3).filter_map(|index| match role {
                "server" => Some(Victim::Server(index)),
                _ => ((role == "leader") == (leader == Some(index))).then_some(Victim::Process(index)),
            });
            match fitting.into_iter().find(|victim| rig.faults.iter().all(|(harmed, _)| harmed != victim)) {
                Some(victim) => break victim,
                None if rig.faults.is_empty() => rig.wait_for_recovery(books),
                None => {
                    rig.mend(0, false);
                    publish(rig);
                }
            }
        };
        if let (Victim::Process(index), Harm::Kill) = (victim, harm) {
            books.addresses.lock().unwrap().retain(|(_, address)| *address != rig.run(index).address);
        }
        eprintln!("fault {number}: {harm:?} the {role} {victim:?}, besides {:?}", rig.faults);
        rig.harm(victim, harm);
        *counts.entry((role, harm)).or_default() += 1;
        sleep(Duration::from_millis(pause as u64));
        if number % FAULTS_BETWEEN_RESTS == 0 || number == faults {
            (0..rig.faults.len()).for_each(|_| rig.mend(0, false));
            publish(rig);
            rig.wait_for_recovery(books);
        }
    }
    counts
}

/// Each term's first tick and its run, by the term's number.
fn terms_in(logs: &[String]) -> BTreeMap<u64, (u64, usize)> {
    let mut terms = BTreeMap::new();
    for (run, log) in logs.iter().enumerate() {
        for begun in log.lines().filter_map(|line| line.split_once("leading the world from tick ")) {
            let (tick, term) = begun.1.split_once(", in term ").unwrap();
            let earlier = terms.insert(term.parse().unwrap(), (tick.parse().unwrap(), run));
            assert_eq!(earlier, None, "run {run} has also led in term {term}");
        }
    }
    terms
}

#[test]
fn nothing_acknowledged_is_lost_or_doubled_and_each_term_has_one_leader() {
    let number = |name, default| std::env::var(name).map_or(default, |text| text.parse().unwrap());
    let (mut rig, books) = (Rig::new(), Books::default());
    let counts = thread::scope(|scope| {
        let _closing = Closing(&books);
        for writer in 1..=WRITERS {
            let books = &books;
            scope.spawn(move || books.write(writer));
        }
        do_harm(&mut rig, &books, number("FAULTS", 9) as usize, number("SEED", 22))
    });

    let (last, mut ledger) = (poll(|| rig.leader()), Vec::<u64>::new());
    loop {
        let page = format!("table.concat(self.orders, ' ', {0} + 1, math.min({0} + 5000, #self.orders))", ledger.len());
        let page = rig.run(last).value("main", &page);
        match page.as_str().unwrap() {
            "" => break,
            page => ledger.extend(page.split(' ').map(|order| order.parse::<u64>().unwrap())),
        }
    }
    (0..3).filter(|index| *index != last).for_each(|index| rig.run(index).wait_for_role("follower"));
    for index in [(last + 1) % 3, (last + 2) % 3, last] {
        let run = rig.processes[index].take().unwrap();
        rig.keep_log(run, Signal::TERM);
        let replay = rig.world.tool(&["replay", &format!("data-{}", rig.folders[index])]);
        assert_eq!(replay.status, Some(0), "{}", replay.stderr);
    }

    let (orders, terms) = (BTreeSet::from_iter(ledger.iter().copied()), terms_in(&rig.logs));
    assert_eq!(orders.len(), ledger.len(), "an order was paid twice");
    let (acknowledged, refused) = (books.acknowledged.lock().unwrap(), books.refused.lock().unwrap());
    assert_eq!(orders.intersection(&refused).next(), None, "a refused order was paid");
    for Acknowledged { order, place, tick, run } in acknowledged.iter() {
        assert_eq!(ledger.get(place - 1), Some(order), "the order at place {place} was lost");
        // A repeated order gets the answer from its first tick, which may be in an earlier term.
        let (_, leader) = terms.values().rfind(|(first, _)| first <= tick).unwrap();
        assert!(order % 2 == 0 || leader == run, "run {run} acknowledged tick {tick}, which run {leader} led");
    }
    assert!(terms.values().is_sorted_by_key(|(first, _)| first), "time went back: {terms:?}");
    assert!(terms.len() > 1 && !rig.logs.iter().any(|log| log.contains("differs")));
    eprintln!(
        "{counts:?}\n{} terms, {} orders acknowledged, {} refused",
        terms.len(),
        acknowledged.len(),
        refused.len()
    );
}

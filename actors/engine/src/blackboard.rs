//! The blackboard subsystem owns what scripts publish: `world.set`'s entries, and their own metrics.

use std::sync::Arc;

use greenroom_kernel::{Name, NameMap, merge_by_actor};
use greenroom_script::{Authored, Blackboard, BlackboardOrder, MetricType};
use prometheus::{Counter, Gauge, Registry};

use crate::clock::{Encode, Encoding, encode};
use crate::hosting::{Handles, Subsystem};

pub(crate) struct Board {
    board: Arc<Blackboard>,
    registry: Registry,
    series: NameMap<Series>,
}

enum Series {
    Counter(Counter),
    Gauge(Gauge),
}

pub(crate) struct Orders {
    pub orders: Vec<Authored<BlackboardOrder>>,
    pub names_max: usize,
}

impl Subsystem for Board {
    const NAME: &'static str = "blackboard";
}

impl Board {
    pub fn new(board: Arc<Blackboard>, registry: Registry) -> Self {
        Self { board, registry, series: NameMap::new() }
    }

    fn register(&self, name: &Name, of_type: MetricType) -> prometheus::Result<Series> {
        let (name, help) = (format!("greenroom_script_{name}"), "Recorded by the world's scripts.");
        Ok(if of_type == MetricType::Counter {
            let counter = Counter::new(name, help)?;
            self.registry.register(Box::new(counter.clone()))?;
            Series::Counter(counter)
        } else {
            let gauge = Gauge::new(name, help)?;
            self.registry.register(Box::new(gauge.clone()))?;
            Series::Gauge(gauge)
        })
    }

    /// Actors that bring in names in the same round cannot know of each other. The later ones may find no room or
    /// another type here, and get their errors from the next round on.
    fn record(&mut self, name: Name, of_type: MetricType, value: f64, names_max: usize) {
        if !self.series.contains_key(&name) {
            if !self.board.metrics.contains_key(&name) && self.board.metrics.len() < names_max {
                Arc::make_mut(&mut self.board).metrics.insert(name.clone(), of_type);
            }
            let series = self.board.metrics.get(&name).and_then(|known| self.register(&name, *known).ok());
            self.series.extend(series.map(|series| (name.clone(), series)));
        }
        match (self.series.get(&name), of_type) {
            (Some(Series::Counter(counter)), MetricType::Counter) => counter.inc_by(value),
            (Some(Series::Gauge(gauge)), MetricType::Gauge) => gauge.set(value),
            _ => {}
        }
    }
}

impl Handles<Orders> for Board {
    type Reply = Arc<Blackboard>;

    fn handle(&mut self, Orders { mut orders, names_max }: Orders) -> Arc<Blackboard> {
        merge_by_actor(
            &mut orders,
            |(author, _)| *author,
            |(_, order)| match order {
                BlackboardOrder::Metric(name, of_type, value) => self.record(name, of_type, value, names_max),
                BlackboardOrder::Set(key, value) => {
                    let (board, size) = (Arc::make_mut(&mut self.board), Blackboard::size_of(key.as_bytes(), &value));
                    let earlier =
                        if size == 0 { board.entries.remove(&key) } else { board.entries.insert(key.clone(), value) };
                    board.bytes = (board.bytes + size)
                        .saturating_sub(earlier.map_or(0, |earlier| Blackboard::size_of(key.as_bytes(), &earlier)));
                }
            },
        );
        self.board.clone()
    }
}

impl Handles<Encode> for Board {
    type Reply = Encoding;

    fn handle(&mut self, _: Encode) -> Encoding {
        let board = self.board.clone();
        Encoding::later(move || encode(&board))
    }
}

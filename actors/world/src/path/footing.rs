//! The terrain as one mover finds it: where the mover fits, and what each place costs it.
//!
//! A body that spans several tiles stands on a block of them, with its centre at the block's. The block's top-left
//! tile is the body's *anchor*, and searches move the anchor as they would move a body of one tile. Such a body's
//! anchor is simply its tile.

use std::sync::{Arc, Weak};

use super::mover::Mover;
use crate::map::{BLOCK_SIDE, TileClasses};
use crate::point::{Point, Tile, floor};
use crate::terrain::{CLOSED, OPEN_WALL_MAX, PATCH_SIDE, PLAIN, Price, Terrain, UNSET, price_of};

/// No body spans more tiles along an axis.
const SPAN_MAX: i32 = 32;
/// A wide body may overlap a wall by this much, so that rounding never stops one that just fits.
const OVERLAP: f64 = 1e-6;
/// Two costs whose ratio is below this count as equal.
pub(super) const EQUAL_COSTS: f64 = 1.0 + 1e-9;
/// Within this many tiles of a threat, costs rise towards [`THREAT_FACTOR`] times their usual value.
const THREAT_RADIUS: f64 = 3.0;
const THREAT_FACTOR: f64 = 8.0;
/// The **berth** that a body of one tile gives a threat: it keeps off the tiles whose centres are nearer than this.
const BERTH: f64 = 0.9;

/// The side of the squares that [`Footing::read_square`] reads.
pub(super) const SQUARE: usize = 8;

pub(super) struct Footing<'a> {
    pub terrain: &'a Terrain,
    /// Half the width and the height of a wide body.
    half: Option<Point>,
    /// The size of the body's block.
    pub span: Tile,
    /// The price of each stack of classes. It is empty if they are all plain.
    stack_prices: Vec<Price>,
    /// No tile is cheaper.
    pub least: Price,
    /// No tile is dearer.
    most: Price,
    /// What the mover flees from.
    threat: Option<Point>,
    /// The radius of the berth, and the anchor on which the mover starts, which stays open.
    berth: Option<(f64, Tile)>,
}

/// All that [`Footing::read_square`] depends on, for a mover that does not flee.
pub(super) struct PriceList {
    fingerprint: u64,
    classes: Weak<TileClasses>,
    span: Option<Tile>,
    stack_prices: Vec<Price>,
}

impl<'a> Footing<'a> {
    #[inline]
    pub fn new(terrain: &'a Terrain, mover: &Mover, steps: &mut u64) -> Self {
        let (span, stack_prices) = (Tile { x: 1, y: 1 }, Vec::new());
        let (half, threat, berth) = Default::default();
        let mut footing = Self { terrain, half, span, stack_prices, least: PLAIN, most: PLAIN, threat, berth };
        if let Some(set) = terrain.set_costs_by_tile().summary() {
            (footing.least, footing.most) = (set.least.min(PLAIN), set.most.max(PLAIN));
        }
        if let Some(half) = mover.half() {
            let ((x, half_x), (y, half_y)) = (fit(half.x), fit(half.y));
            (footing.span, footing.half) = (Tile { x, y }, Some(Point { x: half_x, y: half_y }));
        }
        if !mover.costs().is_empty() {
            footing.price_stacks(mover, steps);
        }
        footing
    }

    /// A stack costs what its topmost class with a cost does.
    fn price_stacks(&mut self, mover: &Mover, steps: &mut u64) {
        let classes = self.terrain.classes();
        *steps += (4 + 2 * classes.names.len() * mover.costs().len() + classes.stacks.len() / 4) as u64;
        let price = |class: &String| mover.costs().iter().rev().find_map(|costs| costs.get(class)).map(price_of);
        let of_classes: Vec<_> = classes.names.iter().map(price).collect();
        if of_classes.iter().flatten().all(|&price| price == PLAIN) {
            return;
        }
        self.stack_prices.reserve(classes.stacks.len() + 1);
        self.stack_prices.push(PLAIN);
        for &(class, under) in &classes.stacks {
            let price = of_classes.get(class as usize).copied().flatten().unwrap_or(self.stack_price(under));
            (self.least, self.most) = (self.least.min(price), self.most.max(price));
            self.stack_prices.push(price);
        }
    }

    pub fn fleeing_from(self, threat: Point) -> Self {
        Self { threat: Some(threat), ..self }
    }

    /// Closes the anchors right beside the threat, to a mover that starts at `from`.
    pub fn giving_berth(self, from: Point) -> Self {
        let radius = BERTH + f64::from(self.span.x.max(self.span.y) - 1) / 2.0;
        Self { berth: Some((radius, self.anchor(from))), most: CLOSED, ..self }
    }

    /// `None` if the prices hold for this search alone.
    pub fn price_list(&self) -> Option<PriceList> {
        self.threat.is_none().then(|| PriceList {
            fingerprint: self.terrain.fingerprint(),
            classes: Arc::downgrade(self.terrain.classes()),
            span: self.half.map(|_| self.span),
            stack_prices: self.stack_prices.clone(),
        })
    }

    pub fn has_price_list(&self, list: &PriceList) -> bool {
        self.threat.is_none()
            && list.fingerprint == self.terrain.fingerprint()
            && list.classes.as_ptr() == Arc::as_ptr(self.terrain.classes())
            && list.span == self.half.map(|_| self.span)
            && list.stack_prices == self.stack_prices
    }

    pub fn is_wide(&self) -> bool {
        self.half.is_some()
    }

    /// Whether every tile costs the same.
    #[inline]
    pub fn is_uniform(&self) -> bool {
        self.least == self.most && self.threat.is_none()
    }

    /// Whether the mover can go wherever the terrain's regions say that tiles are connected.
    pub fn goes_anywhere(&self) -> bool {
        !self.is_wide() && self.most != CLOSED
    }

    /// How far the body's centre lies from the centre of its anchor.
    #[inline]
    fn shift(&self) -> Point {
        Point { x: f64::from(self.span.x - 1), y: f64::from(self.span.y - 1) }.times(0.5)
    }

    #[inline]
    pub fn anchor(&self, at: Point) -> Tile {
        at.minus(self.shift()).tile()
    }

    #[inline]
    pub fn centre(&self, anchor: Tile) -> Point {
        anchor.centre().plus(self.shift())
    }

    /// The nearest point to `wanted` that keeps the body inside the anchor's block. A body that is not wide keeps its
    /// centre `margin` away from the tile's edges.
    pub fn spot(&self, anchor: Tile, wanted: Point, margin: f64) -> Point {
        let (centre, half) = (self.centre(anchor), self.half.unwrap_or(Point { x: margin, y: margin }));
        let nearest = |wanted: f64, centre: f64, span: i32, half: f64| {
            let room = f64::from(span) / 2.0 - half;
            wanted.clamp(centre - room, centre + room)
        };
        Point {
            x: nearest(wanted.x, centre.x, self.span.x, half.x),
            y: nearest(wanted.y, centre.y, self.span.y, half.y),
        }
    }

    /// The nearest point to `wanted` at which a wide body stands on a block that has `wanted` in it.
    pub fn spot_covering(&self, wanted: Point, steps: &mut u64) -> Option<Point> {
        if self.terrain.blocked(wanted) {
            return None;
        }
        let anchors = wanted.tile().minus(self.span).offset(1).up_to(wanted.tile());
        let spots = anchors.filter(|&anchor| self.is_open(anchor, steps)).map(|anchor| self.spot(anchor, wanted, 0.0));
        spots.min_by(|one, other| one.distance_squared(wanted).total_cmp(&other.distance_squared(wanted)))
    }

    pub fn is_open(&self, anchor: Tile, steps: &mut u64) -> bool {
        self.can_stand(self.centre(anchor), steps)
    }

    #[inline]
    pub fn can_stand(&self, at: Point, steps: &mut u64) -> bool {
        if self.goes_anywhere() { !self.terrain.blocked(at) } else { self.can_walk(at, at, steps) }
    }

    #[inline]
    pub fn can_walk(&self, from: Point, to: Point, steps: &mut u64) -> bool {
        let misses_walls = match self.half {
            None => self.terrain.walkable(from, to, steps),
            Some(half) => self.terrain.lets_box_pass(from, to, half.minus(Point { x: OVERLAP, y: OVERLAP }), steps),
        };
        misses_walls && (self.most != CLOSED || self.cost_of_leg(from, to, steps).is_finite())
    }

    /// Whether no way of that length could cost less than `cost`.
    pub fn is_cheapest(&self, cost: f64, length: f64) -> bool {
        cost <= length * f64::from(self.least) / f64::from(PLAIN) * EQUAL_COSTS
    }

    /// Whether a body of one tile can go along the row of like moves, and finds only the least price there.
    pub fn is_cheapest_row(&self, from: Tile, to: Tile, steps: &mut u64) -> bool {
        let (step, (diagonal, straight)) = (from.heading(to), from.moves_to(to));
        let mut tiles = (0..=(diagonal + straight) as i32).map(|by| from.plus(Tile { x: step.x * by, y: step.y * by }));
        // A closed tile would bar a diagonal move from beside the row too.
        self.most != CLOSED
            && self.terrain.is_open_row(from, to, steps)
            && tiles.all(|tile| {
                *steps += 1;
                self.tile_price(tile) == self.least
            })
    }

    /// Infinite if the leg enters a closed tile, or goes through the corner of one.
    pub fn cost_of_leg(&self, from: Point, to: Point, steps: &mut u64) -> f64 {
        let (from, to) = (from.minus(self.shift()), to.minus(self.shift()));
        let length = to.minus(from).length();
        if self.is_uniform() {
            return length;
        }
        // Only the part of the leg inside this rectangle can cost anything unusual.
        let [_, _, width, height] = self.terrain.extent();
        let [least, most] = match self.terrain.is_endless() {
            true => Point::ZERO.square(f64::from(OPEN_WALL_MAX + SPAN_MAX)),
            false => [Tile::default().offset(-SPAN_MAX).centre(), Tile { x: width, y: height }.centre()],
        };
        let Some((enters, leaves)) = from.part_within(to, [least, most]) else { return length };
        let (first, last) = (from.towards(to, enters), if leaves < 1.0 { from.towards(to, leaves) } else { to });
        let inside = leaves - enters;
        length * (1.0 - inside + inside * self.mean_price(first, last, steps) / f64::from(PLAIN))
    }

    /// Visits the anchors that the line crosses, in order (Amanatides and Woo).
    fn mean_price(&self, from: Point, to: Point, steps: &mut u64) -> f64 {
        let (mut anchor, last) = (from.tile(), to.tile());
        let (heading, mut done, mut sum) = (anchor.heading(last), 0.0, 0.0);
        // The fraction of the line at which it leaves the anchor along one axis.
        let exit = |at: i32, last: i32, from: f64, to: f64| match at == last {
            true => f64::INFINITY,
            false => (f64::from(at + i32::from(last > at)) - from) / (to - from),
        };
        loop {
            *steps += 2;
            let price = self.price(anchor);
            if price == CLOSED {
                return f64::INFINITY;
            }
            let (across, down) = (exit(anchor.x, last.x, from.x, to.x), exit(anchor.y, last.y, from.y, to.y));
            let reached = across.min(down).min(1.0);
            (sum, done) = (sum + (reached - done) * f64::from(price), reached);
            if anchor == last {
                return sum;
            } else if across == down && self.price(Tile { y: anchor.y + heading.y, ..anchor }) == CLOSED {
                // The line goes through a corner. The walk below visits the tile on its other side.
                return f64::INFINITY;
            } else if anchor.y == last.y || anchor.x != last.x && across <= down {
                anchor.x += heading.x;
            } else {
                anchor.y += heading.y;
            }
        }
    }

    /// The price under the body's centre. Where tiles meet there, it is their mean.
    pub fn price(&self, anchor: Tile) -> Price {
        let first = anchor.plus(Tile { x: (self.span.x - 1) / 2, y: (self.span.y - 1) / 2 });
        let last = anchor.plus(Tile { x: self.span.x / 2, y: self.span.y / 2 });
        let price = if first == last {
            self.tile_price(first)
        } else {
            let prices = [first, last, Tile { x: last.x, ..first }, Tile { y: last.y, ..first }];
            let prices = prices.map(|tile| self.tile_price(tile));
            if prices.contains(&CLOSED) { CLOSED } else { prices.iter().sum::<Price>() / 4 }
        };
        match self.threat.filter(|_| price != CLOSED) {
            None => price,
            Some(threat) => {
                let distance = self.centre(anchor).distance(threat);
                let is_in_berth = |(radius, start): (f64, Tile)| {
                    // A mover that is inside the berth already may move away through it.
                    distance < radius && anchor != start && distance < self.centre(start).distance(threat) + 0.25
                };
                if self.berth.is_some_and(is_in_berth) {
                    return CLOSED;
                }
                let nearness = (1.0 - distance / THREAT_RADIUS).max(0.0);
                ((f64::from(price) * (1.0 + nearness * (THREAT_FACTOR - 1.0))) as Price).min(CLOSED / 2)
            }
        }
    }

    #[inline]
    pub fn tile_price(&self, tile: Tile) -> Price {
        match self.terrain.set_costs_by_tile().starting_at(tile) {
            Some(&[price, ..]) if price != UNSET => price,
            _ if self.stack_prices.is_empty() => PLAIN,
            _ => self.stack_price(self.terrain.classes().cells.get(tile.x, tile.y)),
        }
    }

    #[inline]
    fn stack_price(&self, stack: u32) -> Price {
        self.stack_prices.get(stack as usize).copied().unwrap_or(PLAIN)
    }

    /// The prices of a square of anchors, with [`CLOSED`] where the body does not fit. The coordinates of `first` are
    /// multiples of [`SQUARE`].
    #[inline]
    pub fn read_square(&self, first: Tile, steps: &mut u64) -> [[Price; SQUARE]; SQUARE] {
        let walls: [u8; SQUARE] = match self.is_wide() {
            false => self.terrain.square_of_walls(first),
            true => std::array::from_fn(|row| {
                let rows = (0..self.span.y).map(|down| Tile { y: first.y + row as i32 + down, ..first });
                let walls = rows.fold(0, |walls, tile| walls | self.terrain.walls_from(tile));
                (0..self.span.x).fold(0, |spread, across| spread | walls >> across) as u8
            }),
        };
        *steps += 2 + (self.span.x + 2 * self.span.y) as u64;
        if walls == [u8::MAX; SQUARE] {
            return [[CLOSED; SQUARE]; SQUARE];
        }
        let reach = THREAT_RADIUS.max(self.berth.map_or(0.0, |(radius, _)| radius)) + SQUARE as f64;
        let is_threatened = self.threat.is_some_and(|threat| {
            self.centre(first.offset(SQUARE as i32 / 2)).distance_squared(threat) < reach * reach
        });
        let mut prices = [[PLAIN; SQUARE]; SQUARE];
        if is_threatened || self.is_wide() && self.least != self.most {
            *steps += 2 * (SQUARE * SQUARE) as u64;
            let anchors = first.up_to(first.offset(SQUARE as i32 - 1));
            prices.as_flattened_mut().iter_mut().zip(anchors).for_each(|(price, anchor)| *price = self.price(anchor));
        } else {
            *steps += 6;
            self.read_tile_prices(first, &mut prices);
        }
        if walls != [0; SQUARE] {
            for (prices, walls) in prices.iter_mut().zip(walls) {
                for (column, price) in prices.iter_mut().enumerate() {
                    *price |= if u32::from(walls) & 1 << column == 0 { 0 } else { CLOSED };
                }
            }
        }
        prices
    }

    /// [`Self::tile_price`] for a whole square, whose `prices` are plain so far.
    #[inline]
    fn read_tile_prices(&self, first: Tile, prices: &mut [[Price; SQUARE]; SQUARE]) {
        let cells = &self.terrain.classes().cells;
        if let Some((palette, indexes)) = cells.starting_at(first).filter(|_| !self.stack_prices.is_empty()) {
            if let [only] = palette {
                *prices = [[self.stack_price(*only); SQUARE]; SQUARE];
            } else {
                let mut of_indexes = [PLAIN; 256];
                of_indexes.iter_mut().zip(palette).for_each(|(price, &stack)| *price = self.stack_price(stack));
                for (row, prices) in prices.iter_mut().enumerate() {
                    let Some(indexes) = indexes.get(row * BLOCK_SIDE..).and_then(<[u8]>::first_chunk) else { break };
                    *prices = indexes.map(|index| of_indexes[usize::from(index)]);
                }
            }
        }
        if let Some(set) = self.terrain.set_costs_by_tile().starting_at(first) {
            for (row, prices) in prices.iter_mut().enumerate() {
                let set = &set[row * PATCH_SIDE..][..SQUARE];
                *prices =
                    std::array::from_fn(|column| set[column] | if set[column] == UNSET { prices[column] } else { 0 });
            }
        }
    }
}

/// A little more than the box that [`Footing::can_walk`] tests, for a wide body of that half size.
pub(super) fn wall_box(half: Point) -> Point {
    Point { x: fit(half.x).1 - OVERLAP / 2.0, y: fit(half.y).1 - OVERLAP / 2.0 }
}

/// How many tiles a body spans along an axis, and its half size, which is made to agree with that.
fn fit(half: f64) -> (i32, f64) {
    let span = floor(2.0 * half - 100.0 * OVERLAP).clamp(0, SPAN_MAX - 1) + 1;
    (span, half.max(f64::from(span - 1) / 2.0 + 10.0 * OVERLAP).min(f64::from(span) / 2.0))
}

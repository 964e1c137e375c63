//! What the tests share.

use std::io;

use greenroom_kernel::Random;
use greenroom_world::{Map, MapError, MapFolder, Point, Terrain, WallRules};
use proptest::prelude::ProptestConfig;
use proptest::test_runner::RngSeed;
use serde::Serialize;
use serde::de::DeserializeOwned;

pub fn seeded(cases: u32) -> ProptestConfig {
    let cases = std::env::var("PROPTEST_CASES").ok().and_then(|cases| cases.parse().ok()).unwrap_or(cases);
    ProptestConfig { cases, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() }
}

pub fn at(x: f64, y: f64) -> Point {
    Point { x, y }
}

pub fn centre(x: i32, y: i32) -> Point {
    at(f64::from(x) + 0.5, f64::from(y) + 0.5)
}

/// Fails the test if it is asked for a path that could leave the world's folder.
struct Guarded<'a>(&'a dyn MapFolder);

impl MapFolder for Guarded<'_> {
    fn read(&self, path: &str) -> io::Result<Vec<u8>> {
        assert!(path.split('/').all(|part| !["", ".", ".."].contains(&part)), "{path}");
        self.0.read(path)
    }

    fn names(&self, folder: &str) -> Vec<String> {
        assert!(folder.split('/').all(|part| part != "..") && !folder.starts_with('/'), "{folder}");
        self.0.names(folder)
    }
}

/// Loads the first file, with the default settings.
pub fn load(files: &[(&str, impl AsRef<[u8]>)]) -> Result<Map, MapError> {
    load_with(files[0].0, &WallRules::default(), files)
}

pub fn load_with(path: &str, rules: &WallRules, files: &[(&str, impl AsRef<[u8]>)]) -> Result<Map, MapError> {
    Map::load(path, rules, &Guarded(&files))
}

/// The rows of a map, with `/` between them.
pub fn picture(map: &Map) -> String {
    let terrain = Terrain::of(map);
    let row = |y| (0..map.width as i32).map(|x| if terrain.blocked(centre(x, y)) { '@' } else { '.' }).collect();
    (0..map.height as i32).map(row).collect::<Vec<String>>().join("/")
}

pub fn terrain(rows: &[impl AsRef<str>]) -> Terrain {
    let rows: Vec<&str> = rows.iter().map(AsRef::as_ref).collect();
    let text = format!("type octile\nheight {}\nwidth {}\nmap\n{}", rows.len(), rows[0].len(), rows.join("\n"));
    Terrain::of(&load(&[("test.map", text)]).unwrap())
}

pub fn saved(value: &impl Serialize) -> Vec<u8> {
    rmp_serde::to_vec(value).unwrap()
}

pub fn reloaded<T: Serialize + DeserializeOwned>(value: &T) -> T {
    rmp_serde::from_slice(&saved(value)).unwrap()
}

/// A random map or stretch of open ground. Its sizes straddle the widths of words and patches.
pub struct Yard {
    pub terrain: Terrain,
    pub random: Random,
    pub corner: (i32, i32),
    pub size: (i32, i32),
}

impl Yard {
    pub fn new(seed: u64) -> Self {
        let mut random = Random::new(seed, 0);
        let mut side = || [1, 3, 9, 20, 32, 33, 64, 65, 70, 130][random.up_to(9) as usize];
        let size = (side(), side().min(70));
        let (terrain, corner) = match random.up_to(2) {
            0 => (Terrain::open(), (-(random.up_to(64) as i32), -64)),
            _ => (terrain(&vec![".".repeat(size.0 as usize); size.1 as usize]), (0, 0)),
        };
        let mut yard = Self { terrain, random, corner, size };
        let (density, length_max) = (yard.random.fraction() * 0.5, [0, 0, 4, 40][yard.random.up_to(3) as usize]);
        let mut walls = Vec::new();
        while (walls.len() as f64) < density * f64::from(size.0 * size.1) {
            let ((x, y), down) = (yard.tile(), yard.random.up_to(1) as i32);
            let line = (0..=yard.random.up_to(length_max) as i32).map(|step| (x + step * (1 - down), y + step * down));
            let inside = line.filter(|&(x, y)| x < corner.0 + size.0 && y < corner.1 + size.1);
            walls.extend(inside.map(|(x, y)| (centre(x, y), true)));
        }
        yard.terrain.set_blocked(&walls);
        yard
    }

    pub fn tile(&mut self) -> (i32, i32) {
        self.tile_within(0)
    }

    /// In the yard, or up to `margin` outside it.
    pub fn tile_within(&mut self, margin: i32) -> (i32, i32) {
        let mut draw =
            |first: i32, size: i32| first - margin + self.random.up_to((size + 2 * margin - 1) as u64) as i32;
        (draw(self.corner.0, self.size.0), draw(self.corner.1, self.size.1))
    }

    /// Often on the very edge of a tile.
    pub fn point(&mut self) -> Point {
        let (x, y) = self.tile_within(1);
        let mut within = |tile: i32| match self.random.up_to(3) {
            0 => f64::from(tile),
            1 => f64::from(tile + 1).next_down(),
            2 => f64::from(tile) + 0.5,
            _ => f64::from(tile) + self.random.fraction(),
        };
        at(within(x), within(y))
    }

    pub fn toggle_doors(&mut self, count: usize) {
        let door = |yard: &mut Self| (yard.point(), yard.random.up_to(1) == 0);
        let mut changes: Vec<_> = (0..count).map(|_| door(self)).collect();
        changes.retain(|(point, _)| self.terrain.can_change(*point).is_ok());
        self.terrain.set_blocked(&changes);
        let (last, blocked) = changes.last().copied().unwrap_or((at(f64::NAN, 0.0), true));
        assert_eq!(self.terrain.blocked(last), blocked);
    }
}

/// Makes a few random edits, which may splice in one of `words`.
pub fn mutate(bytes: &mut Vec<u8>, words: &[&[u8]], random: &mut Random) {
    for _ in 0..=random.up_to(2) {
        let start = random.up_to(bytes.len() as u64) as usize;
        let longest = [1, 1, 3, 40][random.up_to(3) as usize];
        let end = bytes.len().min(start + random.up_to(longest) as usize);
        let replacement = match random.up_to(5) {
            0 => Vec::new(),
            1 => bytes[start..end].repeat(2),
            2 => (start..end).map(|_| random.bits() as u8).collect(),
            3 => bytes[start..end].iter().map(|byte| byte ^ 1 << random.up_to(3)).collect(),
            _ => words[random.up_to(words.len() as u64 - 1) as usize].to_vec(),
        };
        bytes.splice(start..end, replacement);
    }
}

//! Settings, from all their layers. Every value remembers where it was set, and every error starts with that place.

mod assignment;
mod audit;
mod cluster;
mod costs;
mod document;
mod for_scripts;
mod keys;
mod mods;
mod services;
mod token;
mod values;
mod vendored;
mod walls;

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::time::Duration;

use config::{Config, ConfigError, Source};
use greenroom_engine::{DEPTH_MAX, Hibernation, KeyPrefix, Limits, Payload, Rules, ServiceSetup, WallRules};
use tracing::Level;

pub use self::assignment::Assignment;
pub use self::audit::audit;
pub use self::cluster::ClusterSettings;
use self::keys::Keys;
pub use self::mods::{with_mods, worlds_mods};
pub use self::services::ServiceSettings;
pub use self::token::read as read_token;
use self::values::Values;
pub use self::vendored::Vendored;
use super::folder::{self, Folder, Mod, read_limited};
use crate::Error;
use crate::process::logging::{LogFormat, LogSettings};
use crate::process::machine;

const DEFAULTS: &str = include_str!("../../../config/default.toml");
const FILE_BYTES_MAX: usize = 1 << 20;
/// The section for a world's own settings, in which any key is allowed.
const SCRIPTS_SECTION: &str = "settings";

type Tree = config::Map<String, config::Value>;

/// The layers that the command line gives.
#[derive(Clone, Default)]
pub struct Overrides {
    pub file: Option<PathBuf>,
    pub flags: Vec<Assignment>,
    /// Set when embedded in a game, whose environment variables belong to its player.
    pub ignores_environment: bool,
}

#[derive(Clone, PartialEq)]
pub struct Settings {
    pub world: WorldSettings,
    pub server: ServerSettings,
    pub clients: ClientSettings,
    pub backends: BackendSettings,
    pub data: DataSettings,
    pub hibernation: Hibernation,
    pub cluster: Option<ClusterSettings>,
    pub services: BTreeMap<String, ServiceSettings>,
    pub measures_kinds: bool,
    pub log: LogSettings,
    pub vendored: Vendored,
    /// `[settings]`, the only section that a reload applies.
    pub for_scripts: Payload,
}

#[derive(Clone, PartialEq)]
pub struct WorldSettings {
    pub rules: Rules,
    pub map: Option<String>,
    pub walls: WallRules,
}

/// It has no `Debug`, so that the token cannot reach a log.
#[derive(Clone, PartialEq)]
pub struct ServerSettings {
    pub listen: String,
    pub admin_token: Option<String>,
    pub connections: usize,
    pub idle: Duration,
    pub allowed_origins: Vec<String>,
}

#[derive(Clone, Copy, PartialEq)]
pub struct ClientSettings {
    pub frames_per_second: f64,
    pub bytes_per_second: usize,
    pub frame_bytes: usize,
    pub buffer_bytes: usize,
    pub stall: Duration,
}

#[derive(Clone, Copy, PartialEq)]
pub struct BackendSettings {
    pub frame_bytes: usize,
    pub buffer_bytes: usize,
    pub stall: Duration,
}

#[derive(Clone, PartialEq)]
pub struct DataSettings {
    pub checkpoint_period: Duration,
    pub checkpoints: usize,
    pub saves: Option<PathBuf>,
    pub named_saves: usize,
}

/// The operator's layers. The file is read once, since it may be a pipe.
pub struct OperatorLayers {
    file: Tree,
    assignments: Vec<Assignment>,
}

impl Overrides {
    pub fn read(&self) -> Result<OperatorLayers, Error> {
        let read = |path: &PathBuf| {
            let name = path.display().to_string();
            document::parse(&name, read_limited(path, FILE_BYTES_MAX).map_err(|cause| Error::at(&name, cause))?)
        };
        let file = self.file.as_ref().map(read).transpose()?.unwrap_or_default();
        let environment = if self.ignores_environment { Vec::new() } else { Assignment::from_environment()? };
        Ok(OperatorLayers { file, assignments: [environment, self.flags.clone()].concat() })
    }
}

impl OperatorLayers {
    /// The mods that these layers list, or else the mods that the world lists.
    pub fn mods(&self, folder: &Folder) -> Result<Vec<Mod>, Error> {
        let tree = self.over(Tree::new(), &Keys::of(&defaults()))?;
        mods::given(&tree).map_or_else(|| worlds_mods(folder), |value| mods::read(value, false))
    }

    fn over(&self, tree: Tree, keys: &Keys) -> Result<Tree, Error> {
        keys.check(&self.file)?;
        let mut tree = merge(tree, self.file.clone());
        for assignment in &self.assignments {
            let layer = assignment.layer(&tree)?;
            keys.check(&layer)?;
            tree = merge(tree, layer);
        }
        Ok(tree)
    }
}

/// The world.toml of the world or of a mod.
fn world_layer(files: &folder::Layer, keys: &Keys) -> Result<Tree, Error> {
    let Some((name, bytes)) = files.settings_file(FILE_BYTES_MAX)? else { return Ok(Tree::new()) };
    let layer = document::parse(&name, bytes)?;
    keys.check_world(&layer).map(|()| layer)
}

impl Settings {
    pub fn load(folder: &Folder, overrides: &Overrides) -> Result<Self, Error> {
        Self::of(folder, &overrides.read()?)
    }

    pub fn of(folder: &Folder, given: &OperatorLayers) -> Result<Self, Error> {
        let tree = defaults();
        let keys = Keys::of(&tree);
        let mut tree = merge(tree, world_layer(folder.layers().own(), &keys)?);
        for files in folder.layers().mods() {
            let layer = world_layer(files, &keys)?;
            mods::forbid(&layer)?;
            tree = merge(tree, layer);
        }
        Self::read(&given.over(tree, &keys)?)
    }

    /// The services as the engine knows them. `key_prefix` is dropped if there are none.
    pub fn service_setup(&self, key_prefix: Option<KeyPrefix>) -> ServiceSetup {
        let names = self.services.keys().map(|name| name.as_str().into()).collect();
        ServiceSetup { names, key_prefix: key_prefix.filter(|_| !self.services.is_empty()) }
    }

    fn read(tree: &Tree) -> Result<Self, Error> {
        let values = Values(tree);
        let is_world_name = |name: &str| {
            (1..=255).contains(&name.len()) && !name.contains([':', '/']) && !name.contains(char::is_control)
        };
        let is_address = |address: &str| {
            address.rsplit_once(':').is_some_and(|(host, port)| !host.is_empty() && port.parse::<u16>().is_ok())
        };
        let optional = |text: String| Some(text).filter(|text| !text.is_empty());
        let levels = [Level::ERROR, Level::WARN, Level::INFO, Level::DEBUG, Level::TRACE];
        Ok(Self {
            world: WorldSettings {
                rules: Rules {
                    name: values.text("world.name", "text of 1 to 255 bytes with no ':' or '/'", is_world_name)?,
                    tick_rate: values.number("world.tick_rate", 0.01..=1000.0)?,
                    seed: values.whole("world.seed", 0..=u64::MAX)?,
                    rounds_per_tick: values.whole("world.rounds_per_tick", 1..=1_000_000)?,
                    limits: limits(&values)?,
                    costs: costs::read(&values)?,
                },
                map: optional(values.text("world.map", "a path inside the world", |_| true)?),
                walls: walls::read(&values)?,
            },
            server: ServerSettings {
                listen: values.text("server.listen", "HOST:PORT, such as 127.0.0.1:7878", is_address)?,
                admin_token: token::configured(&values)?,
                connections: values.whole("server.connections", 1..=1_000_000)?,
                idle: Duration::from_secs_f64(values.number("server.idle_seconds", 0.1..=86_400.0)?),
                allowed_origins: values.texts(
                    "server.allowed_origins",
                    r#"a list of origins with no path or wildcard, such as ["http://localhost:5173"]"#,
                    |origins| origins.iter().all(|origin| is_origin(origin)),
                )?,
            },
            clients: ClientSettings {
                frames_per_second: values.number("clients.frames_per_second", 1.0..=1e6)?,
                bytes_per_second: values.size("clients.bytes_per_second", 1 << 10..=1 << 30)?,
                frame_bytes: values.size("clients.frame_bytes", 1 << 10..=1 << 30)?,
                buffer_bytes: values.size("clients.buffer_bytes", 1 << 10..=1 << 30)?,
                stall: Duration::from_secs_f64(values.number("clients.stall_seconds", 0.1..=86_400.0)?),
            },
            backends: BackendSettings {
                frame_bytes: values.size("backends.frame_bytes", 1 << 10..=1 << 30)?,
                buffer_bytes: values.size("backends.buffer_bytes", 1 << 20..=1 << 30)?,
                stall: Duration::from_secs_f64(values.number("backends.stall_seconds", 0.1..=86_400.0)?),
            },
            data: DataSettings {
                checkpoint_period: Duration::from_secs_f64(values.number("data.checkpoint_seconds", 0.001..=1e9)?),
                checkpoints: values.whole("data.checkpoints", 1..=1_000_000)?,
                saves: optional(values.text("data.saves", "a folder's path", |_| true)?).map(PathBuf::from),
                named_saves: values.whole("data.named_saves", 0..=1_000_000)?,
            },
            hibernation: Hibernation { idle_seconds: values.number("hibernation.idle_seconds", 0.0..=f64::INFINITY)? },
            cluster: ClusterSettings::read(&values)?,
            services: services::read(&tree[services::SECTION])?,
            measures_kinds: values.flag("metrics.by_kind")?,
            log: LogSettings {
                format: values.choice("log.format", &[("text", LogFormat::Text), ("json", LogFormat::Json)])?,
                level: values.choice("log.level", &levels.map(|level| (level.as_str(), level)))?,
            },
            vendored: Vendored::read(&values)?,
            for_scripts: Payload::of(&for_scripts::table(&tree[SCRIPTS_SECTION])?),
        })
    }
}

/// Whether a browser could send this as its `Origin`.
fn is_origin(text: &str) -> bool {
    let is_made_of = |part: &str, marks: &str| {
        !part.is_empty() && part.chars().all(|character| character.is_ascii_alphanumeric() || marks.contains(character))
    };
    text.split_once("://").is_some_and(|(scheme, host)| is_made_of(scheme, "+-.") && is_made_of(host, "-._:[]"))
}

fn limits(values: &Values<'_>) -> Result<Limits, Error> {
    const KIB: u64 = 1 << 10;
    const GIB: u64 = 1 << 30;
    const COUNT_MAX: u64 = 1_000_000_000;
    let world_memory = values.size_or_auto("limits.world_memory", 1..=65_536 * GIB)?;
    Ok(Limits {
        messages_per_tick: values.whole("limits.messages_per_tick", 1..=COUNT_MAX)?,
        mailbox_messages: values.whole("limits.mailbox_messages", 1..=COUNT_MAX)?,
        mailbox_bytes: values.size("limits.mailbox_bytes", 1..=64 * GIB)?,
        message_bytes: values.size("limits.message_bytes", 1..=GIB)?,
        message_depth: values.whole("limits.message_depth", 1..=DEPTH_MAX as u64 - 8)?,
        actor_memory: values.size("limits.actor_memory", 64 * KIB..=64 * GIB)?,
        steps_per_tick: values.whole("limits.steps_per_tick", 100..=COUNT_MAX)?,
        busy_seconds: values.number("limits.busy_seconds", 0.001..=1_000_000.0)?,
        actors: values.whole("limits.actors", 1..=COUNT_MAX)?,
        world_memory: world_memory.unwrap_or_else(machine::world_memory),
        is_world_memory_fitted: world_memory.is_none(),
        queued_events: values.whole("limits.queued_events", 1..=COUNT_MAX)?,
        queued_event_bytes: values.size("limits.queued_event_bytes", 1..=64 * GIB)?,
        blackboard_keys: values.whole("limits.blackboard_keys", 1..=COUNT_MAX)?,
        blackboard_bytes: values.size("limits.blackboard_bytes", 1..=64 * GIB)?,
        metric_names: values.whole("limits.metric_names", 1..=100_000)?,
        idempotency_keys: values.whole("limits.idempotency_keys", 1..=COUNT_MAX)?,
        idempotency_seconds: values.number("limits.idempotency_seconds", 0.001..=1e9)?,
        remote_mail_seconds: values.number("limits.remote_mail_seconds", 0.001..=1e9)?,
        remote_mail_bytes: values.size("limits.remote_mail_bytes", 1..=64 * GIB)?,
        backend_output_bytes: values.size("limits.backend_output_bytes", 1..=64 * GIB)?,
        search_steps_per_tick: values.whole("limits.search_steps_per_tick", 1..=1000 * COUNT_MAX)?,
    })
}

/// A line for each variable that is ignored, though it is one underscore short of a setting.
pub fn near_misses() -> Vec<String> {
    let keys = Keys::of(&defaults());
    let variables = keys.iter().map(assignment::variable_for);
    let misses = variables.map(|variable| (variable.replace("__", "_"), variable));
    let present = misses.filter(|(miss, _)| std::env::var_os(miss).is_some());
    present.map(|(miss, variable)| format!("{miss} is ignored; did you mean {variable}?")).collect()
}

fn defaults() -> Tree {
    document::parse("config/default.toml", DEFAULTS.into()).expect("the built-in defaults are TOML")
}

fn origin(value: &config::Value) -> &str {
    value.origin().unwrap_or("the settings")
}

/// The `config` crate reads a source's outermost keys as paths, and takes inner ones as they are. So a layer is
/// checked before it is merged, which leaves only the names of sections outermost.
#[derive(Clone, Debug)]
struct Layer(Tree);

impl Source for Layer {
    fn clone_into_box(&self) -> Box<dyn Source + Send + Sync> {
        Box::new(self.clone())
    }

    fn collect(&self) -> Result<Tree, ConfigError> {
        Ok(self.0.clone())
    }
}

/// Tables merge key by key, and anything else is replaced.
fn merge(earlier: Tree, later: Tree) -> Tree {
    let merged = Config::builder().add_source(Layer(earlier)).add_source(Layer(later)).build();
    merged.and_then(|config| config.collect()).expect("layers in memory always merge")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn default_file_gives_the_default_rules() {
        let fitted =
            Limits { world_memory: machine::world_memory(), is_world_memory_fitted: true, ..Limits::default() };
        assert_eq!(Settings::read(&defaults()).unwrap().world.rules, Rules { limits: fitted, ..Rules::default() });
    }

    #[test]
    fn manual_describes_every_key() {
        let manual = include_str!("../../../docs/settings.md");
        for key in Keys::of(&defaults()).iter() {
            assert!(manual.contains(&format!("`{key}`")), "docs/settings.md lacks {key}");
        }
    }
}

//! `--watch`. An event is only a hint to look: what the files say decides whether anything is reloaded.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use notify::event::ModifyKind;
use notify::{Config, Event, EventKind, RecommendedWatcher, RecursiveMode, Watcher as _};
use tokio::sync::Notify;
use tokio::time::timeout;

use crate::Error;
use crate::reload::Reloader;

/// A save or a checkout is taken to be complete after this long without an event.
const QUIET: Duration = Duration::from_millis(150);
/// A folder that is never quiet is read after this long.
const DELAY_MAX: Duration = Duration::from_secs(3);

pub struct Watcher {
    root: PathBuf,
    _world: RecommendedWatcher,
    mods: Vec<RecommendedWatcher>,
    stirred: Arc<Notify>,
}

impl Watcher {
    /// `root` is the world's folder or its pack.
    pub fn new(root: &Path) -> Result<Self, Error> {
        let stirred = Arc::new(Notify::new());
        // The folder may have changed since the world was read.
        stirred.notify_one();
        let refusal = |cause| Error::at("--watch", format!("cannot watch {}: {cause}", root.display()));
        let world = watch(root, stirred.clone()).map_err(refusal)?;
        Ok(Self { root: root.into(), _world: world, mods: Vec::new(), stirred })
    }

    pub async fn run(mut self, reloader: Arc<Reloader>) {
        loop {
            self.stirred.notified().await;
            let until_quiet = async { while timeout(QUIET, self.stirred.notified()).await.is_ok() {} };
            let _ = timeout(DELAY_MAX, until_quiet).await;
            // Before the files are read, so that no change falls between the two.
            let places = reloader.mod_places();
            self.mods = places.iter().filter_map(|place| self.watch_mod(place)).collect();
            if !reloader.reload_if_changed().await || reloader.mod_places() != places {
                self.stirred.notify_one();
            }
        }
    }

    fn watch_mod(&self, place: &Path) -> Option<RecommendedWatcher> {
        // One that is missing is awaited in the nearest folder that is there.
        let missing = place.ancestors().take_while(|path| !path.exists()).last();
        let real = match missing {
            Some(path) => path.parent()?.canonicalize().ok()?.join(path.file_name()?),
            None => place.canonicalize().ok()?,
        };
        if real.is_dir() && real.starts_with(&self.root) {
            return None;
        }
        let warn = |cause: &_| tracing::warn!("--watch will miss changes to {}: {cause}", place.display());
        watch(&real, self.stirred.clone()).inspect_err(warn).ok()
    }
}

/// A file is watched through its folder, since it is as often replaced as rewritten.
fn watch(path: &Path, stirred: Arc<Notify>) -> notify::Result<RecommendedWatcher> {
    let file = (!path.is_dir()).then(|| path.to_owned());
    let (folder, mode) = match path.parent().filter(|_| file.is_some()) {
        Some(parent) => (parent, RecursiveMode::NonRecursive),
        None => (path, RecursiveMode::Recursive),
    };
    let matters = move |event: &Event| match &file {
        Some(file) => event.need_rescan() || !event.kind.is_access() && event.paths.contains(file),
        None => may_matter(event),
    };
    let on_event = move |event: notify::Result<Event>| match event {
        Ok(event) if !matters(&event) => {}
        Ok(_) => stirred.notify_one(),
        Err(error) => {
            tracing::warn!("--watch may miss changes: {error}");
            stirred.notify_one();
        }
    };
    let mut events = RecommendedWatcher::new(on_event, Config::default().with_follow_symlinks(false))?;
    events.watch(folder, mode).map(|()| events)
}

/// Reads never matter, nor do writes to a log in the folder. Any name that comes or goes may be a folder or a link.
fn may_matter(event: &Event) -> bool {
    let is_source = |extension: &std::ffi::OsStr| {
        ["lua", "scene", "toml"].iter().any(|known| extension.eq_ignore_ascii_case(known))
    };
    match event.kind {
        EventKind::Access(_) => false,
        EventKind::Modify(ModifyKind::Data(_)) => {
            event.paths.iter().any(|path| path.extension().is_some_and(is_source))
        }
        _ => true,
    }
}

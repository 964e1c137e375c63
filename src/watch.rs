//! `--watch`. An event is only a hint to look: what the files say decides whether anything is reloaded.

use std::path::Path;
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
    _events: RecommendedWatcher,
    stirred: Arc<Notify>,
}

impl Watcher {
    pub fn new(folder: &Path) -> Result<Self, Error> {
        let stirred = Arc::new(Notify::new());
        // The folder may have changed since the world was read.
        stirred.notify_one();
        let on_event = {
            let stirred = stirred.clone();
            move |event: notify::Result<Event>| match event {
                Ok(event) if !may_matter(&event) => {}
                Ok(_) => stirred.notify_one(),
                Err(error) => {
                    tracing::warn!("--watch may miss changes: {error}");
                    stirred.notify_one();
                }
            }
        };
        let refusal = |cause| Error::at("--watch", format!("cannot watch {}: {cause}", folder.display()));
        let mut events =
            RecommendedWatcher::new(on_event, Config::default().with_follow_symlinks(false)).map_err(refusal)?;
        events.watch(folder, RecursiveMode::Recursive).map_err(refusal)?;
        Ok(Self { _events: events, stirred })
    }

    pub async fn run(self, reloader: Arc<Reloader>) {
        loop {
            self.stirred.notified().await;
            let until_quiet = async { while timeout(QUIET, self.stirred.notified()).await.is_ok() {} };
            let _ = timeout(DELAY_MAX, until_quiet).await;
            if !reloader.reload_if_changed().await {
                self.stirred.notify_one();
            }
        }
    }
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

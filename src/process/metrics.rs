//! The metrics of the process. The engine registers those of the world.

use std::sync::LazyLock;

use prometheus::{IntCounterVec, IntGauge, Opts, Registry};

pub static DROPPED_LINES: LazyLock<IntCounterVec> = LazyLock::new(|| {
    let about = Opts::new("greenroom_dropped_lines_total", "Lines of output or of the log that nobody read in time.");
    IntCounterVec::new(about, &["stream"]).expect("the names are valid")
});

pub fn register(registry: &Registry) -> prometheus::Result<()> {
    let about = Opts::new("greenroom_build_info", "The version of greenroom that is running.");
    let build_info = IntGauge::with_opts(about.const_label("version", env!("CARGO_PKG_VERSION")))?;
    build_info.set(1);
    #[cfg(target_os = "linux")]
    registry.register(Box::new(prometheus::process_collector::ProcessCollector::for_self()))?;
    registry.register(Box::new(DROPPED_LINES.clone()))?;
    registry.register(Box::new(build_info))
}

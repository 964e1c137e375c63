//! The metrics of the process. The engine registers those of the world.

use greenroom_engine::Engine;
use prometheus::core::{Collector, Desc};
use prometheus::proto::MetricFamily;
use prometheus::{IntGaugeVec, Opts, Registry};

pub fn register(registry: &Registry, engine: &Engine) {
    let build_info = BuildInfo { engine: engine.clone(), shape: BuildInfo::gauge() };
    registry.register(Box::new(build_info)).expect("the engine leaves this name free");
    #[cfg(target_os = "linux")]
    registry
        .register(Box::new(prometheus::process_collector::ProcessCollector::for_self()))
        .expect("the engine leaves these names free");
}

/// Made anew for each scrape, so that there is always exactly one series, with the scripts that run now.
struct BuildInfo {
    engine: Engine,
    shape: IntGaugeVec,
}

impl BuildInfo {
    fn gauge() -> IntGaugeVec {
        let options =
            Opts::new("greenroom_build_info", "Always 1. Labels give the versions of greenroom and the scripts.");
        IntGaugeVec::new(options, &["version", "scripts_version"]).expect("the names are valid")
    }
}

impl Collector for BuildInfo {
    fn desc(&self) -> Vec<&Desc> {
        self.shape.desc()
    }

    fn collect(&self) -> Vec<MetricFamily> {
        let gauge = Self::gauge();
        gauge.with_label_values(&[env!("CARGO_PKG_VERSION"), &self.engine.status().scripts_version]).set(1);
        gauge.collect()
    }
}

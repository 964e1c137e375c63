//! The actors that hibernate.

use prometheus::{Histogram, HistogramOpts, IntGauge, Registry, Result};

use super::{HANDLER_BUCKETS, about, register_gauge, registered};

pub(crate) struct HibernationMeters {
    pub actors: IntGauge,
    pub dormant: IntGauge,
    pub wake_seconds: Histogram,
}

impl HibernationMeters {
    pub fn new(registry: &Registry) -> Result<Self> {
        let wake = HistogramOpts::from(about("wake_seconds", "Real time that it took to wake a hibernating actor."));
        Ok(Self {
            actors: register_gauge(registry, "actors_hibernating", "Idle actors that are kept in their saved form.")?,
            dormant: register_gauge(
                registry,
                "actors_dormant",
                "Hibernating actors that count only as their records.",
            )?,
            wake_seconds: registered(registry, Histogram::with_opts(wake.buckets(HANDLER_BUCKETS.into()))?)?,
        })
    }
}

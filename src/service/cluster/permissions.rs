//! Detects missing NATS permissions. The server drops a forbidden message or subscription and reports that
//! asynchronously, while the call that caused it succeeds.

use std::time::Duration;

use async_nats::Client;
use tokio::time::Instant;

use super::Bridge;
use super::connection::{ConnectionError, ConnectionEvent, ConnectionEvents};
use super::receiving::CONSUMER;

/// A denial that leaves the connection open is logged at most this often.
const LOG_PERIOD: Duration = Duration::from_secs(10);

impl Bridge {
    /// One subject of each kind that the world publishes to only after joining. An empty message on them has no effect.
    fn probe_subjects(&self) -> [String; 6] {
        let (names, stream) = (&self.names, self.names.stream(&self.name));
        [
            names.hellos(),
            names.questions(&self.name),
            names.receipts(&self.name),
            names.mail(&self.name),
            format!("$JS.API.CONSUMER.MSG.NEXT.{stream}.{CONSUMER}"),
            format!("$JS.ACK.{stream}.{CONSUMER}.probe"),
        ]
    }

    /// Any denial arrives before the answer to the next request.
    pub(super) async fn probe_permissions(&self, client: &Client) -> Result<(), ConnectionError> {
        for subject in self.probe_subjects() {
            client.publish(subject, "".into()).await?;
        }
        Ok(())
    }

    /// Waits for an event that ends the connection. A world that may not publish to one peer still talks to the rest,
    /// so such a denial is only logged.
    pub(super) async fn wait_for_failure(
        &self,
        client: &Client,
        mut connection_events: ConnectionEvents,
    ) -> ConnectionError {
        let mut last_logged = None::<Instant>;
        loop {
            let error = match connection_events.recv().await {
                Some(ConnectionEvent::ServerError(error)) if error.starts_with("Permissions Violation") => error,
                Some(ConnectionEvent::ServerError(error)) => {
                    return ConnectionError::Away(format!("NATS reports an error: {error}"));
                }
                Some(ConnectionEvent::Disconnected) | None => {
                    return ConnectionError::Away("the connection to NATS has broken".into());
                }
            };
            let problem = format!(
                "NATS denies a permission: {error}; allow this user {0}.>, $JS.>, $KV.{0}.> and _INBOX.>",
                self.settings.name
            );
            let is_probe = self.probe_subjects().iter().any(|subject| error.contains(&format!("{subject:?}")));
            if self.metrics.connected.get() == 0 || is_probe || !error.contains("for Publish") {
                return ConnectionError::Refused(problem);
            }
            if last_logged.is_none_or(|then| then.elapsed() >= LOG_PERIOD) {
                last_logged = Some(Instant::now());
                tracing::error!("{problem}");
                // More than this one subject may have been taken away.
                if let Err(error) = self.probe_permissions(client).await {
                    return error;
                }
            }
        }
    }
}

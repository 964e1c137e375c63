//! What NATS does not let this world do. The server drops such a message or subscription and sends an error of its own,
//! while the call that caused it succeeds.

use std::time::Duration;

use async_nats::Client;
use tokio::time::Instant;

use super::Bridge;
use super::connection::{Incident, Incidents, Trouble};
use super::receiving::CONSUMER;

/// A denial that leaves the connection open is logged at most this often.
const LOG_PERIOD: Duration = Duration::from_secs(10);

impl Bridge {
    /// One of each sort that the world publishes to only after it has joined. An empty message on them does nothing.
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
    pub(super) async fn probe_permissions(&self, client: &Client) -> Result<(), Trouble> {
        for subject in self.probe_subjects() {
            client.publish(subject, "".into()).await?;
        }
        Ok(())
    }

    /// Waits for an incident that ends the connection. A world that may not publish to one other world still talks to
    /// the rest, so such a denial is only logged.
    pub(super) async fn await_incident(&self, client: &Client, mut incidents: Incidents) -> Trouble {
        let mut last_logged = None::<Instant>;
        loop {
            let error = match incidents.recv().await {
                Some(Incident::ServerError(error)) if error.starts_with("Permissions Violation") => error,
                Some(Incident::ServerError(error)) => return Trouble::Away(format!("NATS reports an error: {error}")),
                Some(Incident::Disconnected) | None => {
                    return Trouble::Away("the connection to NATS has broken".into());
                }
            };
            let problem = format!(
                "NATS denies a permission: {error}; allow this user {0}.>, $JS.>, $KV.{0}.> and _INBOX.>",
                self.settings.name
            );
            let is_probe = self.probe_subjects().iter().any(|subject| error.contains(&format!("{subject:?}")));
            if self.meters.connected.get() == 0 || is_probe || !error.contains("for Publish") {
                return Trouble::Refused(problem);
            }
            if last_logged.is_none_or(|then| then.elapsed() >= LOG_PERIOD) {
                last_logged = Some(Instant::now());
                tracing::error!("{problem}");
                // More than this one subject may have been taken away.
                if let Err(trouble) = self.probe_permissions(client).await {
                    return trouble;
                }
            }
        }
    }
}

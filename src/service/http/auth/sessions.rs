//! Session tokens. A token is signed, and contains its actor, its view radius and its expiry. Only revocations are
//! stored.

use std::time::{Duration, SystemTime, UNIX_EPOCH};

use actix_web::web::{self, Data, Path, Payload};
use greenroom_engine::{ActorId, Closing, Failure, Refusal, Target, Value};
use serde::Serialize;
use subtle::ConstantTimeEq;
use utoipa::ToSchema;

use super::keyring::{Keyring, LIFETIME_MAX, REVOKED_ACTORS_MAX, RevokeError};
use crate::service::http::fields::Fields;
use crate::service::http::response::Created;
use crate::service::http::schemas::Id;
use crate::service::http::{ApiError, Service, request};

pub const PREFIX: &str = "grs1.";
const RADIUS_DEFAULT: f64 = 20.0;
const RADIUS_MAX: f64 = 4096.0;
const SECONDS_DEFAULT: f64 = 3600.0;

#[derive(Clone, Copy)]
pub struct Session {
    pub actor: ActorId,
    pub radius: f64,
    /// Since 1970.
    expiry: Duration,
    /// The actor's [generation](Keyring::generation) when the token was issued.
    generation: u64,
}

fn now() -> Duration {
    SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default()
}

impl Session {
    pub fn time_left(&self) -> Duration {
        self.expiry.saturating_sub(now())
    }

    pub fn is_revoked(&self, keyring: &Keyring) -> bool {
        self.generation < keyring.generation(self.actor)
    }

    fn token(&self, keyring: &Keyring) -> String {
        let Self { actor, radius, expiry, generation } = self;
        let mut claims = format!("{PREFIX}{:x}.{:x}.{:x}", actor.0, radius.to_bits(), expiry.as_millis());
        if *generation > 0 {
            claims += &format!(".{generation:x}");
        }
        format!("{claims}.{}", keyring.signature(&claims))
    }

    pub fn verify(token: &str, keyring: &Keyring) -> Result<Self, Closing> {
        let is_signed =
            |(claims, given): &(&str, &str)| keyring.signature(claims).as_bytes().ct_eq(given.as_bytes()).into();
        let (claims, _) = token.rsplit_once('.').filter(is_signed).ok_or(Closing::Unauthorized)?;
        let numbers: Vec<_> = claims.split('.').filter_map(|part| u64::from_str_radix(part, 16).ok()).collect();
        let [actor, radius, expiry, ..] = numbers[..] else { return Err(Closing::Unauthorized) };
        let session = Self {
            actor: ActorId(actor),
            radius: f64::from_bits(radius),
            expiry: Duration::from_millis(expiry),
            generation: numbers.get(3).copied().unwrap_or(0),
        };
        if session.time_left().is_zero() {
            Err(Closing::Expired)
        } else if session.is_revoked(keyring) {
            Err(Closing::Revoked)
        } else {
            Ok(session)
        }
    }
}

#[derive(ToSchema)]
pub struct NewSession {
    /// An id or a name.
    #[schema(value_type = String, example = "main")]
    actor: Target,
    /// In tiles.
    #[schema(minimum = 0, maximum = 4096, default = 20)]
    view_radius: Option<f64>,
    /// Real seconds until it expires, which also closes its stream.
    #[schema(minimum = 0.001, maximum = 2592000, default = 3600)]
    seconds: Option<f64>,
}

impl NewSession {
    fn read(body: Value) -> Result<Self, ApiError> {
        let mut fields = Fields::of(body)?.only(&["actor", "view_radius", "seconds"])?;
        Ok(Self {
            view_radius: fields.number("view_radius", 0.0..=RADIUS_MAX)?,
            seconds: fields.number("seconds", 0.001..=LIFETIME_MAX.as_secs_f64())?,
            actor: fields.actor("actor")?,
        })
    }
}

#[derive(Serialize, ToSchema)]
pub struct Issued {
    token: String,
    actor: Id,
    view_radius: f64,
    /// Seconds since 1970.
    expires_at: f64,
}

pub async fn create(service: Data<Service>, body: Payload) -> Result<Created<Issued>, ApiError> {
    let NewSession { actor, view_radius: radius, seconds } = NewSession::read(request::body(&service, body).await?)?;
    let (radius, seconds) = (radius.unwrap_or(RADIUS_DEFAULT), seconds.unwrap_or(SECONDS_DEFAULT));
    let actor = service.look(service.engine()?.find(actor)).await?;
    let expiry = now() + Duration::from_secs_f64(seconds);
    let keyring = &service.running()?.keyring;
    let token = Session { actor, radius, expiry, generation: keyring.generation(actor) }.token(keyring);
    let expires_at = expiry.as_millis() as f64 / 1e3;
    Ok(Created::new(Issued { token, actor: Id(actor), view_radius: radius, expires_at }))
}

#[derive(Serialize, ToSchema)]
pub struct Revoked {
    actor: Id,
}

pub async fn revoke(service: Data<Service>, of: Path<String>) -> Result<web::Json<Revoked>, ApiError> {
    let actor = match Target::parse(&of) {
        // The actor need not be in this world: it may have migrated and come back later, when its tokens would work
        // again.
        Target::Id(id) => id,
        name => service.look(service.engine()?.find(name)).await?,
    };
    let refusal = |failure, detail| Refusal::Failure { failure, detail: Some(detail) };
    // Once begun, this runs to its end even if the backend hangs up.
    let revoking = web::block(move || {
        let running = service.running()?;
        let share = |record: &[u8]| running.leadership.clone().map_or(Ok(()), |leader| leader.share_revocation(record));
        running.keyring.revoke(actor, now(), share).map_err(|error| match error {
            RevokeError::Full => {
                refusal(Failure::WorldFull, format!("{REVOKED_ACTORS_MAX} actors have had a revocation in 30 days"))
            }
            RevokeError::NotShared(problem) => refusal(Failure::Storage, problem),
            RevokeError::Storage(cause) => refusal(Failure::Storage, format!("sessions.key: {cause}")),
        })?;
        running.engine.disconnect(actor, Closing::Revoked);
        Ok(web::Json(Revoked { actor: Id(actor) }))
    });
    revoking.await.map_err(ApiError::internal)?
}

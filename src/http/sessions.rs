//! Session tokens. One says which actor it opens, how far it sees and until when, and is signed: nothing is stored.

use std::fs::{self, OpenOptions};
use std::io::{self, Write};
use std::os::unix::fs::OpenOptionsExt;
use std::path::Path;
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use actix_web::HttpResponse;
use actix_web::web::{Data, Payload};
use greenroom_engine::{ActorId, Closing, SESSION_KEY};
use hmac::{Hmac, Mac};
use serde::{Deserialize, Serialize};
use sha2::Sha256;
use subtle::ConstantTimeEq;
use utoipa::ToSchema;

use super::fields::Fields;
use super::shapes::Id;
use super::{Problem, Service, request};

pub const PREFIX: &str = "grs1.";
const RADIUS_DEFAULT: f64 = 20.0;
const RADIUS_MAX: f64 = 4096.0;
const SECONDS_DEFAULT: f64 = 3600.0;
const SECONDS_MAX: f64 = 30.0 * 86_400.0;

pub struct SessionKey([u8; 32]);

#[derive(Clone, Copy)]
pub struct Session {
    pub actor: ActorId,
    pub radius: f64,
    /// Since 1970.
    expiry: Duration,
}

fn now() -> Duration {
    SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default()
}

impl Session {
    pub fn time_left(&self) -> Duration {
        self.expiry.saturating_sub(now())
    }
}

impl SessionKey {
    /// Ids mean the same only while the world is kept, so without a data folder each process has a key of its own.
    pub fn open(data: Option<&Path>) -> io::Result<Self> {
        let path = data.map(|folder| folder.join(SESSION_KEY));
        if let Some(Ok(Ok(kept))) = path.as_ref().map(|path| fs::read(path).map(<[u8; 32]>::try_from)) {
            return Ok(Self(kept));
        }
        let mut key = [0; 32];
        getrandom::fill(&mut key).map_err(|error| io::Error::other(error.to_string()))?;
        if let Some(path) = path {
            let file = OpenOptions::new().write(true).create(true).truncate(true).mode(0o600).open(&path);
            if let Err(cause) = file.and_then(|mut file| file.write_all(&key).and_then(|()| file.sync_all())) {
                tracing::warn!(
                    "{}: it cannot be written, so sessions will not outlast this process: {cause}",
                    path.display()
                );
            }
        }
        Ok(Self(key))
    }

    fn signature(&self, claims: &str) -> String {
        let mac = Hmac::<Sha256>::new_from_slice(&self.0).expect("any length will do").chain_update(claims);
        format!("{:x}", mac.finalize().into_bytes())
    }

    fn sign(&self, Session { actor, radius, expiry }: Session) -> String {
        let claims = format!("{PREFIX}{:x}.{:x}.{:x}", actor.0, radius.to_bits(), expiry.as_millis());
        format!("{claims}.{}", self.signature(&claims))
    }

    pub fn verify(&self, token: &str) -> Result<Session, Closing> {
        let is_signed =
            |(claims, given): &(&str, &str)| self.signature(claims).as_bytes().ct_eq(given.as_bytes()).into();
        let (claims, _) = token.rsplit_once('.').filter(is_signed).ok_or(Closing::Unauthorized)?;
        let numbers: Vec<_> = claims.split('.').filter_map(|part| u64::from_str_radix(part, 16).ok()).collect();
        let [actor, radius, expiry] = numbers[..] else { return Err(Closing::Unauthorized) };
        let session =
            Session { actor: ActorId(actor), radius: f64::from_bits(radius), expiry: Duration::from_millis(expiry) };
        if session.time_left().is_zero() { Err(Closing::Expired) } else { Ok(session) }
    }
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
#[expect(dead_code)]
pub struct NewSession {
    /// An id or a name.
    #[schema(example = "main")]
    actor: String,
    /// In tiles.
    #[schema(minimum = 0, maximum = 4096, default = 20)]
    view_radius: Option<f64>,
    /// Real seconds until it expires, which also closes its stream.
    #[schema(minimum = 0.001, maximum = 2592000, default = 3600)]
    seconds: Option<f64>,
}

#[derive(Serialize, ToSchema)]
pub struct Issued {
    token: String,
    actor: Id,
    view_radius: f64,
    /// Seconds since 1970.
    expires_at: f64,
}

pub async fn create(service: Data<Service>, body: Payload) -> Result<HttpResponse, Problem> {
    let mut fields = Fields::of(request::body(&service, body).await?)?.only(&["actor", "view_radius", "seconds"])?;
    let radius = fields.number("view_radius", 0.0..=RADIUS_MAX)?.unwrap_or(RADIUS_DEFAULT);
    let seconds = fields.number("seconds", 0.001..=SECONDS_MAX)?.unwrap_or(SECONDS_DEFAULT);
    let actor = service.look(service.engine()?.find(fields.actor("actor")?)).await?;
    let expiry = now() + Duration::from_secs_f64(seconds);
    let token = service.running()?.session_key.sign(Session { actor, radius, expiry });
    let expires_at = expiry.as_millis() as f64 / 1e3;
    Ok(HttpResponse::Created().json(Issued { token, actor: Id(actor), view_radius: radius, expires_at }))
}

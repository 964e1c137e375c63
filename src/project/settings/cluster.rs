//! `[cluster]`: where NATS is, and the credentials for it.

use std::path::PathBuf;

use async_nats::ServerAddr;
use percent_encoding::percent_decode_str;

use super::values::Values;
use crate::Error;

/// It has no `Debug`, so that no secret can reach a log.
#[derive(Clone, PartialEq)]
pub struct ClusterSettings {
    /// Without the credentials that their URLs had.
    pub servers: Vec<ServerAddr>,
    pub name: String,
    pub standby: bool,
    pub public_url: Option<String>,
    pub replicas: usize,
    pub credentials_file: Option<PathBuf>,
    pub user_and_password: Option<(String, String)>,
    pub token: Option<String>,
    pub requires_tls: bool,
    pub ca_file: Option<PathBuf>,
    pub certificate_and_key: Option<(PathBuf, PathBuf)>,
}

/// One URL of `cluster.url`. As for NATS's own tools, a user without a password is a token.
struct Server {
    address: ServerAddr,
    user_and_password: Option<(String, String)>,
    token: Option<String>,
}

impl Server {
    fn parse(text: &str) -> Option<Self> {
        let mut url = text.parse::<ServerAddr>().ok()?.into_inner();
        // An unescaped `/`, `?` or `#` in a secret would make the start of the secret parse as the host.
        if [Some(url.path()), url.query(), url.fragment()].into_iter().flatten().any(|part| part.contains('@')) {
            return None;
        }
        let decode = |part: &str| percent_decode_str(part).decode_utf8().ok().map(String::from);
        let (user_and_password, token) = match (decode(url.username())?, url.password()) {
            (user, Some(password)) => (Some((user, decode(password)?)), None),
            (token, None) => (None, Some(token).filter(|token| !token.is_empty())),
        };
        url.set_password(None).and(url.set_username("")).ok()?;
        Some(Self { address: ServerAddr::from_url(url).ok()?, user_and_password, token })
    }
}

fn servers_in(urls: &str) -> Option<Vec<Server>> {
    urls.split(',').map(str::trim).filter(|url| !url.is_empty()).map(Server::parse).collect()
}

impl ClusterSettings {
    /// `None` without a `cluster.url`.
    pub(super) fn read(values: &Values<'_>) -> Result<Option<Self>, Error> {
        let given = |text: String| Some(text).filter(|text| !text.is_empty());
        let secret = |key| values.hidden(key, "text", |_| true).map(given);
        let file = |key| Ok::<_, Error>(given(values.text(key, "a file's path", |_| true)?).map(PathBuf::from));
        let is_plain = |name: &str| {
            (1..=64).contains(&name.len()) && name.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'-')
        };
        let wanted =
            "URLs such as nats://HOST:4222, with commas between them, and any password or token percent-encoded";
        let servers = servers_in(&values.hidden("cluster.url", wanted, |urls| servers_in(urls).is_some())?);
        let servers = servers.unwrap_or_default();
        let mut user_and_password = both("user", secret("cluster.user")?, "password", secret("cluster.password")?)?;
        let mut token = secret("cluster.token")?;
        if user_and_password.is_none() {
            user_and_password = servers.iter().find_map(|server| server.user_and_password.clone());
            token = token.or_else(|| servers.iter().find_map(|server| server.token.clone()));
        }
        let settings = Self {
            name: values.text("cluster.name", "1 to 64 letters, digits and '-'", is_plain)?,
            standby: values.flag("cluster.standby")?,
            public_url: given(
                values.text("cluster.public_url", "a URL of up to 1,000 bytes", |url| url.len() <= 1000)?,
            ),
            replicas: values.whole("cluster.replicas", 1..=5)?,
            credentials_file: file("cluster.credentials_file")?,
            user_and_password,
            token,
            requires_tls: values.flag("cluster.tls")?,
            ca_file: file("cluster.ca_file")?,
            certificate_and_key: both(
                "certificate_file",
                file("cluster.certificate_file")?,
                "key_file",
                file("cluster.key_file")?,
            )?,
            servers: servers.into_iter().map(|server| server.address).collect(),
        };
        if settings.standby && settings.servers.is_empty() {
            return Err(Error::at("cluster.standby", "it needs NATS; set cluster.url"));
        }
        Ok(Some(settings).filter(|settings| !settings.servers.is_empty()))
    }
}

fn both<T>(first_key: &str, first: Option<T>, second_key: &str, second: Option<T>) -> Result<Option<(T, T)>, Error> {
    match first.is_some() == second.is_some() {
        true => Ok(first.zip(second)),
        false => Err(Error::at(format!("cluster.{first_key} and cluster.{second_key}"), "give both, or neither")),
    }
}

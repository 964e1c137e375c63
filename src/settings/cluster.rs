//! `[cluster]`: where NATS is, and how to be let in.

use std::path::PathBuf;

use async_nats::ServerAddr;

use super::values::Values;
use crate::Error;

/// It has no `Debug`, so that no secret can reach a log.
#[derive(Clone, PartialEq)]
pub struct ClusterSettings {
    pub servers: Vec<ServerAddr>,
    pub name: String,
    pub public_url: Option<String>,
    pub replicas: usize,
    pub credentials_file: Option<PathBuf>,
    pub user_and_password: Option<(String, String)>,
    pub token: Option<String>,
    pub requires_tls: bool,
    pub ca_file: Option<PathBuf>,
    pub certificate_and_key: Option<(PathBuf, PathBuf)>,
}

fn servers_in(urls: &str) -> Option<Vec<ServerAddr>> {
    urls.split(',').map(str::trim).filter(|url| !url.is_empty()).map(|url| url.parse().ok()).collect()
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
        let wanted = "URLs such as nats://HOST:4222, with commas between them";
        let servers = servers_in(&values.hidden("cluster.url", wanted, |urls| servers_in(urls).is_some())?);
        let servers = servers.unwrap_or_default();
        let in_url = servers.iter().find_map(|server| Some((server.username()?.into(), server.password()?.into())));
        let settings = Self {
            name: values.text("cluster.name", "1 to 64 letters, digits and '-'", is_plain)?,
            public_url: given(
                values.text("cluster.public_url", "a URL of up to 1,000 bytes", |url| url.len() <= 1000)?,
            ),
            replicas: values.whole("cluster.replicas", 1..=5)?,
            credentials_file: file("cluster.credentials_file")?,
            user_and_password: both("user", secret("cluster.user")?, "password", secret("cluster.password")?)?
                .or(in_url),
            token: secret("cluster.token")?,
            requires_tls: values.flag("cluster.tls")?,
            ca_file: file("cluster.ca_file")?,
            certificate_and_key: both(
                "certificate_file",
                file("cluster.certificate_file")?,
                "key_file",
                file("cluster.key_file")?,
            )?,
            servers,
        };
        Ok(Some(settings).filter(|settings| !settings.servers.is_empty()))
    }
}

fn both<T>(first_key: &str, first: Option<T>, second_key: &str, second: Option<T>) -> Result<Option<(T, T)>, Error> {
    match first.is_some() == second.is_some() {
        true => Ok(first.zip(second)),
        false => Err(Error::at(format!("cluster.{first_key} and cluster.{second_key}"), "give both, or neither")),
    }
}

//! A real Prometheus, with the settings and rules of deploy/prometheus.

use std::fs;
use std::path::PathBuf;
use std::process::{Command, Stdio};
use std::time::{SystemTime, UNIX_EPOCH};

use greenroom_test_support::{Process, Service, copy_folder, poll, project};
use serde_json::Value as Json;
use tempfile::TempDir;

const EXTERNAL_URL: &str = "http://prometheus.test";

pub fn deploy(inside: &str) -> PathBuf {
    project("deploy").join(inside)
}

pub struct Prometheus {
    service: Service,
    began: u64,
    _folder: TempDir,
}

impl Prometheus {
    /// Scrapes each service under its name. Only the targets and the intervals differ from what is deployed.
    pub fn start(targets: &[(&str, &Service)]) -> Self {
        let folder = TempDir::new().unwrap();
        copy_folder(&deploy("prometheus"), folder.path());
        let targets = targets.iter().map(|(name, service)| {
            format!("      - {{ targets: ['{}'], labels: {{ instance: {name} }} }}\n", service.address)
        });
        let mut settings = fs::read_to_string(deploy("prometheus/prometheus.yml")).unwrap().replace("\r\n", "\n");
        for (deployed, here) in [
            ("      - targets: [\"greenroom:7878\"]\n", targets.collect::<String>().as_str()),
            ("scrape_interval: 10s", "scrape_interval: 2s"),
            ("evaluation_interval: 10s", "evaluation_interval: 1s"),
        ] {
            assert!(settings.contains(deployed), "prometheus.yml has no {deployed:?}");
            settings = settings.replace(deployed, here);
        }
        fs::write(folder.path().join("prometheus.yml"), settings).unwrap();

        let mut command = Command::new("prometheus");
        command.args(["--config.file=prometheus.yml", "--storage.tsdb.path=data", "--web.listen-address=127.0.0.1:0"]);
        command.args(["--web.user-assets=assets", &format!("--web.external-url={EXTERNAL_URL}")]);
        let mut process = Process::start(command.current_dir(folder.path()).stderr(Stdio::piped()));
        let address = poll(|| {
            assert!(!process.has_ended(), "Prometheus ended before it was ready");
            let log = process.stderr.text();
            let address = log.split_once("msg=\"Listening on\"")?.1.split_once("address=")?.1.lines().next()?;
            log.contains("Server is ready").then(|| address.to_owned())
        });
        Self { service: Service { process, address }, began: now(), _folder: folder }
    }

    /// The `data` of an answer of the HTTP API.
    pub fn api(&self, route: &str, parameters: &[(&str, &str)]) -> Json {
        let encode = |text: &str| text.bytes().map(|byte| format!("%{byte:02X}")).collect::<String>();
        let query: String = parameters.iter().map(|(name, value)| format!("{name}={}&", encode(value))).collect();
        let response = self.service.get(&format!("/api/v1/{route}?{query}"));
        assert_eq!(response.status, 200, "{parameters:?}: {}", response.body);
        let body = if response.head.contains("chunked") { join_chunks(&response.body) } else { response.body };
        serde_json::from_str::<Json>(&body).unwrap()["data"].take()
    }

    /// The series that a query gives now.
    pub fn instant(&self, query: &str) -> Vec<Json> {
        serde_json::from_value(self.api("query", &[("query", query)])["result"].take()).unwrap()
    }

    /// The series that it has given since the start.
    pub fn range(&self, query: &str) -> Vec<Json> {
        let (start, end) = (self.began.to_string(), now().to_string());
        let parameters = [("query", query), ("start", &start), ("end", &end), ("step", "1")];
        serde_json::from_value(self.api("query_range", &parameters)["result"].take()).unwrap()
    }

    /// Follows the `runbook_url` of every alert that is pending or firing, and gives how many there are.
    pub fn check_runbook_links(&self) -> usize {
        let alerts = self.api("alerts", &[])["alerts"].take();
        for alert in alerts.as_array().unwrap() {
            let link = alert["annotations"]["runbook_url"].as_str().unwrap();
            let (path, anchor) = link.strip_prefix(EXTERNAL_URL).and_then(|rest| rest.split_once('#')).expect(link);
            let (page, name) = (self.service.get(path), alert["labels"]["alertname"].as_str().unwrap());
            assert!(
                page.head.contains("text/html") && page.body.contains(&format!("id=\"{anchor}\">{name}<")),
                "{link}"
            );
        }
        alerts.as_array().unwrap().len()
    }

    pub fn rules(&self) -> Vec<Json> {
        let answer = self.api("rules", &[]);
        answer["groups"]
            .as_array()
            .unwrap()
            .iter()
            .flat_map(|group| group["rules"].as_array().unwrap().clone())
            .collect()
    }

    #[track_caller]
    pub fn wait_for(&self, query: &str) {
        eprintln!("waiting for {query}");
        poll(|| self.instant(query).pop());
    }
}

fn now() -> u64 {
    SystemTime::now().duration_since(UNIX_EPOCH).unwrap().as_secs()
}

/// Prometheus's JSON has no raw line break, so every other line is a chunk's length.
fn join_chunks(body: &str) -> String {
    body.split("\r\n").skip(1).step_by(2).collect()
}

//! A world under `serve`, on a free port of loopback.

use std::io::{self, BufRead, BufReader, Write};
use std::net::TcpStream;
use std::process::{Command, Stdio};
use std::time::Duration;

use serde_json::Value as Json;

use crate::Result;
use crate::process::Running;

/// Dropping it kills the process.
pub struct Service {
    process: Running,
    address: String,
}

impl Service {
    /// Returns when it is ready.
    pub fn start(command: &mut Command) -> Result<Self> {
        command.args(["--listen", "127.0.0.1:0"]).stdout(Stdio::null()).stderr(Stdio::piped());
        let mut process = Running(command.spawn()?);
        let mut log = BufReader::new(process.0.stderr.take().ok_or("no log")?).lines().map_while(io::Result::ok);
        let address = log.find_map(|line| Some(line.split_once("listening on http://")?.1.to_string()));
        std::thread::spawn(move || log.for_each(drop));
        Ok(Self { process, address: address.ok_or("the service did not start")? })
    }

    /// Fails unless it succeeds.
    pub fn request(&self, route: &str) -> Result<String> {
        self.exchange(route, "")
    }

    pub fn post(&self, path: &str, body: &Json) -> Result<Json> {
        let response = self.exchange(&format!("POST {path}"), &body.to_string())?;
        Ok(serde_json::from_str(response.split_once("\r\n\r\n").ok_or("no body")?.1)?)
    }

    fn exchange(&self, route: &str, body: &str) -> Result<String> {
        let (address, mut stream) = (&self.address, TcpStream::connect(&self.address)?);
        stream.set_read_timeout(Some(Duration::from_secs(60)))?;
        let headers = format!("Host: {address}\r\nContent-Length: {}\r\nConnection: close", body.len());
        stream.write_all(format!("{route} HTTP/1.1\r\n{headers}\r\n\r\n{body}").as_bytes())?;
        let response = io::read_to_string(stream)?;
        if response.starts_with("HTTP/1.1 2") { Ok(response) } else { Err(format!("{route}: {response}").into()) }
    }

    /// A WebSocket's connection, after the handshake.
    pub fn open_stream(&self) -> Result<TcpStream> {
        let stream = TcpStream::connect(&self.address)?;
        stream.set_nodelay(true)?;
        Ok(tungstenite::client(format!("ws://{}/v1/stream", self.address), stream)?.0.into_inner())
    }

    /// To a hundredth of a second, where its metric counts whole ones. Only on Linux.
    pub fn cpu_seconds(&self) -> Result<f64> {
        let stat = std::fs::read_to_string(format!("/proc/{}/stat", self.process.0.id()))?;
        let times = stat.rsplit(')').next().unwrap_or_default().split_whitespace().skip(11).take(2);
        Ok(times.map(str::parse::<f64>).sum::<std::result::Result<f64, _>>()? / 100.0)
    }

    /// The values of these series, from one scrape.
    pub fn metrics<const N: usize>(&self, series: [&str; N]) -> Result<[f64; N]> {
        let (text, mut values) = (self.request("GET /metrics")?, [0.0; N]);
        for (value, series) in values.iter_mut().zip(series) {
            let line = text.lines().find_map(|line| line.strip_prefix(series)?.strip_prefix(' '));
            *value = line.ok_or_else(|| format!("there is no {series}"))?.parse()?;
        }
        Ok(values)
    }
}

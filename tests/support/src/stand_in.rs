//! A stand-in for an outside service, on loopback. The end of a request's path says how it behaves.
//!
//! | path ends in | behaviour |
//! |---|---|
//! | `/status/N` | answers with that status. A 307 has a `Location` |
//! | `/once/N` | gives that status to the first request under each idempotency key, and 200 to the next |
//! | `/limited/N` | the same with 429, and `Retry-After: N` |
//! | `/delay/N` | answers after so many milliseconds |
//! | `/held` | answers once the test has called [`StandIn::release`] |
//! | `/hang` | never answers |
//! | `/drip` | sends a byte of its body now and then, for ever |
//! | `/cut` | closes the connection in the middle of its body |
//! | `/flood`, `/announce` | sends a body without end, or announces one of a terabyte |
//! | `/chat/completions` | answers as a language model does, and reports 10 and 5 tokens |
//! | anything else | answers with the request as JSON, and repeats its `Authorization` in the header `X-Echo` |

use std::collections::BTreeMap;
use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicBool, AtomicUsize};
use std::sync::{Arc, Mutex};
use std::thread;
use std::time::{Duration, Instant};

use serde_json::{Value as Json, json};

pub trait Connection: Read + Write {}

impl<T: Read + Write> Connection for T {}

#[derive(Clone, Debug)]
pub struct Asked {
    pub method: String,
    /// The path and the query.
    pub target: String,
    /// By name, in lower case. The values of a repeated header are joined with `|`.
    pub headers: BTreeMap<String, String>,
    pub body: String,
    pub at: Instant,
}

impl Asked {
    pub fn key(&self) -> &str {
        &self.headers["idempotency-key"]
    }

    pub fn json(&self) -> Json {
        serde_json::from_str(&self.body).unwrap_or_default()
    }
}

#[derive(Default)]
struct Record {
    asked: Mutex<Vec<Asked>>,
    open: AtomicUsize,
    is_released: AtomicBool,
}

pub struct StandIn {
    pub port: u16,
    record: Arc<Record>,
}

impl StandIn {
    pub fn start() -> Self {
        Self::start_behind(|stream| Box::new(stream))
    }

    /// `wrap` puts a layer such as TLS around each connection.
    pub fn start_behind(wrap: impl Fn(TcpStream) -> Box<dyn Connection + Send> + Send + 'static) -> Self {
        let (listener, record) = (TcpListener::bind("127.0.0.1:0").unwrap(), Arc::<Record>::default());
        let (port, weak) = (listener.local_addr().unwrap().port(), Arc::downgrade(&record));
        thread::spawn(move || {
            for stream in listener.incoming().flatten() {
                let Some(record) = weak.upgrade() else { return };
                let connection = wrap(stream);
                // A client may leave at any moment.
                thread::spawn(move || drop(serve(connection, &record)));
            }
        });
        Self { port, record }
    }

    pub fn url(&self) -> String {
        format!("http://127.0.0.1:{}/api", self.port)
    }

    /// For `--set`.
    pub fn setting(&self, name: &str) -> String {
        format!("services.{name}.url={}", self.url())
    }

    /// Every request so far, oldest first.
    pub fn asked(&self) -> Vec<Asked> {
        self.record.asked.lock().unwrap().clone()
    }

    /// Lets the requests to `/held` be answered.
    pub fn release(&self) {
        self.record.is_released.store(true, SeqCst);
    }

    /// How many requests it is working on.
    pub fn open(&self) -> usize {
        self.record.open.load(SeqCst)
    }
}

fn read_request(reader: &mut impl BufRead) -> io::Result<Asked> {
    let mut lines = reader.by_ref().lines().map_while(Result::ok).take_while(|line| !line.is_empty());
    let first = lines.next().ok_or(io::ErrorKind::UnexpectedEof)?;
    let mut words = first.split(' ').map(String::from);
    let (method, target) = words.next().zip(words.next()).ok_or(io::ErrorKind::InvalidData)?;
    let mut headers = BTreeMap::<_, String>::new();
    for line in lines {
        let (name, value) = line.split_once(':').ok_or(io::ErrorKind::InvalidData)?;
        let joined = headers.entry(name.to_lowercase()).or_default();
        *joined += if joined.is_empty() { "" } else { "|" };
        *joined += value.trim();
    }
    let mut body = vec![0; headers.get("content-length").map_or(0, |length| length.parse().unwrap())];
    reader.read_exact(&mut body)?;
    Ok(Asked { method, target, headers, body: String::from_utf8_lossy(&body).into(), at: Instant::now() })
}

fn serve(mut connection: Box<dyn Connection + Send>, record: &Record) -> io::Result<()> {
    let request = read_request(&mut BufReader::new(&mut connection))?;
    let mut asked = record.asked.lock().unwrap();
    let key = request.headers.get("idempotency-key");
    let is_repeat = asked.iter().any(|earlier| earlier.headers.get("idempotency-key") == key);
    asked.push(request.clone());
    record.open.fetch_add(1, SeqCst);
    drop(asked);
    while request.target.ends_with("/held") && !record.is_released.load(SeqCst) {
        thread::sleep(Duration::from_millis(10));
    }
    let outcome = behave(&mut *connection, &request, is_repeat);
    record.open.fetch_sub(1, SeqCst);
    outcome
}

fn respond(connection: &mut dyn Connection, status: u64, headers: &str, body: &Json) -> io::Result<()> {
    let body = body.to_string();
    let head = format!("HTTP/1.1 {status} X\r\nConnection: close\r\nContent-Type: application/json\r\n{headers}");
    connection.write_all(format!("{head}Content-Length: {}\r\n\r\n{body}", body.len()).as_bytes())?;
    connection.flush()
}

fn behave(connection: &mut dyn Connection, request: &Asked, is_repeat: bool) -> io::Result<()> {
    let mut segments = request.target.split('?').next().unwrap_or_default().rsplit('/');
    let last = segments.next().unwrap_or_default();
    let (verb, number) = last.parse().map_or((last, 0), |number| (segments.next().unwrap_or_default(), number));
    let echo =
        json!({ "method": request.method, "target": request.target, "headers": request.headers, "body": request.body });
    match verb {
        "status" => respond(connection, number, "Location: /elsewhere\r\n", &json!({})),
        "once" if !is_repeat => respond(connection, number, "", &json!({})),
        "limited" if !is_repeat => respond(connection, 429, &format!("Retry-After: {number}\r\n"), &json!({})),
        "delay" => {
            thread::sleep(Duration::from_millis(number));
            respond(connection, 200, "", &request.json())
        }
        "hang" => connection.read(&mut [0]).map(drop),
        "cut" => connection.write_all(b"HTTP/1.1 200 X\r\nContent-Length: 100\r\n\r\nhalf"),
        "announce" => connection.write_all(b"HTTP/1.1 200 X\r\nContent-Length: 1000000000000\r\n\r\n"),
        "drip" | "flood" => {
            connection.write_all(b"HTTP/1.1 200 X\r\nConnection: close\r\n\r\n")?;
            loop {
                connection.write_all(&vec![b'x'; if verb == "drip" { 1 } else { 256 << 10 }])?;
                connection.flush()?;
                thread::sleep(Duration::from_millis(10));
            }
        }
        "completions" => {
            let heard = request.json()["messages"].as_array().map_or(0, Vec::len);
            let message = json!({ "role": "assistant", "content": format!("I have heard {heard} messages.") });
            let usage = json!({ "prompt_tokens": 10, "completion_tokens": 5 });
            respond(connection, 200, "", &json!({ "choices": [{ "message": message }], "usage": usage }))
        }
        _ => {
            let token = request.headers.get("authorization").map_or("none", String::as_str);
            respond(connection, 200, &format!("X-Echo: {token}\r\nX-Twice: a\r\nX-Twice: b\r\n"), &echo)
        }
    }
}

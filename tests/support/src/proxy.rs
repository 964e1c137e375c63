//! A link to NATS that a test can cut. Its own port stays the same while the server's changes.

use std::io::{Read, Write};
use std::net::{Shutdown, TcpListener, TcpStream};
use std::sync::{Arc, Mutex};
use std::thread;

#[derive(Default)]
struct State {
    target: String,
    /// Nothing passes, and neither end is told, as when a cable is pulled.
    is_cut: bool,
    has_ended: bool,
    /// Bytes that are altered on their way, and what they become.
    replacement: Option<(Vec<u8>, Vec<u8>)>,
    streams: Vec<TcpStream>,
}

pub struct Proxy {
    pub address: String,
    state: Arc<Mutex<State>>,
}

fn pass(mut from: TcpStream, mut to: TcpStream, state: Arc<Mutex<State>>) {
    thread::spawn(move || {
        let mut buffer = vec![0; 1 << 16];
        while let Ok(count @ 1..) = from.read(&mut buffer) {
            let (is_cut, replacement) = state.lock().map(|state| (state.is_cut, state.replacement.clone())).unwrap();
            if let Some((old, new)) = replacement {
                while let Some(at) = buffer[..count].windows(old.len()).position(|bytes| bytes == old) {
                    buffer[at..at + old.len()].copy_from_slice(&new);
                }
            }
            if !is_cut && to.write_all(&buffer[..count]).is_err() {
                break;
            }
        }
        if !state.lock().unwrap().is_cut {
            let _ = to.shutdown(Shutdown::Both);
        }
    });
}

impl Proxy {
    pub fn to(target: &str) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let state = Arc::new(Mutex::new(State { target: target.into(), ..State::default() }));
        let proxy = Self { address: listener.local_addr().unwrap().to_string(), state: state.clone() };
        thread::spawn(move || {
            for near in listener.incoming().flatten() {
                let mut now = state.lock().unwrap();
                if now.has_ended {
                    break;
                } else if !now.is_cut
                    && let Ok(far) = TcpStream::connect(&now.target)
                {
                    let copy = |stream: &TcpStream| stream.set_nodelay(true).and_then(|()| stream.try_clone()).unwrap();
                    now.streams.extend([copy(&near), copy(&far)]);
                    pass(copy(&near), copy(&far), state.clone());
                    pass(far, near, state.clone());
                }
            }
        });
        proxy
    }

    pub fn cut(&self) {
        self.state.lock().unwrap().is_cut = true;
    }

    /// Alters `old` to `new`, which is as long, wherever one read has all of it.
    pub fn replace(&self, old: &[u8], new: &[u8]) {
        self.state.lock().unwrap().replacement = Some((old.into(), new.into()));
    }

    /// The old connections have lost bytes, so they end.
    pub fn restore(&self, target: &str) {
        let mut state = self.state.lock().unwrap();
        state.streams.drain(..).for_each(|stream| drop(stream.shutdown(Shutdown::Both)));
        (state.target, state.is_cut) = (target.into(), false);
    }
}

impl Drop for Proxy {
    fn drop(&mut self) {
        self.restore("");
        self.state.lock().unwrap().has_ended = true;
        drop(TcpStream::connect(&self.address));
    }
}

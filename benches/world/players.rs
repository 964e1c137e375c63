//! A thousand connected players among 10,000 walkers: whether the ticks keep up, and how long a call takes.
//!
//! The clients share one thread of this process, and the machine with the service. Each reads all its views, and calls
//! once a second at its own moment.

use std::io::ErrorKind::WouldBlock;
use std::time::{Duration, Instant};

use actix_codec::{Decoder, Encoder};
use actix_http::ws::{Codec, Frame, Message};
use actix_web::rt::net::TcpStream;
use actix_web::web::BytesMut;
use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
use serde_json::{Value as Json, json};

use crate::Result;
use crate::process::{copy_world, greenroom};
use crate::service::{self, open_stream};

const PLAYERS: u32 = 1000;
const WALKERS: u32 = 10_000;
const VIEW_RADIUS: u32 = 12;
const WARM_UP: Duration = Duration::from_secs(3);
const SPAN: Duration = Duration::from_secs(20);
const SERIES: [&str; 5] = [
    "greenroom_ticks_total",
    "greenroom_tick_overruns_total",
    "greenroom_tick_seconds_sum",
    "greenroom_client_views_merged_total",
    "process_cpu_seconds_total",
];

#[derive(Default)]
struct Tally {
    views: usize,
    bytes: usize,
    calls_ms: Vec<f64>,
}

fn send(stream: &TcpStream, codec: &mut Codec, message: Message) -> Result {
    let mut bytes = BytesMut::new();
    codec.encode(message, &mut bytes)?;
    if stream.try_write(&bytes)? == bytes.len() { Ok(()) } else { Err("a frame did not fit in the socket".into()) }
}

async fn play(stream: std::net::TcpStream, token: Json, mut next_call: Instant, start: Instant) -> Result<Tally> {
    stream.set_nonblocking(true)?;
    let (stream, mut codec) = (TcpStream::from_std(stream)?, Codec::new().client_mode());
    let (mut tally, mut buffer, mut called) = (Tally::default(), BytesMut::with_capacity(1 << 16), None);
    let text = |frame: Json| Message::Text(frame.to_string().into());
    stream.writable().await?;
    send(&stream, &mut codec, text(json!({ "type": "hello", "token": token })))?;
    while Instant::now() < start + SPAN {
        tokio::select! {
            readable = stream.readable() => readable?,
            () = tokio::time::sleep_until(next_call.into()), if called.is_none() => {
                (called, next_call) = (Some(Instant::now()), next_call + Duration::from_millis(1003));
                send(&stream, &mut codec, text(json!({ "type": "call", "id": 1, "name": "echo", "payload": 7 })))?;
            }
        }
        buffer.reserve(1 << 14);
        match stream.try_read_buf(&mut buffer) {
            Ok(0) => return Err("a player was disconnected".into()),
            Err(error) if error.kind() != WouldBlock => return Err(error.into()),
            _ => {}
        }
        while let Some(frame) = codec.decode(&mut buffer)? {
            let counts = Instant::now() >= start;
            match frame {
                Frame::Text(view) if view.starts_with(br#"{"type":"view""#) => {
                    tally.views += usize::from(counts);
                    tally.bytes += usize::from(counts) * view.len();
                }
                Frame::Text(other) => match serde_json::from_slice::<Json>(&other)? {
                    frame if frame["type"] == "welcome" => {}
                    frame if frame["reply"] == 7 => {
                        tally
                            .calls_ms
                            .extend(called.take().filter(|_| counts).map(|at| at.elapsed().as_secs_f64() * 1e3));
                    }
                    frame => return Err(format!("a player got {frame}").into()),
                },
                Frame::Ping(bytes) => send(&stream, &mut codec, Message::Pong(bytes))?,
                _ => {}
            }
        }
    }
    Ok(tally)
}

pub fn measure() -> Result {
    let (world, settings) =
        (copy_world("players")?, [format!("settings.players={PLAYERS}"), format!("settings.walkers={WALKERS}")]);
    let service = service::start(&mut greenroom("serve", world.path(), &settings));
    let session = |number| {
        Json::from(service.session_as(&[], json!({ "actor": format!("player{number}"), "view_radius": VIEW_RADIUS })))
    };
    let tokens: Vec<_> = (1..=PLAYERS).map(session).collect();
    let files = getrlimit(Resource::Nofile).maximum;
    setrlimit(Resource::Nofile, Rlimit { current: files, maximum: files })?;
    let streams = (0..PLAYERS).map(|_| open_stream(&service)).collect::<Result<Vec<_>>>()?;

    let (now, start) = (Instant::now(), Instant::now() + WARM_UP);
    let (tallies, before, after) = actix_web::rt::System::new().block_on(async {
        let player = |((stream, token), number)| {
            actix_web::rt::spawn(play(stream, token, now + WARM_UP * number / PLAYERS, start))
        };
        let players: Vec<_> = streams.into_iter().zip(tokens).zip(0..).map(player).collect();
        tokio::time::sleep_until(start.into()).await;
        let before = service.metrics(SERIES);
        tokio::time::sleep_until((start + SPAN).into()).await;
        let after = service.metrics(SERIES);
        (futures_util::future::join_all(players).await, before, after)
    });
    let mut all = Tally::default();
    for tally in tallies {
        let Tally { views, bytes, calls_ms } = tally??;
        (all.views, all.bytes) = (all.views + views, all.bytes + bytes);
        all.calls_ms.extend(calls_ms);
    }
    all.calls_ms.sort_by(f64::total_cmp);
    let [median, p99] = [50, 99].map(|percent| all.calls_ms[(all.calls_ms.len() * percent).div_ceil(100) - 1]);
    let [ticks, overruns, tick_seconds, merged, cpu_seconds] = std::array::from_fn(|at| after[at] - before[at]);
    let seconds = SPAN.as_secs_f64();
    println!(
        "players    {PLAYERS} among {WALKERS} walkers   {:.1} ticks a second, {:.1} ms each, {overruns} overran; {:.1} \
         views a second each, of {} bytes, {merged} merged; {} calls, median {median:.1} ms, p99 {p99:.1} ms; {:.2} cores",
        ticks / seconds,
        tick_seconds / ticks * 1e3,
        all.views as f64 / seconds / f64::from(PLAYERS),
        all.bytes / all.views,
        all.calls_ms.len(),
        cpu_seconds / seconds,
    );
    Ok(())
}

//! `greenroom debug`: the Debug Adapter Protocol on standard input and output.

mod attach;
mod launch;
mod stdio;

use std::io;
use std::sync::mpsc::Sender;
use std::thread::JoinHandle;

use serde_json::{Value as Json, json};

use self::attach::Attachment;
use crate::Error;
use crate::debug::{Arguments, Event, Outlet, Request, capabilities};

/// Who answers the requests that follow `launch` or `attach`.
enum Server {
    Here(Sender<Event>, JoinHandle<()>),
    Service(Attachment),
}

impl Server {
    fn take(&self, request: Request, message: Json) {
        match self {
            Self::Here(events, _) => events.send(Event::Request(request)).unwrap_or_default(),
            Self::Service(attachment) => attachment.forward(&request, message),
        }
    }

    fn close(self) {
        match self {
            Self::Here(events, session) => {
                events.send(Event::Closed).unwrap_or_default();
                session.join().unwrap_or_default();
            }
            Self::Service(attachment) => attachment.close(),
        }
    }
}

pub async fn debug() -> Result<u8, Error> {
    stdio::explain_on_terminal();
    let mut server = None;
    let outcome = serve(&stdio::outlet(), &mut server).await;
    server.into_iter().for_each(Server::close);
    outcome.map(|()| 0)
}

/// Reads requests until the editor disconnects or goes away.
async fn serve(outlet: &Outlet, server: &mut Option<Server>) -> Result<(), Error> {
    let (mut input, mut initialize) = (io::stdin().lock(), Arguments::default());
    while let Some(body) = stdio::read(&mut input).map_err(|problem| Error::at("standard input", problem))? {
        let message: Json = serde_json::from_slice(&body).unwrap_or_default();
        let Some(request) = Request::of(message.clone()) else {
            outlet.output("stderr", "greenroom has ignored a message that is not a request in JSON\n");
            continue;
        };
        let is_last = request.command == "disconnect";
        match (&*server, request.command.as_str()) {
            (Some(server), _) => server.take(request, message),
            (None, "initialize") => {
                initialize = request.arguments.clone();
                outlet.respond(&request, Ok(capabilities()));
            }
            (None, command @ ("launch" | "attach")) => {
                let begun = match command {
                    "launch" => launch::launch(&initialize, &request.arguments, outlet)
                        .await
                        .map(|(events, session)| Server::Here(events, session)),
                    _ => Attachment::open(&initialize, &request.arguments, outlet).map(Server::Service),
                };
                outlet.respond(&request, begun.map(|begun| *server = Some(begun)).map(|()| json!({})));
            }
            (None, "disconnect") => outlet.respond(&request, Ok(json!({}))),
            (None, other) => outlet.respond(&request, Err(format!("{other:?} must follow a launch or an attach"))),
        }
        if is_last {
            break;
        }
    }
    Ok(())
}

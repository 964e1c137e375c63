//! Whole messages out of a client's bytes.

use actix_codec::Decoder;
use actix_http::ws::{Codec, Frame, Item, ProtocolError};
use actix_web::web::{Bytes, BytesMut, Payload};
use futures_util::StreamExt;
use greenroom_engine::Closing;

pub enum Received {
    Message(Bytes),
    Ping(Bytes),
    /// A pong, or a part of a message, of so many bytes.
    Sign(usize),
}

pub struct Incoming {
    body: Payload,
    codec: Codec,
    buffer: BytesMut,
    fragments: BytesMut,
    bytes_max: usize,
}

impl Incoming {
    pub fn new(body: Payload, bytes_max: usize) -> Self {
        let (buffer, fragments) = Default::default();
        Self { body, codec: Codec::new().max_size(bytes_max), buffer, fragments, bytes_max }
    }

    /// Nothing is lost if it is cancelled.
    pub async fn next(&mut self) -> Result<Received, Closing> {
        let frame = loop {
            match self.codec.decode(&mut self.buffer) {
                Ok(Some(frame)) => break frame,
                Ok(None) => self.buffer.extend(self.body.next().await.and_then(Result::ok).ok_or(Closing::Closed)?),
                Err(ProtocolError::Overflow) => return Err(Closing::TooLarge),
                Err(_) => return Err(Closing::BadFrame),
            }
        };
        match frame {
            Frame::Text(bytes) | Frame::Binary(bytes) => Ok(Received::Message(bytes)),
            Frame::Continuation(Item::FirstText(part) | Item::FirstBinary(part) | Item::Continue(part)) => {
                self.add(&part).map(|()| Received::Sign(0))
            }
            Frame::Continuation(Item::Last(part)) => {
                self.add(&part).map(|()| Received::Message(std::mem::take(&mut self.fragments).freeze()))
            }
            Frame::Ping(bytes) => Ok(Received::Ping(bytes)),
            Frame::Pong(bytes) => Ok(Received::Sign(bytes.len())),
            Frame::Close(_) => Err(Closing::Closed),
        }
    }

    fn add(&mut self, part: &[u8]) -> Result<(), Closing> {
        if self.fragments.len() + part.len() > self.bytes_max {
            return Err(Closing::TooLarge);
        }
        self.fragments.extend_from_slice(part);
        Ok(())
    }

    /// Reads to the client's close. Closing a socket with bytes unread would reset it, and lose the last frames.
    pub async fn drain(&mut self) {
        loop {
            match self.next().await {
                Ok(_) | Err(Closing::TooLarge) => tokio::task::yield_now().await,
                Err(_) => return,
            }
        }
    }
}

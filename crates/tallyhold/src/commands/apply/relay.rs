//! Reading, sending and printing, each on a thread of its own.
//!
//! Operations must take effect in order, so one request is under way at a time. While the server
//! works on it, the next is read and the results of the last are printed.

use std::io::Read;
use std::sync::mpsc::{Receiver, SyncSender, sync_channel};
use std::thread;

use serde_json::value::RawValue;
use ureq::http::Method;

use super::input::{Input, InputError, Item};
use crate::client::{Client, ClientError, Resend};

/// One request's items, of which there is at least one.
pub struct Answered {
    pub items: Vec<Item>,
    /// The results of those that are JSON. After an error nothing more is sent.
    pub reply: Result<Vec<u8>, ClientError>,
}

struct Request {
    items: Vec<Item>,
    body: Vec<u8>,
}

/// An error of the input comes last, after the results of all that stood before it.
///
/// Nobody waits for the threads: one may be reading a pipe that stays open after a failure.
pub fn start(
    reader: impl Read + Send + 'static,
    client: Client,
) -> Receiver<Result<Answered, InputError>> {
    let ((ready, requests), (answered, answers)) = (sync_channel(0), sync_channel(1));
    thread::spawn(move || {
        if let Err(error) = read(reader, &ready) {
            drop(ready.send(Err(error)));
        }
    });
    thread::spawn(move || {
        for request in requests {
            let answer = request.map(|Request { items, body }| {
                let reply = client.send(Method::POST, "/v1/operations", &body, Resend::Safe);
                Answered { items, reply: reply.map(|reply| reply.into_body()) }
            });
            let is_last = !matches!(answer, Ok(Answered { reply: Ok(_), .. }));
            if answered.send(answer).is_err() || is_last {
                return;
            }
        }
    });
    answers
}

fn read(
    reader: impl Read,
    ready: &SyncSender<Result<Request, InputError>>,
) -> Result<(), InputError> {
    let (mut input, mut waiting) = (Input::new(reader)?, Vec::new());
    loop {
        let more = input.read(&mut waiting);
        while !waiting.is_empty() {
            let items: Vec<_> = waiting.drain(..waiting.len().min(server::BATCH_MAX)).collect();
            let valid: Vec<&RawValue> = items.iter().flat_map(|it| it.json.as_deref()).collect();
            let body = serde_json::to_vec(&valid).expect("they are JSON already");
            if ready.send(Ok(Request { items, body })).is_err() {
                return Ok(());
            }
        }
        if !more? {
            return Ok(());
        }
    }
}

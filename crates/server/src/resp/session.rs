//! What each command does: the state of one connection, apart from its socket.

use model::wire::{Arena, Field, Fields};
use model::{Code, Problem, check_name};
use service::Grant;

use super::handshake::{self, Client};
use super::inline;
use super::limits::{FRAME_BYTES_MAX, MULTI_BYTES_MAX, MULTI_COMMANDS_MAX, STRANGER_BYTES_MAX};
use super::pipeline::Pipeline;
use super::request::{ProtocolError, Request};
use super::verb::{Kind, Verb, text};
use crate::{Context, Protocol};

/// The commands since `MULTI`, as they were sent.
#[derive(Default)]
struct Queued {
    frames: Vec<u8>,
    count: usize,
    /// One could not be queued, so none will run.
    spoilt: bool,
}

pub struct Session {
    pub pipeline: Pipeline,
    client: Client,
    queued: Option<Queued>,
    arena: Arena,
    ended: bool,
}

impl Session {
    pub fn new() -> Self {
        let (pipeline, client, arena) = (Pipeline::default(), Client::new(), Arena::new());
        Self { pipeline, client, queued: None, arena, ended: false }
    }

    pub fn is_authenticated(&self) -> bool {
        self.client.grant.is_some()
    }

    /// Whether it takes no more commands.
    pub fn has_ended(&self) -> bool {
        self.ended || self.pipeline.has_failed()
    }

    /// Takes no more commands. Those taken so far are still answered.
    pub fn end(&mut self) {
        self.ended = true;
    }

    /// Takes every whole command at the start of `input`, and says how many bytes that was.
    pub fn take(&mut self, context: &Context, input: &[u8]) -> usize {
        let mut taken = 0;
        while taken < input.len() && !self.ended {
            match self.take_one(context, &input[taken..]) {
                Ok(Some(bytes)) => taken += bytes,
                Ok(None) => break,
                Err(error) => {
                    let hint = if self.is_authenticated() { "" } else { " (before AUTH)" };
                    self.pipeline.replies().error("ERR", format!("Protocol error: {error}{hint}"));
                    self.end();
                }
            }
        }
        self.arena.reset();
        taken
    }

    #[inline]
    fn take_one(
        &mut self,
        context: &Context,
        input: &[u8],
    ) -> Result<Option<usize>, ProtocolError> {
        let bytes_max = if self.is_authenticated() { FRAME_BYTES_MAX } else { STRANGER_BYTES_MAX };
        if input[0] == b'*' {
            let Some(request) = Request::parse(input, bytes_max)? else { return Ok(None) };
            self.admit(context, &request);
            return Ok(Some(request.frame().len()));
        }
        let Some((array, bytes)) = inline::to_array(input, bytes_max)? else { return Ok(None) };
        self.admit(context, &whole(&array)?);
        Ok(Some(bytes))
    }

    /// Refuses, queues or runs a command.
    #[inline]
    fn admit(&mut self, context: &Context, request: &Request<'_>) {
        if request.count() == 0 {
            return;
        }
        let out = self.pipeline.replies();
        if self.client.grant.as_ref().is_some_and(Grant::is_revoked) {
            out.error("NOAUTH", "the token has been revoked");
            return self.end();
        }
        let verb = match Verb::of(request) {
            Ok(verb) => verb,
            Err(message) => {
                if let Some(queued) = &mut self.queued {
                    queued.spoil();
                }
                return out.error("ERR", message);
            }
        };
        if self.client.grant.is_none()
            && !matches!(verb.kind, Kind::Auth | Kind::Hello | Kind::Quit)
        {
            return out.error("NOAUTH", "Authentication required: the password is a token");
        }
        match &mut self.queued {
            Some(queued)
                if !matches!(verb.kind, Kind::Multi | Kind::Exec | Kind::Discard | Kind::Quit) =>
            {
                match queued.push(request.frame()) {
                    Ok(()) => out.status("QUEUED"),
                    Err(problem) => out.problem(&problem),
                }
            }
            _ => self.run(context, verb, request),
        }
    }

    #[inline]
    fn run(&mut self, context: &Context, verb: &Verb, request: &Request<'_>) {
        let out = self.pipeline.replies();
        match verb.kind {
            Kind::Operation(_) | Kind::Apply | Kind::Balance => {
                if let Err(problem) = self.ask_ledger(verb, request) {
                    let operations = usize::from(!matches!(verb.kind, Kind::Balance));
                    context.metrics.count_invalid(Protocol::Resp, operations);
                    self.pipeline.replies().problem(&problem);
                }
            }
            Kind::Multi if self.queued.is_some() => {
                out.error("ERR", "MULTI calls can not be nested")
            }
            Kind::Multi => {
                self.queued = Some(Queued::default());
                out.ok();
            }
            Kind::Exec => self.exec(context),
            Kind::Discard if self.queued.take().is_some() => out.ok(),
            Kind::Discard => out.error("ERR", "DISCARD without MULTI"),
            Kind::Quit => {
                out.ok();
                self.end();
            }
            Kind::Auth => {
                self.client.auth(context, request, out);
                self.pipeline.seal();
            }
            Kind::Hello => {
                self.client.hello(context, request, out);
                self.pipeline.seal();
            }
            Kind::Ping if request.count() == 1 => out.status("PONG"),
            Kind::Ping | Kind::Echo => out.bulk(request.word(1)),
            Kind::Client => self.client.client(request, out),
            Kind::Config => self.client.config(request, out),
            Kind::Command => self.client.command(request, out),
            Kind::Select => handshake::select(request, out),
            Kind::Info => handshake::info(request, out),
        }
    }

    #[inline]
    fn ask_ledger(&mut self, verb: &Verb, request: &Request<'_>) -> Result<(), Problem> {
        let grant = self.client.grant.as_ref().expect("only a client with a token is admitted");
        let mut fields = Fields::new();
        match verb.kind {
            Kind::Operation(spelling) => spelling.read(verb, request, &mut fields)?,
            Kind::Apply => {
                let not_text = || Problem::new(Code::InvalidJson, "the JSON is not UTF-8");
                fields.read_json(request.text(1).ok_or_else(not_text)?)?;
            }
            _ => {
                let account = text(request, 1, Field::Account)?;
                let asset = text(request, 2, Field::Asset)?;
                check_name("account", account)?;
                check_name("asset", asset)?;
                self.pipeline.balance(account, asset, grant);
                return Ok(());
            }
        }
        let operation = fields.operation(&self.arena)?;
        grant.admit(&operation, |operation| self.pipeline.apply(operation, grant))
    }

    fn exec(&mut self, context: &Context) {
        let out = self.pipeline.replies();
        let queued = match self.queued.take() {
            None => return out.error("ERR", "EXEC without MULTI"),
            Some(Queued { spoilt: true, .. }) => {
                return out.error("EXECABORT", "Transaction discarded because of previous errors.");
            }
            Some(queued) => queued,
        };
        out.array(queued.count);
        let mut frames = &queued.frames[..];
        while !frames.is_empty() {
            let request = whole(frames).expect("it was read when it was queued");
            let verb = Verb::of(&request).expect("it was known when it was queued");
            self.run(context, verb, &request);
            frames = &frames[request.frame().len()..];
        }
    }
}

/// The first request of some that have arrived in full.
fn whole(frames: &[u8]) -> Result<Request<'_>, ProtocolError> {
    Ok(Request::parse(frames, FRAME_BYTES_MAX)?.expect("the request is whole"))
}

impl Queued {
    fn push(&mut self, frame: &[u8]) -> Result<(), Problem> {
        if self.spoilt {
            return Ok(());
        }
        if self.count == MULTI_COMMANDS_MAX || self.frames.len() + frame.len() > MULTI_BYTES_MAX {
            self.spoil();
            let limit = format!("{MULTI_COMMANDS_MAX} commands or {} MiB", MULTI_BYTES_MAX >> 20);
            let message = format!("a MULTI holds at most {limit}; pipeline without MULTI instead");
            return Err(Problem::new(Code::TooLarge, message));
        }
        self.frames.extend_from_slice(frame);
        self.count += 1;
        Ok(())
    }

    fn spoil(&mut self) {
        *self = Self { spoilt: true, ..Self::default() };
    }
}

//! The commands that Redis clients send of their own accord, mostly on connecting.

use std::sync::atomic::{AtomicU64, Ordering};

use service::Grant;

use super::reply::{Protocol, Replies};
use super::request::Request;
use super::verb::VERBS;
use crate::Context;

/// Clients choose what to send by the version of Redis, so this is the one whose handshake is met.
const REDIS_VERSION: &str = "7.2.0";
const NAME_BYTES_MAX: usize = 256;
/// What `redis-benchmark` and some client libraries ask for. Each says in Redis's terms what holds.
const SETTINGS: &[(&str, &str)] =
    &[("save", ""), ("appendonly", "yes"), ("appendfsync", "always"), ("databases", "1")];

/// Who is on the other end.
pub struct Client {
    id: u64,
    name: Vec<u8>,
    protocol: Protocol,
    pub grant: Option<Grant>,
}

impl Client {
    pub fn new() -> Self {
        static NEXT_ID: AtomicU64 = AtomicU64::new(1);
        let id = NEXT_ID.fetch_add(1, Ordering::Relaxed);
        Self { id, name: Vec::new(), protocol: Protocol::Resp2, grant: None }
    }

    /// The token alone says who it is, so a user name is ignored.
    pub fn auth(&mut self, context: &Context, request: &Request<'_>, out: &mut Replies) {
        if self.sign_in(context, request.text(request.count() - 1), out) {
            out.ok();
        }
    }

    fn sign_in(&mut self, context: &Context, token: Option<&str>, out: &mut Replies) -> bool {
        let Some(grant) = token.and_then(|token| context.service.authenticate(token)) else {
            context.metrics.count_failed_login(crate::Protocol::Resp);
            // redis-py knows a failed sign-in by the start of Redis's own wording.
            out.error("WRONGPASS", "invalid username-password pair: the password is a token");
            return false;
        };
        self.grant = Some(grant);
        true
    }

    pub fn hello(&mut self, context: &Context, request: &Request<'_>, out: &mut Replies) {
        let protocol = match request.word(1) {
            _ if request.count() == 1 => self.protocol,
            b"2" => Protocol::Resp2,
            b"3" => Protocol::Resp3,
            _ => return out.error("NOPROTO", "unsupported protocol version"),
        };
        let (mut index, mut token, mut name) = (2, None, None);
        while index < request.count() {
            if request.is(index, "auth") && index + 2 < request.count() {
                token = Some(request.text(index + 2));
                index += 3;
            } else if request.is(index, "setname") && index + 1 < request.count() {
                name = Some(request.word(index + 1));
                index += 2;
            } else {
                // The word is not shown, since it may be a token that slipped out of place.
                return out.error("ERR", "syntax error: HELLO 3 [AUTH user token] [SETNAME name]");
            }
        }
        if token.is_some_and(|token| !self.sign_in(context, token, out)) {
            return;
        }
        if self.grant.is_none() {
            return out.error("NOAUTH", "send AUTH token first, or HELLO 3 AUTH default token");
        }
        if name.is_some_and(|name| !self.rename(name, out)) {
            return;
        }
        self.protocol = protocol;
        out.map(protocol, 7);
        ["server", "tallyhold", "version", REDIS_VERSION, "proto"].iter().for_each(|w| out.bulk(w));
        out.integer(protocol as u64);
        out.bulk("id");
        out.integer(self.id);
        ["mode", "standalone", "role", "master", "modules"].iter().for_each(|word| out.bulk(word));
        out.array(0);
    }

    fn rename(&mut self, name: &[u8], out: &mut Replies) -> bool {
        let valid = name.len() <= NAME_BYTES_MAX && name.iter().all(u8::is_ascii_graphic);
        if valid {
            self.name = name.to_vec();
        } else {
            let rule = format!("at most {NAME_BYTES_MAX} ASCII characters and no spaces");
            out.error("ERR", format!("a client's name has {rule}"));
        }
        valid
    }

    pub fn client(&mut self, request: &Request<'_>, out: &mut Replies) {
        match (&*request.word(1).to_ascii_lowercase(), request.count() - 2) {
            (b"setinfo", 2) | (b"no-evict" | b"no-touch", 1) => out.ok(),
            (b"setname", 1) => {
                if self.rename(request.word(2), out) {
                    out.ok();
                }
            }
            (b"getname", 0) if self.name.is_empty() => out.null(self.protocol),
            (b"getname", 0) => out.bulk(&self.name),
            (b"id", 0) => out.integer(self.id),
            (b"info", 0) => {
                let (id, name) = (self.id, String::from_utf8_lossy(&self.name));
                out.bulk(format!("id={id} name={name} db=0 resp={}\n", self.protocol as u8));
            }
            _ => unknown_subcommand(request, out),
        }
    }

    pub fn config(&self, request: &Request<'_>, out: &mut Replies) {
        if !request.is(1, "get") {
            return unknown_subcommand(request, out);
        }
        let asked = |name| (2..request.count()).any(|i| request.is(i, name) || request.is(i, "*"));
        let found: Vec<_> = SETTINGS.iter().filter(|(name, _)| asked(name)).collect();
        out.map(self.protocol, found.len());
        for (name, value) in found {
            out.bulk(name);
            out.bulk(value);
        }
    }

    /// `redis-cli` takes its hints from `COMMAND DOCS`.
    pub fn command(&self, request: &Request<'_>, out: &mut Replies) {
        match &*request.word(1).to_ascii_lowercase() {
            // Clients read this for where a command's keys are, and no command here has keys.
            b"" => out.array(0),
            b"count" => out.integer(VERBS.len() as u64),
            b"list" => {
                out.array(VERBS.len());
                VERBS.iter().for_each(|verb| out.bulk(verb.name));
            }
            b"docs" => {
                let count = request.count();
                let asked = |name| count == 2 || (2..count).any(|index| request.is(index, name));
                let found: Vec<_> = VERBS.iter().filter(|verb| asked(verb.name)).collect();
                out.map(self.protocol, found.len());
                for verb in found {
                    out.bulk(verb.name);
                    out.map(self.protocol, 2);
                    ["summary", &verb.usage(), "group", "generic"].iter().for_each(|w| out.bulk(w));
                }
            }
            _ => unknown_subcommand(request, out),
        }
    }
}

pub fn select(request: &Request<'_>, out: &mut Replies) {
    if request.word(1) == b"0" { out.ok() } else { out.error("ERR", "DB index is out of range") }
}

pub fn info(request: &Request<'_>, out: &mut Replies) {
    let version = env!("CARGO_PKG_VERSION");
    let server = format!(
        "redis_version:{REDIS_VERSION}\r\nredis_mode:standalone\r\ntallyhold_version:{version}"
    );
    let sections = [
        ("Server", &*server),
        ("Persistence", "loading:0\r\naof_enabled:1"),
        ("Replication", "role:master"),
        ("Cluster", "cluster_enabled:0"),
    ];
    let asked = |name| (1..request.count()).any(|index| request.is(index, name));
    let all = request.count() == 1 || ["all", "default", "everything"].into_iter().any(asked);
    let chosen = sections.iter().filter(|(name, _)| all || asked(name));
    let text: Vec<_> = chosen.map(|(name, lines)| format!("# {name}\r\n{lines}\r\n")).collect();
    out.bulk(text.join("\r\n"));
}

fn unknown_subcommand(request: &Request<'_>, out: &mut Replies) {
    let (command, subcommand) = (request.excerpt(0).to_ascii_uppercase(), request.excerpt(1));
    out.error("ERR", format!("unknown subcommand '{subcommand}' of {command}, or wrong arguments"));
}

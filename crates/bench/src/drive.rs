//! The timed loop: one thread keeps one request in flight on every connection.
//!
//! Without a rate, a connection sends again as soon as it has its reply. With one, requests fall
//! due on a fixed schedule and are timed from then, so a server that stalls is charged for the
//! requests that it kept waiting as well as for the one that it held.

use std::collections::VecDeque;
use std::io::Write;
use std::time::{Duration, Instant};

use hdrhistogram::Histogram;
use mio::net::TcpStream;
use mio::{Events, Interest, Poll, Token};
use rustix::time::{ClockId, clock_gettime};

use crate::client::{Inbox, PATIENCE, STALLED, unless_blocked};
use crate::wire::{Expected, Reply, Wire};
use crate::workload::{Plan, Wave};
use crate::{Args, Error, Latency, Report, Result};

/// `poll` rounds its timeout up to this, which would show as latency at a fixed rate.
const POLL_RESOLUTION: Duration = Duration::from_millis(1);
/// A shorter wait is taken in sleeps of this length.
const NAP: Duration = Duration::from_micros(20);

pub(crate) fn drive(wire: &impl Wire, plan: &Plan, args: &Args) -> Result<Report> {
    let mut poll = Poll::new()?;
    let connections = (0..args.connections as usize)
        .map(|index| Connection::open(wire, &poll, Token(index)))
        .collect::<Result<Vec<_>>>()?;
    let mut events = Events::with_capacity(connections.len());
    let (started, processor_ns_before) = (Instant::now(), processor_ns());
    let mut driver = Driver {
        wire,
        plan,
        args,
        idle: (0..connections.len()).collect(),
        connections,
        refused: Vec::new(),
        started,
        last_progress: started,
        orders_begun: 0,
        operations_sent: 0,
        operations_applied: 0,
        retries: 0,
        latencies_ns: Histogram::new(3).expect("three significant digits are allowed"),
    };
    loop {
        let wake = [driver.resend()?, driver.send()?].into_iter().flatten().min();
        if wake.is_none() && driver.operations_applied == driver.operations_sent {
            return Ok(driver.report(processor_ns() - processor_ns_before));
        }
        wait(&mut poll, &mut events, wake)?;
        for event in &events {
            driver.advance(event.token().0)?;
        }
        let waiting = driver.operations_applied < driver.operations_sent;
        if waiting && driver.last_progress.elapsed() >= PATIENCE {
            return Err(STALLED);
        }
    }
}

/// Returns when a socket is ready, and no later than `wake`.
fn wait(poll: &mut Poll, events: &mut Events, wake: Option<Instant>) -> Result<()> {
    let left = wake.map_or(PATIENCE, |wake| wake.saturating_duration_since(Instant::now()));
    let timeout = left.min(PATIENCE).saturating_sub(POLL_RESOLUTION);
    unless_blocked(|| poll.poll(events, Some(timeout)))?;
    if timeout.is_zero() && events.is_empty() {
        std::thread::sleep(left.min(NAP));
    }
    Ok(())
}

fn processor_ns() -> f64 {
    let time = clock_gettime(ClockId::ThreadCPUTime);
    time.tv_sec as f64 * 1e9 + time.tv_nsec as f64
}

struct Connection {
    stream: TcpStream,
    request: Vec<u8>,
    written_bytes: usize,
    inbox: Inbox,
    expected: Expected,
    /// When the request in flight was due.
    timed_from: Option<Instant>,
    /// The last request. An order's steps stay on one connection, which keeps them in order.
    wave: Option<Wave>,
}

impl Connection {
    fn open(wire: &impl Wire, poll: &Poll, token: Token) -> Result<Self> {
        let stream = wire.connect()?;
        stream.set_nonblocking(true)?;
        let mut stream = TcpStream::from_std(stream);
        poll.registry().register(&mut stream, token, Interest::READABLE | Interest::WRITABLE)?;
        Ok(Self {
            stream,
            request: Vec::new(),
            written_bytes: 0,
            inbox: Inbox::default(),
            expected: Expected::default(),
            timed_from: None,
            wave: None,
        })
    }

    fn start_request(&mut self) -> Result<()> {
        self.written_bytes = 0;
        self.inbox.clear();
        self.write()
    }

    fn write(&mut self) -> Result<()> {
        while let rest @ [_, ..] = &self.request[self.written_bytes..] {
            let Some(bytes) = unless_blocked(|| self.stream.write(rest))? else { break };
            self.written_bytes += bytes;
        }
        Ok(())
    }

    /// Stops at a whole reply without draining the socket: nothing more comes until the next
    /// request, and that reply raises an event of its own.
    fn read(&mut self, wire: &impl Wire) -> Result<Option<Reply>> {
        while let Some(bytes) = self.inbox.read(&mut self.stream)? {
            if let Some(reply) = wire.check(bytes, &mut self.expected)? {
                return Ok(Some(reply));
            }
        }
        Ok(None)
    }
}

struct Driver<'a, W> {
    wire: &'a W,
    plan: &'a Plan,
    args: &'a Args,
    connections: Vec<Connection>,
    idle: VecDeque<usize>,
    /// The connections that got a 503, and when each may try again.
    refused: Vec<(Instant, usize)>,
    started: Instant,
    last_progress: Instant,
    orders_begun: u64,
    operations_sent: u64,
    operations_applied: u64,
    retries: u64,
    latencies_ns: Histogram<u64>,
}

impl<W: Wire> Driver<'_, W> {
    /// Gives work to idle connections. Returns when the next request is due, if it must wait.
    fn send(&mut self) -> Result<Option<Instant>> {
        while let Some(&index) = self.idle.front() {
            let now = Instant::now();
            let Some(wave) = self.next_wave(self.connections[index].wave, now) else {
                self.idle.pop_front();
                continue;
            };
            let due = self.args.rate.map(|rate| {
                self.started + Duration::from_secs_f64(self.operations_sent as f64 / rate as f64)
            });
            if due.is_some_and(|due| due > now) {
                return Ok(due);
            }
            self.idle.pop_front();
            if self.operations_applied == self.operations_sent {
                self.last_progress = now;
            }
            self.operations_sent += u64::from(wave.orders);
            if wave.step == 0 {
                self.orders_begun += u64::from(wave.orders);
            }
            let connection = &mut self.connections[index];
            connection.request.clear();
            self.wire.encode(self.plan.operations(wave), &mut connection.request);
            connection.wave = Some(wave);
            connection.expected = Expected::results(wave.orders as usize);
            connection.timed_from = Some(due.unwrap_or_else(Instant::now));
            connection.start_request()?;
        }
        Ok(None)
    }

    /// Orders that have begun are finished even when time is up, so the tally holds whole orders.
    fn next_wave(&self, last: Option<Wave>, now: Instant) -> Option<Wave> {
        if let Some(last) = last.filter(|last| last.step + 1 < self.plan.steps_per_order) {
            return Some(Wave { step: last.step + 1, ..last });
        }
        let in_time = self.args.seconds.is_none_or(|limit| (now - self.started).as_secs() < limit);
        let orders = (self.plan.orders - self.orders_begun).min(self.args.batch().into()) as u32;
        (in_time && orders > 0).then_some(Wave { first_order: self.orders_begun, orders, step: 0 })
    }

    /// Repeats the requests whose `Retry-After` has passed. Returns when the next one may go.
    fn resend(&mut self) -> Result<Option<Instant>> {
        for (_, index) in self.refused.extract_if(.., |(at, _)| *at <= Instant::now()) {
            let connection = &mut self.connections[index];
            if connection.written_bytes < connection.request.len() {
                // The server stopped reading in mid-request, so the stream cannot be reused.
                return Err(Error::Reply("a 503 before the whole request was sent".into()));
            }
            connection.expected.resent = true;
            connection.start_request()?;
            self.retries += 1;
        }
        Ok(self.refused.iter().map(|&(at, _)| at).min())
    }

    /// Carries on with a connection whose socket is ready.
    fn advance(&mut self, index: usize) -> Result<()> {
        let connection = &mut self.connections[index];
        let Some(timed_from) = connection.timed_from else { return Ok(()) };
        connection.write()?;
        match connection.read(self.wire)? {
            None => {}
            Some(Reply::Busy { retry_after }) => {
                self.refused.push((Instant::now() + retry_after, index));
            }
            Some(Reply::Applied) => {
                self.last_progress = Instant::now();
                let latency_ns = (self.last_progress - timed_from).as_nanos() as u64;
                self.latencies_ns.record(latency_ns).expect("the histogram grows as needed");
                self.operations_applied += connection.expected.results as u64;
                connection.timed_from = None;
                self.idle.push_back(index);
            }
        }
        Ok(())
    }

    fn report(&self, processor_ns: f64) -> Report {
        let seconds = self.started.elapsed().as_secs_f64();
        Report {
            args: self.args.clone(),
            operations: self.operations_applied,
            seconds,
            operations_per_second: self.operations_applied as f64 / seconds,
            latency: Latency::of(&self.latencies_ns),
            retries: self.retries,
            client_ns_per_operation: processor_ns / self.operations_applied as f64,
        }
    }
}

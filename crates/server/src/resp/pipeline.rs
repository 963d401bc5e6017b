//! Keeps one connection's commands in order, from the parser to the engine and back.

use std::collections::VecDeque;
use std::ops::Range;
use std::pin::Pin;
use std::task::{Context, Poll, ready};
use std::time::Instant;

use engine::{Answer, Engine, Pending, Series, Unavailable};
use ledger::{BalanceView, Ledger};
use model::{Commands, Operation, Problem};
use service::Grant;

use super::limits::{BATCHES_IN_FLIGHT_MAX, FRAME_BYTES_MAX};
use super::reply::Replies;
use crate::{Metrics, Protocol};

/// A submission this large takes no more, which leaves ample room for its last operation.
const SUBMISSION_BYTES_FULL: usize = Engine::SUBMISSION_BYTES_MAX - 2 * FRAME_BYTES_MAX;

/// Neighbouring commands that need the engine in the same way, or not at all.
#[derive(Default)]
enum Work {
    #[default]
    None,
    Operations(Commands, Grant),
    Balances(Questions, Grant),
}

enum Awaited {
    Nothing,
    Receipts { pending: Pending<Answer>, grant: Grant, since: Instant },
    Balances(Pending<Vec<Result<BalanceView, Problem>>>),
}

/// The accounts and assets of some `BALANCE`s, in one buffer.
#[derive(Default)]
struct Questions {
    text: String,
    spans: Vec<[Range<usize>; 2]>,
}

impl Questions {
    fn ask(self, ledger: &Ledger, grant: &Grant) -> Vec<Result<BalanceView, Problem>> {
        let Self { text, spans } = self;
        let ask = |[account, asset]: [Range<usize>; 2]| {
            let account = &text[account];
            grant.check_account(ledger, account)?;
            ledger.balance(account, &text[asset])
        };
        spans.into_iter().map(ask).collect()
    }
}

/// The replies that are known at once, and where the engine's answers go among them.
#[derive(Default)]
struct Script {
    known: Replies,
    /// Runs of answers: the position in `known`, and how many go there.
    gaps: Vec<(usize, usize)>,
}

impl Script {
    #[inline]
    fn leave_gap(&mut self) {
        let position = self.known.as_bytes().len();
        match self.gaps.last_mut() {
            Some((last, count)) if *last == position => *count += 1,
            _ => self.gaps.push((position, 1)),
        }
    }

    /// Writes all the replies, with `write` for each of the `answers`.
    fn play<T>(
        &self,
        answers: impl IntoIterator<Item = T>,
        out: &mut Replies,
        mut write: impl FnMut(&mut Replies, T),
    ) {
        let (known, mut answers, mut played) = (self.known.as_bytes(), answers.into_iter(), 0);
        for &(position, count) in &self.gaps {
            out.extend(&known[played..position]);
            played = position;
            (0..count).for_each(|_| write(out, answers.next().expect("one answer per command")));
        }
        out.extend(&known[played..]);
    }
}

#[derive(Default)]
pub struct Pipeline {
    /// The batch that commands are being added to.
    work: Work,
    script: Script,
    unsent: VecDeque<(Work, Script)>,
    in_flight: VecDeque<(Awaited, Script)>,
    series: Series,
    /// The buffers of an answered submission, for the next one.
    spare: Commands,
    /// The engine did not answer a batch.
    failed: bool,
}

impl Pipeline {
    /// Where to write a reply that needs no engine. It is sent after those of earlier commands.
    pub fn replies(&mut self) -> &mut Replies {
        &mut self.script.known
    }

    /// Adds an operation, unless it is invalid. Call [`Self::seal`] when the grant changes.
    #[inline]
    pub fn apply(&mut self, operation: &Operation<'_>, grant: &Grant) -> Result<(), Problem> {
        if let Work::Operations(commands, _) = &mut self.work
            && commands.as_bytes().len() < SUBMISSION_BYTES_FULL
        {
            commands.push(operation)?;
        } else {
            self.spare.push(operation)?;
            let commands = std::mem::take(&mut self.spare);
            self.begin(Work::Operations(commands, grant.clone()));
        }
        self.script.leave_gap();
        Ok(())
    }

    pub fn balance(&mut self, account: &str, asset: &str, grant: &Grant) {
        if !matches!(self.work, Work::Balances(..)) {
            self.begin(Work::Balances(Questions::default(), grant.clone()));
        }
        if let Work::Balances(Questions { text, spans }, _) = &mut self.work {
            spans.push([account, asset].map(|name| {
                text.push_str(name);
                text.len() - name.len()..text.len()
            }));
        }
        self.script.leave_gap();
    }

    fn begin(&mut self, work: Work) {
        if !matches!(self.work, Work::None) {
            self.seal();
        }
        self.work = work;
    }

    /// Ends the current batch.
    pub fn seal(&mut self) {
        if !matches!(self.work, Work::None) || !self.script.known.as_bytes().is_empty() {
            let batch = (std::mem::take(&mut self.work), std::mem::take(&mut self.script));
            self.unsent.push_back(batch);
        }
    }

    /// Gives the engine everything that was added, in order. It waits while the engine is full.
    pub async fn submit(&mut self, engine: &Engine) {
        self.seal();
        while let Some((work, script)) = self.unsent.pop_front() {
            let awaited = match work {
                Work::None => Awaited::Nothing,
                Work::Operations(commands, grant) => {
                    let since = Instant::now();
                    let pending =
                        engine.enqueue_in(Some(&self.series), grant.name(), commands).await;
                    Awaited::Receipts { pending, grant, since }
                }
                Work::Balances(questions, grant) => {
                    Awaited::Balances(engine.read(move |ledger| questions.ask(ledger, &grant)))
                }
            };
            self.in_flight.push_back((awaited, script));
        }
    }

    /// Writes the replies that are ready, and is itself ready once there are none to wait for.
    pub fn poll_replies(
        &mut self,
        context: &mut Context<'_>,
        metrics: &Metrics,
        out: &mut Replies,
    ) -> Poll<()> {
        while let Some((awaited, script)) = self.in_flight.front_mut() {
            let answered: Result<(), Unavailable> = match awaited {
                Awaited::Nothing => {
                    out.extend(script.known.as_bytes());
                    Ok(())
                }
                Awaited::Receipts { pending, grant, since } => {
                    ready!(Pin::new(pending).poll(context)).map(|answer| {
                        metrics.count_receipts(Protocol::Resp, &answer.receipts, since.elapsed());
                        script.play(answer.receipts, out, |out, receipt| {
                            out.receipt(&grant.redact(receipt));
                        });
                        self.spare = answer.commands;
                        self.spare.clear();
                    })
                }
                Awaited::Balances(pending) => {
                    ready!(Pin::new(pending).poll(context)).map(|balances| {
                        script.play(&balances, out, |out, balance| match balance {
                            Ok(balance) => out.balance(balance),
                            Err(problem) => out.problem(problem),
                        });
                    })
                }
            };
            if let Err(cause) = answered {
                script.play(0.., out, |out, _: usize| out.error("UNAVAILABLE", cause));
                self.failed = true;
            }
            self.in_flight.pop_front();
        }
        Poll::Ready(())
    }

    pub fn is_full(&self) -> bool {
        self.in_flight.len() >= BATCHES_IN_FLIGHT_MAX
    }

    /// Whether a command may have been skipped, so that later ones must not be taken.
    pub fn has_failed(&self) -> bool {
        self.failed
    }

    /// Gives back the memory that a burst of commands took.
    pub fn shrink(&mut self) {
        self.spare = Commands::new();
        self.unsent.shrink_to_fit();
        self.in_flight.shrink_to_fit();
    }
}

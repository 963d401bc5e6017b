//! `tallyhold apply`.

mod input;
mod outcome;
mod relay;

use std::fs::File;
use std::io::{self, BufWriter, IsTerminal, Read, Write};
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::{Context, Result, bail, ensure};
use indicatif::ProgressBar;

use crate::client::ServerArgs;
use crate::{Output, progress};
use outcome::{Outcome, Status};
use relay::Answered;

const RESUME: &str = "Applying the same input again is safe: no id takes effect twice";

const EXAMPLES: &str = r#"Examples:
  tallyhold apply '{"op":"deposit","id":"d-1","account":"ada","asset":"USD","amount":"100"}'
  tallyhold apply payments.jsonl --quiet
  jq -c '.operations[]' export.json | tallyhold apply --json

Exit status: 0 if every operation is applied, now or before; 1 if some are refused or invalid;
2 if it could not finish."#;

/// Send operations to the ledger, in order, and print each result with its line.
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// A file of JSON objects, in a list or one after another; the JSON itself; or - for
    /// standard input.
    #[arg(value_name = "FILE|JSON")]
    input: Option<PathBuf>,
    /// Print only the results that are refused or invalid.
    #[arg(long, short)]
    quiet: bool,
    #[command(flatten)]
    server: ServerArgs,
}

#[derive(Default)]
struct Tally {
    applied: u64,
    duplicates: u64,
    refused: u64,
    invalid: u64,
}

pub fn run(args: Args, output: Output) -> Result<ExitCode> {
    let (name, reader) = open(args.input.as_deref())?;
    let client = args.server.connect()?;
    // Results that go to the terminal are a sign of progress themselves.
    let is_silent = args.quiet || !io::stdout().is_terminal();
    let bytes = args.input.as_deref().and_then(|path| path.metadata().ok()).map(|it| it.len());
    let bar = bytes.filter(|&bytes| is_silent && bytes > 0).map(progress::bar);
    let bar = bar.unwrap_or_else(ProgressBar::hidden);
    let (mut tally, mut out) = (Tally::default(), BufWriter::new(io::stdout().lock()));
    let mut ending = Ok(());
    for step in relay::start(bar.wrap_read(reader), client) {
        let Answered { items, reply } = match step {
            Ok(answered) => answered,
            Err(error) => {
                ending = Err(error);
                break;
            }
        };
        let line = items[0].line;
        let cut_short = || format!("no results from line {line} on. {RESUME}");
        let reply = reply.with_context(cut_short)?;
        let outcomes = Outcome::all(&items, &reply).with_context(cut_short)?;
        bar.suspend(|| {
            for outcome in outcomes {
                tally.count(&outcome);
                if !args.quiet || outcome.status != Status::Applied {
                    outcome.write(&mut out, output)?;
                }
            }
            out.flush()
        })
        .with_context(cut_short)?;
    }
    bar.finish_and_clear();
    let Tally { applied, duplicates, refused, invalid } = tally;
    if !output.json || refused + invalid > 0 {
        eprintln!(
            "{applied} applied, {duplicates} applied before, {refused} refused, {invalid} invalid"
        );
    }
    if let Err(error) = ending {
        ensure!(applied + duplicates + refused + invalid > 0, "{name}: {error}");
        bail!("{name}: {error}. Nothing after the last result was sent. {RESUME}");
    }
    Ok(if refused + invalid == 0 { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}

/// The input, and what to call it in a message.
fn open(input: Option<&Path>) -> Result<(String, Box<dyn Read + Send>)> {
    let Some(path) = input.filter(|&path| path != "-") else {
        let typing = input.is_none() && io::stdin().is_terminal();
        ensure!(!typing, "give a file or an operation, or pipe some in; see `tallyhold apply -h`");
        return Ok(("standard input".into(), Box::new(io::stdin())));
    };
    let text = path.as_os_str().as_encoded_bytes();
    if matches!(text.trim_ascii_start().first(), Some(b'{' | b'[')) && !path.exists() {
        return Ok(("the argument".into(), Box::new(io::Cursor::new(text.to_vec()))));
    }
    let name = path.display().to_string();
    let file = File::open(path).with_context(|| format!("cannot open {name}"))?;
    Ok((name, Box::new(file)))
}

impl Tally {
    fn count(&mut self, outcome: &Outcome<'_>) {
        *match outcome.status {
            Status::Applied if outcome.duplicate => &mut self.duplicates,
            Status::Applied => &mut self.applied,
            Status::Refused => &mut self.refused,
            Status::Invalid => &mut self.invalid,
        } += 1;
    }
}

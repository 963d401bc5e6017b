//! `tallyhold statement`.

use std::io::{self, BufWriter, Write};
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Context, Result};
use reconcile::{Listing, Profile, Source};

use crate::config::read_toml;
use crate::{Output, progress};

const EXAMPLES: &str = "Examples:
  tallyhold statement march.sta
  tallyhold statement camt053.xml --json
  tallyhold statement export.csv --column reference=Ref --column amount=Betrag --asset EUR";

/// Read a bank statement and check it against its own totals. It needs no server.
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// MT940, camt, BAI2, a WeChat or Alipay bill, or a table; - for standard input.
    file: PathBuf,
    /// A TOML file of these same options. Those on the command line win.
    #[arg(long = "profile", value_name = "FILE")]
    saved: Option<PathBuf>,
    #[command(flatten)]
    profile: Profile,
}

pub fn run(args: Args, output: Output) -> Result<ExitCode> {
    let saved = args.saved.as_deref().map(read_toml).transpose()?;
    let (profile, name) = (args.profile.or(saved.unwrap_or_default()), args.file.display());
    let source =
        if args.file == *"-" { Source::spool(io::stdin()) } else { Source::path(&args.file) };
    let source = source.with_context(|| format!("cannot read {name}"))?;
    let listing = progress::during("Reading", || Listing::new(&source, &profile));
    let listing = listing.with_context(|| name.to_string())?;
    let mut out = BufWriter::new(io::stdout().lock());
    if output.json {
        serde_json::to_writer(&mut out, &listing).map_err(io::Error::from)?;
        writeln!(out)?;
    } else {
        listing.write_text(&mut out)?;
    }
    out.flush()?;
    Ok(ExitCode::SUCCESS)
}

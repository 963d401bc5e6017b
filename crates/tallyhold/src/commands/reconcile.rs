//! `tallyhold reconcile`.

use std::fs::File;
use std::io;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::{Context, Result, bail};
use jiff::civil::Date;
use reconcile::Profile;
use reconcile::plan::Stop;
use service::reconciliation::{Reported, RunState};

use crate::client::{Resend, ServerArgs, escape};
use crate::config::read_toml;
use crate::{Output, progress};

const EXAMPLES: &str = "Examples:
  tallyhold reconcile march-02.csv --channel bank-a
  tallyhold reconcile march-02.csv --channel bank-a --apply --report march-02.xlsx
  tallyhold reconcile export.csv --channel bank-b --date 2026-03-02 --column reference=Ref

The exit status is 1 if the run is stopped, and so books nothing.";

/// Compare a bank statement with what a channel has booked. Without --apply it only shows the plan.
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// MT940, camt, BAI2, a WeChat or Alipay bill, or a table; - for standard input.
    file: PathBuf,
    /// The channel that stands for this bank account.
    #[arg(long, value_name = "NAME")]
    channel: String,
    /// The statement's business day, such as 2026-03-02 [default: the one that the file shows]
    #[arg(long, value_name = "DAY")]
    date: Option<Date>,
    /// The first day of a statement that covers several.
    #[arg(long, value_name = "DAY")]
    from: Option<Date>,
    /// Book the plan, open its cases and keep the run.
    #[arg(long)]
    apply: bool,
    /// Go on although the file is dated for another day or lacks much of this one.
    #[arg(long)]
    approve: bool,
    /// Save every line and posting with its outcome, as .csv or .xlsx.
    #[arg(long, value_name = "FILE")]
    report: Option<PathBuf>,
    /// A profile saved on the server, or a TOML file, for the options that are not given here.
    #[arg(long = "profile", value_name = "NAME|FILE")]
    saved: Option<String>,
    #[command(flatten, next_help_heading = "Reading and matching")]
    profile: Profile,
    #[command(flatten)]
    server: ServerArgs,
}

pub fn run(args: Args, output: Output) -> Result<ExitCode> {
    let is_file = |name: &&str| name.ends_with(".toml") || Path::new(name).is_file();
    let in_file = args.saved.as_deref().filter(is_file);
    let saved = in_file.map(|name| read_toml(Path::new(name))).transpose()?;
    let options = serde_json::to_string(&args.profile.or(saved.unwrap_or_default()))?;
    let format = args.report.as_deref().map(table_format).transpose()?;
    let file = open(&args.file).with_context(|| format!("cannot read {}", args.file.display()))?;

    let parameters = [
        ("channel", Some(args.channel)),
        ("file_name", args.file.file_name().map(|name| name.to_string_lossy().into())),
        ("date", args.date.map(|date| date.to_string())),
        ("from", args.from.map(|date| date.to_string())),
        ("apply", Some(args.apply.to_string())),
        ("approve", Some(args.approve.to_string())),
        ("profile", args.saved.clone().filter(|_| in_file.is_none())),
        ("options", Some(options)),
    ];
    let given =
        parameters.iter().filter_map(|(name, it)| Some(format!("{name}={}", escape(it.as_ref()?))));
    let path = format!("/v1/reconciliations?{}", given.collect::<Vec<_>>().join("&"));

    // Applying twice does no harm, but the second report would not show what the first booked.
    let resend = if args.apply { Resend::Never } else { Resend::Safe };
    let client = args.server.connect()?;
    let reported: Reported =
        progress::during("Reconciling", || client.upload(&path, &file, resend))?;
    let code = show(&reported, output)?;
    if let Some((to, format)) = args.report.zip(format) {
        match reported.details.run {
            Some(run) => {
                client.save(&format!("/v1/reconciliations/{run}?format={format}"), None, &to)?
            }
            None => client.save(&format!("{path}&format={format}"), Some(&file), &to)?,
        }
    }
    Ok(code)
}

/// Prints a run's report, and what to do next.
pub(super) fn show(reported: &Reported, output: Output) -> Result<ExitCode> {
    let (report, details) = (&reported.report, &reported.details);
    let next = match (details.state, details.run) {
        (RunState::Planned, _) if report.stops.is_empty() => " Add --apply to book it.".into(),
        (RunState::Stopped, Some(run)) if report.stops.iter().all(Stop::can_be_approved) => {
            format!(" If the file is right: tallyhold runs {run} --approve")
        }
        (RunState::Applied, _) if report.counts.manual > 0 => {
            " `tallyhold cases` lists what needs a person.".into()
        }
        _ => String::new(),
    };
    output.print(reported, || format!("{reported}{next}"))?;
    Ok(ExitCode::from(u8::from(!report.stops.is_empty())))
}

pub(super) fn table_format(path: &Path) -> Result<&'static str> {
    match path.extension().map(|it| it.to_string_lossy().to_lowercase()).as_deref() {
        Some("csv") => Ok("csv"),
        Some("xlsx") => Ok("xlsx"),
        _ => bail!("--report {} must end in .csv or .xlsx", path.display()),
    }
}

/// A pipe is copied first, since the file may have to be sent more than once.
fn open(path: &Path) -> io::Result<File> {
    let spool = |mut stream: Box<dyn io::Read>| {
        let mut copy = tempfile::tempfile()?;
        io::copy(&mut stream, &mut copy).map(|_| copy)
    };
    if path == "-" {
        return spool(Box::new(io::stdin()));
    }
    let file = File::open(path)?;
    if file.metadata()?.is_file() { Ok(file) } else { spool(Box::new(file)) }
}

//! `tallyhold verify`.

use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::Result;
use engine::ledger::Ledger;
use engine::{EngineError, Head, Verified, VerifyError};
use serde_json::json;
use service::attachments;
use service::blobs::Blobs;

use crate::environment::DEFAULT_DATA;
use crate::{Output, progress};

const EXAMPLES: &str = "Examples:
  tallyhold verify --data /var/lib/tallyhold
  tallyhold verify --data /mnt/backups/tallyhold --expect \"$(cat noted-head)\"

No server may have the folder open. To check a running ledger, take a backup and verify that.
The exit status is 0 if all is well, 1 if something is wrong, and 2 if nothing could be checked.";

/// Check every checksum, balance and index in a data folder, changing nothing.
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// The folder that holds the ledger.
    #[arg(long, env = "TALLYHOLD_DATA", value_name = "DIR", default_value = DEFAULT_DATA)]
    data: PathBuf,
    /// A head that was noted earlier, which the ledger must have passed through. May be repeated.
    #[arg(long, value_name = "SEQUENCE:HASH")]
    expect: Vec<Head>,
}

pub fn run(args: Args, output: Output) -> Result<ExitCode> {
    use EngineError::{Locked, NewerFormat, NoLedger, OtherRules};
    let verified = progress::during("Verifying", || {
        engine::verify_with(&args.data, &args.expect, |ledger| check_files(ledger, &args.data))
    });
    let checked = match verified {
        Ok((verified, files)) => match files {
            Ok(files) => Ok((verified, files)),
            Err(error) => Err(error.to_string()),
        },
        Err(VerifyError::Engine(error @ Locked(_))) => {
            anyhow::bail!("{error}; stop the server, or take a backup and verify that")
        }
        Err(VerifyError::Engine(error @ NoLedger(_))) => {
            anyhow::bail!("{error}; name its folder with --data")
        }
        Err(VerifyError::Engine(error @ (NewerFormat { .. } | OtherRules { .. }))) => {
            return Err(error.into());
        }
        Err(error) => Err(error.to_string()),
    };
    let (Verified { ledger_id, head, events_in_log, balances, open_holds }, files) = match checked {
        Ok(checked) => checked,
        Err(fault) => {
            if output.json {
                output.print(&json!({"ok": false, "message": fault}), String::new)?;
            }
            eprintln!("error: {fault}");
            return Ok(ExitCode::FAILURE);
        }
    };
    let report = json!({
        "ok": true, "ledger": ledger_id.to_string(), "sequence": head.sequence,
        "hash": head.hash.to_string(), "events_in_log": events_in_log, "balances": balances,
        "open_holds": open_holds, "files": files,
    });
    output.print(&report, || {
        let events = head.sequence;
        format!(
            "Ledger  {ledger_id}\nHead    {head}\n\
             Sound   {events} events, {balances} balances, {open_holds} open holds, {files} files"
        )
    })?;
    Ok(ExitCode::SUCCESS)
}

/// Checks a cluster's log and the stored files, and says how many of those there are.
fn check_files(ledger: &Ledger, data_dir: &Path) -> Result<usize> {
    if let Some(torn) = cluster::check_log(data_dir)? {
        anyhow::bail!(
            "{} ends in a write that is not whole. A power cut leaves one, which was never \
             acknowledged, and the next start sets it aside; after a clean stop it is damage",
            torn.display()
        );
    }
    let blobs = Blobs::as_found(data_dir);
    let lost = attachments::lost(ledger, &blobs)?;
    if let Some(first) = lost.first() {
        anyhow::bail!(
            "{} is missing, which held the attachment {:?}; restore it from a backup, or upload it \
             again (attachments without their file: {})",
            blobs.path(first.blob.blake3).display(),
            first.name,
            lost.len()
        );
    }
    Ok(blobs.check_all()?)
}

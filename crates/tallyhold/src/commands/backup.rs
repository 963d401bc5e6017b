//! `tallyhold backup`.

use std::io;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::{Context, Result, ensure};
use engine::{Backup, Options};
use indicatif::ProgressBar;
use serde::Deserialize;
use serde_json::json;
use service::blobs::Blobs;

use crate::client::{Client, ServerArgs};
use crate::{Output, progress};

const EXAMPLES: &str = "Examples:
  tallyhold backup /mnt/backups/tallyhold
  tallyhold verify --data /mnt/backups/tallyhold
  tallyhold serve --data /mnt/backups/tallyhold

Run it again on the same folder to bring that up to date. If it is interrupted, the folder still
holds the backup before.";

/// Copy a running ledger into a folder that `serve` opens. It needs an admin's token.
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// A new folder, or an earlier backup of the same ledger.
    #[arg(value_name = "DIR")]
    folder: PathBuf,
    #[command(flatten)]
    server: ServerArgs,
}

pub fn run(Args { folder, server }: Args, output: Output) -> Result<ExitCode> {
    let client = server.connect()?;
    // A wrong address or token is found before any folder is made.
    client.get::<StoredFiles>(BLOBS)?;
    let backup = Backup::open(&folder, Options::default())?;
    let before = backup.sequence();
    let export = client.download(&format!("/v1/export?after={before}"))?;
    let copied = progress::bytes("Copying");
    let received = backup.receive(copied.wrap_read(export))?;
    // Files are stored before any event names them, so those listed now are all that it needs.
    let new_files = copy_blobs(&client, &folder, &copied)?;
    let (ledger, head) = (received.ledger_id(), received.commit()?);
    drop(copied);

    let new_events = head.sequence.0 - before.0;
    let report = json!({
        "ledger": ledger.to_string(), "sequence": head.sequence, "hash": head.hash.to_string(),
        "new_events": new_events, "new_files": new_files,
    });
    output.print(&report, || {
        let folder = folder.display();
        format!(
            "Backup  {folder}\nLedger  {ledger}\nHead    {head}\n\
             New     {new_events} events, {new_files} files"
        )
    })?;
    Ok(ExitCode::SUCCESS)
}

const BLOBS: &str = "/v1/export/blobs";

#[derive(Deserialize)]
struct StoredFiles {
    blobs: Vec<String>,
}

/// Fetches the files that the copy lacks, and says how many they were.
fn copy_blobs(client: &Client, folder: &Path, copied: &ProgressBar) -> Result<u64> {
    let (blobs, mut count) = (Blobs::open(folder, 0)?, 0);
    for name in client.get::<StoredFiles>(BLOBS)?.blobs {
        let hash =
            name.parse().context("the server listed a file by something other than a hash")?;
        if blobs.find(hash)?.is_none() {
            let mut writer = blobs.writer()?;
            let failed = || format!("cannot copy the stored file {hash}");
            let content = client.download(&format!("{BLOBS}/{hash}")).with_context(failed)?;
            io::copy(&mut copied.wrap_read(content), &mut writer).with_context(failed)?;
            ensure!(
                writer.hash() == hash,
                "the stored file {hash} did not arrive as it was stored"
            );
            writer.finish()?;
            count += 1;
        }
    }
    Ok(count)
}

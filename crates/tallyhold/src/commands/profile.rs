//! `tallyhold profile`.

use std::collections::BTreeMap;
use std::process::ExitCode;

use anyhow::Result;
use reconcile::Profile;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use ureq::http::Method;

use crate::Output;
use crate::client::{Resend, ServerArgs, escape};
use crate::output::{Align, printable, table};

const EXAMPLES: &str = "Examples:
  tallyhold profile save bank-a --timezone Asia/Shanghai --cutoff 23:00 --fee-account fees
  tallyhold profile list
  tallyhold profile remove bank-a

A profile with a channel's name applies to all of that channel's runs.";

/// Save, list and remove the options for a bank's statements.
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    #[command(subcommand)]
    action: Action,
    #[command(flatten)]
    server: ServerArgs,
}

#[derive(clap::Subcommand)]
enum Action {
    /// Save these options, in place of any profile of that name.
    #[command(after_help = EXAMPLES)]
    Save {
        /// A channel's name, or one to give as --profile.
        name: String,
        #[command(flatten)]
        profile: Box<Profile>,
    },
    /// List the profiles with their options.
    #[command(after_help = EXAMPLES)]
    List,
    /// Remove a profile.
    #[command(after_help = EXAMPLES)]
    Remove {
        /// As `tallyhold profile list` shows it.
        name: String,
    },
}

#[derive(Serialize, Deserialize)]
struct Profiles {
    profiles: BTreeMap<String, Value>,
}

pub fn run(args: Args, output: Output) -> Result<ExitCode> {
    let client = args.server.connect()?;
    let (name, method, body, resend, done) = match args.action {
        Action::Save { name, profile } => {
            (name, Method::PUT, serde_json::to_vec(&profile)?, Resend::Safe, "saved")
        }
        Action::Remove { name } => (name, Method::DELETE, Vec::new(), Resend::Never, "removed"),
        Action::List => {
            let all: Profiles = client.get("/v1/profiles")?;
            let rows = all.profiles.iter().map(|(name, it)| [name.clone(), it.to_string()]);
            output.print(&all, || match all.profiles.len() {
                0 => "no profiles; `tallyhold profile save` makes one".into(),
                _ => table([("name", Align::Left), ("options", Align::Left)], rows),
            })?;
            return Ok(ExitCode::SUCCESS);
        }
    };
    let profile: Value =
        client.call(method, &format!("/v1/profiles/{}", escape(&name)), &body, resend)?;
    output.print(&profile, || format!("{} is {done}", printable(&name)))?;
    Ok(ExitCode::SUCCESS)
}

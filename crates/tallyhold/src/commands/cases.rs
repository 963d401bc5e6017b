//! `tallyhold cases`.

use std::fmt::Write;
use std::process::ExitCode;

use anyhow::{Context, Result, ensure};
use serde_json::{Value, json};

use crate::Output;
use crate::client::{Client, ClientError, Resend, ServerArgs, escape};
use crate::output::{Align, cell, printable, table};

const EXAMPLES: &str = r#"Examples:
  tallyhold cases
  tallyhold cases list --state resolved --limit 20
  tallyhold cases show 3f9c0a7e51d2b8c4a6e1f0d7
  tallyhold cases act 3f9c0a7e51d2b8c4a6e1f0d7 retry --note "the person has been added"

Exit status of act: 0 if the case is resolved; 1 if the action failed or is still under way;
2 if it was not taken."#;

/// List what needs a person, and act on it.
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    #[command(subcommand)]
    action: Option<Action>,
    #[command(flatten)]
    list: List,
    #[command(flatten)]
    server: ServerArgs,
}

#[derive(clap::Subcommand)]
enum Action {
    /// List cases, oldest first.
    #[command(after_help = EXAMPLES)]
    List(List),
    /// Show a case, its actions and who did what.
    #[command(after_help = EXAMPLES)]
    Show {
        /// As `tallyhold cases` lists it.
        id: String,
    },
    /// Take one of the actions that a case offers.
    #[command(after_help = EXAMPLES)]
    Act {
        /// As `tallyhold cases` lists it.
        id: String,
        /// One of those that `tallyhold cases show` lists.
        action: String,
        /// Why, for whoever reads the history.
        #[arg(long)]
        note: Option<String>,
        /// What the action asks for, if its description asks for anything.
        #[arg(long, value_name = "JSON")]
        input: Option<String>,
    },
}

const LIST_STATE: &str = "open";
const LIST_LIMIT: u32 = 100;

#[derive(clap::Args)]
struct List {
    /// Which cases to list.
    #[arg(long, default_value = LIST_STATE, value_parser = ["open", "resolved", "all"])]
    state: String,
    /// Only those of this kind.
    #[arg(long)]
    kind: Option<String>,
    /// The most to list.
    #[arg(long, default_value_t = LIST_LIMIT, value_parser = clap::value_parser!(u32).range(1..))]
    limit: u32,
}

pub fn run(args: Args, output: Output) -> Result<ExitCode> {
    // Clap's own check for this would also refuse --url and --json before the subcommand.
    let List { state, kind, limit } = &args.list;
    let is_plain = state == LIST_STATE && kind.is_none() && *limit == LIST_LIMIT;
    ensure!(is_plain || args.action.is_none(), "--state, --kind and --limit go after `list`");
    let client = args.server.connect()?;
    let path = |id: &str| format!("/v1/cases/{}", escape(id));
    match args.action.unwrap_or(Action::List(args.list)) {
        Action::List(which) => list(&client, &which, output)?,
        Action::Show { id } => {
            let case = client.get(&path(&id))?;
            output.print(&case, || describe(&case))?;
        }
        Action::Act { id, action, note, input } => {
            let input = input.map(serde_json::value::RawValue::from_string);
            let input = input.transpose().context("--input is not JSON")?;
            let decision = Decision { action, note, input };
            let case = match client.post(&path(&id), &decision, Resend::Never) {
                Err(ClientError::Refused { code, .. }) if code == "action_failed" => {
                    client.get(&path(&id))?
                }
                acted => acted?,
            };
            output.print(&case, || describe(&case))?;
            if case["state"] != "resolved" {
                return Ok(ExitCode::FAILURE);
            }
        }
    }
    Ok(ExitCode::SUCCESS)
}

#[derive(serde::Serialize)]
struct Decision {
    action: String,
    note: Option<String>,
    /// Kept as text, so that an amount in it never passes through a float.
    input: Option<Box<serde_json::value::RawValue>>,
}

fn list(client: &Client, which: &List, output: Output) -> Result<()> {
    let mut filter = String::new();
    if which.state != "all" {
        write!(filter, "&state={}", which.state)?;
    }
    if let Some(kind) = &which.kind {
        write!(filter, "&kind={}", escape(kind))?;
    }
    let (mut cases, mut cursor, wanted) = (Vec::new(), "0".to_owned(), which.limit as usize);
    let count = loop {
        let limit = (wanted - cases.len()).min(service::cases::PAGE_MAX);
        let page: Value =
            client.get(&format!("/v1/cases?limit={limit}&cursor={cursor}{filter}"))?;
        cases.extend(each(&page["cases"]).cloned());
        match page["next"].as_str() {
            Some(next) if cases.len() < wanted => cursor = escape(next).to_string(),
            _ => break page["count"].clone(),
        }
    };
    Ok(output.print(&json!({"cases": cases, "count": count}), || {
        if cases.is_empty() {
            return "no cases".to_owned();
        }
        let columns = ["id", "state", "kind", "opened_at", "summary"];
        let rows = cases.iter().map(|case| columns.map(|field| cell(case, field)));
        let rows = table(columns.map(|name| (name, Align::Left)), rows);
        format!("{rows}\n{} of {count}. `tallyhold cases show ID` shows one.", cases.len())
    })?)
}

fn describe(case: &Value) -> String {
    let mut rows = Vec::new();
    let mut row = |label: &str, text: String| rows.push(format!("{label:9} {}", printable(&text)));
    for field in ["id", "state", "kind", "opened_at", "summary"] {
        row(field, cell(case, field));
    }
    row("accounts", each(&case["accounts"]).map(text).collect::<Vec<_>>().join(", "));
    for fact in facts("", &case["detail"]) {
        row("detail", fact);
    }
    for offer in each(&case["actions"]) {
        row("action", format!("{}: {}", text(&offer["name"]), text(&offer["description"])));
    }
    for step in each(&case["history"]) {
        let [at, action, by, progress] =
            ["at", "action", "by", "progress"].map(|it| cell(step, it));
        let remarks = ["result", "note"].into_iter().filter(|field| !step[field].is_null());
        let remarks: String = remarks.map(|it| format!("; {it}: {}", text(&step[it]))).collect();
        row("history", format!("{at} {action} by {by}, {progress}{remarks}"));
    }
    rows.join("\n")
}

/// A line for each plain value within `value`, such as `theirs.amount: 198.50`.
fn facts(path: &str, value: &Value) -> Vec<String> {
    let within = |step: &dyn std::fmt::Display, inner| {
        facts(format!("{path}.{step}").trim_start_matches('.'), inner)
    };
    match value {
        Value::Null => Vec::new(),
        Value::Object(fields) => fields.iter().flat_map(|(key, it)| within(key, it)).collect(),
        Value::Array(items) => (1..).zip(items).flat_map(|(at, it)| within(&at, it)).collect(),
        Value::String(text) => vec![format!("{path}: {text}")],
        other => vec![format!("{path}: {other}")],
    }
}

fn each(list: &Value) -> impl Iterator<Item = &Value> {
    list.as_array().into_iter().flatten()
}

fn text(value: &Value) -> String {
    value.as_str().unwrap_or_default().to_owned()
}

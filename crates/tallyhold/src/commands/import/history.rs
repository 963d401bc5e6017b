//! Importing rows of history, as a stream.

use std::process::ExitCode;
use std::sync::Mutex;

use anyhow::{Result, anyhow};
use indicatif::HumanCount;
use tables::{Item, RowError, Table, TableError};

use super::Args;
use super::files::{Folder, Wanted};
use super::lanes::{Lanes, lock};
use super::rows::{ATTACHMENT, ROLES, Reader};
use crate::Output;
use crate::client::{Client, escape};
use crate::intake::{Report, Target};
use crate::progress;

/// Rows with files take far longer, so fewer go in a request and the progress bar keeps moving.
const FILES_ENOUGH: usize = 100;

pub fn import(
    args: &Args,
    client: &Client,
    mut target: Target,
    output: Output,
) -> Result<ExitCode> {
    let mut table = target.open(&args.file, ROLES, &args.table).map_err(|error| {
        match error.downcast_ref() {
            Some(TableError::Columns(_)) => anyhow!("{error:#}. For customers, give --customers"),
            _ => error,
        }
    })?;
    let mut reader = Reader::new(args, &table, &target)?;
    let (folder, report) = (Folder::new(args)?, Mutex::new(Report::with_limit(args.max_bad)));
    let ending = std::thread::scope(|scope| {
        let mut lanes = Lanes::start(scope, &args.server, &folder, &report)?;
        let read = read(&mut table, &mut reader, &mut target, client, &mut lanes, &report);
        lanes.finish().and(read)
    });
    std::mem::take(&mut *lock(&report)).finish(ending, "rows", output)
}

fn read(
    table: &mut Table,
    reader: &mut Reader<'_>,
    target: &mut Target,
    client: &Client,
    lanes: &mut Lanes<'_>,
    report: &Mutex<Report>,
) -> Result<()> {
    let (bar, mut rows) = (progress::bar(table.progress().total_bytes), 0);
    table.preamble().iter().for_each(|line| lock(report).note(None, line));
    while let Some(item) = table.next_item()? {
        let queued = match item {
            Item::Row(row) => reader.record(&row, target).and_then(|(account, record)| {
                let (line, lane) = (row.line(), lanes.of(account));
                let pushed = lane.filling.rows.push(line, &record);
                pushed.map_err(|problem| RowError::new(line, problem.message))?;
                if !row.raw(ATTACHMENT).is_empty() {
                    let subject =
                        format!("account={}&record={}", escape(account), escape(record.id));
                    let paths = row.raw(ATTACHMENT).to_owned();
                    lane.filling.files.push(Wanted { line, subject, paths });
                }
                Ok(lane)
            }),
            Item::Bad(error) => Err(error),
            Item::Note(line) => {
                lock(report).note(None, &line);
                continue;
            }
        };
        rows += 1;
        match queued {
            Ok(lane) if lane.filling.rows.is_full() || lane.filling.files.len() >= FILES_ENOUGH => {
                target.define_assets(client)?;
                if !lane.send() {
                    return Ok(());
                }
                bar.set_message(format!("{} rows", HumanCount(rows)));
                bar.set_position(table.progress().read_bytes);
            }
            Ok(_) => {}
            Err(error) => lock(report).reject_row(None, error)?,
        }
    }
    target.define_assets(client)?;
    lanes.send_rest();
    Ok(())
}

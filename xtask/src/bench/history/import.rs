//! `tallyhold import` of the same rows, from each sort of file.

use std::fs::File;
use std::io::{BufWriter, Write};
use std::path::Path;
use std::process::Command;
use std::time::Instant;

use anyhow::{Result, ensure};
use jiff::Timestamp;
use jiff::tz::TimeZone;
use model::{Amount, Money, Time};
use serde_json::{Value, json};
use tables::{Cell, OutputFormat, TableWriter};

use super::measure::{Database, ask_each};
use super::ours;
use super::set::{Row, Set, account_number};
use crate::bench::table::{Goal, Line, Unit};

const HEADERS: [&str; 7] = ["id", "account", "at", "amount", "kind", "counterparty", "memo"];

type Writer = fn(Set, &mut BufWriter<File>) -> Result<()>;
const FORMATS: [(&str, Writer); 3] =
    [("csv", write_csv), ("jsonl", write_json_lines), ("xlsx", write_workbook)];

/// Imports each file into a fresh server, from the command's start to its exit, and then again.
pub fn lines(binary: &Path, scratch: &Path, set: Set) -> Result<Vec<Line>> {
    let (folder, mut lines) = (tempfile::tempdir_in(scratch)?, Vec::new());
    for (extension, write) in FORMATS {
        let path = folder.path().join("rows").with_extension(extension);
        let mut file = BufWriter::new(File::create(&path)?);
        write(set, &mut file)?;
        file.into_inner()?.sync_all()?;
        let server = ours::start(binary, scratch)?;
        for (work, counted) in [("import", "new"), ("import again", "unchanged")] {
            let mut import = Command::new(binary);
            import.arg("import").arg(&path).arg("--json");
            import.env("TALLYHOLD_URL", &server.target.url);
            import.env("TALLYHOLD_TOKEN", &server.target.token);
            let began = Instant::now();
            let output = import.output()?;
            let rate = set.rows as f64 / began.elapsed().as_secs_f64();
            ensure!(output.status.success(), "import: {}", String::from_utf8_lossy(&output.stderr));
            let report: Value = serde_json::from_slice(&output.stdout)?;
            ensure!(report[counted] == set.rows, "not every row is {counted}: {report}");
            let work = format!("{work}, {extension}");
            lines.push(Line::new(work, Unit::PerSecond, Goal::None, Some(rate)));
        }
        ask_each(&mut server.connect()?, &set.questions().concat())?;
    }
    Ok(lines)
}

fn amount(row: &Row) -> Money {
    Amount(row.cents.into()).at_scale(2)
}

/// In the order of [`HEADERS`]. None needs quotes in CSV.
fn texts(row: &Row) -> Result<[String; 7]> {
    Ok([
        row.number.to_string(),
        account_number(row.account).to_string(),
        Timestamp::from_millisecond(row.at_ms)?.to_string(),
        amount(row).to_string(),
        row.kind.into(),
        format!("shop-{}", row.counterparty),
        row.memo.into(),
    ])
}

fn write_csv(set: Set, file: &mut BufWriter<File>) -> Result<()> {
    writeln!(file, "{}", HEADERS.join(","))?;
    (0..set.rows)
        .try_for_each(|number| Ok(writeln!(file, "{}", texts(&set.row(number))?.join(","))?))
}

fn write_json_lines(set: Set, file: &mut BufWriter<File>) -> Result<()> {
    (0..set.rows).try_for_each(|number| {
        let fields = HEADERS.into_iter().zip(texts(&set.row(number))?.map(|text| json!(text)));
        Ok(writeln!(file, "{}", Value::from_iter(fields))?)
    })
}

fn write_workbook(set: Set, file: &mut BufWriter<File>) -> Result<()> {
    let mut table = TableWriter::new(file, OutputFormat::Xlsx, &HEADERS, TimeZone::UTC)?;
    for row in (0..set.rows).map(|number| set.row(number)) {
        let texts = texts(&row)?;
        let mut cells = texts.each_ref().map(|text| Cell::Text(text));
        (cells[2], cells[3]) = (Cell::Time(Time(row.at_ms * 1000)), Cell::Money(amount(&row)));
        table.write_row(&cells)?;
    }
    table.finish()?;
    Ok(())
}

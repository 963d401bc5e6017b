//! The reader and the writer, through their public interface.

mod formats;
mod layouts;
mod properties;
mod samples;
mod values;
mod workbooks;

use clap::Parser;
use tallyhold_tables::{Item, Role, Row, RowError, Source, Table, TableError, TableOptions};

const ROLES: &[Role] = &[
    Role::text("id", &["reference", "交易号"]),
    Role::amount("amount", &["金额", "Montant réglé"]).required(),
    Role::time("date", &["日期"]),
    Role::text("memo", &[]),
];

fn options(arguments: &str) -> TableOptions {
    #[derive(Parser)]
    struct Command {
        #[command(flatten)]
        table: TableOptions,
    }
    Command::parse_from(["test"].into_iter().chain(arguments.split_whitespace())).table
}

fn open(file: impl AsRef<[u8]>, arguments: &str) -> Result<Table, TableError> {
    Table::open(&Source::bytes(file.as_ref().to_vec()), ROLES, &options(arguments))
}

fn show(row: Row<'_>) -> Result<String, RowError> {
    let cells = [
        row.text(0)?.map(str::to_owned),
        row.amount(1)?.map(|amount| amount.to_string()),
        row.time(2)?.map(|time| time.to_string().replace("T00:00:00Z", "")),
        row.text(3)?.map(str::to_owned),
    ];
    let meta = row.meta().map(|(key, text)| format!("{key}={text}"));
    let cells: Vec<_> = cells.into_iter().flatten().chain(meta).collect();
    Ok(format!("{}: {}", row.line(), cells.join(" ")))
}

/// Everything that the reader says of a file, a line for each item.
fn read(file: impl AsRef<[u8]>, arguments: &str) -> Vec<String> {
    let mut said = Vec::new();
    let mut all = || {
        let mut table = open(&file, arguments)?;
        said.extend(
            table.preamble().iter().map(|l| format!("{} above {}", l.number, l.cells.join("|"))),
        );
        while let Some(item) = table.next_item()? {
            said.push(match item {
                Item::Row(row) => show(row).unwrap_or_else(|error| error.to_string()),
                Item::Bad(error) => error.to_string(),
                Item::Note(line) => format!("{} note {}", line.number, line.cells.join("|")),
            });
        }
        Ok::<(), TableError>(())
    };
    let failure = all().err();
    said.extend(failure.map(|error| format!("refused: {error}")));
    said
}

/// In `expected`, `…` stands for any text.
#[track_caller]
fn check(file: impl AsRef<[u8]>, arguments: &str, expected: &[&str]) {
    let said = read(file, arguments);
    let fits = |(said, expected): (&String, &&str)| {
        let mut parts = expected.split('…');
        let rest = said.strip_prefix(parts.next().unwrap());
        let rest = parts.fold(rest, |rest, part| Some(rest?.split_once(part)?.1));
        rest.is_some_and(|rest| rest.is_empty() || expected.ends_with('…'))
    };
    assert!(
        said.len() == expected.len() && said.iter().zip(expected).all(fits),
        "read {said:#?}\nexpected {expected:#?}"
    );
}

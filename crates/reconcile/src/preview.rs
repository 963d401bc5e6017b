//! The top of a file, for a person who is working out which options it needs.
//!
//! Such a file usually cannot be read yet, so nothing here fails: a preview has the cells as far as
//! they can be cut, the entries as far as they can be read, and the problem that ended them.

use std::collections::BTreeMap;

use serde::{Serialize, Serializer};
use tables::{Source, Table, TableOptions};

use crate::Profile;
use crate::listing::Printed;
use crate::read::{Entry, ROLES, ReadError, Reader, for_each_file, read};

const ROWS_MAX: usize = 12;
const CELL_BYTES_MAX: usize = 200;

#[derive(Debug, Serialize)]
pub struct Preview {
    #[serde(serialize_with = "printed")]
    pub entries: Vec<Entry>,
    pub problem: Option<String>,
    /// `None` for a format that is read without options, such as MT940.
    pub table: Option<Grid>,
    /// What a column can stand for.
    pub roles: Vec<&'static str>,
}

#[derive(Debug, Serialize)]
pub struct Grid {
    /// Empty if the file has none, or none that is known.
    pub headers: Vec<String>,
    pub rows: Vec<Vec<String>>,
    /// The column of each role that has one, counted from 0.
    pub columns: BTreeMap<&'static str, usize>,
}

impl Preview {
    pub fn new(source: &Source, profile: &Profile) -> Self {
        let mut entries = Vec::new();
        let summary = read(source, profile, |entry| {
            if entries.len() == ROWS_MAX {
                return Err(enough());
            }
            entries.push(Entry { parts: Vec::new(), ..entry.clone() });
            Ok(())
        });
        let problem = summary.err().filter(|_| entries.len() < ROWS_MAX).map(|it| it.to_string());
        let mut table = None;
        // Whatever fails here has been reported above.
        _ = for_each_file(source, &mut |file| {
            if Reader::of(file, &profile.table)? == Reader::Table {
                table = Grid::of_any(file, &profile.table);
            }
            Err(enough())
        });
        Self { entries, problem, table, roles: ROLES.iter().map(|role| role.name).collect() }
    }
}

fn enough() -> ReadError {
    ReadError::Stopped("the preview is full".into())
}

impl Grid {
    /// Options that name columns which the file lacks must not hide those that it has. With no
    /// header that is known, the cells are those of a table that has none.
    fn of_any(file: &Source, options: &TableOptions) -> Option<Self> {
        let with = |columns| Self::new(file, &TableOptions { columns, ..options.clone() });
        let unnamed = || Some(Self { columns: BTreeMap::new(), ..with(vec!["text=1".into()])? });
        Self::new(file, options).or_else(|| with(Vec::new())).or_else(unnamed)
    }

    fn new(file: &Source, options: &TableOptions) -> Option<Self> {
        let mut table = Table::open(file, ROLES, options).ok()?;
        let clipped = |cells: &[String]| {
            cells.iter().map(|it| it[..it.floor_char_boundary(CELL_BYTES_MAX)].into()).collect()
        };
        let mut rows = Vec::new();
        while rows.len() < ROWS_MAX && matches!(table.next_item(), Ok(Some(_))) {
            rows.push(clipped(&table.last_line().cells));
        }
        let roles = ROLES.iter().enumerate();
        let columns = roles.filter_map(|(role, it)| Some((it.name, table.column_of(role)?)));
        Some(Self { headers: clipped(table.headers()), rows, columns: columns.collect() })
    }
}

fn printed<S: Serializer>(entries: &[Entry], out: S) -> Result<S::Ok, S::Error> {
    out.collect_seq(entries.iter().map(Printed::from))
}

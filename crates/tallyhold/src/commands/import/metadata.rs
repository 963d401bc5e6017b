//! The columns that become metadata.

use std::borrow::Cow;
use std::collections::BTreeMap;

use tables::{Row, Table};

/// The columns that play no role, each with its header.
pub struct OtherColumns(Vec<(usize, String)>);

impl OtherColumns {
    pub fn of(table: &Table, drop_them: bool) -> Self {
        let others = table.unmapped().filter(|_| !drop_them);
        Self(others.map(|(column, header)| (column, header.into())).collect())
    }

    /// The filled cells of these and of the `meta.KEY` columns, by key.
    #[inline]
    pub fn read<'a>(&'a self, row: &Row<'a>) -> BTreeMap<Cow<'a, str>, &'a str> {
        let mut cells = BTreeMap::new();
        let others = self.0.iter().map(|(column, header)| (&**header, row.cell(*column)));
        for (key, text) in row.meta().chain(others).filter(|(_, text)| !text.is_empty()) {
            let mut key = Cow::Borrowed(key);
            // Two columns may have one header, and neither must be lost.
            while cells.contains_key(&key) {
                key += "_";
            }
            cells.insert(key, text);
        }
        cells
    }
}

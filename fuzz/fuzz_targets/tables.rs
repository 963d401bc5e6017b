//! Any file is read as a table or refused, without a panic.

#![no_main]

use tables::{Item, Role, Source, Table, TableOptions};

const ROLES: &[Role] =
    &[Role::text("account", &[]), Role::amount("amount", &[]).required(), Role::time("date", &[])];

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let source = Source::bytes(bytes.to_vec());
    let Ok(mut table) = Table::open(&source, ROLES, &TableOptions::default()) else { return };
    while let Ok(Some(item)) = table.next_item() {
        if let Item::Row(row) = item {
            let _ = (row.text(0), row.amount(1), row.time(2), row.meta().count());
        }
    }
});

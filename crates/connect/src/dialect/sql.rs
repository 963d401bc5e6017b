//! The text of the statements on a sink's own tables, where databases agree on it.
//!
//! Only the names of [`Table`]s go into the text, and none of them is a reserved word.

use std::fmt::Display;

use crate::{Column, Kind, Table};

/// Writes the placeholder with this number, counted from 1.
pub type Placeholder = fn(usize) -> String;

pub fn names(columns: &[Column]) -> String {
    list(columns.iter().map(|column| column.name.into()))
}

pub fn list(items: impl Iterator<Item = String>) -> String {
    items.collect::<Vec<_>>().join(", ")
}

/// What goes between the brackets of `create table`.
pub fn definition<T: Display>(table: &Table, type_name: fn(Kind) -> T) -> String {
    let columns = table.columns.iter().enumerate().map(|(index, column)| {
        let required = if table.identity().any(|it| it == index) { " not null" } else { "" };
        format!("{} {}{required}", column.name, type_name(column.kind))
    });
    format!("{}, primary key ({})", list(columns), names(table.key()))
}

/// The name and the columns of each index.
pub fn indexes(table: &Table) -> impl Iterator<Item = (String, String)> {
    let index = |columns: &&[&str]| (format!("{}_{}", table.name, columns[0]), columns.join(", "));
    table.indexes.iter().map(index)
}

/// The table and its indexes, as a script for a database that knows `if not exists`.
pub fn create<T: Display>(table: &Table, type_name: fn(Kind) -> T) -> String {
    let name = table.name;
    let script = format!("create table if not exists {name} ({});", definition(table, type_name));
    indexes(table).fold(script, |script, (index, columns)| {
        script + &format!("create index if not exists {index} on {name} ({columns});")
    })
}

/// Takes one row.
pub fn insert(table: &Table, placeholder: Placeholder) -> String {
    let values = list((1..=table.columns.len()).map(placeholder));
    format!("insert into {} ({}) values ({values})", table.name, names(table.columns))
}

/// What makes an insert an upsert, in PostgreSQL and SQLite.
pub fn on_conflict(table: &Table) -> String {
    let rest = table.columns[table.key_length..].iter();
    let set = list(rest.map(|Column { name, .. }| format!("{name} = excluded.{name}")));
    let (key, name) = (names(table.key()), table.name);
    format!(" on conflict ({key}) do update set {set} where {name}.sequence <= excluded.sequence")
}

/// Takes the values after the key, then the key, then the old stamp: see [`swap_order`].
pub fn swap(table: &Table, placeholder: Placeholder) -> String {
    let rest = table.columns.len() - table.key_length;
    let names = swap_order(table).map(|index| table.columns[index].name).chain(["stamp"]);
    let pairs = equalities(names, placeholder);
    let (set, condition) = (pairs[..rest].join(", "), pairs[rest..].join(" and "));
    format!("update {} set {set} where {condition}", table.name)
}

pub fn swap_order(table: &Table) -> impl Iterator<Item = usize> + use<> {
    (table.key_length..table.columns.len()).chain(0..table.key_length)
}

/// Takes the values at [`Table::identity`].
pub fn delete(table: &Table, placeholder: Placeholder) -> String {
    let names = table.identity().map(|index| table.columns[index].name);
    format!("delete from {} where {}", table.name, equalities(names, placeholder).join(" and "))
}

/// Takes the first and the last sequence.
pub fn select(table: &Table, placeholder: Placeholder) -> String {
    let (columns, first, last) = (names(table.columns), placeholder(1), placeholder(2));
    format!("select {columns} from {} where sequence between {first} and {last}", table.name)
}

fn equalities<'a>(names: impl Iterator<Item = &'a str>, placeholder: Placeholder) -> Vec<String> {
    names.zip(1..).map(|(name, number)| format!("{name} = {}", placeholder(number))).collect()
}

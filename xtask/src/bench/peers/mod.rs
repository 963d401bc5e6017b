//! The designs that people build instead. Each is on disk before it replies, refuses a repeated
//! id, and is otherwise set up to be as fast as it can. A peer that is not installed gives `None`.

pub mod lua;
pub mod postgres;
pub mod tigerbeetle;

use std::str::FromStr;

use anyhow::{Context, Result};

/// The number that follows `label` at the start of a line of a program's output.
fn figure_after<T: FromStr>(label: &str, printed: &str) -> Result<T> {
    let figure = |line: &str| line.strip_prefix(label)?.split(' ').next()?.parse().ok();
    printed.lines().find_map(figure).with_context(|| format!("no {label:?} in:\n{printed}"))
}

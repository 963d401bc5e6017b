//! Amounts and the wire form, by example and by seeded property.

mod amounts;
mod bad_input;
mod operations;
mod parts;
mod strategies;

use proptest::test_runner::{Config, RngSeed};
use tallyhold_model::wire::{Arena, read_json};
use tallyhold_model::{Commands, Operation, Problem};

/// The same cases on every run. `PROPTEST_CASES` asks for more of them.
fn seeded() -> Config {
    Config { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() }
}

/// What a server makes of a request: for each operation, `inspect`'s answer or why it is invalid.
fn read_each<T>(
    json: &str,
    mut inspect: impl FnMut(&Operation<'_>) -> T,
) -> Result<Vec<Result<T, Problem>>, Problem> {
    let (arena, mut results) = (Arena::new(), Vec::new());
    read_json(json, 4, |fields| {
        results.push(fields.operation(&arena).and_then(|operation| {
            Commands::new().push(&operation)?;
            Ok(inspect(&operation))
        }));
    })?;
    Ok(results)
}

fn read<T>(json: &str, inspect: impl FnMut(&Operation<'_>) -> T) -> Result<T, Problem> {
    read_each(json, inspect)?.remove(0)
}

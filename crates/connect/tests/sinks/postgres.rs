//! PostgreSQL: the shared suite, and what is its own.

use crate::Place;

fn place() -> Place {
    Place::on_server("TALLYHOLD_TEST_POSTGRES")
}

suite!(place(), #[ignore = "needs PostgreSQL: cargo xtask test-sinks"], mirror, rules, server);

//! One suite that every database runs.
//!
//! SQLite needs nothing. Each real server is named by a variable such as `TALLYHOLD_TEST_POSTGRES`,
//! and its tests are ignored unless asked for: `cargo xtask test-sinks` starts the servers and asks.
//! The tests reach a database only through [`tallyhold_connect::Target`], so a new dialect joins by
//! giving a [`Place`] to [`suite!`].

mod audit;
mod book;
mod config;
mod faults;
mod mirror;
mod place;
mod rules;
mod servers;
mod trouble;

use place::Place;

/// Makes a test of each function in the groups `mirror`, `rules` (needs SQL) and `server`.
macro_rules! suite {
    ($place:expr, #[$attribute:meta], $($group:ident),+) => {
        $(suite!(@$group $place, #[$attribute]);)+
    };
    (@mirror $place:expr, #[$attribute:meta]) => {
        suite!(@each $place, #[$attribute], mirror:
            a_mirror_holds_every_kind_of_row,
            names_are_compared_byte_for_byte,
            the_largest_and_smallest_amounts_are_exact,
            metadata_is_kept_as_it_was_written,
            a_rejected_row_parks_its_account_alone,
            a_restored_database_is_caught_up,
            a_restored_ledger_is_refused,
            another_ledger_or_sink_is_refused,
            documents_and_refusals_cost_no_transaction
        );
        suite!(@each $place, #[$attribute], audit:
            every_difference_in_a_mirror_is_listed_and_repaired,
            an_audit_finds_nothing_while_writes_go_on
        );
        suite!(@each $place, #[$attribute], faults:
            a_mirror_survives_a_fault_at_any_call,
            a_mirror_survives_being_killed,
            two_servers_fill_one_mirror
        );
    };
    (@rules $place:expr, #[$attribute:meta]) => {
        suite!(@each $place, #[$attribute], rules:
            values_are_bound_and_never_spliced,
            odd_metadata_is_bound_without_loss,
            a_payment_to_nobody_commits_nothing_and_holds_up_nobody_else,
            a_skipped_operation_frees_those_behind_it,
            a_rejection_that_passes_needs_no_person,
            too_many_parked_operations_pause_the_sink,
            a_change_that_no_rule_covers_needs_a_person,
            every_operation_binds_its_fields,
            a_rule_that_the_database_cannot_read_stops_the_sink,
            loaded_and_earlier_operations_are_not_written
        );
        suite!(@each $place, #[$attribute], audit:
            queries_show_where_the_users_tables_have_drifted
        );
        suite!(@each $place, #[$attribute], faults:
            rules_run_once_after_a_fault_at_any_call,
            rules_run_once_after_being_killed,
            rules_run_once_from_two_servers,
            a_long_outage_uses_up_no_tries
        );
    };
    (@server $place:expr, #[$attribute:meta]) => {
        suite!(@each $place, #[$attribute], servers:
            the_reply_to_a_commit_is_lost,
            the_database_is_killed_in_the_middle_of_a_batch,
            a_wrong_password_is_reported_and_never_shown
        );
    };
    (@each $place:expr, #[$attribute:meta], $module:ident: $($test:ident),+) => {
        $(#[test] #[$attribute] fn $test() { crate::$module::$test($place) })+
    };
}

mod sqlite {
    suite!(crate::Place::sqlite(), #[cfg(feature = "sqlite")], mirror, rules);
}

#[cfg(feature = "mongodb")]
mod mongodb;
#[cfg(feature = "mongodb")]
mod mongos;
#[cfg(feature = "mysql")]
mod mysql;
mod oracle;
#[cfg(feature = "postgres")]
mod postgres;

//! Tests of reading and planning. Every sample here was written for these tests.

mod archives;
mod bank_formats;
mod bills;
mod books;
mod days;
mod generated;
mod public;
mod stories;
mod tables;

use tallyhold_reconcile::read::{Entry, ReadError, Summary, read};
use tallyhold_reconcile::{Profile, Source};

/// A profile from options as they are typed, parted by spaces.
fn profile(options: &str) -> Profile {
    #[derive(clap::Parser)]
    struct Command {
        #[command(flatten)]
        profile: Profile,
    }
    <Command as clap::Parser>::try_parse_from(
        ["statement"].into_iter().chain(options.split_whitespace()),
    )
    .unwrap()
    .profile
}

fn try_read(file: impl AsRef<[u8]>, options: &str) -> Result<(Vec<Entry>, Summary), ReadError> {
    let mut entries = Vec::new();
    let summary = read(&Source::bytes(file.as_ref().to_vec()), &profile(options), |entry| {
        entries.push(entry.clone());
        Ok(())
    })?;
    Ok((entries, summary))
}

/// Checks a file's entries, each as `date reference amount`, and whether it balances.
#[track_caller]
fn check(
    file: impl AsRef<[u8]>,
    options: &str,
    expected: &[&str],
    balanced: Option<bool>,
) -> (Vec<Entry>, Summary) {
    let (entries, summary) = try_read(file, options).unwrap();
    let found: Vec<_> = entries
        .iter()
        .map(|entry| format!("{} {} {}", entry.when.date, entry.reference, entry.amount))
        .collect();
    assert_eq!(found, expected);
    assert_eq!(summary.balanced, balanced, "{:?}", summary.problems);
    (entries, summary)
}

#[track_caller]
fn check_error(file: impl AsRef<[u8]>, options: &str, expected: &str) {
    let message = try_read(file, options).unwrap_err().to_string();
    assert!(message.contains(expected), "{message}");
}

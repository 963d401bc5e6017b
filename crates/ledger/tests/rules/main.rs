//! The rules, as stories. [`runner`] lists the commands that a story can use.
//!
//! `UPDATE_GOLDENFILES=1` writes each story's output below its `---` lines. Read it before keeping it.

mod book;
mod runner;

use runner::Runner;

/// Tells the story twice: a restart after every command must not change a word of it.
fn check(story: &str) {
    let path = format!("{}/tests/rules/stories/{story}", env!("CARGO_MANIFEST_DIR"));
    goldenscript::run(&mut Runner::default(), &path).unwrap();
    let text = std::fs::read_to_string(&path).unwrap();
    assert_eq!(goldenscript::generate(&mut Runner::restarting(), &text).unwrap(), text);
}

macro_rules! stories {
    ($($story:ident),*) => {
        $(#[test]
        fn $story() {
            check(stringify!($story));
        })*
    };
}

stories!(accounts, amounts, atomics, cancels, expiry, holds, ids, payments, records, reversals);

//! A text is accepted exactly when `serde_json` accepts it, and an operation in it is the same once
//! stored, and once shown and read again.

#![no_main]

use model::wire::{Arena, Fields, OperationJson, difference, read_json};
use model::{Commands, decode_commands};
use serde::de::IgnoredAny;

libfuzzer_sys::fuzz_target!(|json: &str| {
    let arena = Arena::new();
    let read = read_json(json, usize::MAX, |fields| {
        let Ok(operation) = fields.operation(&arena) else { return };
        let mut commands = Commands::new();
        if commands.push(&operation).is_err() {
            return;
        }
        let stored = decode_commands(commands.as_bytes()).next().unwrap().unwrap();
        assert_eq!(stored.operation(), Some(&operation));

        let shown = serde_json::to_string(&OperationJson::new(&operation)).unwrap();
        let mut again = Fields::new();
        again.read_json(&shown).unwrap();
        assert_eq!(difference(&operation, &again.operation(&arena).unwrap()), None, "{shown}");
    });
    // A byte order mark is the one thing that is allowed here and not there.
    let expected =
        serde_json::from_str::<IgnoredAny>(json.strip_prefix('\u{feff}').unwrap_or(json));
    assert_eq!(read.is_ok(), expected.is_ok(), "{read:?}, but serde_json gives {expected:?}");
});

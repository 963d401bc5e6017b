//! A command is read the same way however its bytes arrive, and an inline one becomes an array.

#![no_main]
#![allow(dead_code, reason = "the server's private modules are included whole")]

#[path = "../../crates/server/src/resp/inline.rs"]
mod inline;
#[path = "../../crates/server/src/resp/limits.rs"]
mod limits;
#[path = "../../crates/server/src/resp/reply.rs"]
mod reply;
#[path = "../../crates/server/src/resp/request.rs"]
mod request;

use request::{ProtocolError, Request};

const BYTES_MAX: usize = 1 << 20;

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    if let Ok(Some(request)) = Request::parse(input, BYTES_MAX) {
        for index in 0..request.count() {
            assert_eq!(request.text(index), str::from_utf8(request.word(index)).ok());
            request.excerpt(index);
        }
        for end in 1..request.frame().len() {
            assert!(matches!(Request::parse(&input[..end], BYTES_MAX), Ok(None)));
        }
    }
    if let Ok(Some((array, _))) = inline::to_array(input, BYTES_MAX) {
        match Request::parse(&array, BYTES_MAX) {
            Ok(request) => assert_eq!(request.unwrap().frame(), array),
            Err(error) => assert_eq!(error, ProtocolError::TooManyWords),
        }
    }
});

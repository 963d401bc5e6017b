//! History, by example and against a naive scan of the events.

mod bad_queries;
mod books;
mod examples;
mod naive;
mod random;
mod statements;
mod story;

//! A real server with a real ledger, in this process, reached over loopback.

mod access;
mod attachments;
mod client;
mod console;
mod description;
mod feed;
mod harness;
mod history;
mod limits;
mod monitoring;
mod operations;
mod reads;
mod tls;

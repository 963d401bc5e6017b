//! Project commands, run as `cargo xtask COMMAND`. Tests use [`servers`] as a library.

pub mod bench;
pub mod dist;
pub mod servers;
pub mod test_sinks;

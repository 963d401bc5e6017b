//! A Lua script on Valkey or Redis, driven by the client that drives Tallyhold.

use std::path::Path;

use anyhow::Result;
use bench::{Args, Peer, Report};

use crate::servers::Valkey;

const SCRIPT: &str = include_str!("ledger.lua");

/// Snapshots and log rewrites are off: their forks would only slow it down.
const SETTINGS: &[(&str, &str)] = &[
    ("appendonly", "yes"),
    ("appendfsync", "always"),
    ("save", ""),
    ("auto-aof-rewrite-percentage", "0"),
];

pub fn run(args: &Args, scratch: &Path) -> Result<Option<Report>> {
    let Some(program) = Valkey::find() else {
        eprintln!("Lua is not run: neither valkey-server nor redis-server is installed");
        return Ok(None);
    };
    let server = Valkey::start(scratch, SETTINGS)?;
    let digest = server.call(&["SCRIPT", "LOAD", SCRIPT])?;
    let command_prefix = vec!["EVALSHA".into(), digest, "0".into()];
    let report = bench::run_peer(args, &Peer { address: server.address, command_prefix })?;
    eprintln!("Lua on {}\n{report}", program.display());
    Ok(Some(report))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    #[ignore = "needs valkey-server or redis-server"]
    fn the_script_refuses_repeats_and_overdrafts() {
        let server = Valkey::start(&std::env::temp_dir(), SETTINGS).unwrap();
        let eval = |command: &str| {
            let words: Vec<_> =
                ["EVAL", SCRIPT, "0"].into_iter().chain(command.split(' ')).collect();
            server.call(&words).unwrap_or_else(|error| error.to_string())
        };
        assert_eq!(eval("DEPOSIT d ada USD 100"), "OK");
        assert_eq!(eval("FREEZE a ada USD 60"), "OK");
        assert_eq!(eval("FREEZE a ada USD 60"), "DUPLICATE");
        assert!(eval("FREEZE b ada USD 60").contains("INSUFFICIENT_FUNDS"));
        assert_eq!(eval("BALANCE ada USD"), "100 40 60");
    }
}

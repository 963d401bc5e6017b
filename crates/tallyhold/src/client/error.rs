//! Why a call failed, and what the user can do about it.

use std::time::Duration;

use ureq::http::StatusCode;

use crate::output::printable;

#[derive(Debug, thiserror::Error)]
pub enum ClientError {
    #[error(
        "cannot reach {url}: {cause}. Start a server with `tallyhold serve`, or set TALLYHOLD_URL"
    )]
    Unreachable { url: String, cause: ureq::Error },
    #[error("the request to {url} failed, and may or may not have taken effect: {cause}")]
    Lost { url: String, cause: ureq::Error },
    #[error(
        "{url} does not accept the token in {origin}. Set TALLYHOLD_TOKEN to one of its tokens, \
         or name its folder with --data"
    )]
    Unauthorized { url: String, origin: String },
    #[error("the server is busy or has no leader; try again later ({message})")]
    Busy { message: String, retry_after: Duration },
    #[error("{} ({}){}", printable(message), printable(code), advice(code))]
    Refused { status: StatusCode, code: String, message: String },
    #[error("{url} answered {status}, but not as Tallyhold does: {detail}. Check TALLYHOLD_URL")]
    Strange { url: String, status: StatusCode, detail: String },
}

/// What to do about a refusal, where that is a command which the server's message cannot name.
fn advice(code: &str) -> &'static str {
    match code {
        "forbidden" => {
            ". Set TALLYHOLD_TOKEN to a token that may; an admin makes one with `tallyhold token create`"
        }
        "unknown_account" => {
            ". Names are compared exactly; `tallyhold apply` opens one with open_account"
        }
        "wrong_ledger" => ". Set TALLYHOLD_URL to that address, with a token of that ledger",
        "unknown_case" => ". `tallyhold cases list --state all` lists them",
        "unknown_customer" => ". For an account, leave out --customer",
        "unknown_profile" => ". `tallyhold profile list` lists them",
        "unknown_run" => ". `tallyhold runs` lists them",
        "unknown_sink" => ". `tallyhold sinks` lists them",
        "unknown_token" => ". `tallyhold token list` lists them",
        _ => "",
    }
}

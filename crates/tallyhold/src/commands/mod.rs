//! One module for each command. Each has a clap `Args`, whose doc comment is its help, and a
//! `run(Args, Output) -> anyhow::Result<ExitCode>`.

mod apply;
mod audit;
mod backup;
mod balance;
mod bench;
mod cases;
mod check_config;
mod cluster;
mod completions;
mod demo;
mod history;
#[cfg(feature = "mongodb")]
mod history_server;
#[cfg(not(feature = "mongodb"))]
#[path = "no_history_server.rs"]
mod history_server;
mod import;
mod load;
mod profile;
mod reconcile;
mod resume;
mod runs;
mod serve;
mod sinks;
mod sources;
mod split;
mod statement;
mod throwaway;
mod token;
mod verify;

macro_rules! commands {
    ($($variant:ident => $module:ident,)*) => {
        #[derive(clap::Subcommand)]
        pub enum Command { $($variant(Box<$module::Args>),)* }

        impl Command {
            pub fn run(self, output: crate::Output) -> anyhow::Result<std::process::ExitCode> {
                match self { $(Self::$variant(args) => $module::run(*args, output),)* }
            }
        }
    };
}

// In the order of the help.
commands! {
    Demo => demo,
    Serve => serve,
    CheckConfig => check_config,
    Apply => apply,
    Balance => balance,
    Import => import,
    Load => load,
    Cases => cases,
    Sinks => sinks,
    Sources => sources,
    Audit => audit,
    History => history,
    Token => token,
    Backup => backup,
    Verify => verify,
    Resume => resume,
    Cluster => cluster,
    Split => split,
    Statement => statement,
    Reconcile => reconcile,
    Runs => runs,
    Profile => profile,
    Bench => bench,
    Completions => completions,
}

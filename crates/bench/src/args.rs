//! The options of a run.

use std::fmt;

use clap::ValueEnum;
use serde::{Deserialize, Serialize};

use crate::{Error, Result};

const BATCH_MAX: u32 = 10_000;
const BATCH_DEFAULT: u32 = 8_000;
const CONNECTIONS_MAX: u32 = 10_000;
const ID_BYTES_MAX: usize = 128;
const METADATA_BYTES_MAX: usize = 65_536;
/// Account names have eight digits.
const ACCOUNTS_MAX: u32 = 100_000_000;
/// Keeps every balance below 2^53 minor units, which a peer's doubles still hold exactly.
const OPERATIONS_MAX: u64 = 10_000_000_000;

/// What load to send.
#[derive(clap::Args, Clone, Debug, PartialEq, Serialize, Deserialize)]
#[group(id = "load")]
pub struct Args {
    /// The operations to send.
    #[arg(long, value_enum, default_value_t = Self::default().workload)]
    pub workload: Workload,
    /// How to send them.
    #[arg(long, value_enum, default_value_t = Self::default().protocol)]
    pub protocol: Protocol,
    /// How many operations to send; a mix rounds it up to whole orders.
    #[arg(long, value_name = "COUNT", default_value_t = Self::default().operations)]
    pub operations: u64,
    /// Stop after this long, even if operations remain.
    #[arg(long)]
    pub seconds: Option<u64>,
    /// How many accounts pay, each as often as any other; 1 is one hot account.
    #[arg(long, value_name = "COUNT", default_value_t = Self::default().accounts)]
    pub accounts: u32,
    /// The order of operation ids.
    #[arg(long, value_enum, default_value_t = Self::default().ids)]
    pub ids: IdOrder,
    /// The length of an id [default: 16 if rising, 32 if random]
    #[arg(long, value_name = "BYTES")]
    pub id_bytes: Option<usize>,
    /// How many connections send at once.
    #[arg(long, value_name = "COUNT", default_value_t = Self::default().connections)]
    pub connections: u32,
    /// Operations in flight on each connection [default: 8000, or 1 for http-single]
    #[arg(long, visible_alias = "in-flight", value_name = "COUNT")]
    pub batch: Option<u32>,
    /// Attach this much random text to each operation as metadata.
    #[arg(long, value_name = "BYTES", default_value_t = Self::default().metadata_bytes)]
    pub metadata_bytes: usize,
    /// Send this many operations a second, and time each from when it was due.
    #[arg(long, value_name = "PER_SECOND")]
    pub rate: Option<u64>,
    /// Chooses the accounts, amounts and random ids.
    #[arg(long, default_value_t = Self::default().seed)]
    pub seed: u64,
}

#[derive(ValueEnum, Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Workload {
    /// Transfers between random pairs of accounts.
    Transfers,
    /// Freezes that stay open.
    Freezes,
    /// Orders: a freeze, two partial settles and an unfreeze.
    Mix,
}

#[derive(ValueEnum, Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Protocol {
    /// HTTP, with an array of operations in each request.
    Http,
    /// HTTP, with one operation in each request.
    HttpSingle,
    /// The Redis protocol, pipelined.
    Resp,
}

#[derive(ValueEnum, Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum IdOrder {
    /// A counter.
    Rising,
    /// 128 random bits, in hexadecimal.
    Random,
}

impl Default for Args {
    fn default() -> Self {
        Self {
            workload: Workload::Transfers,
            protocol: Protocol::Http,
            operations: 5_000_000,
            seconds: None,
            accounts: 10_000,
            ids: IdOrder::Rising,
            id_bytes: None,
            connections: 4,
            batch: None,
            metadata_bytes: 0,
            rate: None,
            seed: 1,
        }
    }
}

impl Args {
    /// The operations in each request, with the default filled in.
    pub fn batch(&self) -> u32 {
        self.batch.unwrap_or(if self.protocol == Protocol::HttpSingle { 1 } else { BATCH_DEFAULT })
    }

    /// The length of an id, with the default filled in.
    pub fn id_bytes(&self) -> usize {
        self.id_bytes.unwrap_or(match self.ids {
            IdOrder::Rising => 16,
            IdOrder::Random => 32,
        })
    }

    /// Refuses options that cannot be run. Every run starts with this.
    pub fn validate(&self) -> Result<()> {
        within("--operations", self.operations, 1, OPERATIONS_MAX)?;
        within("--accounts", self.accounts, 1, ACCOUNTS_MAX)?;
        within("--connections", self.connections, 1, CONNECTIONS_MAX)?;
        within("--metadata-bytes", self.metadata_bytes, 0, METADATA_BYTES_MAX)?;
        within("--batch", self.batch(), 1, BATCH_MAX)?;
        if self.protocol == Protocol::HttpSingle && self.batch() > 1 {
            return Err(Error::Options("http-single takes no --batch; use --protocol http".into()));
        }
        for (option, value) in [("--rate", self.rate), ("--seconds", self.seconds)] {
            if value == Some(0) {
                return Err(Error::Options(format!("{option} must be above 0")));
            }
        }
        // Any shorter, and ids would repeat.
        let id_bytes_min = match self.ids {
            IdOrder::Rising => self.operations.ilog10() as usize + 1,
            IdOrder::Random => 32,
        };
        within("--id-bytes", self.id_bytes(), id_bytes_min, ID_BYTES_MAX)
    }
}

fn within<T: PartialOrd + fmt::Display>(option: &str, value: T, min: T, max: T) -> Result<()> {
    if value < min || value > max {
        return Err(Error::Options(format!("{option} must be {min} to {max}, not {value}")));
    }
    Ok(())
}

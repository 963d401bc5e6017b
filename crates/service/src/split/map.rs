//! Which ledger has which account.

use foldhash::HashSet;
use model::{Code, LEDGER_PREFIX, Problem, WORLD, check_name};

use super::{ConfigError, SplitConfig};
use crate::documents::digest;

/// The channel that each side of a trade settles against. Every ledger has its own.
pub const CLEARING: &str = "clearing";

const PARTITIONS_MAX: u32 = 10_000;
const LEDGERS_MAX: usize = 64;
/// A ledger's name is part of the ids of its payments, which have 128 bytes.
pub(super) const LEDGER_NAME_BYTES_MAX: usize = 24;
const TOKEN_BYTES_MIN: usize = 16;

/// A configuration that has been checked. It holds no secret.
#[derive(Debug)]
pub struct Map {
    /// In the order of their names.
    members: Vec<Member>,
    own: usize,
    /// For each partition, its owner's place among `members`.
    owners: Vec<usize>,
    local: HashSet<String>,
    layout: String,
    pub(super) token: blake3::Hash,
}

/// One of the ledgers.
#[derive(Debug)]
pub struct Member {
    pub name: String,
    pub urls: Vec<String>,
    pub resp: Option<String>,
    pub partitions: Vec<u32>,
    /// The channel that stands for it on every other ledger.
    pub channel: String,
}

/// The partition that Kafka's Java producer gives to a message with this key.
#[inline]
pub fn partition_of(key: &str, partitions: u32) -> u32 {
    // Java's `toPositive` clears the sign bit, which is not the absolute value.
    (murmur2::murmur2(key.as_bytes(), murmur2::KAFKA_SEED) & 0x7fff_ffff) % partitions
}

impl Map {
    pub fn new(config: &SplitConfig) -> Result<Self, ConfigError> {
        let SplitConfig { ledger, partitions, local, ledgers } = config;
        if !(1..=PARTITIONS_MAX).contains(partitions) {
            let problem = format!("partitions must be 1 to {PARTITIONS_MAX}, not {partitions}");
            return Err(ConfigError::new(&["partitions"], problem));
        } else if ledgers.len() > LEDGERS_MAX {
            let problem = format!("there may be at most {LEDGERS_MAX} ledgers");
            return Err(ConfigError::new(&["ledgers"], problem));
        }
        let own = ledgers.keys().position(|name| name == ledger).ok_or_else(|| {
            ConfigError::new(&["ledger"], format!("there is no [split.ledgers.{ledger}]"))
        })?;
        let (mut members, mut owners) = (Vec::new(), vec![None; *partitions as usize]);
        for name in ledgers.keys() {
            let member = Member::new(name, config)?;
            for &partition in &member.partitions {
                if let Some(other) = owners[partition as usize].replace(members.len()) {
                    let other = &members.get(other).unwrap_or(&member).name;
                    let problem = format!("partition {partition} has been given to {other} before");
                    return Err(ConfigError::new(&["ledgers", name, "partitions"], problem));
                }
            }
            members.push(member);
        }
        if let Some(orphan) = owners.iter().position(Option::is_none) {
            let problem = format!("no ledger has partition {orphan}; they are numbered from 0");
            return Err(ConfigError::new(&["partitions"], problem));
        }
        for name in local {
            let mistake = |problem: String| ConfigError::new(&["local"], problem);
            check_name("a name in local", name).map_err(|it| mistake(it.message.into()))?;
            // The ids of payments between ledgers would be kept for a channel named `ledger`.
            if format!("{name}:").starts_with(LEDGER_PREFIX) {
                return Err(mistake(format!("{name:?} is kept for the channels between ledgers")));
            }
        }
        let owners: Vec<usize> = owners.into_iter().flatten().collect();
        let layout = digest(&owners.iter().map(|&it| &*members[it].name).collect::<Vec<_>>());
        let local = local.iter().cloned().chain([WORLD.into(), CLEARING.into()]).collect();
        let token = blake3::hash(ledgers[ledger].token.as_bytes());
        Ok(Self { members, own, owners, local, layout, token })
    }

    pub fn own(&self) -> &Member {
        &self.members[self.own]
    }

    pub fn members(&self) -> &[Member] {
        &self.members
    }

    pub fn others(&self) -> impl Iterator<Item = &Member> {
        self.members.iter().filter(|member| member.name != self.own().name)
    }

    pub fn partitions(&self) -> u32 {
        self.owners.len() as u32
    }

    /// The names of which every ledger has its own, in order.
    pub fn local(&self) -> Vec<&str> {
        let mut names: Vec<_> = self.local.iter().map(String::as_str).collect();
        names.sort_unstable();
        names
    }

    pub fn is_local(&self, account: &str) -> bool {
        self.local.contains(account) || account.starts_with(LEDGER_PREFIX)
    }

    /// Whether a topic of `count` partitions has this ledger's accounts in `partition`. A multiple
    /// of the split's count does as well as the same, since it only divides each partition further.
    pub fn has_partition(&self, partition: u32, count: usize) -> Result<bool, String> {
        match count.is_multiple_of(self.owners.len()) {
            true => Ok(self.owners[partition as usize % self.owners.len()] == self.own),
            false => Err(format!(
                "it has {count} partitions and [split] has {}; if the topic is for this ledger \
                 alone, give the source all_partitions = true",
                self.owners.len()
            )),
        }
    }

    /// Stands for the owner of every partition. Ledgers that differ in it exchange nothing.
    pub(super) fn layout(&self) -> &str {
        &self.layout
    }

    /// The ledger that has `account`, unless this one does.
    #[inline]
    pub fn elsewhere(&self, account: &str) -> Option<&Member> {
        let owner = self.owners[partition_of(account, self.partitions()) as usize];
        (owner != self.own && !self.is_local(account)).then(|| &self.members[owner])
    }

    /// Refuses another ledger's account, with a message that ends in the owner's address.
    #[inline]
    pub fn check_own(&self, account: &str) -> Result<(), Problem> {
        let Some(Member { name, urls, resp, .. }) = self.elsewhere(account) else { return Ok(()) };
        let resp = resp.as_ref().map(|it| format!(" (Redis protocol {it})")).unwrap_or_default();
        let message =
            format!("account {account} belongs to the ledger {name}{resp} at {}", urls[0]);
        Err(Problem::new(Code::WrongLedger, message))
    }
}

impl Member {
    fn new(name: &str, split: &SplitConfig) -> Result<Self, ConfigError> {
        let config = &split.ledgers[name];
        let mistake = |key, problem: String| ConfigError::new(&["ledgers", name, key], problem);
        let is_plain = name.bytes().all(|it| it.is_ascii_alphanumeric() || b"-_".contains(&it));
        if !is_plain || !(1..=LEDGER_NAME_BYTES_MAX).contains(&name.len()) {
            let rule = format!("1 to {LEDGER_NAME_BYTES_MAX} letters, digits, - and _");
            return Err(mistake("", format!("a ledger's name is {rule}, not {name:?}")));
        }
        let token = &config.token;
        if token.len() < TOKEN_BYTES_MIN || !token.bytes().all(|it| it.is_ascii_graphic()) {
            let rule = format!("{TOKEN_BYTES_MIN} or more ASCII characters and no spaces");
            return Err(mistake(
                "token",
                format!("a token has {rule}; try `openssl rand -hex 32`"),
            ));
        } else if config.url.is_empty() {
            return Err(mistake("url", "give at least one address".into()));
        }
        let mut partitions = Vec::new();
        for (first, last) in config.partitions.ranges().map_err(|it| mistake("partitions", it))? {
            if last >= split.partitions {
                let end = split.partitions - 1;
                let problem = format!("there is no partition {last}; they are 0 to {end}");
                return Err(mistake("partitions", problem));
            }
            partitions.extend(first..=last);
        }
        if partitions.is_empty() {
            return Err(mistake("partitions", "give it at least one partition".into()));
        }
        partitions.sort_unstable();
        let urls = config.url.iter().map(|url| url.trim_end_matches('/').into()).collect();
        let (resp, channel) = (config.resp.clone(), format!("{LEDGER_PREFIX}{name}"));
        Ok(Self { name: name.into(), urls, resp, partitions, channel })
    }
}

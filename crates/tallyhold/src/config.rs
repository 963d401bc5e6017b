//! The configuration file.
//!
//! `${NAME}` in a string is replaced by that environment variable. This happens after the TOML is
//! parsed, so a password with a quote in it stays one value, and a comment needs no variable.

mod check;

use std::collections::BTreeMap;
use std::ops::Range;
use std::path::{Path, PathBuf};

use jiff::tz::TimeZone;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Deserializer};
use server::{Limits, Tls};
use service::reconciliation::ChannelSettings;
use toml::Spanned;
use toml::de::{DeTable, DeValue};

#[derive(Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Config {
    #[serde(deserialize_with = "timezone")]
    pub timezone: Option<TimeZone>,
    pub tls: Option<Tls>,
    pub limits: Limits,
    pub storage: Storage,
    pub sinks: BTreeMap<String, connect::SinkConfig>,
    pub sources: BTreeMap<String, kafka::SourceConfig>,
    pub webhook: Option<crate::webhook::Webhook>,
    pub channels: BTreeMap<String, ChannelSettings>,
    pub cluster: Option<cluster::Config>,
    pub split: Option<service::split::SplitConfig>,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Storage {
    /// How much is booked between two checkpoints.
    pub checkpoint_bytes: Option<std::num::NonZeroUsize>,
}

#[derive(Debug, thiserror::Error)]
pub enum ConfigError {
    #[error("cannot read {}", path.display())]
    File { path: PathBuf, source: std::io::Error },
    /// It never quotes the whole line, which may hold a password.
    #[error("{}, line {line}: {message}", path.display())]
    Content { path: PathBuf, line: usize, message: String },
}

/// What is wrong, and with which bytes of the text.
type Fault = (Option<Range<usize>>, String);
type Variables<'a> = &'a dyn Fn(&str) -> Option<String>;

impl Config {
    pub fn read(path: &Path) -> Result<Self, ConfigError> {
        let text = read_text(path)?;
        let config = parse_toml::<Self>(path, &text, &environment)?.with_paths_from(path);
        config.check().map_err(|mistake| {
            let table = DeTable::parse(&text).expect("it has been parsed before");
            let top = Spanned::new(table.span(), DeValue::Table(table.into_inner()));
            at_line(path, &text, (Some(mistake.place_in(&top).span()), mistake.message))
        })?;
        Ok(config)
    }

    /// A relative path starts at the file, so it means the same wherever the server is started.
    fn with_paths_from(mut self, file: &Path) -> Self {
        if let (Some(tls), Some(folder)) = (&mut self.tls, file.parent()) {
            *tls = Tls { certificate: folder.join(&tls.certificate), key: folder.join(&tls.key) };
        }
        if let Some(folder) = file.parent() {
            self.sinks.values_mut().for_each(|sink| sink.url.start_paths_at(folder));
            self.sinks.values_mut().for_each(|sink| sink.properties.start_paths_at(folder));
            self.sources.values_mut().for_each(|source| source.properties.start_paths_at(folder));
        }
        if let (Some(webhook), Some(folder)) = (&mut self.webhook, file.parent()) {
            webhook.ca_cert = webhook.ca_cert.take().map(|path| folder.join(path));
        }
        let ledgers = self.split.iter_mut().flat_map(|split| split.ledgers.values_mut());
        for ca_cert in ledgers.filter_map(|ledger| ledger.ca_cert.as_mut()) {
            *ca_cert = file.with_file_name("").join(&ca_cert);
        }
        for inbox in self.channels.values_mut().filter_map(|channel| channel.folder.as_mut()) {
            *inbox = file.with_file_name("").join(&inbox);
        }
        self
    }
}

/// Reads any file of settings.
pub fn read_toml<T: DeserializeOwned>(path: &Path) -> Result<T, ConfigError> {
    parse_toml(path, &read_text(path)?, &environment)
}

fn read_text(path: &Path) -> Result<String, ConfigError> {
    std::fs::read_to_string(path).map_err(|source| ConfigError::File { path: path.into(), source })
}

fn environment(name: &str) -> Option<String> {
    std::env::var(name).ok()
}

fn parse_toml<T: DeserializeOwned>(
    path: &Path,
    text: &str,
    variables: Variables<'_>,
) -> Result<T, ConfigError> {
    let fault = |error: toml::de::Error| (error.span(), error.message().to_owned());
    let parse = || {
        let mut table = DeTable::parse(text).map_err(fault)?;
        table.get_mut().iter_mut().try_for_each(|(_, value)| expand_all(value, variables))?;
        T::deserialize(toml::de::Deserializer::from(table)).map_err(fault)
    };
    parse().map_err(|fault| at_line(path, text, fault))
}

fn at_line(path: &Path, text: &str, (span, message): Fault) -> ConfigError {
    let before = text.bytes().take(span.map_or(0, |span| span.start));
    let line = 1 + before.filter(|&byte| byte == b'\n').count();
    ConfigError::Content { path: path.into(), line, message }
}

fn expand_all(value: &mut Spanned<DeValue<'_>>, variables: Variables<'_>) -> Result<(), Fault> {
    let span = value.span();
    match value.get_mut() {
        DeValue::String(text) => {
            *text = expand(text, variables).map_err(|message| (Some(span), message))?.into();
            Ok(())
        }
        DeValue::Array(array) => array.iter_mut().try_for_each(|item| expand_all(item, variables)),
        DeValue::Table(table) => {
            table.iter_mut().try_for_each(|(_, item)| expand_all(item, variables))
        }
        _ => Ok(()),
    }
}

/// A bare `$` stays, since SQL and passwords have them. `$${` is a literal `${`.
fn expand(mut text: &str, variables: Variables<'_>) -> Result<String, String> {
    let mut expanded = String::new();
    while let Some((before, after)) = text.split_once("${") {
        expanded.push_str(before);
        if before.ends_with('$') {
            expanded.push('{');
            text = after;
            continue;
        }
        let name;
        (name, text) =
            after.split_once('}').ok_or("`${` has no `}`; write `$${` for `${` itself")?;
        let unset = || format!("the environment variable {name} is not set");
        expanded.push_str(&variables(name).ok_or_else(unset)?);
    }
    Ok(expanded + text)
}

fn timezone<'de, D: Deserializer<'de>>(source: D) -> Result<Option<TimeZone>, D::Error> {
    let name = String::deserialize(source)?;
    let unknown = |_| format!("{name:?} is not a time zone; use a name such as \"Asia/Shanghai\"");
    TimeZone::get(&name).map(Some).map_err(unknown).map_err(serde::de::Error::custom)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parse(text: &str) -> Result<Config, String> {
        let variables = |name: &str| (name == "KEY").then(|| "a\"b\n${KEY}".to_owned());
        let path = Path::new("/etc/t.toml");
        let config =
            parse_toml::<Config>(path, text, &variables).map_err(|error| error.to_string())?;
        Ok(config.with_paths_from(path))
    }

    #[test]
    fn a_variable_stays_one_value_and_paths_start_at_the_file() {
        let text = "\u{feff}# ${UNSET}\r\n[tls]\r\ncertificate = '/$1/$${X}'\r\nkey = '${KEY}.pem'";
        let tls = parse(text).unwrap().tls.unwrap();
        assert_eq!(tls.certificate, Path::new("/$1/${X}"));
        assert_eq!(tls.key, Path::new("/etc/a\"b\n${KEY}.pem"));
    }

    #[test]
    fn errors_name_the_line_and_the_cause() {
        for (text, expected) in [
            ("\ntimzone = 'UTC'", "line 2: unknown field `timzone`"),
            ("[limits]\n\nconections = 1", "line 3: unknown field `conections`"),
            ("\n\ntimezone = 'Asia/Atlantis'", "line 3: \"Asia/Atlantis\" is not a time zone"),
            ("\ntimezone = '${ZONE}'", "line 2: the environment variable ZONE is not set"),
            ("\ntimezone = '${ZONE'", "line 2: `${` has no `}`"),
            ("\n[storage]\ncheckpoint_bytes = 0", "line 3: invalid value"),
            ("\ntimezone = UTC", "line 2: "),
        ] {
            let error = parse(text).unwrap_err();
            assert!(error.starts_with(&format!("/etc/t.toml, {expected}")), "{error}");
        }
    }
}

//! The mistakes that only show once the file has been parsed, each with the setting to blame.

use std::error::Error;

use jiff::tz::TimeZone;
use server::TlsError;
use toml::Spanned;
use toml::de::DeValue;

use super::Config;

pub struct Mistake {
    /// Keys and list positions, from the top of the file down to the setting.
    path: Vec<String>,
    pub message: String,
}

impl Mistake {
    fn new<'a>(
        path: impl IntoIterator<Item = &'a str>,
        error: impl Into<Box<dyn Error + Send + Sync>>,
    ) -> Self {
        let message = crate::with_causes(&anyhow::Error::from_boxed(error.into()));
        Self { path: path.into_iter().map(String::from).collect(), message }
    }

    /// The setting, or the nearest thing around it that the file has.
    pub fn place_in<'a, 'text>(
        &self,
        mut value: &'a Spanned<DeValue<'text>>,
    ) -> &'a Spanned<DeValue<'text>> {
        for step in &self.path {
            let inner = match value.get_ref() {
                DeValue::Table(table) => table.get(step.as_str()),
                DeValue::Array(list) => step.parse().ok().and_then(|at: usize| list.get(at)),
                _ => None,
            };
            let Some(inner) = inner else { break };
            value = inner;
        }
        value
    }
}

impl Config {
    /// Checks all that can be checked without a ledger or a network.
    pub(super) fn check(&self) -> Result<(), Mistake> {
        if let Some(tls) = &self.tls {
            tls.check().map_err(|error| {
                let key = match &error {
                    TlsError::File { path, .. } | TlsError::Pem { path, .. }
                        if *path == tls.certificate =>
                    {
                        "certificate"
                    }
                    _ => "key",
                };
                Mistake::new(["tls", key], error)
            })?;
        }
        let limits = &self.limits;
        for (key, is_zero) in [
            ("connections", limits.connections == 0),
            ("body_bytes", limits.body_bytes == 0),
            ("buffered_bytes", limits.buffered_bytes == 0),
            ("backlog_bytes", limits.backlog_bytes == 0),
            ("idle", limits.idle.is_zero()),
            ("stall", limits.stall.is_zero()),
        ] {
            if is_zero {
                let problem =
                    format!("{key} of zero would turn clients away; raise it or remove it");
                return Err(Mistake::new(["limits", key], problem));
            }
        }
        for (name, sink) in &self.sinks {
            if let Err(error) = kafka::sink(name, sink.clone()) {
                let path = ["sinks", name].into_iter().chain(error.key.split('.'));
                return Err(Mistake::new(path, error.to_string()));
            }
        }
        for (name, source) in &self.sources {
            if let Err(error) = kafka::Source::new(name, source.clone(), &TimeZone::UTC) {
                let path = ["sources", name].into_iter().chain(error.key.split('.'));
                return Err(Mistake::new(path, error.to_string()));
            }
        }
        if let Some(Err(error)) = self.split.as_ref().map(crate::wire::settings) {
            let path = ["split"].into_iter().chain(error.path.iter().map(String::as_str));
            return Err(Mistake::new(path, error.to_string()));
        }
        if let Some(webhook) = &self.webhook {
            webhook.check().map_err(|(key, error)| Mistake::new(["webhook", key], error))?;
        }
        for (name, channel) in &self.channels {
            let path = ["channels", name, "profile", "timezone"];
            channel.profile.table.zone().map_err(|error| Mistake::new(path, error))?;
        }
        Ok(())
    }
}

//! A database's URL, and keeping its password out of everything that people read.

use std::fmt;
use std::path::Path;

use percent_encoding::{NON_ALPHANUMERIC, percent_decode_str, utf8_percent_encode};

#[derive(Clone, serde::Deserialize)]
#[serde(from = "String")]
pub struct Address {
    url: String,
    /// Each form in which a password might be quoted back, longest first.
    secrets: Vec<String>,
}

impl From<String> for Address {
    /// A password may stand as it is, `@` and `/` included, since it usually comes from a variable.
    fn from(text: String) -> Self {
        let mut url = text.trim().to_owned();
        let mut secrets = Vec::new();
        if let Some((scheme, rest)) = url.split_once("://")
            && let Some((login, place)) = rest.rsplit_once('@')
            && let Some((user, password)) = login.split_once(':')
            && !user.contains('/')
        {
            let plain = decode(password);
            secrets.extend([password.to_owned(), encode(&plain), plain.clone()]);
            url = format!("{scheme}://{}:{}@{place}", encode(&decode(user)), encode(&plain));
        }
        for (name, value) in options(&url) {
            if name.to_lowercase().contains("password") {
                secrets.extend([value.to_owned(), decode(value)]);
            }
        }
        secrets.retain(|secret| !secret.is_empty());
        secrets.sort_by_key(|secret| std::cmp::Reverse(secret.len()));
        Self { url, secrets }
    }
}

impl Address {
    /// What stands before the first `:`, or nothing if that could not be a scheme.
    pub fn scheme(&self) -> &str {
        let scheme = self.url.split_once(':').map_or("", |(scheme, _)| scheme);
        let plain = scheme.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'+');
        if plain { scheme } else { "" }
    }

    /// The whole URL, its password percent-encoded. For a driver only.
    pub fn expose(&self) -> &str {
        &self.url
    }

    /// Removes `name=value` from the query, for an option that the driver does not know.
    pub fn take_option(&mut self, name: &str) -> Option<String> {
        let (taken, kept): (Vec<_>, Vec<_>) = options(&self.url).partition(|pair| pair.0 == name);
        let value = decode(taken.last()?.1);
        let mut url = self.url.split('?').next().unwrap_or_default().to_owned();
        for (index, (name, value)) in kept.into_iter().enumerate() {
            url += &format!("{}{name}={value}", if index == 0 { '?' } else { '&' });
        }
        self.url = url;
        Some(value)
    }

    /// The path of a `sqlite:` URL.
    pub fn file(&self) -> Option<&str> {
        let (scheme, path) = self.url.split_once(':')?;
        let path = path.strip_prefix("//").unwrap_or(path);
        (scheme.eq_ignore_ascii_case("sqlite") && !matches!(path, "" | ":memory:")).then_some(path)
    }

    /// Makes the relative paths in the URL start at `folder`.
    pub fn start_paths_at(&mut self, folder: &Path) {
        if let Some(file) = self.file() {
            self.url = format!("sqlite:{}", folder.join(file).display());
        } else if let Some(roots) = self.take_option("sslrootcert") {
            let path =
                if roots == "system" { roots } else { folder.join(roots).display().to_string() };
            let joint = if self.url.contains('?') { '&' } else { '?' };
            self.url += &format!("{joint}sslrootcert={}", encode(&path));
        }
    }

    /// `text` without the password.
    pub fn scrub(&self, text: &str) -> String {
        self.secrets.iter().fold(text.to_owned(), |text, secret| text.replace(secret, "***"))
    }
}

impl fmt::Debug for Address {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "{}:…", self.scheme())
    }
}

fn options(url: &str) -> impl Iterator<Item = (&str, &str)> {
    let query = url.split_once('?').map_or("", |(_, query)| query);
    query.split('&').filter_map(|pair| pair.split_once('='))
}

fn encode(text: &str) -> String {
    utf8_percent_encode(text, NON_ALPHANUMERIC).to_string()
}

fn decode(text: &str) -> String {
    percent_decode_str(text).decode_utf8_lossy().into_owned()
}

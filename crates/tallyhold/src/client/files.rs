//! Requests and replies that are files, and may be larger than memory.

use std::fs::File;
use std::io::{self, Seek};
use std::path::Path;

use anyhow::{Context, Result};
use serde::de::DeserializeOwned;
use ureq::Body;
use ureq::http::{Method, Response, header};

use super::{Client, ClientError, Resend};

impl Client {
    /// Posts all of `file`, and reads the reply as JSON.
    pub fn upload<T: DeserializeOwned>(
        &self,
        path: &str,
        file: &File,
        resend: Resend,
    ) -> Result<T, ClientError> {
        let reply = self.patiently(resend, || self.read_whole(self.open(path, Some(file))?))?;
        serde_json::from_slice(reply.body()).map_err(|error| self.strange(reply.status(), error))
    }

    /// Saves the reply to a GET or, with a `file`, to a POST of it. `to` appears whole or not at all.
    pub fn save(&self, path: &str, file: Option<&File>, to: &Path) -> Result<()> {
        let reply = self.patiently(Resend::Safe, || self.open(path, file))?;
        let save = || -> io::Result<()> {
            let folder = to.parent().filter(|it| !it.as_os_str().is_empty());
            let mut saved = tempfile::NamedTempFile::new_in(folder.unwrap_or(Path::new(".")))?;
            let body = reply.into_body().into_reader();
            io::copy(&mut crate::progress::bytes("Saving").wrap_read(body), &mut saved)?;
            Ok(saved.persist(to).map(drop)?)
        };
        save().with_context(|| format!("cannot save {}", to.display()))
    }

    /// A reply of success, with its body still to be read.
    fn open(&self, path: &str, file: Option<&File>) -> Result<Response<Body>, ClientError> {
        let exchange = || match file {
            None => self.agent.run(self.request(Method::GET, path).body(())?),
            Some(mut file) => {
                file.rewind()?;
                // A refusal can then be read, where it would else cut the upload off.
                let request =
                    self.request(Method::POST, path).header(header::EXPECT, "100-continue");
                self.agent.run(request.body(file)?)
            }
        };
        self.success(exchange())
    }
}

//! The files that a column of a table names.

use std::fs::File;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use serde::de::IgnoredAny;
use service::attachments::ATTACHMENT_BYTES_MAX;
use tables::Role;

use super::Args;
use crate::client::{Client, ClientError, Resend, escape};
use crate::intake::Report;

pub const ROLE: Role =
    Role::text("attachment", &["attachments", "attachment path", "附件", "附件路径"]);

/// A row's cell of paths.
pub struct Wanted {
    pub line: u64,
    /// What to attach them to, as parameters of a query.
    pub subject: String,
    pub paths: String,
}

/// What came of one row's files: for each, why it is not attached, if it is not.
pub struct Attached(u64, Vec<Option<String>>);

impl Attached {
    pub fn count_in(self, report: &mut Report) -> Result<()> {
        let Self(line, faults) = self;
        report.attachments += faults.iter().filter(|fault| fault.is_none()).count() as u64;
        faults.into_iter().flatten().try_for_each(|fault| report.reject(None, line, fault))
    }
}

/// Where the files are.
pub struct Folder(PathBuf);

impl Folder {
    pub fn new(args: &Args) -> Result<Self> {
        let beside = args.file.parent().filter(|parent| *parent != "").unwrap_or(Path::new("."));
        let folder = args.attachments.as_deref().unwrap_or(beside);
        let found = folder.canonicalize();
        found.map(Self).with_context(|| format!("cannot open the folder {}", folder.display()))
    }

    /// An error is the server's. A file that cannot be attached is only its row's fault.
    pub fn attach(&self, client: &Client, wanted: &Wanted) -> Result<Attached> {
        let attach = |path: &str| {
            let fault = |why| Ok(Some(format!("attachment {path:?} was left out: {why:#}")));
            let (name, file, hash) = match self.open(path) {
                Ok(file) => file,
                Err(why) => return fault(why),
            };
            let (subject, name) = (&wanted.subject, escape(&name));
            let call = format!("/v1/attachments?{subject}&name={name}&blake3={hash}");
            match client.upload::<IgnoredAny>(&call, &file, Resend::Safe) {
                Err(why @ ClientError::Refused { status, .. }) if status.is_client_error() => {
                    fault(why.into())
                }
                sent => sent.map(|_| None),
            }
        };
        let paths = wanted.paths.split([';', '|', '\n']).map(str::trim).filter(|it| !it.is_empty());
        Ok(Attached(wanted.line, paths.map(attach).collect::<Result<_, _>>()?))
    }

    /// The file, with its name and its hash.
    fn open(&self, path: &str) -> Result<(String, File, blake3::Hash)> {
        let named = self.0.join(path.replace('\\', "/"));
        let path = named.canonicalize()?;
        // Or a table from outside could copy any file of this machine to where a customer reads it.
        let folder = self.0.display();
        ensure!(path.starts_with(&self.0), "it lies outside {folder}; see --attachments");
        let found = path.metadata()?;
        ensure!(found.is_file(), "it is not a file");
        ensure!(found.len() <= ATTACHMENT_BYTES_MAX, "it is over {ATTACHMENT_BYTES_MAX} bytes");
        let name = named.file_name().unwrap_or_default().to_string_lossy().into_owned();
        let file = File::open(path)?;
        let hash = blake3::Hasher::new().update_reader(&file)?.finalize();
        Ok((name, file, hash))
    }
}

//! Finding installed programs, and running those that finish by themselves.

use std::env;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use anyhow::{Context, Result, ensure};

/// Looks for any of `names` on `PATH`, in the active conda environment, and where Debian puts
/// servers. Links are followed, so that the program's companions are found beside it.
pub fn find_program(names: &[&str]) -> Option<PathBuf> {
    let mut folders: Vec<_> = env::split_paths(&env::var_os("PATH").unwrap_or_default()).collect();
    folders.extend(env::var_os("CONDA_PREFIX").map(|prefix| Path::new(&prefix).join("bin")));
    folders.push("/usr/sbin".into());
    folders.extend(newest_debian_postgres());
    let mut candidates = names.iter().flat_map(|name| folders.iter().map(move |it| it.join(name)));
    let found = candidates.find(|path| path.is_file())?;
    // Only to a file of the same name: Debian's `redis-server` is a link to `redis-check-rdb`,
    // which chooses its job by the name that it was called with.
    let target = found.canonicalize().ok().filter(|it| it.file_name() == found.file_name());
    target.or(Some(found))
}

fn newest_debian_postgres() -> Option<PathBuf> {
    let versions = Path::new("/usr/lib/postgresql").read_dir().ok()?.flatten();
    let newest = versions.max_by_key(|it| it.file_name().to_string_lossy().parse::<u32>().ok())?;
    Some(newest.path().join("bin"))
}

/// Runs a command to its end and gives its standard output. A failure quotes its standard error.
pub fn output(command: &mut Command) -> Result<String> {
    let program = command.get_program().display().to_string();
    let output =
        command.stdin(Stdio::null()).output().with_context(|| format!("cannot run {program}"))?;
    ensure!(output.status.success(), "{program}: {}\n{}", output.status, tail(&output.stderr));
    Ok(String::from_utf8_lossy(&output.stdout).into_owned())
}

/// The end of a log, where the cause of a failure usually is.
pub(super) fn tail(log: &[u8]) -> String {
    String::from_utf8_lossy(&log[log.len().saturating_sub(2_000)..]).into_owned()
}

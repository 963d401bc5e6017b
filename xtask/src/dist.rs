//! `cargo xtask dist`: the release archive, and its checksum.
//!
//! The archive has one folder, with the binary, its completions, the licences and the manual.
//! Files are sorted and dated by the last commit, so the same binary always gives the same archive.

use std::collections::BTreeSet;
use std::fmt::Write;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use anyhow::{Context, Result, ensure};
use serde_json::Value;

use crate::servers::output;

/// What is shipped from the repository, as far as Git tracks it.
const SHIPPED: [&str; 6] =
    ["LICENSE", "README*.md", "ARCHITECTURE.md", "docs", "deploy", "examples"];
/// Each shell, and the name under which it looks for the script.
const COMPLETIONS: [(&str, &str); 3] =
    [("bash", "tallyhold.bash"), ("zsh", "_tallyhold"), ("fish", "tallyhold.fish")];
/// Those who take an archive cannot choose features, so it has Kafka's TLS. Building that needs Perl.
const FEATURES: &str = "--features=tallyhold/kafka-tls";
const LICENCE_NAMES: [&str; 4] = ["LICENSE", "LICENCE", "COPYING", "NOTICE"];

#[derive(clap::Args)]
pub struct Options {
    /// Pack this binary, in place of building one.
    #[arg(long, value_name = "FILE")]
    binary: Option<PathBuf>,
    /// Where to put the archive and SHA256SUMS.
    #[arg(long, value_name = "DIR", default_value = "target/dist")]
    out: PathBuf,
}

pub fn run(options: &Options) -> Result<()> {
    let root = output(Command::new("git").args(["rev-parse", "--show-toplevel"]))?;
    let root = Path::new(root.trim_end());
    let in_root =
        |program: &str, args: &[&str]| output(Command::new(program).args(args).current_dir(root));
    let binary = options.binary.clone().map_or_else(|| build(root), Ok)?;
    let binary = binary.canonicalize().with_context(|| format!("no {}", binary.display()))?;
    let version = output(Command::new(&binary).arg("--version"))?;
    let host = in_root("rustc", &["--print", "host-tuple"])?;
    let name = format!("{}-{}", version.trim().replace(' ', "-"), host.trim());

    let stage = tempfile::tempdir()?;
    let folder = stage.path().join(&name);
    fs::create_dir_all(folder.join("completions"))?;
    fs::copy(&binary, folder.join("tallyhold"))?;
    for (shell, file) in COMPLETIONS {
        let script = output(Command::new(&binary).args(["completions", shell]))?;
        fs::write(folder.join("completions").join(file), script)?;
    }
    for file in
        in_root("git", &[&["ls-files", "-z"], &SHIPPED[..]].concat())?.split_terminator('\0')
    {
        let to = folder.join(file);
        fs::create_dir_all(to.parent().expect("it is inside the folder"))?;
        fs::copy(root.join(file), to).with_context(|| format!("cannot copy {file}"))?;
    }
    let metadata = ["metadata", "--locked", "--format-version=1", FEATURES, "--filter-platform"];
    let metadata = in_root("cargo", &[&metadata[..], &[host.trim()]].concat())?;
    let metadata = serde_json::from_str(&metadata)?;
    fs::write(folder.join("THIRD-PARTY-LICENSES"), licences(&metadata)?)?;

    fs::create_dir_all(&options.out)?;
    let (archive, committed) =
        (format!("{name}.tar.gz"), in_root("git", &["log", "-1", "--format=@%ct"])?);
    let mut tar = Command::new("tar");
    tar.args(["--create", "--gzip", "--sort=name", "--owner=0", "--group=0", "--numeric-owner"]);
    tar.args(["--mode=u=rwX,go=rX", "--mtime", committed.trim(), "--file", &archive]);
    output(tar.arg("--directory").arg(stage.path()).arg(&name).current_dir(&options.out))?;
    let sums = output(Command::new("sha256sum").arg(&archive).current_dir(&options.out))?;
    fs::write(options.out.join("SHA256SUMS"), sums)?;
    println!("{}", options.out.join(archive).display());
    Ok(())
}

fn build(root: &Path) -> Result<PathBuf> {
    let mut cargo = Command::new("cargo");
    cargo
        .args(["build", "--release", "--locked", "--package", "tallyhold", FEATURES])
        .current_dir(root);
    cargo.arg("--message-format=json-render-diagnostics").stderr(Stdio::inherit());
    let built = cargo.output().context("cannot run cargo")?;
    ensure!(built.status.success(), "the build failed");
    let messages = serde_json::Deserializer::from_slice(&built.stdout).into_iter::<Value>();
    let programs = messages.flatten().filter_map(|it| it["executable"].as_str().map(PathBuf::from));
    programs.last().context("cargo built no program")
}

/// The licence of each crate that the binary may contain, with the texts that the crate ships.
fn licences(metadata: &Value) -> Result<String> {
    let packages = || each(&metadata["packages"]);
    let ours = packages().find(|it| it["name"] == "tallyhold").context("no package tallyhold")?;
    let (mut used, mut unvisited) = (BTreeSet::new(), vec![&ours["id"]]);
    while let Some(id) = unvisited.pop() {
        if used.insert(id.as_str()) {
            let node = each(&metadata["resolve"]["nodes"]).filter(|node| node["id"] == *id);
            let is_shipped = |it: &&Value| each(&it["dep_kinds"]).any(|it| it["kind"] != "dev");
            let dependencies = node.flat_map(|node| each(&node["deps"])).filter(is_shipped);
            unvisited.extend(dependencies.map(|dependency| &dependency["pkg"]));
        }
    }
    let mut text = String::new();
    for package in
        packages().filter(|it| !it["source"].is_null() && used.contains(&it["id"].as_str()))
    {
        let [name, version, licence, manifest] = ["name", "version", "license", "manifest_path"]
            .map(|field| package[field].as_str().unwrap_or("see below"));
        writeln!(text, "==== {name} {version}: {licence}\n")?;
        // Deep enough for the C libraries that some crates carry.
        let files = walkdir::WalkDir::new(Path::new(manifest).with_file_name("")).max_depth(4);
        for file in files.sort_by_file_name() {
            let file = file?;
            let file_name = file.file_name().to_string_lossy().to_uppercase();
            if file.file_type().is_file()
                && LICENCE_NAMES.iter().any(|it| file_name.starts_with(it))
            {
                writeln!(text, "{}", String::from_utf8_lossy(&fs::read(file.path())?))?;
            }
        }
    }
    Ok(text)
}

fn each(list: &Value) -> impl Iterator<Item = &Value> {
    list.as_array().into_iter().flatten()
}

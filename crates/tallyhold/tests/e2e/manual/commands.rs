//! Follows the READMEs and the guides as a reader would, each in an empty folder.
//!
//! - Each `sh` and `python` block is run in turn. What one exports, the next ones see.
//! - A `text` block straight after it is all that it must print, with `…` for any text within a
//!   line. A block that shows no output must succeed.
//! - A block that starts with `tallyhold serve` or `tallyhold demo` is left running, on free ports
//!   that stand in for the usual ones, until the next such block.
//! - `<!-- not run: WHY -->` before a block skips it. `<!-- takes a moment -->` runs it until it
//!   prints what is shown.

use std::fs;
use std::io::{BufRead, BufReader};
use std::path::Path;
use std::process::{Child, Command, Stdio};
use std::time::Instant;

use pulldown_cmark::{CodeBlockKind, Event, Parser, Tag};
use rustix::process::{Pid, Signal, kill_process};
use serde_json::Value;
use tempfile::TempDir;

use super::{pages, root};
use crate::harness::{PATIENCE, run};

#[derive(Default)]
struct Block {
    language: String,
    code: String,
    comment: String,
    shown: Option<String>,
}

fn blocks(page: &str) -> Vec<Block> {
    let (mut blocks, mut comment, mut follows_code) = (Vec::<Block>::new(), String::new(), false);
    let mut events = Parser::new(page);
    while let Some(event) = events.next() {
        match event {
            Event::Html(html) => comment += &html,
            Event::Start(Tag::CodeBlock(CodeBlockKind::Fenced(language))) => {
                let texts = events.by_ref().map_while(|event| match event {
                    Event::Text(text) => Some(text.to_string()),
                    _ => None,
                });
                let (code, comment) = (texts.collect(), std::mem::take(&mut comment));
                if &*language == "text" {
                    assert!(follows_code, "no command stands right before:\n{code}");
                    blocks.last_mut().unwrap().shown = Some(code);
                } else {
                    blocks.push(Block {
                        language: language.to_string(),
                        code,
                        comment,
                        shown: None,
                    });
                }
                follows_code = &*language != "text";
            }
            Event::Start(_) => follows_code = false,
            _ => {}
        }
    }
    blocks
        .retain(|it| matches!(&*it.language, "sh" | "python") && !it.comment.contains("not run:"));
    blocks
}

fn line_matches(shown: &str, printed: &str) -> bool {
    let Some((start, rest)) = shown.split_once('…') else { return shown == printed };
    printed.strip_prefix(start).is_some_and(|tail| {
        let mut cuts = tail.char_indices().map(|(at, _)| at).chain([tail.len()]);
        cuts.any(|at| line_matches(rest, &tail[at..]))
    })
}

fn matches(shown: &str, printed: &str) -> bool {
    shown.lines().count() == printed.lines().count()
        && shown.lines().zip(printed.lines()).all(|(shown, it)| line_matches(shown, it))
}

/// A server that a page has started.
struct Background {
    child: Child,
    listening: Value,
}

impl Drop for Background {
    fn drop(&mut self) {
        let _ = (kill_process(Pid::from_child(&self.child), Signal::TERM), self.child.wait());
    }
}

struct Reader {
    server: Option<Background>,
    folder: TempDir,
}

impl Reader {
    fn shell(&self, script: &str) -> Command {
        let programs = Path::new(env!("CARGO_BIN_EXE_tallyhold")).parent().unwrap().display();
        let path = format!("{programs}:{}", std::env::var("PATH").unwrap());
        let mut bash = Command::new("bash");
        bash.env_clear().env("PATH", path).envs(std::env::var_os("HOME").map(|it| ("HOME", it)));
        bash.current_dir(&self.folder).arg("-c");
        // Until a page has a server, nothing in it may reach one that runs on the usual port.
        let url = self.server.as_ref().map_or("none:", |it| it.listening["url"].as_str().unwrap());
        bash.arg(format!("source ./.exported 2>/dev/null; export TALLYHOLD_URL={url}\n{script}"));
        bash
    }

    fn start(&mut self, command: &str) {
        self.server = None;
        let options = "--json --listen 127.0.0.1:0 --resp 127.0.0.1:0";
        let mut shell =
            self.shell(&format!("TALLYHOLD_LOG=warn exec {} {options}", command.trim()));
        let child = shell.stdout(Stdio::piped()).spawn().unwrap();
        let server = self.server.insert(Background { child, listening: Value::Null });
        let line = BufReader::new(server.child.stdout.take().unwrap()).lines().next();
        server.listening = serde_json::from_str(&line.expect(command).unwrap()).unwrap();
        if let Some(token) = server.listening["token"].as_str() {
            // The reader pastes the line that the demo prints.
            let exported = self.folder.path().join(".exported");
            fs::write(exported, format!("export TALLYHOLD_TOKEN={token}")).unwrap();
        }
    }

    /// What the block printed, if that is not what the page says.
    fn fault(&self, block: &Block) -> Option<String> {
        let mut code = block.code.clone();
        for (usual, field) in [("7470", "url"), ("7471", "resp")] {
            let address = self.server.as_ref().and_then(|it| it.listening[field].as_str());
            code = code.replace(usual, address.map_or("0", |it| it.rsplit_once(':').unwrap().1));
        }
        if block.language == "python" {
            code = format!("python3 - <<'PYTHON'\n{code}PYTHON\n");
        }
        let strictness = if block.shown.is_some() { "" } else { "set -eo pipefail" };
        let script = format!("exec 2>&1; {strictness}\n{code}export -p > .exported");
        let ran = run(&mut self.shell(&script), "");
        let is_true =
            block.shown.as_ref().map_or(ran.code == Some(0), |it| matches(it, &ran.stdout));
        (!is_true).then(|| format!("--- ran\n{}--- printed\n{}", block.code, ran.stdout))
    }
}

fn faults(page: &str) -> Vec<String> {
    let mut reader = Reader { server: None, folder: TempDir::new().unwrap() };
    let (blocks, mut faults) = (blocks(page), Vec::new());
    assert!(blocks.iter().any(|block| block.shown.is_some()), "nothing to check in:\n{page}");
    for block in blocks {
        if ["tallyhold serve", "tallyhold demo"].iter().any(|it| block.code.starts_with(it)) {
            reader.start(&block.code);
            continue;
        }
        let (started, mut fault) = (Instant::now(), reader.fault(&block));
        let may_wait = block.comment.contains("takes a moment") && faults.is_empty();
        while fault.is_some() && may_wait && started.elapsed() < PATIENCE {
            fault = reader.fault(&block);
        }
        faults.extend(fault);
    }
    faults
}

#[test]
#[ignore = "needs curl, jq, openssl, redis-cli, sqlite3, and python3 with the redis package"]
fn the_readmes_and_guides_do_what_they_say() {
    let readmes = ["README.md", "README.zh-CN.md"].map(|name| root().join(name));
    let mut report = String::new();
    for page in readmes.into_iter().chain(pages(&["docs/guides"])) {
        for fault in faults(&fs::read_to_string(&page).unwrap()) {
            report += &format!("\n{}\n{fault}", page.display());
        }
    }
    assert!(report.is_empty(), "{report}");
}

#[test]
fn a_page_that_is_wrong_is_caught() {
    let page = |code: &str, shown: &str| format!("```sh\n{code}\n```\n\n```text\n{shown}\n```\n");
    assert_eq!(faults(&page("echo 1 and 2", "1 … 2")), [""; 0]);
    assert_eq!(faults(&page("echo 1 and 2", "1 … 3")).len(), 1);
    assert_eq!(faults(&page("echo 1; echo 2 >&2", "1")).len(), 1);
    assert_eq!(faults(&(page("echo 1", "1") + "```sh\nfalse\ntrue\n```")).len(), 1);
}

//! Whatever happens to one file, the ledger gives the right answers or names that file.
//!
//! `DAMAGE_STRIDE=1` flips every byte, in place of a sample:
//!
//! ```text
//! DAMAGE_STRIDE=1 cargo test --release -p tallyhold-engine --test simulator flipped -- --nocapture
//! ```

use std::collections::BTreeMap;
use std::fs;
use std::path::Path;

use tallyhold_engine::{Engine, verify};

use super::sample::{self, contents};
use super::{Files, assert_fails, folder_of, read_files, scratch};

/// The sample flips this many bytes of each file, evenly spread.
const SAMPLE_FLIPS: usize = 6;

struct Original {
    files: Files,
    answers: Vec<String>,
}

impl Original {
    fn new() -> Self {
        let folder = scratch();
        sample::make(folder.path()).journal.seal().unwrap();
        let files = read_files(folder.path());
        for part in ["store/ids-", "recent-ids-", "postings-3/", "postings-4/", "events/tables"] {
            assert!(files.keys().any(|name| name.to_str().unwrap().contains(part)), "no {part}");
        }
        assert!(verify(folder.path(), &[]).unwrap().events_in_log > 0);
        Self { files, answers: contents(folder.path()).unwrap() }
    }

    /// Replaces or deletes one file. Returns what came of it.
    fn harm(&self, name: &Path, bytes: Option<&[u8]>, harm: &str) -> &'static str {
        let folder = folder_of(&self.files);
        let (root, path) = (folder.path(), folder.path().join(name));
        bytes.map_or_else(|| fs::remove_file(&path), |bytes| fs::write(&path, bytes)).unwrap();
        let harm = format!("{} {harm}", name.display());
        let check_names_it = |message: String| {
            // What has gone from the log, and a format, are known only by their folder.
            let is_gone = name.starts_with("log") && bytes.is_none();
            let named = message.contains(path.to_str().unwrap())
                || (is_gone && message.contains(root.join("log").to_str().unwrap()))
                || (name.ends_with("FORMAT") && message.to_lowercase().contains("format"));
            assert!(named, "{harm}: {message}");
        };

        let verified = verify(root, &[]).map_err(|error| check_names_it(error.to_string()));
        // The log has room that holds nothing yet, or no longer. The store has none.
        assert!(verified.is_err() || !name.starts_with("store"), "{harm}: verify passes");
        match contents(root) {
            Ok(answers) => {
                assert!(answers == self.answers, "{harm}: a wrong answer");
                if verified.is_ok() { "harmless" } else { "found only by verify" }
            }
            Err(error) => {
                assert!(verified.is_err(), "{harm}: verify passes, yet {error}");
                check_names_it(error.to_string());
                // The attempt has deleted nothing, if mending that one file is enough.
                if fs::read(&path).ok().as_deref() == bytes {
                    fs::write(&path, &self.files[name]).unwrap();
                }
                let answers = contents(root).unwrap_or_else(|error| panic!("{harm}: {error}"));
                assert!(answers == self.answers, "{harm}: a wrong answer once it is mended");
                "refused"
            }
        }
    }
}

#[test]
fn a_flipped_byte_is_harmless_or_named() {
    let stride = std::env::var("DAMAGE_STRIDE").ok().map(|text| text.parse().unwrap());
    let (original, mut rng) = (Original::new(), fastrand::Rng::with_seed(1));
    let mut outcomes = BTreeMap::<_, u32>::new();
    for (name, bytes) in &original.files {
        let stride: usize = stride.unwrap_or(bytes.len().div_ceil(SAMPLE_FLIPS));
        for offset in (rng.usize(..stride)..bytes.len()).step_by(stride) {
            let (mut bytes, mask) = (bytes.clone(), [1 << rng.u8(..8), 0xff][rng.usize(..2)]);
            bytes[offset] ^= mask;
            let harm = format!("with byte {offset} ^ {mask:#x}");
            *outcomes.entry(original.harm(name, Some(&bytes), &harm)).or_default() += 1;
        }
    }
    println!("{} files: {outcomes:?}", original.files.len());
    assert!(outcomes.contains_key("refused") && outcomes.contains_key("harmless"));
}

#[test]
fn a_deleted_or_shortened_file_is_harmless_or_named() {
    let original = Original::new();
    for (name, bytes) in &original.files {
        original.harm(name, None, "deleted");
        for length in [0, bytes.len() / 2, bytes.len() - 1] {
            original.harm(name, Some(&bytes[..length]), &format!("cut to {length}"));
        }
    }
}

#[test]
fn a_deleted_or_emptied_folder_is_named() {
    let files = Original::new().files;
    let mut parts: Vec<_> = files.keys().flat_map(|name| name.ancestors().skip(1)).collect();
    parts.retain(|part| part.components().count() > 0);
    parts.sort_unstable();
    parts.dedup();
    for (part, is_emptied) in parts.into_iter().flat_map(|part| [(part, false), (part, true)]) {
        let folder = folder_of(&files);
        let path = folder.path().join(part);
        fs::remove_dir_all(&path).unwrap();
        if is_emptied {
            fs::create_dir(&path).unwrap();
        }
        let before = read_files(folder.path());
        assert_fails(contents(folder.path()), path.to_str().unwrap());
        assert!(read_files(folder.path()) == before, "without {part:?}, other files changed");
    }
}

#[test]
fn a_damaged_block_is_named_with_its_offset() {
    let mut files = Original::new().files;
    let is_events = |name: &&std::path::PathBuf| name.starts_with("store/events/tables");
    let name = files.keys().find(is_events).unwrap().clone();
    files.get_mut(&name).unwrap()[100] ^= 1;
    let cause = format!("{} is damaged: the block at offset 0 ", name.display());
    assert_fails(contents(folder_of(&files).path()), &cause);
}

/// Each of its blocks is whole, so only the checksum of the whole file can tell.
#[test]
fn an_older_table_in_place_of_the_newest_state_is_named() {
    let folder = scratch();
    let mut committer = sample::by_hand(folder.path());
    let mut newest = |n| {
        sample::commit(&mut committer, &sample::step(n));
        sample::flush_and_merge(&mut committer);
        read_files(&folder.path().join("store/state/tables")).pop_last().unwrap()
    };
    let ((_, older), (name, _)) = (newest(0), newest(1));
    drop(committer);
    let path = folder.path().join("store/state/tables").join(name);
    fs::write(&path, older).unwrap();
    assert_fails(contents(folder.path()), path.to_str().unwrap());
}

#[test]
fn a_lost_log_is_named_before_the_first_checkpoint_too() {
    let folder = scratch();
    sample::commit(&mut sample::by_hand(folder.path()), &sample::step(0));
    fs::remove_file(folder.path().join("log/00000000000000000001.log")).unwrap();
    assert_fails(Engine::open(folder.path(), sample::tiny()), "log/*.log is missing");
}

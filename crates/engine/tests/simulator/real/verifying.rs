//! `verify` passes sound folders untouched, and finds what no checksum can.

use std::ops::ControlFlow;
use std::path::Path;

use model::{Amount, Event, Sequence};
use store::{DiskShelves, Shelves};
use tallyhold_engine::{ChainHash, Engine, Head, verify};

use super::{assert_fails, read_files, sample, scratch};

#[test]
fn it_changes_nothing_and_gives_the_head_that_the_server_does() {
    let folder = scratch();
    drop(sample::make(folder.path()));
    // What a crash leaves, and a start would clear away.
    std::fs::write(folder.path().join("store/state/tables/99"), "half a table").unwrap();
    let before = read_files(folder.path());
    let verified = verify(folder.path(), &[]).unwrap();
    assert!(read_files(folder.path()) == before);
    assert_eq!((verified.events_in_log, verified.balances, verified.open_holds), (14, 3, 9));

    let engine = Engine::open(folder.path(), sample::tiny()).unwrap();
    assert_eq!((engine.ledger_id(), engine.head().unwrap()), (verified.ledger_id, verified.head));
    assert_fails(verify(folder.path(), &[]), "in use by another");
}

#[test]
fn it_makes_no_ledger_where_there_is_none() {
    let folder = scratch();
    assert_fails(verify(folder.path(), &[]), "there is no ledger in");
    assert!(read_files(folder.path()).is_empty());
}

#[test]
fn a_noted_head_holds_for_ever_and_no_other_does() {
    let folder = scratch();
    let mut heads = Vec::new();
    for (n, block_bytes) in [(0, 300), (1, 200), (2, 900)] {
        let mut options = sample::tiny();
        options.store.block_bytes = block_bytes;
        let engine = Engine::open(folder.path(), options).unwrap();
        heads.push(engine.head().unwrap());
        sample::submit(&engine, n).unwrap();
    }
    let last = verify(folder.path(), &heads).unwrap().head;
    assert_eq!(last.to_string().parse::<Head>().unwrap(), last);
    let other = Head { hash: ChainHash([0; 32]), ..heads[1] };
    assert_fails(verify(folder.path(), &[other]), "its past has changed");
    let later = Head { sequence: last.sequence.next(), ..last };
    assert_fails(verify(folder.path(), &[later]), "events have been lost");
}

/// Changes the first value that `change` will, with every checksum made to hold.
fn forge(path: &Path, name: &str, mut change: impl FnMut(&[u8], &mut Vec<u8>) -> Option<()>) {
    let shelves = DiskShelves::open(&path.join("store"), 0).unwrap();
    let names = shelves.names().unwrap();
    let shelf = shelves.open(names.iter().find(|it| it.starts_with(name)).unwrap(), false).unwrap();
    let mut forged = None;
    let mut visit = |key: &[u8], value: store::Bytes| {
        let mut value = value.to_vec();
        forged = change(key, &mut value).map(|()| (key.to_vec(), value));
        Ok(if forged.is_some() { ControlFlow::Break(()) } else { ControlFlow::Continue(()) })
    };
    shelf.scan(&[], &mut visit).unwrap();
    let (key, value) = forged.expect("something to forge");
    shelf.load(&mut |fill| fill(&key, Some(value[..].into()))).unwrap();
}

fn replace(bytes: &mut [u8], old: &[u8], new: &[u8]) -> Option<()> {
    let at = bytes.windows(old.len()).position(|window| window == old)?;
    bytes[at..at + old.len()].copy_from_slice(new);
    Some(())
}

fn stored(minor_units: i128) -> Vec<u8> {
    let mut bytes = Vec::new();
    model::encode(&Amount(minor_units), &mut bytes);
    bytes
}

#[test]
fn a_forgery_with_good_checksums_is_found() {
    type Change = fn(&[u8], &mut Vec<u8>) -> Option<()>;
    let forgeries: [(&str, Change, &str); 7] = [
        ("state", |_, page| replace(page, &stored(4900), &stored(4901)), "other figures"),
        ("state", |_, page| replace(page, b"hold-3", b"hold-x"), "\"hold-3\" differs"),
        ("state", |key, body| replace(body, b"{}", b"[]").filter(|()| key[0] == b'd'), "last put"),
        ("events", |_, block| replace(block, b"test", b"evil"), "hash chain is broken"),
        ("events", |_, block| replace(block, &stored(-1000), &stored(-999)), "not the sum so far"),
        ("ids", |_, bucket| bucket.drain(..11).next().map(drop), "does not lead to event"),
        ("postings-4", |_, page| replace(page, &stored(300), &stored(301)), "postings are not the"),
    ];
    for (shelf, change, cause) in forgeries {
        let folder = scratch();
        drop(sample::make(folder.path()));
        forge(folder.path(), shelf, change);
        assert_fails(verify(folder.path(), &[]), cause);
    }
}

#[test]
fn an_event_that_makes_money_is_found() {
    let folder = scratch();
    let mut committer = sample::make(folder.path());
    let view = committer.machine.store().view([]);
    let deposit = view.read_event(Sequence(5), model::EventBytes::of).unwrap();
    let (sequence, booked_at) = (view.sequence().next(), committer.machine.applied().time);
    let mut minted = Event { sequence, booked_at, ..deposit.event() };
    minted.movements[0].to = None;
    committer.machine.store_mut().append(&minted, &[]);
    sample::flush_and_merge(&mut committer);
    assert_fails(verify(folder.path(), &[]), "does not balance");
}

//! A small ledger with a little of everything, and all that can be read of one.

use std::error::Error;
use std::ops::{ControlFlow, Range};
use std::path::Path;
use std::sync::Arc;

use journal::OsDisk;
use model::wire::{Arena, read_json};
use model::{BalanceNumber, Commands, Lane, Put, Stream, Time};
use store::{DiskShelves, Identity, LedgerId};
use tallyhold_engine::{Answer, Batch, Committer, Engine, Machine, Options, Part, Unavailable};

/// Sizes at which a few operations flush, seal ids, merge, and start a new segment of the log.
pub fn tiny() -> Options {
    Options {
        checkpoint_bytes: 2 << 10,
        cache_bytes: 1 << 20,
        disk_reserve_bytes: 0,
        journal: journal::Options { segment_bytes: 24 << 10, spare_bytes_max: 24 << 10 },
        store: store::Options {
            block_bytes: 512,
            generation_ids: 25,
            run_rows: 16,
            merge_segments: 3,
            ..Default::default()
        },
        ..Options::default()
    }
}

pub fn commands(json: &str) -> Commands {
    let (mut commands, arena) = (Commands::new(), Arena::new());
    read_json(json, 100, |fields| commands.push(&fields.operation(&arena).unwrap()).unwrap())
        .unwrap();
    commands
}

/// Step 0 sets up. Each later one leaves `ada` 7.00 richer, 2.00 of it frozen.
pub fn step(n: u64) -> Commands {
    if n == 0 {
        return commands(
            r#"[{"op":"define_asset","asset":"USD","scale":2},
                {"op":"open_account","account":"ada","customer":"c1"},
                {"op":"open_account","account":"bo"},
                {"op":"set_overdraft","id":"limit","account":"bo","asset":"USD","limit":5}]"#,
        );
    }
    let ada = r#""account":"ada","asset":"USD""#;
    let mut commands = commands(&format!(
        r#"[{{"op":"deposit","id":"in-{n}",{ada},"amount":10,"kind":"wage"}},
            {{"op":"freeze","id":"hold-{n}",{ada},"amount":5}},
            {{"op":"settle","id":"fill-{n}","hold":"hold-{n}","to":"bo","amount":3}},
            {{"op":"withdraw","id":"out-{n}",{ada},"amount":1000000}},
            {{"op":"record","id":"row",{ada},"amount":{n},"revision":{n},"at":"2020-01-01T00:00:00Z"}}]"#
    ));
    for (note, body) in [(n - 1, None), (n, Some("{}"))] {
        commands.push_put(Put { key: &format!("note/{note}"), if_version: None, body }).unwrap();
    }
    commands
}

pub fn submit(engine: &Engine, n: u64) -> Result<Answer, Unavailable> {
    engine.submit(&"test".into(), step(n))
}

pub fn run(engine: &Engine, steps: Range<u64>) {
    steps.for_each(|n| drop(submit(engine, n).unwrap()));
}

/// The total and the frozen part of `ada`'s balance.
pub fn ada(engine: &Engine) -> String {
    let balance = engine.read(|ledger| ledger.balance("ada", "USD")).wait().unwrap().unwrap();
    format!("{} {}", balance.total, balance.frozen)
}

/// What [`ada`] is once the steps before `end` have run.
pub fn ada_before(end: u64) -> String {
    format!("{}.00 {}.00", 7 * (end - 1), 2 * (end - 1))
}

/// The engine without its threads, so that a test decides what is flushed and when.
pub fn by_hand(path: &Path) -> Committer {
    let (options, identity) = (tiny(), Identity { ledger: LedgerId([7; 16]), secret: [9; 16] });
    let shelves = Arc::new(DiskShelves::open(&path.join("store"), 0).unwrap());
    let machine = Machine::open(shelves, options.store, identity).unwrap();
    let log = Arc::new(OsDisk::open(path.join("log")).unwrap());
    let format = format!("tallyhold data format {}\n", tallyhold_engine::FORMAT_VERSION);
    std::fs::write(path.join("FORMAT"), format).unwrap();
    Committer::open(machine, log, options.journal).unwrap().0
}

pub fn commit(committer: &mut Committer, commands: &Commands) {
    let time = Time(committer.machine.applied().time.0.max(1_700_000_000_000_000) + 1_000_000);
    let parts = vec![Part { sender: "test", commands: commands.as_bytes() }];
    committer.commit(&Batch::new(time, parts), |_, _| {}).unwrap();
}

pub fn flush_and_merge(committer: &mut Committer) {
    let flushed = committer.machine.start_flush().run().unwrap();
    committer.finish_flush(flushed).unwrap();
    committer.machine.store_mut().merge_all().unwrap();
}

/// How many steps [`make`] runs.
pub const STEPS: u64 = 10;

/// Leaves a folder with sealed and recent ids, a merged segment, and two batches only in the log.
/// Its hashes are the same each time.
pub fn make(path: &Path) -> Committer {
    let mut committer = by_hand(path);
    for n in 0..STEPS {
        commit(&mut committer, &step(n));
        if [2, 4, 6, 7].contains(&n) {
            flush_and_merge(&mut committer);
        }
    }
    committer
}

/// Every balance, hold, document, event, id and posting, and the head.
pub fn everything(engine: &Engine) -> Result<Vec<String>, Box<dyn Error>> {
    let balances = engine.balances(None, 1000)?.balances;
    let current = engine.read(|ledger| {
        let mut holds = ledger.open_holds(None, None, 0, 10_000).unwrap().holds;
        holds.sort_by_key(|hold| hold.id.clone());
        let documents = Vec::from_iter(ledger.documents("", ""));
        format!("{holds:?} {documents:?} {:?}", ledger.customer("c1"))
    });
    let mut all = vec![format!("{} {} {balances:?}", engine.ledger_id(), engine.head()?)];
    all.push(current.wait()?);

    let numbers = || (0..32).map(BalanceNumber);
    let view = engine.inspect(move |machine| machine.store().view(numbers())).wait()?;
    let mut ids = Vec::new();
    view.visit_events(Default::default(), |event| {
        ids.extend(event.operation().map(|operation| operation.id.to_owned()));
        all.push(format!("{event:?}"));
        ControlFlow::Continue(())
    })?;
    for id in ids {
        all.push(format!("{id} {:?}", engine.operation(&id)?.map(|found| found.receipt)));
    }
    for stream in numbers().flat_map(|number| Lane::ALL.map(|lane| Stream::new(number, lane))) {
        let mut rows = Vec::new();
        for run in view.runs(stream)? {
            rows.extend(run.open()?.iter());
        }
        rows.sort_unstable();
        all.extend(rows.iter().map(|row| format!("{stream:?} {row:?}")));
    }
    Ok(all)
}

/// [`everything`] in a folder.
pub fn contents(path: &Path) -> Result<Vec<String>, Box<dyn Error>> {
    everything(&Engine::open(path, Options { checkpoint_bytes: 1 << 20, ..tiny() })?)
}

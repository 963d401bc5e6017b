//! Blocks of records are packed in columns, and no reader can tell.

use std::ops::ControlFlow;
use std::sync::Arc;

use fastrand::Rng;
use model::{
    Action, Command, Decimal, Details, Event, Note, Operation, Record, Sequence, Time, encode,
};
use tallyhold_store::{
    Bytes, Checkpoint, DiskShelves, Identity, LedgerId, Options, Shelves, Store, Texts,
};
use tempfile::TempDir;

fn open(block_bytes: usize) -> (Store, Arc<DiskShelves>, TempDir) {
    let folder = tempfile::tempdir().unwrap();
    let shelves = Arc::new(DiskShelves::open(folder.path(), 1 << 20).unwrap());
    let options = Options { block_bytes, generation_ids: 10_000, ..Options::default() };
    let identity = Identity { ledger: LedgerId([1; 16]), secret: [2; 16] };
    (Store::open(shelves.clone(), options, identity, |_, _| Some(())).unwrap().0, shelves, folder)
}

/// Gives the event's stored form.
fn append(store: &mut Store, operation: Operation<'_>, notes: Vec<Note<'_>>) -> Vec<u8> {
    let event = Event {
        sequence: store.sequence().next(),
        booked_at: Time(1_790_000_000_000_000),
        sender: "admin",
        command: Some(Command::Operation(operation)),
        refusal: None,
        movements: Default::default(),
        notes,
    };
    store.append(&event, &[]);
    let mut bytes = Vec::new();
    encode(&event, &mut bytes);
    bytes
}

fn flush(store: &mut Store) {
    let flushed = store.start_flush(Checkpoint::default(), Vec::new()).run().unwrap();
    store.finish_flush(flushed);
}

fn odd_text(rng: &mut Rng) -> String {
    let stem = rng.choice(["", "", "shop-", "账户", "0x", "a\u{0}9b"]).unwrap();
    let digits = rng.choice(["0", "9", "0123456789"]).unwrap().as_bytes();
    let count = rng.usize(..24);
    stem.chars().chain((0..count).map(|_| digits[rng.usize(..digits.len())].into())).collect()
}

#[test]
fn any_record_comes_back_byte_for_byte_and_the_chain_is_the_same() {
    let (mut rng, (mut store, _, _folder)) = (Rng::with_seed(1), open(2048));
    let mut stored = Vec::new();
    for _ in 0..3000 {
        let [id, account, shop, kind, memo] = std::array::from_fn(|_| odd_text(&mut rng));
        let mut amount = || {
            // Now and then one is too long for a column.
            let digits = if rng.u8(..) == 0 { 10_i128.pow(33) + 1 } else { rng.i64(..).into() };
            Decimal::new(digits >> rng.u8(..40), rng.u8(..=18)).unwrap()
        };
        let (amount, balance, mut has) = (amount(), amount(), rng.fork());
        let (counterparty, balance) = (has.bool().then_some(&*shop), has.bool().then_some(balance));
        let row =
            (has.u8(..) > 0).then_some(Record { asset: "CNY", amount, counterparty, balance });
        let details = Details {
            at: Some(Time(rng.i64(Time::MIN.0..=Time::MAX.0))),
            kind: has.bool().then_some(&kind),
            memo: has.bool().then_some(&memo),
            metadata: has.bool().then_some(r#"{"till":7}"#),
        };
        let action =
            Action::Record { account: &account, revision: rng.u64(..) >> rng.u8(..64), row };
        let notes = Vec::from_iter(has.bool().then(|| Note::Replaces(Sequence(rng.u64(1..999)))));
        stored.push(append(&mut store, Operation { id: &id, action, details }, notes));
    }
    let chain = |store: &Store| {
        Vec::from_iter((0..=3000).step_by(37).map(|at| store.view([]).chain(Sequence(at)).unwrap()))
    };
    let before = chain(&store);
    flush(&mut store);
    assert_eq!(chain(&store), before);
    store.check_chain().unwrap();

    let (view, mut read) = (store.view([]), Vec::new());
    let keep = |_, bytes: &[u8]| {
        read.push(bytes.to_vec());
        ControlFlow::Continue(())
    };
    view.visit_stored_events(Sequence(0), keep).unwrap();
    assert!(read == stored);
    for gap_max in [3, 60, 400] {
        let mut wanted = 1;
        let check = |event: &Event<'_>| {
            let mut bytes = Vec::new();
            encode(event, &mut bytes);
            assert_eq!((event.sequence.0, &bytes), (wanted, &stored[wanted as usize - 1]));
            wanted += rng.u64(1..gap_max);
            Some(Sequence(wanted))
        };
        view.visit_chosen_events(Sequence(1), check).unwrap();
        assert!(wanted > 3000);
    }

    let mut read_alone = 0;
    let check = |sequence: Sequence, texts: &Texts<'_, '_>| {
        let event = Event::decode(sequence, &stored[sequence.0 as usize - 1]).unwrap();
        match *texts {
            Texts::Within(whole) => assert_eq!(format!("{whole:?}"), format!("{event:?}")),
            Texts::OfRecord { memo, metadata } => {
                let details = event.operation().unwrap().details;
                assert_eq!((memo, metadata), (details.memo, details.metadata));
                read_alone += 1;
            }
        }
        Some(sequence.next())
    };
    view.visit_chosen_texts(Sequence(1), check).unwrap();
    assert!((1000..3000).contains(&read_alone), "{read_alone}");
}

/// If the stored form of an event changes and the packer's layout does not, only this shows it.
#[test]
fn usual_records_take_under_a_quarter_of_their_size() {
    let (mut rng, (mut store, shelves, _folder)) = (Rng::with_seed(2), open(8 << 10));
    let (mut plain_bytes, mut packed_bytes) = (0, 0);
    for number in 0..2000 {
        let (id, account) = (number.to_string(), format!("622200000000{:04}", rng.u16(..10_000)));
        let amount = Decimal::new(rng.i128(-99_999..99_999), 2).unwrap();
        let row =
            Record { asset: "CNY", amount, counterparty: Some("shop"), balance: Some(amount) };
        let (at, kind) = (Some(Time(number * 60_000_000)), rng.choice(["card", "fee"]));
        let details = Details { at, kind, memo: Some("Groceries"), metadata: Some("{}") };
        let action = Action::Record { account: &account, revision: 0, row: Some(row) };
        let operation = Operation { id: &id, action, details };
        plain_bytes += append(&mut store, operation, vec![Note::Scale(2)]).len();
    }
    flush(&mut store);
    let events = shelves.open("events", true).unwrap();
    let mut add = |_: &[u8], block: Bytes| {
        packed_bytes += block.len();
        Ok(ControlFlow::Continue(()))
    };
    events.scan(&[], &mut add).unwrap();
    assert!((1..plain_bytes / 4).contains(&packed_bytes), "{packed_bytes} of {plain_bytes}");
}

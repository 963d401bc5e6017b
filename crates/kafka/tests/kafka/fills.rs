//! Fills and cancels, by the rules of `examples/exchange`.

use serde_json::{Value, json};
use tallyhold_kafka::{Reader, SourceConfig};

use crate::{Book, fails};

pub fn exchange() -> Reader {
    #[derive(serde::Deserialize)]
    struct File {
        sources: std::collections::BTreeMap<String, SourceConfig>,
    }
    let file: File =
        toml::from_str(include_str!("../../../../examples/exchange/tallyhold.toml")).unwrap();
    Reader::new(&file.sources["trades"], &jiff::tz::TimeZone::UTC).unwrap()
}

/// The buyer's order and account have one name, as have the seller's.
pub fn fill(trade: u32, buyer: &str, seller: &str, price: &str, quantity: u32) -> Value {
    json!({
        "type": "fill", "trade": trade, "symbol": "ACME", "price": price, "quantity": quantity,
        "buy": {"order": buyer, "account": buyer}, "sell": {"order": seller, "account": seller},
        "time": 1_767_225_600_000_u64, "sellable_at": "2026-01-02T09:30:00Z",
    })
}

fn market() -> Book {
    let book = Book::new(exchange());
    book.apply(&json!([
        {"op": "define_asset", "asset": "ACME", "scale": 0},
        {"op": "open_account", "account": "fees"},
        {"op": "set_overdraft", "id": "o", "account": "fees", "asset": "USD", "limit": 1000},
    ]));
    book
}

/// Opens an account whose order, of the same name, holds all that it has.
fn order(book: &Book, account: &str, asset: &str, amount: u32) {
    book.apply(&json!([
        {"op": "open_account", "account": account},
        {"op": "deposit", "account": account, "asset": asset, "amount": amount},
        {"op": "freeze", "id": account, "account": account, "asset": asset, "amount": amount},
    ]));
}

fn two_orders() -> Book {
    let book = market();
    order(&book, "b", "USD", 1000);
    order(&book, "s", "ACME", 100);
    book
}

#[test]
fn a_cancel_may_arrive_before_the_last_fill() {
    let mut book = two_orders();
    book.take(&fill(1, "b", "s", "9.90", 30)).unwrap();
    book.take(&json!({"type": "cancel", "order": "b", "spent": "594"})).unwrap();
    assert_eq!(book.balance("b", "USD"), "703.00 (297.00 frozen)");
    book.take(&fill(2, "b", "s", "9.90", 30)).unwrap();
    assert_eq!(book.balance("b", "USD"), "406.00 (0.00 frozen)");
    assert_eq!(book.balance("s", "USD"), "594.00 (0.00 frozen)");
}

#[test]
fn a_fill_settles_with_no_fee_and_for_accounts_blocked_since_they_ordered() {
    let mut book = two_orders();
    book.take(&fill(1, "b", "s", "10", 1)).unwrap();
    assert_eq!(book.balance("fees", "USD"), "0.00 (0.00 frozen)");
    for account in ["b", "s"] {
        let id = format!("block-{account}");
        book.apply(
            &json!({"op": "update_account", "id": id, "account": account, "status": "blocked"}),
        );
    }
    let mut second = fill(2, "b", "s", "10", 2);
    (second["buy"]["fee"], second["sell"]["fee"]) = (json!("0.20"), json!(0.1));
    second["sellable_at"] = json!("2999-01-01T00:00:00Z");
    book.take(&second).unwrap();
    assert_eq!(book.balance("b", "ACME"), "3 (2 frozen)");
    assert_eq!(book.balance("s", "USD"), "29.90 (0.00 frozen)");
    assert_eq!(book.balance("fees", "USD"), "0.30 (0.00 frozen)");
}

#[test]
fn a_cancel_that_lacks_what_was_spent_releases_nothing() {
    let mut book = two_orders();
    fails(
        book.take(&json!({"type": "cancel", "order": "b"})),
        "rule 2: spent: the message has no spent",
    );
    fails(book.take(&json!({"type": "cancel", "order": "b", "spent": null})), "spent is null");
    fails(book.take(&json!({"type": "cancle"})), "no rule matches");
    book.take(&json!({"type": "heartbeat"})).unwrap();
    assert_eq!(book.balance("b", "USD"), "1000.00 (1000.00 frozen)");
}

#[test]
fn balances_end_the_same_in_any_order_and_with_copies() {
    let (mut book, mut random) = (market(), fastrand::Rng::with_seed(1));
    let usd = |cents: i64| model::Amount(cents.into()).at_scale(2).to_string();
    for round in 0..25 {
        let (buyer, seller) = (format!("b{round}"), format!("s{round}"));
        order(&book, &buyer, "USD", 1000);
        order(&book, &seller, "ACME", 100);
        let (mut events, mut spent, mut buyer_has, mut seller_has, mut sold) =
            (vec![], 0, 100_000, 0, 0);
        for trade in 0..random.u32(1..5) {
            let (mills, quantity) = (random.i64(9000..10_000), random.u32(1..20));
            let (whole, rest) =
                (mills * i64::from(quantity) / 10, mills * i64::from(quantity) % 10);
            let cost = whole + i64::from(rest > 5 || (rest == 5 && whole % 2 == 1));
            let (buy_fee, sell_fee) = (random.i64(-2..3), random.i64(-2..3));
            let price = format!("{}.{:03}", mills / 1000, mills % 1000);
            let mut event = fill(round * 10 + trade, &buyer, &seller, &price, quantity);
            (event["buy"]["fee"], event["sell"]["fee"]) =
                (usd(buy_fee).into(), usd(sell_fee).into());
            events.push(event);
            spent += cost + buy_fee.max(0);
            buyer_has -= cost + buy_fee;
            seller_has += cost - sell_fee;
            sold += quantity;
        }
        // One order ends with its last fill, and the other with a cancel.
        events.last_mut().unwrap()["buy"]["spent"] = usd(spent).into();
        events.push(json!({"type": "cancel", "order": seller, "spent": sold}));
        events.extend(events.clone());
        random.shuffle(&mut events);
        events.iter().for_each(|event| book.take(event).unwrap());
        assert_eq!(book.balance(&buyer, "USD"), format!("{} (0.00 frozen)", usd(buyer_has)));
        assert_eq!(book.balance(&seller, "USD"), format!("{} (0.00 frozen)", usd(seller_has)));
        assert_eq!(book.balance(&seller, "ACME"), format!("{} (0 frozen)", 100 - sold));
    }
}

//! Several days of random payments, whose statements are run out of order, again, corrected and
//! with crashes, while late notifications arrive.

use std::collections::BTreeSet;

use fastrand::Rng;
use tallyhold_reconcile::plan::Cause;

use crate::books::{Books, decimal, table};

const DAYS: std::ops::RangeInclusive<i8> = 2..=7;

struct Payment {
    reference: String,
    /// Unique, so that it shows a payment booked twice under any reference.
    amount: String,
    /// The day of the statement that has it, if the bank has it at all.
    bank_day: Option<i8>,
    /// How the bank writes it.
    line: String,
}

/// Also returns the notifications that are late.
fn payments(random: &mut Rng, books: &mut Books) -> (Vec<Payment>, Vec<(String, String)>) {
    let (mut all, mut late) = (Vec::new(), Vec::new());
    for number in 1..=30 {
        let (day, reference, amount) =
            (random.i8(*DAYS.start()..*DAYS.end()), format!("PAY{number}"), number.to_string());
        let notification = format!("{reference} ada {amount}");
        let (mut bank_day, mut line, mut is_on_time) = (Some(day), notification.clone(), true);
        match random.u8(..9) {
            0 => bank_day = None,
            1 => bank_day = Some(day + 1),
            2 => is_on_time = false,
            3 => {
                is_on_time = false;
                late.push(((day + random.i8(0..2)).to_string(), notification.clone()));
            }
            4 => line = format!("- - {amount} for {reference}"),
            5 => line = format!("- ada {amount}"),
            _ => {}
        }
        if is_on_time {
            books.notify(&format!("{day} 23:59:59"), &notification);
        }
        all.push(Payment { reference, amount, bank_day, line });
    }
    (all, late)
}

#[test]
fn nothing_is_booked_twice_and_nothing_that_a_statement_had_is_reversed() {
    for seed in 0..60 {
        let mut random = Rng::with_seed(seed);
        let mut books = Books { approved: true, ..Books::default() };
        let (payments, mut late) = payments(&mut random, &mut books);
        let of_day = |day| payments.iter().filter(move |payment| payment.bank_day == Some(day));
        let file = |day, had: &[&Payment]| {
            table(day, &had.iter().map(|payment| payment.line.as_str()).collect::<Vec<_>>())
        };
        let reversed = |books: &Books| -> BTreeSet<String> {
            books
                .postings
                .iter()
                .filter(|posting| posting.reversed)
                .map(|posting| posting.name.text().to_owned())
                .collect()
        };

        let mut seen = BTreeSet::new();
        for _ in 0..14 {
            let day = random.i8(DAYS);
            let is_faulty = random.u8(..4) == 0;
            let mut had: Vec<_> = of_day(day).filter(|_| !is_faulty || random.bool()).collect();
            random.shuffle(&mut had);
            seen.extend(had.iter().map(|payment| payment.reference.clone()));
            let (before, actions_max) =
                (reversed(&books), if random.bool() { usize::MAX } else { random.usize(..2) });
            books.run_until(day, &file(day, &had), actions_max);
            assert!(
                reversed(&books).difference(&before).all(|reference| !seen.contains(reference)),
                "seed {seed}"
            );
            if let Some((when, notification)) = late.pop() {
                books.notify(&when, &notification);
            }
        }

        // With the right files, and a person who books what a faulty one got reversed, all agrees.
        for (step, day) in DAYS.chain(DAYS).enumerate() {
            books.run_until(day, &file(day, &of_day(day).collect::<Vec<_>>()), usize::MAX);
            for case in books.cases.clone() {
                assert!(step < DAYS.len(), "seed {seed}: {case:?}");
                if case.cause == Cause::Reversed {
                    assert!(books.book_case(&case, "ada"), "seed {seed}: {case:?}");
                }
            }
        }
        for payment in &payments {
            let standing = books
                .postings
                .iter()
                .filter(|posting| !posting.reversed && posting.amount == decimal(&payment.amount));
            assert_eq!(
                standing.count(),
                usize::from(payment.bank_day.is_some()),
                "seed {seed}: {}",
                payment.line
            );
        }
        assert!(books.memory.carried().is_empty(), "seed {seed}");
    }
}

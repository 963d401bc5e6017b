//! Properties of every reader, over files made from seeded random entries.

use fastrand::Rng;
use model::{Amount, Decimal};

use crate::bank_formats::{camt, camt_balance, camt_entry};
use crate::bills::{ALL, alipay, wechat};
use crate::try_read;

/// A reference, and an amount in cents.
type Payment = (String, i64);

type Writer = fn(&[Payment]) -> String;

/// A format's writer, and the options that read what it writes.
const FORMATS: [(Writer, &str); 6] = [
    (mt940_of, ""),
    (camt_of, ""),
    (bai2_of, ""),
    (wechat_of, ""),
    (alipay_of, ""),
    (table_of, "--column reference=1 --column account=2 --column amount=3 --column date=4"),
];

fn major(cents: i64) -> String {
    Amount(cents.into()).at_scale(2).to_string()
}

fn sum(payments: &[Payment], of: impl Fn(i64) -> i64) -> i64 {
    payments.iter().map(|(_, cents)| of(*cents)).sum()
}

fn lines(payments: &[Payment], line: impl Fn(&str, i64) -> String) -> String {
    payments.iter().map(|(reference, cents)| line(reference, *cents)).collect()
}

fn mt940_of(payments: &[Payment]) -> String {
    let mark = |cents: i64| if cents < 0 { 'D' } else { 'C' };
    let size = |cents: i64| major(cents.abs()).replace('.', ",");
    let entries = lines(payments, |reference, cents| {
        format!(
            ":61:2603020302{}{}NTRFNONREF//{reference}\r\n:86:some\r\ntext\r\n",
            mark(cents),
            size(cents)
        )
    });
    let net = sum(payments, |cents| cents);
    format!(
        ":20:S\r\n:25:1\r\n:60F:C260301EUR0,\r\n{entries}:62F:{}260302EUR{}\r\n-",
        mark(net),
        size(net)
    )
}

fn camt_of(payments: &[Payment]) -> String {
    let entries = lines(payments, |reference, cents| camt_entry(reference, &major(cents), ""));
    camt(
        &[
            camt_balance("OPBD", "0"),
            camt_balance("CLBD", &major(sum(payments, |cents| cents))),
            entries,
        ]
        .concat(),
    )
}

fn bai2_of(payments: &[Payment]) -> String {
    let funds = |cents: i64| {
        ["Z", "V,260302,", "S,1,2/\n88,3", "D,1,0,5"][(cents % 4).unsigned_abs() as usize]
    };
    let entries = lines(payments, |reference, cents| {
        format!(
            "16,{},{},{},{reference},,a, b/\n",
            if cents < 0 { 451 } else { 142 },
            cents.abs(),
            funds(cents)
        )
    });
    let (total, records) = (sum(payments, i64::abs), entries.lines().count() + 2);
    format!(
        "01,B,U,260303,0200,1,,,2/\n02,U,B,1,260302,,USD,2/\n03,1,/\n{entries}49,{total},{records}/\n98,{total},1,{}/\n99,{total},1,{}/\n",
        records + 2,
        records + 4
    )
}

fn wechat_of(payments: &[Payment]) -> String {
    let amounts: Vec<_> = payments.iter().map(|(_, cents)| major(*cents)).collect();
    let rows: Vec<_> = payments
        .iter()
        .zip(&amounts)
        .map(|((reference, _), amount)| (reference.as_str(), amount.as_str()))
        .collect();
    let (paid, refunded) =
        (sum(payments, |cents| cents.max(0)), sum(payments, |cents| (-cents).max(0)));
    wechat(ALL, &rows, &format!("`{},`{},`{}", rows.len(), major(paid), major(refunded)))
}

fn alipay_of(payments: &[Payment]) -> String {
    let rows = lines(payments, |reference, cents| {
        let (trade, batch) =
            reference.split_once(':').filter(|_| cents < 0).unwrap_or((reference, ""));
        format!(
            "{trade}\t,O\t,{},茶,2026-03-02 09:00:00,{1},{1},{batch}\t,0.00,\n",
            if cents < 0 { "退款" } else { "交易" },
            major(cents)
        )
    });
    let total = |label, sign: i64| {
        let count = sum(payments, |cents| (cents.signum() == sign).into());
        format!(
            "#{label}合计：{count}笔，共{}元\n",
            major(sum(payments, |cents| if cents.signum() == sign { cents } else { 0 }))
        )
    };
    alipay(&rows, &(total("交易", 1) + &total("退款", -1)))
}

fn table_of(payments: &[Payment]) -> String {
    let rows =
        lines(payments, |reference, cents| format!("{reference}|ada|{}|20260302\n", major(cents)));
    format!("20260302|{}|{}\n{rows}", payments.len(), major(sum(payments, |cents| cents)))
}

fn payments(random: &mut Rng) -> Vec<Payment> {
    let count = random.usize(0..6);
    let payment = |_| {
        let largest = 10_i64.pow(random.u32(1..13));
        (
            format!("R{}:{}", random.u8(..5), random.u8(1..)),
            random.i64(1..largest) * if random.bool() { 1 } else { -1 },
        )
    };
    (0..count).map(payment).collect()
}

fn expected(payments: &[Payment]) -> Vec<(String, Decimal)> {
    payments
        .iter()
        .map(|(reference, cents)| (reference.clone(), Decimal::new((*cents).into(), 2).unwrap()))
        .collect()
}

/// The entries of a file that reads and balances.
fn if_balanced(file: &[u8], options: &str) -> Option<Vec<(String, Decimal)>> {
    let (entries, summary) = try_read(file, options).ok()?;
    (summary.balanced == Some(true))
        .then(|| entries.into_iter().map(|entry| (entry.reference, entry.amount)).collect())
}

fn for_each_file(seeds: u64, check: impl Fn(&mut Rng, &[Payment], String, &str)) {
    for (write, options) in FORMATS {
        for seed in 0..seeds {
            let mut random = Rng::with_seed(seed);
            let payments = payments(&mut random);
            check(&mut random, &payments, write(&payments), options);
        }
    }
}

#[test]
fn what_is_written_is_read_back_and_balances() {
    for_each_file(30, |_, payments, file, options| {
        assert_eq!(
            if_balanced(file.as_bytes(), options),
            Some(expected(payments)),
            "{file}\n{:?}",
            try_read(&file, options)
        );
    });
}

#[test]
fn a_file_that_has_lost_entries_to_a_cut_never_balances() {
    for_each_file(6, |random, payments, file, options| {
        let line_ends = file.match_indices('\n').map(|(end, _)| end + 1);
        for cut in line_ends.chain((0..12).map(|_| random.usize(..file.len()))) {
            let entries = if_balanced(&file.as_bytes()[..cut], options);
            assert!(
                entries.is_none_or(|entries| entries == expected(payments)),
                "cut at {cut}:\n{file}"
            );
        }
    });
}

#[test]
fn a_mutated_file_gives_an_error_or_its_own_total() {
    const BYTES: &[u8] = b"0123456789,.:/<>-|`#\"\n\r CDR\xe4\xff\0";
    for_each_file(8, |random, payments, file, options| {
        for _ in 0..12 {
            let (mut bytes, place) = (file.clone().into_bytes(), random.usize(..file.len()));
            let byte = BYTES[random.usize(..BYTES.len())];
            match random.u8(..3) {
                0 => bytes[place] = byte,
                1 => bytes.insert(place, byte),
                _ => _ = bytes.remove(place),
            }
            // BAI2's totals count sizes, so they cannot vouch for a type code's direction.
            let sizes = |entries: Vec<(String, Decimal)>| {
                entries.iter().map(|(_, amount)| amount.abs()).collect::<Vec<_>>()
            };
            if let Some(entries) = if_balanced(&bytes, options) {
                assert_eq!(
                    sizes(entries),
                    sizes(expected(payments)),
                    "{}",
                    String::from_utf8_lossy(&bytes)
                );
            }
        }
    });
}

//! Seeded tests on random tables.

use jiff::tz::TimeZone;
use model::{Amount, Decimal, Time};
use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::select;
use proptest::test_runner::RngSeed;
use tallyhold_tables::{Cell, Item, OutputFormat, TableWriter};

use crate::{open, read};

fn seeded(cases: u32) -> ProptestConfig {
    ProptestConfig {
        cases,
        rng_seed: RngSeed::Fixed(1494),
        failure_persistence: None,
        ..Default::default()
    }
}

fn awkward_text() -> impl Strategy<Value = String> {
    let pieces = [
        "=", "\"", "'", "`", ",", ";", " ", "\t", "\n", "\r", "\0", "-", "0", "1", "1.2E+17", "a",
        "账", "#", "Total", "_x0041_", "<&", "\u{a0}",
    ];
    vec(select(pieces.to_vec()), 0..5).prop_map(|pieces| pieces.concat())
}

/// `minor` thousandths, with groups and marks as given.
fn spell_amount(minor: i64, (group, mark): (&str, &str), brackets: bool) -> String {
    let whole = (minor.abs() / 1000).to_string();
    let groups: Vec<_> = whole.as_bytes().rchunks(3).rev().map(String::from_utf8_lossy).collect();
    let size = format!("{}{mark}{:03}", groups.join(group), minor.abs() % 1000);
    match minor {
        0.. => size,
        _ if brackets => format!("({size})"),
        _ => format!("-{size}"),
    }
}

proptest! {
    #![proptest_config(seeded(48))]

    #[test]
    fn what_is_written_is_read_back(
        rows in vec((awkward_text(), any::<i128>(), 16..128u32, 0..=18u8, -2_000_000_000..4_000_000_000i64, select(vec![0, 123_000, 999_000, 123_456])), 1..30),
        format in select(vec![OutputFormat::Csv, OutputFormat::Xlsx]),
        zone in select(vec!["UTC", "America/New_York"]),
    ) {
        let rows: Vec<_> = rows.iter().map(|(text, digits, shift, scale, seconds, micros)| {
            (text.as_str(), Amount(digits >> shift).at_scale(*scale), Time(seconds * 1_000_000 + micros))
        }).collect();
        let headers = ["id", "amount", "date"];
        let mut writer = TableWriter::new(Vec::new(), format, &headers, TimeZone::get(zone)?)?;
        for &(text, money, time) in &rows {
            writer.write_row(&[Cell::Text(text), Cell::Money(money), Cell::Time(time)])?;
        }
        let mut table = open(writer.finish()?, &format!("--timezone {zone}"))?;
        for (text, money, time) in rows {
            let Some(Item::Row(row)) = table.next_item()? else { panic!("{text:?} is no row") };
            prop_assert_eq!(row.text(0)?.unwrap_or(""), text);
            prop_assert_eq!(row.required_amount(1)?, Decimal::new(money.amount.0, money.scale)?);
            prop_assert_eq!(row.required_time(2)?, time);
        }
        prop_assert!(table.next_item()?.is_none());
    }
}

proptest! {
    #![proptest_config(seeded(300))]

    #[test]
    fn a_saved_table_gives_the_right_value_or_says_that_it_is_ambiguous(
        rows in vec((any::<i64>(), 20..60u32, 0..20_000i64), 1..6),
        separator in select(vec![",", ";", "\t", "|", ", "]),
        line_end in select(vec!["\n", "\r\n", "\r", "\n\n"]),
        marks in select(vec![("", "."), (",", "."), (".", ","), (" ", ","), ("'", ".")]),
        pattern in select(vec!["%F", "%d/%m/%Y", "%-m/%-d/%Y", "%d.%m.%y", "%y/%m/%d", "%b %-d, %Y"]),
        title in select(vec!["", "Statement; May, 2024"]),
        brackets: bool,
    ) {
        let rows: Vec<_> = rows.iter().map(|(minor, shift, day)| (minor >> shift, Time(day * 86_400_000_000))).collect();
        let mut file = format!("{title}{line_end}Amount{separator}Date{line_end}");
        for &(minor, time) in &rows {
            let (amount, date) = (spell_amount(minor, marks, brackets), time.to_timestamp().strftime(pattern));
            file += &format!("\"{amount}\"{separator}\"{date}\"{line_end}");
        }
        let mut table = open(&file, "")?;
        for (line, (minor, time)) in (2..).zip(rows) {
            let Some(Item::Row(row)) = table.next_item()? else { panic!("{file:?} lost a row") };
            prop_assert_eq!(row.line(), 1 + line * if line_end == "\n\n" { 2 } else { 1 });
            match row.required_amount(1) {
                Ok(amount) => prop_assert_eq!(amount, Decimal::new(minor.into(), 3)?),
                Err(error) => prop_assert!(error.ambiguous && minor.abs() < 1_000_000, "{}", error),
            }
            match row.required_time(2) {
                Ok(read) => prop_assert_eq!(read, time),
                Err(error) => prop_assert!(error.ambiguous && pattern.contains(['/', '.']), "{}", error),
            }
        }
    }

    #[test]
    fn every_line_of_noise_is_accounted_for(
        lines in vec("[a1][-0-9a.,:/ E+()#`'=年TJan]{0,24}", 1..8),
        columns in select(vec!["", "--column amount=2 --column date=1", "--column amount=2-5 --column date=bytes:6-15"]),
    ) {
        let file = format!("\u{feff}date,amount\n2024-01-01,1\n{}", lines.join("\n"));
        let said = read(&file, columns);
        prop_assert_eq!(said.len(), lines.len() + 1 + usize::from(!columns.is_empty()), "{:?}", said);
    }
}

//! Banks' own files, from the folder that `TALLYHOLD_STATEMENTS` names. Its `expected.tsv` has a
//! line for each: file, entries, credit total, debit total, currency, and `yes`, `no` or `none`
//! for whether it balances.

use std::fs;
use std::path::{Path, PathBuf};

use model::Decimal;

use crate::try_read;

/// What a user would have to say about the tables whose columns or dates are not plain.
fn options(file: &str) -> &'static str {
    match file {
        "table/icbc_debit.csv" => "--column credit=记账金额(收入) --column debit=记账金额(支出)",
        "table/ubs_ch_fr.csv" => {
            "--column date=4 --column asset=Monn. --column credit=Crédit --column debit=Débit"
        }
        "table/payoneer.csv" => "--date-format mdy",
        "table/raiffeisen_cz_cp1250.csv" => {
            "--column date=Datumzaúčtování --column amount=14 --column asset=15"
        }
        "table/bocom_debit.csv" | "table/spdb_debit.xls" => "--asset CNY",
        _ => "",
    }
}

#[test]
#[ignore = "needs the folder of public statements, named by TALLYHOLD_STATEMENTS"]
fn public_statements_have_their_known_totals() {
    let folder = PathBuf::from(
        std::env::var_os("TALLYHOLD_STATEMENTS").expect("TALLYHOLD_STATEMENTS is set"),
    );
    let (list, mut wrong) = (fs::read_to_string(folder.join("expected.tsv")).unwrap(), Vec::new());
    assert!(list.lines().count() > 1);
    for line in list.lines().skip(1) {
        let [file, count, credits, debits, currency, balanced, ..] =
            line.split('\t').collect::<Vec<_>>()[..]
        else {
            panic!("{line}")
        };
        let (entries, summary) = match try_read(fs::read(folder.join(file)).unwrap(), options(file))
        {
            Ok(read) => read,
            Err(error) => {
                wrong.push(format!("{file}: {error}"));
                continue;
            }
        };
        let total = |is_out| {
            let amounts = entries
                .iter()
                .map(|entry| entry.amount)
                .filter(|amount| amount.is_negative() == is_out);
            amounts.fold(Decimal::ZERO, |sum, amount| sum.checked_add(amount.abs()).unwrap())
        };
        let verdict =
            summary.balanced.map_or("none", |balanced| if balanced { "yes" } else { "no" });
        let asset = entries
            .iter()
            .map(|entry| entry.asset.as_str())
            .find(|asset| *asset != currency)
            .unwrap_or(currency);
        let found = (entries.len(), total(false), total(true), asset, verdict);
        let expected = (
            count.parse().unwrap(),
            credits.parse().unwrap(),
            debits.parse().unwrap(),
            currency,
            balanced,
        );
        if found != expected {
            wrong.push(format!("{file}: {found:?}, not {expected:?}; {:?}", summary.problems));
        }
    }
    // A file that nobody had listed would else go unchecked.
    let listed: Vec<_> = list.lines().filter_map(|line| line.split('\t').next()).collect();
    let files =
        |folder: &Path| fs::read_dir(folder).into_iter().flatten().map(|it| it.unwrap().path());
    for file in
        files(&folder).filter(|kind| !kind.ends_with("LICENSES")).flat_map(|kind| files(&kind))
    {
        if !listed.iter().any(|name| file.ends_with(name)) {
            wrong.push(format!("{} is not in expected.tsv", file.display()));
        }
    }
    assert!(wrong.is_empty(), "{}", wrong.join("\n"));
}

//! Public bank files, from the folder that `TALLYHOLD_STATEMENTS` names.

use std::path::PathBuf;

use model::Decimal;
use tallyhold_tables::{Item, Source, Table, TableOptions};

#[test]
#[ignore = "needs the public statement files: set TALLYHOLD_STATEMENTS"]
fn public_tables_give_their_totals() {
    let folder =
        PathBuf::from(std::env::var_os("TALLYHOLD_STATEMENTS").expect("the folder is named"));
    for (file, amount, date, rows, total) in [
        ("bocom_debit.csv", "交易金额", "交易日期", 6, "125.25"),
        ("icbc_debit.csv", "记账金额(支出)", "交易日期", 11, "4241.08"),
        ("outbank_de.csv", "Amount", "Date", 4, "-35.89"),
        ("raiffeisen_cz_cp1250.csv", "Zaúčtovaná částka", "Datum zaúčtování", 1, "-1"),
        ("spdb_debit.xls", "取出金额", "交易日期", 4, "11.64"),
        ("ubs_ch_fr.csv", "Débit", "Date de valeur", 3, "210"),
        ("wechat_merchant_all.csv", "应结订单金额", "交易时间", 45, "0.47"),
    ] {
        let columns = vec![format!("amount={amount}"), format!("date={date}")];
        let options = TableOptions { columns, ..TableOptions::default() };
        let source = Source::path(folder.join("table").join(file)).unwrap();
        let mut table = Table::open(&source, crate::ROLES, &options).unwrap();
        let (mut count, mut sum) = (0, Decimal::ZERO);
        while let Some(item) = table.next_item().unwrap() {
            match item {
                Item::Row(row) => {
                    row.required_time(2).unwrap();
                    sum = sum.checked_add(row.amount(1).unwrap().unwrap_or_default()).unwrap();
                    count += 1;
                }
                Item::Bad(error) => panic!("{file}: {error}"),
                Item::Note(_) => {}
            }
        }
        assert_eq!((count, sum.to_string().as_str()), (rows, total), "{file}");
    }
}

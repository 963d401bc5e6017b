//! Encodings, JSON Lines, fixed width and limits.

use encoding_rs::GBK;
use tallyhold_tables::limits::{COLUMNS_MAX, LINE_BYTES_MAX};

use crate::{check, read};

#[test]
fn encodings_are_recognised() {
    let (file, row) =
        ("交易号,金额,memo\n42,5,一月份的房租和水电费\n", ["2: 42 5 一月份的房租和水电费"]);
    check(GBK.encode(file).0, "", &row);
    check(format!("\u{feff}{file}"), "--encoding gbk", &row);
    let utf16: Vec<u8> =
        format!("\u{feff}{file}").encode_utf16().flat_map(u16::to_le_bytes).collect();
    check(&utf16, "", &row);
    check(&utf16[2..], "--encoding utf-16le", &row);
    check(b"a\0m\0o\0", "", &["refused: …--encoding utf-16le"]);
}

#[test]
fn the_encoding_is_settled_where_ascii_ends() {
    let file = format!(
        "amount,memo\n{}2,一月份的房租和水电费\n",
        format!("1,{}\n", "x".repeat(999)).repeat(99)
    );
    assert_eq!(read(GBK.encode(&file).0, "")[99], "101: 2 一月份的房租和水电费");
}

#[test]
fn undecodable_bytes_spoil_only_their_row() {
    let expected =
        ["line 2: has bytes that are not UTF-8 text…--encoding", "3: 2 ok", "line 4: has bytes…"];
    check(b"amount,memo\n1,caf\xe9\n2,ok\n3,\xe4\xb8", "--encoding utf-8", &expected);
}

#[test]
fn a_separator_can_be_declared() {
    check("sep=^\r\nid^amount\r\na,b^1\r\n", "", &["3: a,b 1"]);
    check("id~amount\na~1\n", "--separator ~", &["2: a 1"]);
}

#[test]
fn json_numbers_are_read_from_their_digits() {
    let file = r#"{"id":12345678901234567890,"amount":9007199254740993.001}

{"amount":1.234,"id":" \u00e9"}
{"amount":1,
{"amount":1,"amount":2}
{"id":null,"amount":1.5e12,"memo":{"a":1}}"#;
    check(
        file,
        "",
        &[
            "1: 12345678901234567890 9007199254740993.001",
            "3:  é 1.234",
            "line 4: is not a JSON object…",
            "line 5: …twice…",
            "6: 1500000000000 {\"a\":1}",
        ],
    );
    check("// saved today\n{\"amount\":1}\n", "", &["line 1: is not a JSON object…", "2: 1"]);
    check("[\n {\n  \"amount\": 1\n }\n]\n", "", &["refused: …one whole object on each line…"]);
}

#[test]
fn fixed_width_is_cut_by_characters_or_bytes() {
    let file = "H 2\n张三  00012520240131\n李四  000\nTOTAL 000125\n";
    let expected =
        ["1 above H 2", "2: 张三 1.25 2024-01-31", "line 3: is too short…", "4 note TOTAL 000125"];
    let common = "--minor-units 2 --encoding gbk";
    let bytes = "--column id=bytes:1-6 --column amount=bytes:7-12 --column date=bytes:13-20";
    check(GBK.encode(file).0, &format!("{common} {bytes}"), &expected);
    let characters = "--column id=1-4 --column amount=5-10 --column date=11-18";
    check(GBK.encode(file).0, &format!("{common} {characters}"), &expected);
}

#[test]
fn what_is_no_table_or_too_large_is_refused() {
    check("", "", &["refused: the file is empty"]);
    check("<html><table>", "", &["refused: …HTML or XML…"]);
    check(b"PK\x03\x04 cut off", "", &["refused: the file is not a readable xlsx…"]);
    check(
        format!("amount\n{}", "1".repeat(LINE_BYTES_MAX + 1)),
        "",
        &["refused: line 2 is longer than…"],
    );
    check(
        format!("amount,id\n{}\n", "1,".repeat(COLUMNS_MAX)),
        "",
        &["line 2: has more than 1024 columns"],
    );
}

//! MT940, camt and BAI2.

use serde_json::json;
use tallyhold_reconcile::{Listing, Profile, Source};

use crate::{check, check_error};

fn mt940(opening: &str, entries: &str, closing: &str) -> String {
    format!(":20:S\n:25:NL00BANK1\n:28C:1/1\n:60F:{opening}\n{entries}\n:62F:{closing}\n-\n")
}

#[test]
fn mt940_marks_rc_and_rd_turn_the_sign_and_cr_and_dr_do_not() {
    let entries = ":61:260302RC1,NTRFA\n:61:260302RD20,NTRFB\n:61:260302CR300,NTRFC\n:61:260302DR4000,NTRFD\n:61:260302RCR0,5NTRFE";
    let expected = [
        "2026-03-02 A -1",
        "2026-03-02 B 20",
        "2026-03-02 C 300",
        "2026-03-02 D -4000",
        "2026-03-02 E -0.5",
    ];
    check(mt940("C260301EUR5000,", entries, "C260302EUR1318,5"), "", &expected, Some(true));
}

#[test]
fn mt940_booking_dates_cross_the_new_year_both_ways() {
    let entries = ":61:2601011230C1,NTRFA\n:61:2512310102C1,NTRFB";
    check(
        mt940("C251229EUR0,", entries, "C260102EUR2,"),
        "",
        &["2025-12-30 A 1", "2026-01-02 B 1"],
        Some(true),
    );
}

#[test]
fn mt940_debit_closing_balance_is_negative_once() {
    let file = |closing| mt940("C260301EUR10,", ":61:260302D25,NTRFA", closing);
    check(file("D260302EUR15,"), "", &["2026-03-02 A -25"], Some(true));
    check(file("C260302EUR15,"), "", &["2026-03-02 A -25"], Some(false));
}

#[test]
fn mt940_keeps_shared_references_and_identical_lines() {
    let entries = ":61:260302C1,NTRFA//77\n:61:260302C2,NTRFB//77\n:61:260302C2,NTRFB//77";
    let file = mt940("C260301EUR0,", entries, "C260302EUR5,");
    let (entries, _) =
        check(&file, "", &["2026-03-02 77 1", "2026-03-02 77 2", "2026-03-02 77 2"], Some(true));
    assert_eq!(entries[0].aliases, "A");
    check(
        &file,
        "--customer-reference",
        &["2026-03-02 A 1", "2026-03-02 B 2", "2026-03-02 B 2"],
        Some(true),
    );
}

#[test]
fn mt940_text_is_decoded_unwrapped_and_may_name_the_account() {
    let entries = ":61:260302C1,NTRFNONREF\n:86:166?00Überweisung für Gebühren?2\n0KD ada?32Müller";
    let file = mt940("C260301EUR0,", entries, "C260302EUR1,").replace('\n', "\r\n");
    let (entries, _) = check(
        encoding_rs::WINDOWS_1252.encode(&file).0,
        "--account-after KD",
        &["2026-03-02  1"],
        Some(true),
    );
    assert_eq!(entries[0].text, "Überweisung für Gebühren\nKD ada\nMüller");
    assert_eq!(entries[0].account, "ada");
}

#[test]
fn mt940_with_a_missing_page_or_a_damaged_entry_is_not_taken() {
    let first = ":20:S\n:25:1\n:60F:C260301EUR0,\n:62M:C260302EUR0,\n";
    let page =
        |balance| format!(":20:S\n:25:1\n:60M:C260302EUR{balance},\n:62F:C260302EUR{balance},\n");
    check(format!("{first}{}", page(0)), "", &[], Some(true));
    for file in [first.to_owned(), page(0), format!("{first}{}", page(5))] {
        check(file, "", &[], Some(false));
    }
    check_error(mt940("C260301EUR0,", ":61:260302C1.234,50NTRFA", "C260302EUR1,"), "", "line 5");
}

pub fn camt(inside: &str) -> String {
    format!(
        "<?xml version='1.0'?><Document xmlns='urn:iso:std:iso:20022:tech:xsd:camt.053.001.08'><BkToCstmrStmt>\
         <Stmt><Id>S</Id><Acct><Id><IBAN>DE00BANK1</IBAN></Id></Acct>{inside}</Stmt></BkToCstmrStmt></Document>"
    )
}

pub fn camt_amount(signed: &str) -> String {
    let (size, side) = signed.strip_prefix('-').map_or((signed, "CRDT"), |size| (size, "DBIT"));
    format!("<Amt Ccy='EUR'>{size}</Amt><CdtDbtInd>{side}</CdtDbtInd>")
}

pub fn camt_balance(code: &str, signed: &str) -> String {
    format!(
        "<Bal><Tp><CdOrPrtry><Cd>{code}</Cd></CdOrPrtry></Tp>{}<Dt><Dt>2026-03-02</Dt></Dt></Bal>",
        camt_amount(signed)
    )
}

pub fn camt_entry(reference: &str, signed: &str, more: &str) -> String {
    format!(
        "<Ntry>{}<Sts><Cd>BOOK</Cd></Sts><BookgDt><Dt>2026-03-02</Dt></BookgDt><AcctSvcrRef>{reference}</AcctSvcrRef>{more}</Ntry>",
        camt_amount(signed)
    )
}

pub fn camt_batch(reference: &str, total: &str, parts: &[(&str, &str)]) -> String {
    let part = |(id, amount): &(&str, &str)| {
        format!(
            "<TxDtls><Refs><EndToEndId>{id}</EndToEndId></Refs>{}</TxDtls>",
            camt_amount(amount)
        )
    };
    camt_entry(
        reference,
        total,
        &format!("<NtryDtls>{}</NtryDtls>", parts.iter().map(part).collect::<String>()),
    )
}

#[test]
fn camt_reversal_indicator_does_not_flip_the_sign() {
    let inside = [
        camt_balance("OPBD", "10"),
        camt_balance("CLBD", "-15"),
        camt_entry("A&amp;B", "-25", "<RvslInd>true</RvslInd>"),
    ];
    check(camt(&inside.concat()), "", &["2026-03-02 A&B -25"], Some(true));
}

#[test]
fn camt_batch_keeps_its_parts_and_counts_once() {
    let batch = camt_batch("B", "429.56", &[("P1", "329.56"), ("P2", "100")]);
    let source = Source::bytes(camt(
        &[camt_balance("PRCD", "0"), camt_balance("CLBD", "429.56"), batch].concat(),
    ));
    let printed =
        serde_json::to_value(Listing::new(&source, &Profile::default()).unwrap()).unwrap();
    assert_eq!(printed["balanced"], true);
    assert_eq!(printed["totals"], json!({"EUR": {"count": 1, "in": "429.56", "out": "0.00"}}));
    let entry = &printed["entries"][0];
    let fields = ["reference", "date", "amount", "asset", "account", "text"]
        .map(|field| entry[field].clone());
    assert_eq!(json!(fields), json!(["B", "2026-03-02", "429.56", "EUR", null, ""]));
    let parts = entry["parts"]
        .as_array()
        .unwrap()
        .iter()
        .map(|part| json!([part["reference"], part["amount"]]));
    assert_eq!(json!(parts.collect::<Vec<_>>()), json!([["P1", "329.56"], ["P2", "100.00"]]));
}

#[test]
fn camt_parts_that_do_not_add_up_are_only_references() {
    let (entries, _) = check(
        camt(&camt_batch("B", "9", &[("P1", "3"), ("P2", "4")])),
        "",
        &["2026-03-02 B 9"],
        None,
    );
    assert_eq!((entries[0].parts.len(), entries[0].aliases.as_str()), (0, "P1\nP2"));
}

#[test]
fn camt_report_with_prefixes_leaves_out_pending_entries_and_is_partial() {
    let summary = |count| {
        format!("<TxsSummry><TtlNtries><NbOfNtries>{count}</NbOfNtries></TtlNtries></TxsSummry>")
    };
    let entries = camt_entry("A", "1", "") + &camt_entry("B", "2", "").replace("BOOK", "PDNG");
    for (count, balanced) in [(1, true), (2, true), (3, false)] {
        let report = camt(&(summary(count) + &entries))
            .replace("BkToCstmrStmt", "c:BkToCstmrAcctRpt")
            .replace("Stmt>", "c:Rpt>");
        assert!(check(report, "", &["2026-03-02 A 1"], Some(balanced)).1.partial);
    }
}

#[test]
fn camt_page_without_its_fellows_is_partial() {
    for (page, is_last, partial) in [(1, true, false), (1, false, true), (2, true, true)] {
        let paging =
            format!("<StmtPgntn><PgNb>{page}</PgNb><LastPgInd>{is_last}</LastPgInd></StmtPgntn>");
        assert_eq!(check(camt(&paging), "", &[], None).1.partial, partial);
    }
}

#[test]
fn xml_past_its_limits_or_of_another_kind_is_refused() {
    check_error("<a>".repeat(100), "", "limit of 64 levels");
    check_error(camt(&"x".repeat(2 << 20)), "", "limit of 1048576 bytes");
    check_error("<!DOCTYPE a [<!ENTITY b 'c'>]><a>&b;</a>", "", "DOCTYPE");
    check_error("<Document><CstmrCdtTrfInitn/></Document>", "", "not camt");
}

#[test]
fn bai2_fields_keep_their_places_past_continuations_and_funds_types() {
    let file = "01,BANK,US,260303,0200,1,,,2/\n02,US,BANK,1,260302,,,2/\n03,555,,010,1000,,,100/\n88,600,3,S,1,2,3/\n\
                16,115,100,S,50,30/\n88,20,REF-S,,lock box, no. 4/5\n16,195,200,V,260303,1200,REF-V,OURS/\n\
                16,475,300,D,2,0,100/\n88,1,200,REF-D,,cheque/\n49,2200,8/\n98,2200,1,10/\n99,2200,1,12/\n";
    let expected = ["2026-03-02 REF-S 1", "2026-03-02 REF-V 2", "2026-03-02 REF-D -3"];
    let (entries, _) = check(file, "", &expected, Some(true));
    assert_eq!((entries[0].text.as_str(), entries[0].asset.as_str()), ("lock box, no. 4/5", "USD"));
    check(file.replace("49,2200", "49,2201"), "", &expected, Some(false));
    let in_yen = ["2026-03-02 REF-S 100", "2026-03-02 REF-V 200", "2026-03-02 REF-D -300"];
    check(file.replace("555,,", "555,JPY,"), "", &in_yen, Some(true));
    check_error(file.replace("16,195", "16,850"), "", "line 7: type code 850");
}

//! Zip and gzip.

use std::io::{Cursor, Write};

use flate2::Compression;
use flate2::write::GzEncoder;
use zip::write::{SimpleFileOptions, ZipWriter};

use crate::{check, check_error};

const TABLE: &[u8] = b"reference,amount,date\nA,5,2026-03-02\n";
const ENTRY: &str = "2026-03-02 A 5";

pub fn zip(members: &[(&str, &[u8])]) -> Vec<u8> {
    let mut archive = ZipWriter::new(Cursor::new(Vec::new()));
    for (name, content) in members {
        archive.start_file(*name, SimpleFileOptions::default()).unwrap();
        archive.write_all(content).unwrap();
    }
    archive.finish().unwrap().into_inner()
}

fn gzip(content: &[u8]) -> Vec<u8> {
    let mut encoder = GzEncoder::new(Vec::new(), Compression::default());
    encoder.write_all(content).unwrap();
    encoder.finish().unwrap()
}

#[test]
fn every_statement_in_an_archive_is_read() {
    check(gzip(TABLE), "", &[ENTRY], None);
    let members = [
        ("b.csv.gz", &gzip(TABLE)[..]),
        ("a.csv", TABLE),
        ("a.pdf", b"%PDF"),
        ("__MACOSX/._a.csv", b"\0"),
    ];
    check(zip(&members), "", &[ENTRY, ENTRY], None);
}

#[test]
fn a_damaged_or_mixed_archive_is_refused() {
    let whole = gzip(TABLE);
    check_error(&whole[..whole.len() - 4], "", "cannot be unpacked");
    check_error(zip(&[("a.csv", TABLE), ("notes.txt", b"hello")]), "", "notes.txt");
    check_error(zip(&[("a.csv", TABLE), ("b.sta", b":20:S\n:25:1\n")]), "", "mixes formats");
    check_error(zip(&[]), "", "no file");
}

#[test]
fn an_archive_past_its_limits_is_refused() {
    check_error(gzip(&gzip(&gzip(TABLE))), "", "limit of 2 archives");
    check_error(gzip(&vec![0; 1 << 20]).repeat(40), "", "bytes unpacked");
    let names: Vec<_> = (0..1001).map(|number| format!("{number}.csv")).collect();
    let mut archive = ZipWriter::new(Cursor::new(Vec::new()));
    names.iter().for_each(|name| {
        archive.add_directory(name.as_str(), SimpleFileOptions::default()).unwrap()
    });
    check_error(archive.finish().unwrap().into_inner(), "", "limit of 1000 files");
}

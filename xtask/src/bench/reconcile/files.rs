//! The statements that are timed, and the payments behind them.

use std::fs::File;
use std::io::{self, BufWriter, Write};
use std::path::Path;

use flate2::Compression;
use flate2::write::GzEncoder;

pub const CHANNEL: &str = "bank";
const DAY: &str = "2026-03-02";
const ACCOUNTS: u32 = 10_000;
/// Of every so many payments, one is only the bank's, one is only ours, and one differs.
const CYCLE: u64 = 1_000;

#[derive(Clone, Copy, PartialEq)]
pub enum Side {
    Bank,
    Ours,
}

struct Payment {
    reference: String,
    account: String,
    amount: String,
}

fn decimal(cents: u64, mark: char) -> String {
    format!("{}{mark}{:02}", cents / 100, cents % 100)
}

fn cents(number: u64) -> u64 {
    fastrand::Rng::with_seed(number).u64(4..100_000)
}

fn payment(number: u64, side: Side) -> Option<Payment> {
    let excess = match (number % CYCLE, side) {
        (1, Side::Ours) | (2, Side::Bank) => return None,
        (3, Side::Bank) => 1,
        _ => 0,
    };
    Some(Payment {
        reference: format!("T{number:015}"),
        account: format!("a{:07}", fastrand::Rng::with_seed(!number).u32(..ACCOUNTS)),
        amount: decimal(cents(number) + excess, '.'),
    })
}

/// How many of `count` payments match, are only the bank's, are only ours, and differ.
pub fn expected(count: u64) -> [u64; 4] {
    let odd = |place| (count + CYCLE - 1 - place) / CYCLE;
    [count - odd(1) - odd(2) - odd(3), odd(1), odd(2), odd(3)]
}

fn create(
    path: &Path,
    write: impl FnOnce(&mut BufWriter<File>) -> io::Result<()>,
) -> io::Result<()> {
    let mut out = BufWriter::new(File::create(path)?);
    write(&mut out)?;
    // Or the system would write it out while something is being timed.
    out.into_inner()?.sync_all()
}

/// Our side as operations, spread through the day.
pub fn write_operations(path: &Path, count: u64) -> io::Result<()> {
    create(path, |out| {
        writeln!(out, r#"{{"op":"define_asset","asset":"USD","scale":2}}"#)?;
        writeln!(
            out,
            r#"{{"op":"open_account","account":"{CHANNEL}","channel":true,"open_on_deposit":true}}"#
        )?;
        for number in 0..count {
            let Some(Payment { reference, account, amount }) = payment(number, Side::Ours) else {
                continue;
            };
            let second = number * 86_400 / count;
            let at =
                format!("{DAY}T{:02}:{:02}:{:02}Z", second / 3600, second / 60 % 60, second % 60);
            write!(out, r#"{{"op":"deposit","channel":"{CHANNEL}","reference":"{reference}","#)?;
            writeln!(
                out,
                r#""account":"{account}","asset":"USD","amount":"{amount}","at":"{at}"}}"#
            )?;
        }
        Ok(())
    })
}

/// The bank's lines are shuffled; ours stand in the order of booking.
pub fn write_csv(path: &Path, count: u64, side: Side) -> io::Result<()> {
    let mut numbers: Vec<_> = (0..count).collect();
    if side == Side::Bank {
        fastrand::Rng::with_seed(1).shuffle(&mut numbers);
    }
    create(path, |out| {
        writeln!(out, "reference,account,amount,date")?;
        let mut payments = numbers.into_iter().filter_map(|number| payment(number, side));
        payments
            .try_for_each(|it| writeln!(out, "{},{},{},{DAY}", it.reference, it.account, it.amount))
    })
}

pub fn write_mt940(path: &Path, count: u64) -> io::Result<()> {
    create(path, |out| {
        write!(out, ":20:BENCH\r\n:25:NL00BANK0123456789\r\n:28C:1/1\r\n:60F:C260301EUR0,00\r\n")?;
        for number in 0..count {
            let amount = decimal(cents(number), ',');
            write!(out, ":61:2603020302C{amount}NTRFORDER{number}//T{number:015}\r\n")?;
            write!(out, ":86:Payment of invoice {number} by customer {}\r\n", number % 9973)?;
        }
        write!(out, ":62F:C260302EUR{}\r\n-\r\n", decimal((0..count).map(cents).sum(), ','))
    })
}

pub fn write_camt(path: &Path, count: u64) -> io::Result<()> {
    let credit = |cents| {
        format!(r#"<Amt Ccy="EUR">{}</Amt><CdtDbtInd>CRDT</CdtDbtInd>"#, decimal(cents, '.'))
    };
    create(path, |out| {
        write!(out, r#"<Document xmlns="urn:iso:std:iso:20022:tech:xsd:camt.053.001.02">"#)?;
        write!(out, "<BkToCstmrStmt><Stmt><Acct><Id><IBAN>NL00BANK0123456789</IBAN></Id></Acct>")?;
        for (code, cents) in [("OPBD", 0), ("CLBD", (0..count).map(cents).sum())] {
            write!(out, "<Bal><Tp><CdOrPrtry><Cd>{code}</Cd></CdOrPrtry></Tp>")?;
            writeln!(out, "{}<Dt><Dt>{DAY}</Dt></Dt></Bal>", credit(cents))?;
        }
        for number in 0..count {
            write!(
                out,
                "<Ntry>{}<Sts>BOOK</Sts><BookgDt><Dt>{DAY}</Dt></BookgDt>",
                credit(cents(number))
            )?;
            write!(out, "<AcctSvcrRef>T{number:015}</AcctSvcrRef><NtryDtls><TxDtls><RmtInf>")?;
            writeln!(out, "<Ustrd>Invoice {number}</Ustrd></RmtInf></TxDtls></NtryDtls></Ntry>")?;
        }
        writeln!(out, "</Stmt></BkToCstmrStmt></Document>")
    })
}

/// XML that is a million elements deep.
pub fn write_deep_xml(path: &Path) -> io::Result<()> {
    create(path, |out| write!(out, "<Document><BkToCstmrStmt>{}", "<a>".repeat(1_000_000)))
}

/// Gzip that unpacks to so many mebibytes, about a thousand times its size.
pub fn write_bloated_gzip(path: &Path, mebibytes: usize) -> io::Result<()> {
    let mut member = GzEncoder::new(Vec::new(), Compression::best());
    member.write_all(&vec![b'0'; 1 << 20])?;
    std::fs::write(path, member.finish()?.repeat(mebibytes))
}

//! ISO 20022 camt.052 (report), camt.053 (statement) and camt.054 (notification).
//!
//! The versions differ in their namespace and in a few wrappers, so elements are known by their
//! local path. The sign is always `CdtDbtInd`'s: `RvslInd` only says why the money moved.

mod draft;

use std::io::BufRead;

use jiff::fmt::temporal::Pieces;
use jiff::tz::TimeZone;
use model::Decimal;

use super::entry::set;
use super::xml::{Element, for_each_element};
use super::{Entry, Format, Output, ReadError, Summary, When};
use crate::sum::Flow;
use draft::Draft;
pub use draft::PARTS_MAX;

const MESSAGES: [(&str, &str, Format); 3] = [
    ("/BkToCstmrStmt", "/Stmt", Format::Camt053),
    ("/BkToCstmrAcctRpt", "/Rpt", Format::Camt052),
    ("/BkToCstmrDbtCdtNtfctn", "/Ntfctn", Format::Camt054),
];

pub(super) fn read(text: impl BufRead, out: &mut Output) -> Result<(), ReadError> {
    let (mut statement, mut found, mut page, mut created) = (Statement::default(), false, 1, None);
    for_each_element(text, |element| {
        let Some(start) = element.path.find("/BkToCstmr") else { return Ok(()) };
        let inside = |&(message, block, format)| {
            Some((element.path[start..].strip_prefix(message)?, block, format))
        };
        let Some((path, block, format)) = MESSAGES.iter().find_map(inside) else { return Ok(()) };
        (found, out.summary.format) = (true, format);
        out.summary.partial |= format != Format::Camt053;
        if path == "/GrpHdr/CreDtTm" {
            created = Some(when(&element, &out.zone)?);
            statement.created = created;
        } else if path.ends_with("Pgntn/PgNb") {
            page = element.text.parse::<u32>().map_err(|_| invalid(&element, "a page number"))?;
        } else if path.ends_with("Pgntn/LastPgInd") {
            let is_last = matches!(element.text, "true" | "1");
            out.pages_missing += if is_last { i64::from(page) - 1 } else { -1 };
        }
        match path.strip_prefix(block) {
            Some("") => {
                let next = Statement { created, ..Statement::default() };
                std::mem::replace(&mut statement, next).check(&mut out.summary)
            }
            Some(path) => statement.element(path, &element, out),
            None => Ok(()),
        }
    })?;
    if found {
        Ok(())
    } else {
        Err(ReadError::Unrecognised("it is XML, but not camt.052, camt.053 or camt.054".into()))
    }
}

fn invalid(element: &Element, what: &str) -> ReadError {
    ReadError::Camt(format!("{:?} in {} is not {what}", element.text, element.path))
}

/// XML Schema allows `+1`, `.5` and `1.`.
fn size(element: &Element) -> Result<Decimal, ReadError> {
    let digits = element.text.strip_prefix('+').unwrap_or(element.text);
    let padded = if digits.contains('.') { format!("0{digits}0") } else { format!("0{digits}") };
    let size = padded.parse().ok().filter(|_| !matches!(digits, "" | "."));
    size.ok_or_else(|| invalid(element, "an amount without a sign"))
}

fn is_debit(element: &Element) -> Result<bool, ReadError> {
    match element.text {
        "DBIT" => Ok(true),
        "CRDT" => Ok(false),
        _ => Err(invalid(element, "CRDT or DBIT")),
    }
}

fn when(element: &Element, zone: &TimeZone) -> Result<When, ReadError> {
    // A bare date may carry an offset, which says nothing about the day.
    let text = if element.text.contains('T') {
        element.text
    } else {
        element.text.get(..10).unwrap_or("")
    };
    let pieces = Pieces::parse(text).map_err(|_| invalid(element, "a date"))?;
    let instant =
        pieces.time().map(|time| pieces.date().to_datetime(time)).map(|local| {
            match pieces.to_numeric_offset() {
                Some(offset) => offset.to_timestamp(local),
                None => zone.to_timestamp(local),
            }
        });
    let instant = instant.transpose().map_err(|_| invalid(element, "a time within range"))?;
    Ok(When { date: pieces.date(), time: instant.map(Into::into) })
}

/// An `Amt` and its `CdtDbtInd`.
#[derive(Clone, Default)]
struct Figure {
    size: Option<Decimal>,
    currency: String,
    is_debit: Option<bool>,
}

impl Figure {
    fn read_size(&mut self, element: &Element) -> Result<(), ReadError> {
        self.size = Some(size(element)?);
        set(&mut self.currency, element.currency);
        Ok(())
    }

    fn signed(&self) -> Option<Decimal> {
        Some(if self.is_debit? { -self.size? } else { self.size? })
    }
}

#[derive(Default)]
struct Statement {
    id: String,
    /// When the statement was made, which dates an entry that has no date of its own.
    created: Option<When>,
    entry: Entry,
    draft: Draft,
    balance: (String, Figure),
    /// The first and the last balance of each type that is checked.
    opening: [Option<Figure>; 3],
    closing: [Option<Figure>; 2],
    totals: Totals,
    booked: Flow,
    /// Pending entries too, which a `TxsSummry` may or may not count.
    all: Flow,
}

#[derive(Default)]
struct Totals {
    stated: [Option<Decimal>; TOTALS.len()],
    net: Figure,
}

const TOTALS: [&str; 6] = [
    "/TxsSummry/TtlNtries/NbOfNtries",
    "/TxsSummry/TtlNtries/Sum",
    "/TxsSummry/TtlCdtNtries/NbOfNtries",
    "/TxsSummry/TtlCdtNtries/Sum",
    "/TxsSummry/TtlDbtNtries/NbOfNtries",
    "/TxsSummry/TtlDbtNtries/Sum",
];

impl Statement {
    fn element(
        &mut self,
        path: &str,
        element: &Element,
        out: &mut Output,
    ) -> Result<(), ReadError> {
        match path {
            "/Ntry" => return self.end_entry(out),
            _ if path.starts_with("/Ntry/") => {
                return self.draft.element(&path["/Ntry".len()..], element, &out.zone);
            }
            "/CreDtTm" => self.created = Some(when(element, &out.zone)?),
            "/Id" => set(&mut self.id, element.text),
            "/Acct/Id/IBAN" | "/Acct/Id/Othr/Id" | "/Acct/Id/PrtryAcct/Id" | "/Acct/Id/BBAN" => {
                set(&mut self.entry.bank_account, element.text);
                out.summary.is_about(element.text);
            }
            "/Bal/Tp/CdOrPrtry/Cd" | "/Bal/Tp/Cd" => set(&mut self.balance.0, element.text),
            "/Bal/Amt" => self.balance.1.read_size(element)?,
            "/Bal/CdtDbtInd" => self.balance.1.is_debit = Some(is_debit(element)?),
            "/Bal/Dt/Dt" | "/Bal/Dt/DtTm" if self.balance.0 == "CLBD" => {
                out.summary.covers(when(element, &out.zone)?.date)
            }
            "/Bal" => {
                let (kind, figure) = std::mem::take(&mut self.balance);
                let slot = match kind.as_str() {
                    "OPBD" => &mut self.opening[0],
                    "PRCD" => &mut self.opening[1],
                    "ITBD" if self.opening.iter().all(Option::is_none) => &mut self.opening[2],
                    "CLBD" => &mut self.closing[0],
                    "ITBD" => &mut self.closing[1],
                    _ => return Ok(()),
                };
                *slot = Some(figure);
            }
            "/TxsSummry/TtlNtries/TtlNetNtryAmt" | "/TxsSummry/TtlNtries/TtlNetNtry/Amt" => {
                let signed: Decimal = element.text.parse().or_else(|_| size(element))?;
                self.totals.net.size = Some(signed.abs());
            }
            "/TxsSummry/TtlNtries/CdtDbtInd" | "/TxsSummry/TtlNtries/TtlNetNtry/CdtDbtInd" => {
                self.totals.net.is_debit = Some(is_debit(element)?);
            }
            _ => {
                if let Some(index) = TOTALS.iter().position(|known| *known == path) {
                    self.totals.stated[index] = Some(size(element)?);
                }
            }
        }
        Ok(())
    }

    fn end_entry(&mut self, out: &mut Output) -> Result<(), ReadError> {
        let mut draft = std::mem::take(&mut self.draft);
        let number = self.all.count() + 1;
        let lacks = |what| {
            ReadError::Camt(format!("entry {number} of statement {:?} has no {what}", self.id))
        };
        let amount = draft.figure.signed().ok_or_else(|| lacks("Amt or no CdtDbtInd"))?;
        let count = |flow: &mut Flow| match draft.figure.is_debit {
            Some(true) => flow.debits.add(amount.abs()),
            _ => flow.add(amount),
        };
        count(&mut self.all);
        if draft.is_pending {
            return Ok(());
        }
        count(&mut self.booked);
        self.entry.begin(number);
        self.entry.amount = amount;
        self.entry.when =
            draft.booked.or(draft.valued).or(self.created).ok_or_else(|| lacks("date"))?;
        set(&mut self.entry.asset, &draft.figure.currency);
        let opening = self.opening.iter().flatten().next();
        if opening.is_some_and(|opening| opening.currency != self.entry.asset) {
            out.summary.fail(format!(
                "entry {number} of statement {:?} is not in the currency of its balance",
                self.id
            ));
        }
        draft.fill(&mut self.entry, out.profile.customer_reference)?;
        out.emit(&mut self.entry)
    }

    fn check(self, summary: &mut Summary) -> Result<(), ReadError> {
        let id = &self.id;
        if let Some((opening, closing)) =
            self.opening.iter().flatten().zip(self.closing.iter().flatten()).next()
        {
            match opening
                .signed()
                .zip(closing.signed())
                .filter(|_| opening.currency == closing.currency)
            {
                Some((opening, closing)) => {
                    let found = opening.checked_add(self.booked.net()?)?;
                    summary.check(
                        format_args!("the closing balance of statement {id:?}"),
                        closing,
                        found,
                    );
                }
                None => summary.fail(format!(
                    "the balances of statement {id:?} are incomplete or differ in currency"
                )),
            }
        }
        let figures = |flow: &Flow| -> Result<_, ReadError> {
            let (credits, debits) = (flow.credits, flow.debits);
            let count = |count: u64| Decimal::new(count.into(), 0);
            Ok([
                count(flow.count())?,
                flow.turnover()?,
                count(credits.count)?,
                credits.value()?,
                count(debits.count)?,
                debits.value()?,
                flow.net()?,
            ])
        };
        let (booked, all) = (figures(&self.booked)?, figures(&self.all)?);
        let net = &self.totals.net;
        let unsigned_net =
            net.size.map(|size| if booked[TOTALS.len()].is_negative() { -size } else { size });
        let stated = self.totals.stated.into_iter().chain([net.signed().or(unsigned_net)]);
        for (index, (stated, name)) in
            stated.zip(TOTALS.into_iter().chain(["the net total"])).enumerate()
        {
            if let Some(stated) = stated {
                let found = if stated == all[index] { stated } else { booked[index] };
                summary.check(format_args!("{name} of statement {id:?}"), stated, found);
            }
        }
        Ok(())
    }
}

//! One `Ntry` and its transactions, gathered element by element.

use jiff::tz::TimeZone;

use super::{Figure, invalid, is_debit, when};
use crate::read::entry::{push_line, set};
use crate::read::lines::check_field;
use crate::read::xml::Element;
use crate::read::{Entry, ReadError, When};
use crate::sum::Sum;

pub const PARTS_MAX: usize = 1_000_000;

/// A transaction's references, the bank's before the customer's.
const REFERENCES: [&str; 6] = [
    "/Refs/AcctSvcrRef",
    "/Refs/TxId",
    "/Refs/UETR",
    "/Refs/EndToEndId",
    "/Refs/InstrId",
    "/RmtInf/Strd/CdtrRefInf/Ref",
];
const BANK_REFERENCES: usize = 3;

#[derive(Default)]
struct Transaction {
    figure: Figure,
    references: [String; REFERENCES.len()],
    text: String,
}

impl Transaction {
    fn element(&mut self, path: &str, element: &Element, currency: &str) -> Result<(), ReadError> {
        match path {
            "/Amt" | "/AmtDtls/TxAmt/Amt" | "/AmtDtls/InstdAmt/Amt" | "/AmtDtls/CntrValAmt/Amt" => {
                // The instructed amount comes first in the file, but charges may have come off it.
                let is_better = self.figure.size.is_none()
                    || (path == "/AmtDtls/TxAmt/Amt" && self.figure.is_debit.is_none());
                if element.currency == currency && is_better {
                    self.figure.read_size(element)?;
                }
            }
            "/CdtDbtInd" => self.figure.is_debit = Some(is_debit(element)?),
            "/RmtInf/Ustrd"
            | "/RmtInf/Strd/AddtlRmtInf"
            | "/AddtlTxInf"
            | "/RltdPties/Dbtr/Nm"
            | "/RltdPties/Dbtr/Pty/Nm"
            | "/RltdPties/Cdtr/Nm"
            | "/RltdPties/Cdtr/Pty/Nm" => push_line(&mut self.text, element.text),
            _ => {
                if let Some(rank) = REFERENCES.iter().position(|known| *known == path) {
                    set(&mut self.references[rank], element.text);
                }
            }
        }
        check_field(&self.text)
    }

    fn customer_references(&self) -> &[String] {
        &self.references[BANK_REFERENCES..]
    }
}

/// An `Ntry` while it is being read.
#[derive(Default)]
pub(super) struct Draft {
    pub figure: Figure,
    pub is_pending: bool,
    is_charge: bool,
    pub booked: Option<When>,
    pub valued: Option<When>,
    bank_reference: String,
    entry_reference: String,
    batch_reference: String,
    text: String,
    transaction: Transaction,
    transactions: Vec<Transaction>,
}

impl Draft {
    pub fn element(
        &mut self,
        path: &str,
        element: &Element,
        zone: &TimeZone,
    ) -> Result<(), ReadError> {
        match path {
            "/Amt" => self.figure.read_size(element)?,
            "/CdtDbtInd" => self.figure.is_debit = Some(is_debit(element)?),
            "/Sts" | "/Sts/Cd" | "/Sts/Prtry" => match element.text {
                "" | "BOOK" => {}
                "PDNG" | "INFO" | "FUTR" => self.is_pending = true,
                _ => return Err(invalid(element, "BOOK, PDNG, INFO or FUTR")),
            },
            "/BookgDt/Dt" | "/BookgDt/DtTm" => self.booked = Some(when(element, zone)?),
            "/ValDt/Dt" | "/ValDt/DtTm" => self.valued = Some(when(element, zone)?),
            "/AcctSvcrRef" => set(&mut self.bank_reference, element.text),
            "/NtryRef" => set(&mut self.entry_reference, element.text),
            "/NtryDtls/Btch/PmtInfId" => set(&mut self.batch_reference, element.text),
            "/AddtlNtryInf" => set(&mut self.text, element.text),
            "/BkTxCd/Domn/Fmly/SubFmlyCd" => {
                self.is_charge = matches!(element.text, "CHRG" | "FEES" | "COMM")
            }
            "/NtryDtls/TxDtls" if self.transactions.len() == PARTS_MAX => {
                return Err(ReadError::limit("parts in one batch", PARTS_MAX));
            }
            "/NtryDtls/TxDtls" => self.transactions.push(std::mem::take(&mut self.transaction)),
            _ => {
                if let Some(path) = path.strip_prefix("/NtryDtls/TxDtls") {
                    self.transaction.element(path, element, &self.figure.currency)?;
                }
            }
        }
        Ok(())
    }

    pub fn fill(&mut self, entry: &mut Entry, customer_first: bool) -> Result<(), ReadError> {
        let only = if let [only] = &self.transactions[..] { Some(only) } else { None };
        let first =
            only.filter(|_| customer_first).map_or(&[][..], Transaction::customer_references);
        let all = only.map_or(&[][..], |only| &only.references);
        for reference in
            first.iter().chain([&self.bank_reference]).chain(all).chain([&self.batch_reference])
        {
            entry.add_reference(reference);
        }
        // Many banks only number their entries here, so it serves when there is nothing else.
        if entry.reference.is_empty() {
            entry.add_reference(&self.entry_reference);
        }
        entry.add_text(only.map_or("", |only| &only.text));
        entry.add_text(&self.text);
        entry.is_charge = self.is_charge;
        if only.is_some() {
            return Ok(());
        }
        let (mut parts, mut total) = (Vec::new(), Sum::default());
        for transaction in &mut self.transactions {
            transaction.figure.is_debit = transaction.figure.is_debit.or(self.figure.is_debit);
            let Some(amount) = transaction.figure.signed() else { break };
            let mut part = Entry {
                amount,
                reference: String::new(),
                aliases: String::new(),
                text: transaction.text.clone(),
                ..entry.clone()
            };
            let first = if customer_first { transaction.customer_references() } else { &[] };
            for reference in first.iter().chain(&transaction.references) {
                if *reference != self.bank_reference {
                    part.add_reference(reference);
                }
            }
            total.add(amount);
            parts.push(part);
        }
        if parts.len() == self.transactions.len() && total.value()? == entry.amount {
            entry.parts = parts;
        } else {
            // Parts that do not add up cannot be booked, but what they name must not be reversed.
            for transaction in &self.transactions {
                transaction.references.iter().for_each(|reference| entry.add_reference(reference));
                entry.add_text(&transaction.text);
            }
        }
        Ok(())
    }
}

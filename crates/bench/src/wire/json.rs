//! An operation as a JSON object.

use crate::text::{self, ASSET, Format, Units};
use crate::workload::Operation;

/// Appends to an object whose last string is still open: each key closes the value before it.
struct Object<'a> {
    out: &'a mut Vec<u8>,
    format: &'a Format,
}

impl Object<'_> {
    #[inline(always)]
    fn raw(&mut self, bytes: &[u8]) -> &mut Self {
        self.out.extend_from_slice(bytes);
        self
    }

    #[inline(always)]
    fn id(&mut self, key: &[u8], number: u64) -> &mut Self {
        self.raw(key).format.id(self.out, number);
        self
    }

    #[inline(always)]
    fn account(&mut self, key: &[u8], number: u32) -> &mut Self {
        self.raw(key).raw(&text::account(number))
    }

    #[inline(always)]
    fn asset(&mut self) -> &mut Self {
        self.raw(br#"","asset":""#).raw(ASSET)
    }

    #[inline(always)]
    fn amount(&mut self, minor: u64) -> &mut Self {
        Units::Decimal.write(self.raw(br#"","amount":""#).out, minor);
        self
    }

    #[inline(always)]
    fn end(&mut self) -> &mut Self {
        self.raw(br#""}"#)
    }

    #[inline(always)]
    fn end_with_metadata(&mut self, id: u64) -> &mut Self {
        if self.format.metadata_bytes > 0 {
            self.raw(br#"","metadata":{"note":""#).format.metadata(self.out, id);
            return self.end().raw(b"}");
        }
        self.end()
    }
}

#[inline]
pub(super) fn write(out: &mut Vec<u8>, format: &Format, operation: Operation) {
    const ACCOUNT: &[u8] = br#"","account":""#;
    const HOLD: &[u8] = br#"","hold":""#;
    const TO: &[u8] = br#"","to":""#;
    let mut object = Object { out, format };
    match operation {
        Operation::DefineAsset => {
            object.raw(br#"{"op":"define_asset"#).asset().raw(br#"","scale":2}"#)
        }
        Operation::OpenAccount { account } => {
            object.raw(br#"{"op":"open_account"#).account(ACCOUNT, account).end()
        }
        Operation::Deposit { account, amount } => {
            object.raw(br#"{"op":"deposit","id":""#).raw(&text::deposit_id(account));
            object.account(ACCOUNT, account).asset().amount(amount).end()
        }
        Operation::Transfer { id, from, to, amount } => {
            object.id(br#"{"op":"transfer","id":""#, id).account(br#"","from":""#, from);
            object.account(TO, to).asset().amount(amount).end_with_metadata(id)
        }
        Operation::Freeze { id, account, amount } => {
            object.id(br#"{"op":"freeze","id":""#, id).account(ACCOUNT, account);
            object.asset().amount(amount).end_with_metadata(id)
        }
        Operation::Settle { id, hold, to, amount } => {
            object.id(br#"{"op":"settle","id":""#, id).id(HOLD, hold);
            object.account(TO, to).amount(amount).end_with_metadata(id)
        }
        Operation::Unfreeze { id, hold } => {
            object.id(br#"{"op":"unfreeze","id":""#, id).id(HOLD, hold).end_with_metadata(id)
        }
    };
}

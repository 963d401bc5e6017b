//! Where a change stands in its database's log, as one number that rises with each change of a row.

use crate::mapping::{Failure, Object};

/// Two bits of a revision are left for the kind of change.
pub(super) const BITS: u32 = 62;

/// `None` if the event's `source` does not say, or its connector is not known.
pub(super) fn of(source: &Object<'_>) -> Result<Option<u64>, Failure> {
    let text = |name: &str| source.text(name).ok().flatten();
    let number = |name: &str| text(name)?.parse::<u64>().ok();
    // What counts changes within one place in the log stops at its limit. Two changes of one row
    // past that conflict, and so become a case.
    let count = |name: &str, bits: u32| (number(name).unwrap_or(0).min((1 << bits) - 1), bits);
    let parts = || {
        Some(match &*text("connector")? {
            "postgresql" => vec![(number("lsn")?, BITS)],
            "mysql" | "mariadb" => {
                let file = text("file")?.rsplit('.').next()?.parse().ok()?;
                vec![(file, 20), (number("pos")?, 32), count("row", 10)]
            }
            "oracle" => vec![(number("scn")?, 48), count("txSeq", 14)],
            "sqlserver" => {
                let lsn = text("change_lsn").or_else(|| text("commit_lsn"))?;
                let mut parts = lsn.split(':').map(|part| u64::from_str_radix(part, 16).ok());
                vec![(parts.next()??, 24), (parts.next()??, 26), (parts.next()??, 12)]
            }
            _ => return None,
        })
    };
    let pack = |parts: Vec<(u64, u32)>| {
        let push = |sum: u64, (part, bits)| (part >> bits == 0).then_some(sum << bits | part);
        let large = "its position in the log is too large; give the rule a revision";
        parts.into_iter().try_fold(0, push).ok_or_else(|| Failure(large.into()))
    };
    parts().map(pack).transpose()
}

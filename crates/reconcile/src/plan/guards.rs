//! Checks that a file is fit to be this channel's statement of these days.

use super::theirs::is_same_bank_account;
use super::{Memory, PlanError, Run, Stop, Theirs};

/// Refuses days that the memory cannot take without losing what a statement had.
pub(super) fn check_days(run: &Run, memory: &Memory, is_partial: bool) -> Result<(), PlanError> {
    let days = run.days;
    if days.first > days.last {
        return Err(PlanError::Backwards(days));
    }
    if let Some(kept_from) = memory.forgotten_before.filter(|kept_from| days.first < *kept_from) {
        return Err(PlanError::Forgotten { kept_from });
    }
    let overlapping = memory
        .seen
        .range(days.first..)
        .map(|(_, seen)| seen.days)
        .take_while(|seen| seen.first <= days.last);
    match overlapping
        .filter(|_| !is_partial)
        .find(|seen| seen.first < days.first || seen.last > days.last)
    {
        Some(seen) => Err(PlanError::Overlap { days, seen }),
        None => Ok(()),
    }
}

/// Also notes the bank account in `memory`, so that a channel with none named keeps to its first.
pub(super) fn check_file(
    run: &Run,
    theirs: &Theirs,
    memory: &mut Memory,
) -> Result<Vec<Stop>, PlanError> {
    let (summary, mut stops) = (&theirs.summary, Vec::new());
    if summary.balanced == Some(false) {
        stops.push(Stop::Unbalanced { problems: summary.problems.clone() });
    }

    let found: Vec<_> = summary.bank_accounts.iter().cloned().collect();
    let named = run.profile.rules.bank_account.as_ref();
    match named.or(memory.bank_account.as_ref()).cloned() {
        _ if found.is_empty() => {}
        _ if named.is_none() && found.len() > 1 => stops.push(Stop::SeveralBankAccounts { found }),
        Some(expected) if !found.iter().any(|stated| is_same_bank_account(&expected, stated)) => {
            stops.push(Stop::OtherBankAccount { expected, found });
        }
        expected => memory.bank_account = expected.or(found.into_iter().next()),
    }

    // A bank may date its closing balance, or a late payment, a day off.
    let near = run.days.widened(1);
    let stated = theirs.day(run.profile)?.filter(|stated| !near.contains(*stated));
    if let Some(stated) = stated.filter(|_| !theirs.has_line_in(near)) {
        stops.push(Stop::OtherDay { days: run.days, stated });
    }
    Ok(stops)
}

//! Which column plays which role, given a line that may be the header.

use unicode_normalization::UnicodeNormalization;

use crate::error::quoted;
use crate::format::fixed::Range;
use crate::record::Record;
use crate::{Kind, Role, TableError, TableOptions};

/// A role or a metadata key, and where the user says that it is.
pub(crate) struct Target {
    pub name: String,
    pub kind: Kind,
    pub required: bool,
    given: Option<String>,
    /// The headers to look for, as keys, best first.
    keys: Vec<String>,
}

/// The caller's roles in their order, then the user's `meta.KEY` columns.
pub(crate) struct Wanted(pub Vec<Target>);

/// The columns of one line that each target could take.
pub(crate) struct Match {
    candidates: Vec<Vec<usize>>,
    /// How many targets were found by header.
    pub named: usize,
    pub complete: bool,
}

/// A header without what people vary: case, accents, spaces, punctuation and full-width forms.
pub(crate) fn key(header: &str) -> String {
    let narrowed = header.nfkd().flat_map(char::to_lowercase);
    let key: String = narrowed.filter(|c| c.is_alphanumeric()).collect();
    if key.is_empty() { header.trim().to_owned() } else { key }
}

/// The key of `Amount (USD)` or `金额（元）` without the unit. Any other bracket, such as `(cents)` or
/// `(支出)`, changes what the column means.
fn key_without_unit(header: &str) -> Option<String> {
    let (name, unit) = header.strip_suffix([')', '）', ']'])?.rsplit_once(['(', '（', '['])?;
    let is_code = unit.len() == 3 && unit.bytes().all(|byte| byte.is_ascii_uppercase());
    (is_code || ["元", "$", "€", "£", "¥"].contains(&unit)).then(|| key(name))
}

impl Target {
    fn number(&self) -> Option<usize> {
        let number = self.given.as_ref()?.parse::<usize>().ok()?;
        number.checked_sub(1).filter(|&column| column < crate::limits::COLUMNS_MAX)
    }
}

impl Wanted {
    pub fn new(roles: &[Role], options: &TableOptions) -> Result<Self, TableError> {
        let of_role = |role: &Role| Target {
            name: role.name.into(),
            kind: role.kind,
            required: role.required,
            given: None,
            keys: [role.name].iter().chain(role.aliases).map(|header| key(header)).collect(),
        };
        let mut targets: Vec<Target> = roles.iter().map(of_role).collect();
        let refuse = |reason: String| TableError::option("--column", reason);
        for column in &options.columns {
            let (name, header) = (column.split_once('='))
                .map(|(name, header)| (name.trim(), header.trim()))
                .filter(|(_, header)| !header.is_empty())
                .ok_or_else(|| refuse(format!("{} is not ROLE=HEADER", quoted(column))))?;
            let known = targets.iter().any(|target| target.name == name);
            if !known && name.strip_prefix("meta.").is_some_and(|key| !key.is_empty()) {
                targets.push(Target { name: name.into(), ..of_role(&Role::text("", &[])) });
            }
            let Some(target) = targets.iter_mut().find(|target| target.name == name) else {
                let names = roles.iter().map(|role| role.name).collect::<Vec<_>>().join(", ");
                return Err(refuse(format!("{} is not one of {names}, meta.KEY", quoted(name))));
            };
            if target.given.replace(header.into()).is_some() {
                return Err(refuse(format!("{name} is given twice")));
            }
            target.keys = vec![key(header)];
        }
        Ok(Self(targets))
    }

    fn given(&self) -> impl Iterator<Item = (&Target, &str)> {
        self.0.iter().filter_map(|target| Some((target, target.given.as_deref()?)))
    }

    /// The ranges of a fixed-width file, in the order of the targets, if the user gave ranges.
    pub fn ranges(&self) -> Option<Vec<(Range, Kind)>> {
        let ranges = self.given().map(|(target, given)| Some((Range::parse(given)?, target.kind)));
        ranges.collect::<Option<Vec<_>>>().filter(|ranges| !ranges.is_empty())
    }

    /// Each target's column, if the user's numbers or ranges make a header needless.
    pub fn by_position(&self) -> Option<Vec<Option<usize>>> {
        if self.0.iter().any(|target| target.required && target.given.is_none()) {
            return None;
        }
        if self.ranges().is_some() {
            let mut next = 0..;
            return Some(
                self.0.iter().map(|t| t.given.as_ref().and_then(|_| next.next())).collect(),
            );
        }
        let numbered = self.given().all(|(target, _)| target.number().is_some());
        (numbered && self.given().count() > 0).then(|| self.0.iter().map(Target::number).collect())
    }

    pub fn match_header(&self, header: &Record) -> Match {
        let exact: Vec<_> = header.cells().map(|cell| Some(key(cell))).collect();
        let unitless: Vec<_> = header.cells().map(key_without_unit).collect();
        let mut candidates = vec![Vec::new(); self.0.len()];
        let (mut named, mut taken) = (0, Vec::new());
        // The user's choices come first, and a role never takes another role's column by an alias.
        let (given, implied): (Vec<_>, Vec<_>) =
            self.0.iter().enumerate().partition(|(_, target)| target.given.is_some());
        for (index, target) in given.into_iter().chain(implied) {
            let free = |column: &usize| target.given.is_some() || !taken.contains(column);
            let with_key = |keys: &[Option<String>], key: &String| {
                let all = (0..keys.len()).filter(|&column| keys[column].as_ref() == Some(key));
                Some(all.filter(free).collect::<Vec<_>>()).filter(|found| !found.is_empty())
            };
            let mut found = (target.keys.iter())
                .find_map(|key| with_key(&exact, key).or_else(|| with_key(&unitless, key)))
                .unwrap_or_default();
            let is_verbatim =
                |&column: &usize| Some(header.cell(column)) == target.given.as_deref();
            if found.iter().any(is_verbatim) {
                found.retain(is_verbatim);
            }
            match target.number() {
                Some(column) => found = Vec::from_iter((column < header.len()).then_some(column)),
                None => named += usize::from(!found.is_empty()),
            }
            if !target.name.starts_with("meta.") {
                taken.extend(&found);
            }
            candidates[index] = found;
        }
        let mut found = Match { candidates, named, complete: false };
        let complete = self.missing(&found).next().is_none();
        found.complete = complete && named > 0;
        found
    }

    fn missing<'a>(&'a self, found: &'a Match) -> impl Iterator<Item = &'a Target> {
        let absent = self.0.iter().zip(&found.candidates).filter(|(_, columns)| columns.is_empty());
        absent.map(|(target, _)| target).filter(|target| target.required || target.given.is_some())
    }

    /// Each target's column, or what the user must say to settle it.
    pub fn columns(&self, header: &Record) -> Result<Vec<Option<usize>>, TableError> {
        let (found, line) = (self.match_header(header), header.line);
        if !found.complete {
            let describe = |target: &Target| match &target.given {
                Some(given) => format!("{} ({})", target.name, quoted(given)),
                None => target.name.clone(),
            };
            let mut missing: Vec<_> = self.missing(&found).map(describe).collect();
            if missing.is_empty() {
                missing = self.0.iter().map(describe).collect();
            }
            let headers: Vec<_> = header.filled().take(40).map(quoted).collect();
            return Err(TableError::Columns(format!(
                "no column for {}: line {line} has {}; name each with --column ROLE=HEADER, or \
                 with --column ROLE=NUMBER if the file has no header",
                missing.join(", "),
                headers.join(", "),
            )));
        }
        let choose = |(target, columns): (&Target, &Vec<usize>)| match columns[..] {
            [first, second, ..] => Err(TableError::Columns(format!(
                "line {line}: columns {} and {} are both {}; choose with --column {}=NUMBER",
                first + 1,
                second + 1,
                quoted(header.cell(first)),
                target.name,
            ))),
            _ => Ok(columns.first().copied()),
        };
        self.0.iter().zip(&found.candidates).map(choose).collect()
    }
}

//! What one change event does, to which records and details, and under which revision.

use model::wire::Field;

use super::drafts::{Drafts, Stamp, Subject};
use super::grave::{Grave, Moment};
use super::{Kind, Memory, is_record, position, unwrap};
use crate::mapping::{Failure, Mapping, Object, Row, Rule, Scope, Template};

/// One event. The fields of its rows are apart.
pub(super) struct Change<'c, 's> {
    pub mapping: &'c Mapping,
    pub kind: Kind,
    pub source: &'c Object<'c>,
    pub snapshots_replace: bool,
    /// The message's, which holds the row's primary key.
    pub key: Option<&'c [u8]>,
    pub memory: &'c mut Memory<'s>,
    pub out: &'c mut Drafts,
}

/// How far a delete's `before` can be believed.
///
/// By default PostgreSQL sends only the primary key. Debezium fills each other column with null or,
/// where that is not allowed, with the column's default or with zero, which as a time is 1970.
#[derive(Clone, Copy)]
struct Evidence<'e> {
    key: &'e Object<'e>,
    /// The connector is not one that always sends every column.
    may_be_filled: bool,
    /// Nothing but the key has a value.
    is_bare: bool,
    /// The row is taken to have matched the rule at hand.
    has_matched: bool,
}

/// Whether `before` has every column, as a record's time shows.
fn is_whole(template: &Template, scope: &Scope<'_>) -> bool {
    let at = template.field(Field::At, scope).ok().flatten();
    at.is_some_and(|at| !at.starts_with("\"1970-01-01") && !at.starts_with("\"1969-12-31"))
}

/// Whether this is null or the zero of some type.
fn is_blank(json: &str) -> bool {
    matches!(json, "null" | "false" | "\"AA==\"")
        || json.starts_with("\"1970-01-01")
        || json.bytes().all(|byte| b"0.-\"{}[]".contains(&byte))
}

fn unsure(Failure(why): Failure) -> Failure {
    let hint = "on PostgreSQL, give the table REPLICA IDENTITY FULL";
    Failure(format!("a delete does not say which row it removes ({why}); {hint}"))
}

impl<'c> Change<'c, '_> {
    pub fn put(&mut self, before: Option<Row<'c>>, after: Row<'c>) -> Result<(), Failure> {
        let mapping = self.mapping;
        let (rule, scope) = mapping.choose(after)?;
        let mut standing = Vec::new();
        for template in &rule.operations {
            standing.push(self.write(rule, template, &scope).map_err(|it| it.within(&rule.name))?);
        }
        if self.kind != Kind::Update {
            return Ok(());
        }
        // An update may move a row to another account, or out of the rules that record it.
        let was = before.and_then(|before| mapping.choose(before).ok());
        let was = was.filter(|(rule, scope)| rule.operations.iter().any(|it| is_whole(it, scope)));
        let former: Vec<_> = match was {
            None if standing.is_empty() => mapping.rules_for(after).collect(),
            was => was.into_iter().collect(),
        };
        for (rule, former) in former {
            for template in rule.operations.iter().filter(|it| is_record(it)) {
                if let Ok(subject) = Subject::of(template, &former)
                    && !standing.contains(&subject)
                {
                    let own = self.revision(rule, &Scope { fields: after.fields, ..former })?;
                    self.remove(rule, template, &subject, own)?;
                    standing.push(subject);
                }
            }
        }
        Ok(())
    }

    pub fn delete(&mut self, before: Row<'c>) -> Result<(), Failure> {
        let rules: Vec<_> = self.mapping.rules_for(before).collect();
        let chosen = match self.mapping.choose(before) {
            Err(failure) if rules.is_empty() => return Err(failure),
            chosen => chosen.ok().map(|(rule, _)| rule),
        };
        let key = &self.key_columns().unwrap_or_default();
        let connector = self.source.text("connector")?;
        let may_be_filled =
            !matches!(connector.as_deref(), Some("mysql" | "mariadb" | "sqlserver"));
        let is_key = |column| key.members().any(|(name, _)| name == column);
        let is_bare = may_be_filled
            && before.fields.members().all(|(column, json)| is_key(column) || is_blank(json));
        let is_partial = rules.iter().any(|(rule, scope)| {
            rule.operations.iter().any(|it| is_record(it) && !is_whole(it, scope))
        });
        let is_sole = rules.iter().filter(|(rule, _)| !rule.operations.is_empty()).count() == 1;
        for (rule, scope) in rules {
            let is_chosen = chosen.is_none_or(|chosen| std::ptr::eq(chosen, rule));
            let has_matched = is_chosen && (is_sole || (chosen.is_some() && !is_bare));
            for template in &rule.operations {
                if !is_record(template) {
                    let evidence = Evidence { key, may_be_filled, is_bare, has_matched };
                    self.delete_details(rule, template, &scope, evidence)?;
                // Without its columns, a row may have matched any rule.
                } else if is_chosen || is_partial {
                    self.delete_record(rule, template, &scope, key)?;
                }
            }
        }
        Ok(())
    }

    fn delete_record(
        &mut self,
        rule: &Rule,
        template: &Template,
        scope: &Scope<'_>,
        key: &Object<'_>,
    ) -> Result<(), Failure> {
        let subject = match &rule.revision {
            _ if is_whole(template, scope) => Subject::of(template, scope),
            // The key alone has no revision.
            Some(_) => Err(Failure("it has only the key".into())),
            None => Subject::of(template, &Scope { fields: key, ..*scope }),
        };
        self.remove(rule, template, &subject.map_err(unsure)?, self.revision(rule, scope)?)
    }

    /// A name that is not in the key may be a filling. It is believed only if the details that
    /// stand under it came from a row with this very key.
    fn delete_details(
        &mut self,
        rule: &Rule,
        template: &Template,
        scope: &Scope<'_>,
        Evidence { key, may_be_filled, is_bare, has_matched }: Evidence<'_>,
    ) -> Result<(), Failure> {
        let keyed = Subject::of(template, &Scope { fields: key, ..*scope }).ok();
        let subject = match Subject::of(template, scope).or_else(|why| keyed.clone().ok_or(why)) {
            Ok(subject) => subject,
            Err(why) if has_matched || is_bare => return Err(unsure(why)),
            Err(_) => return Ok(()),
        };
        // PostgreSQL deletes from a table without a key only if it sends every column.
        let is_sure = !may_be_filled
            || keyed.as_ref() == Some(&subject)
            || (self.key.is_none() && !is_blank(subject.name()));
        if !is_sure && is_bare {
            return Err(unsure(Failure("it has only the key".into())));
        }
        let (standing, key_hash) = (self.memory.stamp(&subject), self.key_hash());
        let is_own = key_hash.is_some() && standing.as_ref().is_some_and(|it| it.key == key_hash);
        // The defaults that fill a row may match another rule than the row did.
        let may_have_matched = has_matched || (!is_sure && is_blank(subject.name()));
        if !is_own && !may_have_matched {
            return Ok(());
        }
        let own = self.revision(rule, scope);
        let own =
            if may_be_filled && rule.revision.is_some() { own.map_err(unsure)? } else { own? };
        let grave = standing.as_ref().and_then(|it| it.grave).filter(|_| rule.revision.is_some());
        let Some(revision) = self.rank(grave, own, Kind::Delete)? else { return Ok(()) };
        let is_overtaken = standing.is_some_and(|standing| standing.revision > revision);
        if is_overtaken && may_be_filled && rule.revision.is_some() {
            Err(unsure(Failure("its revision is lower than the row's".into())))
        } else if is_own || is_sure || is_overtaken {
            self.remove(rule, template, &subject, own)
        } else {
            Err(unsure(Failure(format!("the details of {:?} are not from it", subject.name()))))
        }
    }

    fn write(
        &mut self,
        rule: &Rule,
        template: &Template,
        scope: &Scope<'_>,
    ) -> Result<Subject, Failure> {
        let (subject, own) = (Subject::of(template, scope)?, self.revision(rule, scope)?);
        match (self.admit(rule, &subject, own, self.kind)?, &subject) {
            (None, _) => {}
            (Some((revision, _)), Subject::Record(_)) => {
                self.out.put_record(template, scope, revision)?;
            }
            (Some((revision, grave)), _) => {
                let stamp = Stamp { revision, key: self.key_hash(), grave };
                self.out.put_details(template, scope, &subject, stamp)?;
            }
        }
        Ok(subject)
    }

    fn remove(
        &mut self,
        rule: &Rule,
        template: &Template,
        subject: &Subject,
        own: u64,
    ) -> Result<(), Failure> {
        let Some((revision, _)) = self.admit(rule, subject, own, Kind::Delete)? else {
            return Ok(());
        };
        let grave = rule.revision.as_ref().map(|_| Grave { revision, moment: self.moment() });
        if let Subject::Record(record) = subject {
            self.out.remove_record(record, revision);
            grave.inspect(|grave| grave.write_for_record(record, self.out));
        } else {
            let stamp = Stamp { revision, key: self.key_hash(), grave };
            self.out.remove_details(template, subject, stamp);
        }
        Ok(())
    }

    /// The revision to book under, and the row's grave. `None` if a later change stands.
    ///
    /// A change from a snapshot, another partition, a retry or a replay may be older than the details
    /// that stand, and would give an account back to its former owner.
    fn admit(
        &mut self,
        rule: &Rule,
        subject: &Subject,
        own: u64,
        kind: Kind,
    ) -> Result<Option<(u64, Option<Grave>)>, Failure> {
        let (standing, grave) = match subject {
            // The destination keeps a record's highest revision by itself.
            Subject::Record(_) if rule.revision.is_none() => (None, None),
            Subject::Record(record) => {
                (self.memory.revision(record.clone()), Grave::of_record(record, self.memory))
            }
            _ => {
                self.memory.stamp(subject).map_or((None, None), |it| (Some(it.revision), it.grave))
            }
        };
        let grave = grave.filter(|_| rule.revision.is_some());
        let revision = self.rank(grave, own, kind)?.filter(|own| standing <= Some(*own));
        self.memory.gave_way |= revision.is_none();
        if let (Subject::Record(record), Some(revision), Some(_)) =
            (subject, revision, &rule.revision)
        {
            self.out.revisions.push((record.clone(), revision));
        }
        Ok(revision.map(|revision| (revision, grave)))
    }

    fn rank(&self, grave: Option<Grave>, own: u64, kind: Kind) -> Result<Option<u64>, Failure> {
        grave.map_or(Ok(Some(own)), |grave| grave.rank(own, kind, self.moment()))
    }

    fn moment(&self) -> Moment {
        let time_ms = self.source.text("ts_ms").ok().flatten().and_then(|it| it.parse().ok());
        let position = position::of(self.source).ok().flatten();
        Moment { time_ms, place: position.map(|position| self.place(position)) }
    }

    fn place(&self, position: u64) -> u64 {
        position << 2 | self.kind as u64
    }

    fn key_columns(&self) -> Option<Object<'c>> {
        unwrap(Object::parse(str::from_utf8(self.key?).ok()?).ok()?).ok()?.1
    }

    /// It stays the same when the converter's schemas are turned on or off.
    fn key_hash(&self) -> Option<String> {
        let mut hasher = blake3::Hasher::new();
        hasher.update(self.source.get("table").ok()?.unwrap_or_default().as_bytes());
        match self.key_columns() {
            Some(key) => key.members().for_each(|(_, json)| {
                hasher.update(b",").update(json.as_bytes());
            }),
            None => _ = hasher.update(self.key?),
        }
        Some(hasher.finalize().to_hex()[..16].into())
    }

    fn revision(&self, rule: &Rule, scope: &Scope<'_>) -> Result<u64, Failure> {
        if let Some(expression) = &rule.revision {
            let value = expression.evaluate(scope)?;
            let rank = match value.number() {
                Ok(number) => number.whole::<u64>(),
                Err(_) => value
                    .instant(scope.zone)
                    .ok()
                    .and_then(|time| time.as_microsecond().try_into().ok()),
            };
            let rank = rank.filter(|rank| rank >> position::BITS == 0);
            let rank = rank.ok_or_else(|| value.is_not("a count or a time").within("revision"))?;
            // A delete has the same columns as the last change.
            return Ok(rank << 1 | u64::from(self.kind == Kind::Delete));
        }
        match (self.kind, position::of(self.source)?) {
            // A transaction that was open during a snapshot commits changes from before its position.
            (Kind::Snapshot, position) if position.is_none() || !self.snapshots_replace => Ok(0),
            (_, Some(position)) => Ok(self.place(position)),
            (_, None) => Err(Failure(
                "the event's source has no position in the log of PostgreSQL, MySQL, MariaDB, \
                 Oracle or SQL Server; give the rule a revision"
                    .into(),
            )),
        }
    }
}

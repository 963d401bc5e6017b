//! From a message to operations, whatever its format.

use std::sync::Arc;

use jiff::tz::TimeZone;
use model::wire::{Arena, Field, Fields, read_json};
use model::{Action, Code, Operation, Problem};

use crate::debezium::{Debezium, Drafts, Memory};
use crate::mapping::{Mapping, Object};
use crate::{Format, Message, Mistake, SourceConfig, Standing};

/// A larger message becomes a case. Brokers take 1 MiB unless they are told otherwise.
pub const MESSAGE_BYTES_MAX: usize = 16 << 20;
/// The most operations in a message that is a list.
const LIST_MAX: usize = 10_000;

/// Reads the messages of one source. Only a change event depends on what came before it.
pub struct Reader {
    style: Style,
    drafts: Drafts,
    arena: Arena,
}

#[derive(Clone)]
enum Style {
    Operations,
    Mapped(Arc<Mapping>),
    Debezium(Debezium),
}

/// Takes an operation, or says why it is invalid.
type Take<'t> = &'t mut dyn FnMut(&Operation<'_>) -> Result<(), Problem>;

impl Reader {
    /// `zone` is for times without an offset, unless the source names its own.
    pub fn new(config: &SourceConfig, zone: &TimeZone) -> Result<Self, Mistake> {
        let zone = config.timezone.as_deref().map_or(Ok(zone.clone()), |name| {
            let example = "use a name such as \"Asia/Shanghai\"";
            TimeZone::get(name)
                .map_err(|_| ("timezone".into(), format!("{name:?} is not a time zone; {example}")))
        })?;
        if config.snapshots_replace && config.format != Format::Debezium {
            return Err(("snapshots_replace".into(), "it needs format = \"debezium\"".into()));
        }
        let mapping = Arc::new(Mapping::new(config, zone)?);
        Ok(Self::of(match config.format {
            Format::Json if config.rules.is_empty() => Style::Operations,
            Format::Json => Style::Mapped(mapping),
            Format::Debezium => Style::Debezium(Debezium::new(mapping, config.snapshots_replace)?),
        }))
    }

    fn of(style: Style) -> Self {
        Self { style, drafts: Drafts::default(), arena: Arena::new() }
    }

    /// Whether what it reads depends on what has been booked.
    pub fn needs_memory(&self) -> bool {
        matches!(&self.style, Style::Debezium(it) if it.has_details() || it.has_revisions())
    }

    /// A memory for reading `messages`, with the records that they will ask for at hand.
    pub fn recall<'s, 'm>(
        &mut self,
        standing: &'s dyn Standing,
        messages: impl Iterator<Item = Message<'m>>,
    ) -> Memory<'s> {
        let (mut memory, mut rehearsal) = (Memory::of(standing), Memory::default());
        if matches!(&self.style, Style::Debezium(it) if it.has_revisions()) {
            messages.for_each(|it| drop(self.read_with(&it, &mut rehearsal, &mut |_| Ok(()))));
            memory.prepare(rehearsal);
        }
        memory
    }

    /// As [`Reader::read_with`], were nothing booked yet.
    pub fn read(&mut self, message: &Message<'_>, take: Take<'_>) -> Vec<Problem> {
        self.read_with(message, &mut Memory::default(), take)
    }

    /// Hands each operation of `message` to `take`, in order, and returns what is wrong with the
    /// others or with the whole. A tombstone has no operations.
    pub fn read_with(
        &mut self,
        message: &Message<'_>,
        memory: &mut Memory<'_>,
        take: Take<'_>,
    ) -> Vec<Problem> {
        let mut problems = Vec::new();
        if let Some(payload) = message.payload
            && let Err(problem) = self.read_payload(message, payload, memory, take, &mut problems)
        {
            problems.push(problem);
        }
        problems
    }

    /// Whether the refusal of this operation is no trouble. An account's row opens its account,
    /// which may have been opened before with other details.
    pub fn may_be_refused(format: Format, operation: &Operation<'_>) -> bool {
        format == Format::Debezium && matches!(operation.action, Action::OpenAccount { .. })
    }

    fn read_payload(
        &mut self,
        message: &Message<'_>,
        payload: &[u8],
        memory: &mut Memory<'_>,
        take: Take<'_>,
        problems: &mut Vec<Problem>,
    ) -> Result<(), Problem> {
        let json = text(payload)?;
        let Self { style, drafts, arena } = self;
        arena.reset();
        let (arena, mut index) = (&*arena, 0);
        let mut visit = |fields: &Fields<'_>| {
            problems.extend(hand_over(fields, arena, message, index, take).err());
            index += 1;
        };
        match style {
            Style::Operations => {
                // A list is visited as it is read, and none of it may be booked if its end is bad.
                if !json.starts_with('{') {
                    read_json(json, LIST_MAX, |_| {})?;
                }
                read_json(json, LIST_MAX, visit).map(drop)
            }
            Style::Mapped(mapping) => {
                mapping.fill(message, &Object::parse(json)?, arena)?.iter().for_each(visit);
                Ok(())
            }
            Style::Debezium(debezium) => {
                drafts.clear();
                debezium.draft(message, json, memory, drafts)?;
                memory.note(drafts);
                drafts.iter().try_for_each(|json| read_json(json, 1, &mut visit).map(drop))
            }
        }
    }
}

impl Clone for Reader {
    fn clone(&self) -> Self {
        Self::of(self.style.clone())
    }
}

fn text(payload: &[u8]) -> Result<&str, Problem> {
    let unreadable = |why: String| Err(Problem::new(Code::InvalidJson, why));
    if payload.len() > MESSAGE_BYTES_MAX {
        let why = format!("it has {} bytes; the limit is {MESSAGE_BYTES_MAX}", payload.len());
        return Err(Problem::new(Code::TooLarge, why));
    }
    if payload.first() == Some(&0) {
        let why = "it begins with a zero byte, as a schema registry's formats do; send plain JSON";
        return unreadable(why.into());
    }
    match std::str::from_utf8(payload) {
        Ok(text) => Ok(text.strip_prefix('\u{feff}').unwrap_or(text)),
        Err(error) => unreadable(format!("it is not UTF-8 text: {error}")),
    }
}

/// Gives `take` the operation, under the message's id if it needs one and has none.
fn hand_over(
    fields: &Fields<'_>,
    arena: &Arena,
    message: &Message<'_>,
    index: usize,
    take: Take<'_>,
) -> Result<(), Problem> {
    if !fields.lacks_id(arena) {
        return take(&fields.operation(arena)?);
    }
    let id = if index == 0 { message.id() } else { format!("{}/{index}", message.id()) };
    let mut fields = fields.clone();
    fields.set(Field::Id, &id);
    take(&fields.operation(arena)?)
}

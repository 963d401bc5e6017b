//! The description of runs and profiles, whose types belong to crates that know nothing of HTTP.

use utoipa::openapi::RefOr;
use utoipa::openapi::schema::{ArrayBuilder, ObjectBuilder, Schema, SchemaType, Type};

use super::{named_schema, of_type};

named_schema!(Run = with_fields(brief(), REPORT));

named_schema!(RunBrief = brief());

named_schema!(Preview = with_fields(of_type(Type::Object), PREVIEW));

named_schema!(
    Runs = with_fields(of_type(Type::Object), &[("next", Type::Integer, "Null on the last page.")])
        .property("runs", ArrayBuilder::new().items(brief()))
);

named_schema!(
    Profile = of_type(Type::Object)
        .description(Some(
            "The options of `tallyhold reconcile`, with `_` for `-`, and `columns` for `--column`."
        ))
        .examples([serde_json::json!({
            "timezone": "Asia/Shanghai", "cutoff": "23:00", "columns": ["reference=Ref"]
        })])
);

named_schema!(
    Profiles = of_type(Type::Object)
        .property("profiles", of_type(Type::Object).additional_properties(Some(Profile::schema())))
);

type Field = (&'static str, Type, &'static str);

const BRIEF: &[Field] = &[
    ("matched", Type::Integer, "Lines that a posting stands for."),
    ("backfilled", Type::Integer, "Lines that only the bank had."),
    ("carried", Type::Integer, "Postings that wait for another statement."),
    ("reversed", Type::Integer, "Postings that no statement had."),
    ("manual", Type::Integer, "Cases, new or still open."),
    ("fees", Type::Integer, "Fees booked."),
    ("loaded", Type::Integer, "Postings of `tallyhold load` that no line matched."),
    ("passed_over", Type::Integer, "Entries of other bank accounts."),
    ("channel", Type::String, "The channel."),
    ("days", Type::Object, "The `first` and the `last` business day."),
    ("run", Type::Integer, "Its number; null if it was only planned."),
    ("state", Type::String, "`planned`, `stopped`, `applying`, `applied` or `failed`."),
    ("file_name", Type::String, "As it was given."),
    ("file_bytes", Type::Integer, "The file's size."),
    ("by", Type::String, "The name of a token, or of the server's own job."),
    ("approved_by", Type::String, "Null unless a stop was lifted."),
    ("started_at", Type::String, "In RFC 3339."),
    ("plan_seconds", Type::Number, "From the whole file being at hand to the finished plan."),
    ("resumed", Type::Boolean, "It was finished after a crash."),
];

const REPORT: &[Field] = &[
    ("stops", Type::Array, "Why nothing may be applied, each with a `code`."),
    ("approvable", Type::Boolean, "Whether there are stops, and an approval lifts them all."),
    ("statement", Type::Object, "What the file says of itself, and whether it is `balanced`."),
    ("totals", Type::Array, "Both sides of each asset, and their `difference`."),
    ("figures", Type::Array, "Counts and amounts by side and outcome, which add up to the totals."),
    ("cases", Type::Array, "The first hundred."),
    ("changes", Type::Array, "What is backfilled, reversed or carried: the first hundred of each."),
];

const PREVIEW: &[Field] = &[
    ("entries", Type::Array, "The first entries, as `tallyhold statement` prints them."),
    ("problem", Type::String, "What stopped the reading of those; null if nothing did."),
    ("table", Type::Object, "`headers`, `rows` and each role's place in `columns`; or null."),
    ("roles", Type::Array, "What a column can stand for."),
];

fn brief() -> ObjectBuilder {
    with_fields(of_type(Type::Object), BRIEF)
}

fn with_fields(object: ObjectBuilder, fields: &[Field]) -> ObjectBuilder {
    fields.iter().fold(object, |object, (name, kind, description)| {
        let may_be_null = description.to_lowercase().contains("null");
        let kinds = [kind.clone()].into_iter().chain(may_be_null.then_some(Type::Null));
        let kind = if may_be_null { SchemaType::from_iter(kinds) } else { kind.clone().into() };
        object
            .property(*name, ObjectBuilder::new().schema_type(kind).description(Some(*description)))
            .required(*name)
    })
}

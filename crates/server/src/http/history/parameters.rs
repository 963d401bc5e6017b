//! Describes the parameters that the query's own parser lists for each report.

use history::{LIMIT_DEFAULT, LIMIT_MAX, Report};
use utoipa::IntoParams;
use utoipa::openapi::path::{Parameter, ParameterBuilder, ParameterIn};
use utoipa::openapi::{ObjectBuilder, Required, Type};

macro_rules! parameters_of {
    ($($report:ident),*) => {$(
        pub(super) enum $report {}

        impl IntoParams for $report {
            fn into_params(_: impl Fn() -> Option<ParameterIn>) -> Vec<Parameter> {
                Report::$report.parameters().map(describe).collect()
            }
        }
    )*};
}

parameters_of!(Entries, Totals, Balance, Statement, Export);

fn describe(name: &str) -> Parameter {
    let of = |kind| ObjectBuilder::new().schema_type(kind);
    let text = || of(Type::String);
    let one_of = |words: &[&str]| text().enum_values(Some(words.iter().copied()));
    let size = || text().pattern(Some(r"^[0-9]+(\.[0-9]+)?$"));
    let moment = || text().pattern(Some("^[0-9]{4}-[0-9]{2}-[0-9]{2}")).examples(["2026-01-31"]);
    let (schema, description) = match name {
        "asset" | "kind" | "counterparty" => (text(), "Only the rows that have just this one."),
        "source" => (one_of(&["ledger", "imported"]), "Only the ledger's rows, or only records."),
        "tz" => (text(), "Where days begin: a zone's name or an offset. Default: the server's."),
        "as_of" => (of(Type::Integer).minimum(Some(0)), "Ignore what came after this sequence."),
        "from" => (moment(), "A date or an RFC 3339 time, included."),
        "to" => (moment(), "A date, included, or an RFC 3339 time, not included."),
        "at" => (moment(), "The end of a date, or an RFC 3339 time. Default: after every row."),
        "min" | "max" => (size(), "A bound, included, on the size of the amount."),
        "direction" => (one_of(&["in", "out"]), "Only amounts above zero, or only those below."),
        "q" => (text(), "Text in the memo, in any case."),
        "meta.KEY" => (text(), "The value of `KEY` in the metadata. Dots reach nested keys."),
        "holds" => (of(Type::Boolean), "Add freezes and releases."),
        "order" => (one_of(&["desc", "asc"]), "Newest first, the default, or oldest first."),
        "limit" => (
            of(Type::Integer)
                .minimum(Some(1))
                .maximum(Some(LIMIT_MAX))
                .default(Some(LIMIT_DEFAULT.into())),
            "How many entries a page has.",
        ),
        "cursor" => (text(), "The last page's `next`, sent with the same filters."),
        "totals" => (of(Type::Boolean), "`false` saves working out the totals."),
        "by" => (one_of(&["day", "month", "kind", "counterparty"]), "What to group by."),
        "format" => (one_of(&["csv", "xlsx"]), "Default: `csv`."),
        _ => unreachable!("the parameter {name} has no description"),
    };
    ParameterBuilder::new()
        .name(name)
        .parameter_in(ParameterIn::Query)
        .required(Required::False)
        .description(Some(description))
        .schema(Some(schema))
        .build()
}

//! The parts of the API description that no handler's types give.

mod operation;
mod reconciliation;

use model::Code;
pub(super) use operation::{Operation, Operations};
pub(super) use reconciliation::{Preview, Profile, Profiles, Run, RunBrief, Runs};
use service::Need;
use utoipa::openapi::path::ParameterIn;
use utoipa::openapi::schema::{ArrayBuilder, ObjectBuilder, OneOfBuilder, Schema, Type};
use utoipa::openapi::security::{Http, HttpAuthScheme, SecurityRequirement, SecurityScheme};
use utoipa::openapi::{
    ComponentsBuilder, Content, InfoBuilder, OpenApi, OpenApiBuilder, Ref, RefOr, ResponseBuilder,
};

use super::error::Error;

const TOKEN: &str = "token";

/// A type that only names a schema, for handlers to refer to.
macro_rules! named_schema {
    ($name:ident = $schema:expr) => {
        pub(in crate::http) enum $name {}

        impl utoipa::ToSchema for $name {}

        impl utoipa::PartialSchema for $name {
            fn schema() -> RefOr<Schema> {
                $schema.into()
            }
        }
    };
}
use named_schema;

named_schema!(
    Money = of_type(Type::String)
        .pattern(Some(r"^-?[0-9]+(\.[0-9]+)?$"))
        .description(Some("An exact amount, at its asset's scale."))
        .examples(["12.50"])
);

named_schema!(Outcome = outcome());

named_schema!(
    Results = Schema::from(
        OneOfBuilder::new()
            .item(named("Outcome"))
            .item(ArrayBuilder::new().items(named("Outcome")))
    )
);

fn of_type(kind: Type) -> ObjectBuilder {
    ObjectBuilder::new().schema_type(kind)
}

fn named(schema: &str) -> Ref {
    Ref::from_schema_name(schema)
}

fn outcome() -> ObjectBuilder {
    let field = |kind, description| of_type(kind).description(Some(description));
    let codes: Vec<_> = Code::ALL.iter().map(|code| format!("`{}`", code.name())).collect();
    let codes = format!("Why it was not applied. More may be added to {}.", codes.join(", "));
    of_type(Type::Object)
        .description(Some("The result of one operation."))
        .property("id", field(Type::String, "Left out if the operation has none."))
        .property(
            "status",
            of_type(Type::String).enum_values(Some(["applied", "refused", "invalid"])),
        )
        .required("status")
        .property("sequence", field(Type::Integer, "Its place in the ledger, if it was applied."))
        .property("code", field(Type::String, &codes))
        .property("message", field(Type::String, "The same for people."))
        .property(
            "duplicate",
            field(Type::Boolean, "It was sent before; this is the first result."),
        )
        .property("reversed_by", field(Type::String, "The id of the operation that undid it."))
        .property("hold_unknown", field(Type::Boolean, "A cancel came before its freeze."))
}

/// The description before any route is added.
pub(super) fn outline() -> OpenApi {
    let info = InfoBuilder::new()
        .title("Tallyhold")
        .version(env!("CARGO_PKG_VERSION"))
        .description(Some("An account ledger: balances, holds and payments."));
    let components = ComponentsBuilder::new()
        .security_scheme(TOKEN, SecurityScheme::Http(Http::new(HttpAuthScheme::Bearer)))
        .schema_from::<Error>()
        .schema_from::<Outcome>()
        .schema_from::<Operation>()
        .schemas_from_iter(operation::forms());
    OpenApiBuilder::new().info(info).components(Some(components.build())).build()
}

/// Adds to a route's description who may call it, and the errors that all such routes share.
pub(super) fn describe_guard(route: &mut utoipa::openapi::path::Operation, need: Option<Need>) {
    let mut errors = vec![
        ("400", "A parameter is unknown or invalid"),
        ("503", "Busy, out of disk or stopping: try again after `Retry-After` seconds"),
    ];
    if let Some(need) = need {
        route.security = Some(vec![SecurityRequirement::new(TOKEN, [""; 0])]);
        let roles = format!("Roles: {}.", need.roles().join(", "));
        let paragraphs: Vec<_> = route.description.take().into_iter().chain([roles]).collect();
        route.description = Some(paragraphs.join("\n\n"));
        errors.push(("401", "The token is missing, unknown or revoked"));
        errors.push(("403", "The token may not do this"));
        errors.push(("500", "The server could not read its data"));
    }
    let is_in_path = |parameter| {
        matches!(
            parameter,
            &RefOr::T(utoipa::openapi::path::Parameter { parameter_in: ParameterIn::Path, .. })
        )
    };
    if route.parameters.iter().flatten().any(is_in_path) {
        errors.push(("404", "Nothing has that name"));
    }
    if route.request_body.is_some() {
        errors.push(("408", "The body arrived too slowly"));
        errors.push(("413", "The body or the list in it is over the limit"));
    }
    for (status, description) in errors {
        let error = ResponseBuilder::new()
            .description(description)
            .content("application/json", Content::new(Some(named("Error"))));
        route.responses.responses.entry(status.into()).or_insert(error.build().into());
    }
}

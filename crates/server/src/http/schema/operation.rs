//! Every form of operation, with its fields. A test holds this table against the parser.

use model::wire::Field::{self, *};
use model::{CUSTOMERS_MAX, MEMO_BYTES_MAX, NAME_BYTES_MAX, SCALE_MAX, STEPS_MAX};
use utoipa::openapi::RefOr;
use utoipa::openapi::schema::{
    AdditionalProperties, AnyOfBuilder, ArrayBuilder, KnownFormat, ObjectBuilder, OneOfBuilder,
    Schema, SchemaFormat, SchemaType, Type,
};

use super::{named, named_schema, of_type};
use crate::BATCH_MAX;

named_schema!(Operation = Schema::from(any_of(FORMS)));

named_schema!(
    Operations = Schema::from(
        OneOfBuilder::new()
            .item(named("Operation"))
            .item(ArrayBuilder::new().items(named("Operation")).max_items(Some(BATCH_MAX)))
    )
);

struct Form {
    name: &'static str,
    op: &'static str,
    about: &'static str,
    required: &'static [Field],
    optional: &'static [Field],
    /// Whether it also takes `at`, `kind`, `memo` and `metadata`.
    details: bool,
}

/// One form a row reads better than one field a line.
#[rustfmt::skip]
const FORMS: &[Form] = &[
    setup("DefineAsset", "define_asset", &[Asset, Scale], &[Id],
        "Defines an asset, once."),
    setup("OpenAccount", "open_account", &[Account], &[Id, Customer, Metadata, Channel, OpenOnDeposit],
        "Opens an account, or a channel that stands for a bank or payment provider."),
    setup("UpdateAccount", "update_account", &[Id, Account], &[Status, Customer, Metadata],
        "Blocks, reopens or closes an account, or replaces its customers or metadata."),
    setup("UpdateCustomer", "update_customer", &[Id, Customer, Metadata], &[],
        "Replaces a customer's details."),
    setup("SetOverdraft", "set_overdraft", &[Id, Account, Asset, Limit], &[],
        "Sets how far `available` may fall below zero."),
    money("Deposit", "deposit", &[Id, Account, Asset, Amount], &[],
        "Pays in from `world`."),
    money("ChannelDeposit", "deposit", &[Channel, Reference, Account, Asset, Amount], &[Id],
        "Pays in from a channel. Its id is `channel:reference`."),
    money("Withdraw", "withdraw", &[Id, Account, Asset, Amount], &[IfVersion],
        "Pays out to `world`."),
    money("ChannelWithdraw", "withdraw", &[Channel, Reference, Account, Asset, Amount], &[Id, IfVersion],
        "Pays out to a channel. Its id is `channel:reference`."),
    money("Transfer", "transfer", &[Id, From, To, Asset, Amount], &[IfVersion],
        "Pays from one account to another."),
    money("Freeze", "freeze", &[Id, Account, Asset, Amount], &[ExpiresAt, TtlSeconds, IfVersion],
        "Moves money from `available` to `frozen`. The id names the hold."),
    money("Extend", "extend", &[Id, Hold], &[Amount, ExpiresAt, TtlSeconds],
        "Freezes more under a hold, moves its deadline, or both. It must do one."),
    money("Settle", "settle", &[Id, Hold, To, Amount], &[Final, Spent],
        "Pays out of a hold, any number of times."),
    money("ChannelSettle", "settle", &[Reference, Hold, To, Amount], &[Id, Final, Spent],
        "Pays out of a hold to the channel `to`. Its id is `to:reference`."),
    money("Unfreeze", "unfreeze", &[Id, Hold], &[Amount, Spent],
        "Releases `amount`, or what lies above `spent`, or with neither all that remains."),
    money("Atomic", "atomic", &[Id, Steps], &[],
        "Applies all of its steps or none. A step of amount zero is skipped."),
    money("Reverse", "reverse", &[Id, Of], &[],
        "Undoes a deposit, withdrawal, transfer, settle or atomic, once."),
    money("Record", "record", &[Id, Account, Asset, Amount, At], &[Counterparty, Balance, Revision, Deleted],
        "Keeps a row of another system's history. It moves no money."),
    money("DeleteRecord", "record", &[Id, Account, Deleted], &[Revision, Asset, Amount, Counterparty, Balance],
        "Deletes a recorded row."),
];

#[rustfmt::skip]
const STEPS: &[Form] = &[
    step("DepositStep", "deposit", &[Account, Asset, Amount], &[Channel]),
    step("WithdrawStep", "withdraw", &[Account, Asset, Amount], &[Channel, IfVersion]),
    step("TransferStep", "transfer", &[From, To, Asset, Amount], &[IfVersion]),
    step("FreezeStep", "freeze", &[Id, Account, Asset, Amount], &[ExpiresAt, TtlSeconds, IfVersion]),
    step("ExtendStep", "extend", &[Hold], &[Amount, ExpiresAt, TtlSeconds]),
    step("SettleStep", "settle", &[Hold, To, Amount], &[Final, Spent]),
    step("UnfreezeStep", "unfreeze", &[Hold], &[Amount, Spent]),
];

type Text = &'static str;
type Fields = &'static [Field];

const fn money(name: Text, op: Text, required: Fields, optional: Fields, about: Text) -> Form {
    Form { name, op, about, required, optional, details: true }
}

const fn setup(name: Text, op: Text, required: Fields, optional: Fields, about: Text) -> Form {
    Form { details: false, ..money(name, op, required, optional, about) }
}

const fn step(name: Text, op: Text, required: Fields, optional: Fields) -> Form {
    money(name, op, required, optional, "A step of an atomic.")
}

/// The schema of each form, by its name.
pub(super) fn forms() -> impl Iterator<Item = (&'static str, RefOr<Schema>)> {
    FORMS.iter().chain(STEPS).map(|form| (form.name, form.schema().into()))
}

fn any_of(forms: &[Form]) -> AnyOfBuilder {
    forms.iter().fold(AnyOfBuilder::new(), |any, form| any.item(named(form.name)))
}

impl Form {
    fn schema(&self) -> ObjectBuilder {
        let details: Fields = if self.details { &[At, Kind, Memo, Metadata] } else { &[] };
        let object = of_type(Type::Object)
            .description(Some(self.about))
            .additional_properties(Some(AdditionalProperties::FreeForm(false)));
        let fields = [&[Op], self.required, self.optional, details].concat().into_iter();
        let object = fields.fold(object, |object, it| object.property(it.name(), self.field(it)));
        [&[Op], self.required]
            .concat()
            .into_iter()
            .fold(object, |object, it| object.required(it.name()))
    }

    fn field(&self, field: Field) -> RefOr<Schema> {
        let flag = |about| of_type(Type::Boolean).description(Some(about));
        let count = |about| of_type(Type::Integer).minimum(Some(0)).description(Some(about));
        let time = |about| {
            let format = SchemaFormat::KnownFormat(KnownFormat::DateTime);
            of_type(Type::String).format(Some(format)).description(Some(about))
        };
        let object = match field {
            Op => of_type(Type::String).enum_values(Some([self.op])),
            Id if self.required.contains(&Reference) => {
                joined_id().description(Some("Best left out. If given, it must be that id."))
            }
            Id => {
                name().description(Some("Chosen by the sender. The same id never applies twice."))
            }
            Of => joined_id().description(Some("The id of the operation to undo.")),
            Channel if self.op == "open_account" => flag("A channel may go below zero."),
            Customer if self.op != "update_customer" => {
                let list = ArrayBuilder::new().items(name()).max_items(Some(CUSTOMERS_MAX));
                return Schema::from(OneOfBuilder::new().item(name()).item(list)).into();
            }
            From | To | Account | Asset | Hold | Channel | Customer | Counterparty => name(),
            Reference => name().description(Some("The channel's own number for the payment.")),
            Kind => name().description(Some("A short label to filter history by.")),
            Amount | Balance if self.op == "record" => decimal(true),
            Amount | Balance | Limit => decimal(false),
            Spent => decimal(false).description(Some(
                "The order's whole cost, fills on their way included. Only the rest is released. \
                 An unfreeze takes this or `amount`, not both.",
            )),
            Scale => count("Digits after the point.").maximum(Some(SCALE_MAX)),
            TtlSeconds => count("The deadline, counted from booking. Not with `expires_at`."),
            IfVersion => count("Refuses unless the paying balance has this version."),
            Revision => count("A higher revision replaces the row."),
            OpenOnDeposit => flag("Only with `channel`: a deposit opens its account."),
            Final => flag("Then releases the rest of the hold."),
            Deleted => of_type(Type::Boolean).enum_values(Some([self.required.contains(&Deleted)])),
            Status => of_type(Type::String).enum_values(Some(["open", "blocked", "closed"])),
            At => time("When it happened; by default, when it is booked."),
            ExpiresAt => time("When the hold is released by itself."),
            Memo => of_type(Type::String).max_length(Some(MEMO_BYTES_MAX)),
            Metadata => of_type(Type::Object),
            Steps => {
                let steps = ArrayBuilder::new().items(any_of(STEPS)).min_items(Some(1));
                return steps.max_items(Some(STEPS_MAX)).into();
            }
        };
        object.into()
    }
}

/// The limit is on bytes, which JSON Schema cannot count, so this allows a little more.
fn name() -> ObjectBuilder {
    of_type(Type::String)
        .min_length(Some(1))
        .max_length(Some(NAME_BYTES_MAX))
        .pattern(Some(r"^[^\x00-\x1f\x7f-\x9f]+$"))
}

fn joined_id() -> ObjectBuilder {
    name().max_length(Some(2 * NAME_BYTES_MAX + 1))
}

fn decimal(signed: bool) -> ObjectBuilder {
    let sign = if signed { "-?" } else { "" };
    ObjectBuilder::new()
        .schema_type(SchemaType::from_iter([Type::String, Type::Number]))
        .pattern(Some(format!(r"^{sign}[0-9]+(\.[0-9]+)?$")))
        .minimum((!signed).then_some(0))
        .description(Some("A plain decimal without an exponent, read exactly from its digits."))
        .examples(["12.50"])
}

//! The language of mappings.

use model::wire::Field;

use crate::{fails, field, reader, try_reader};

const MESSAGE: &str = r#"{"a": 0.1, "b": "0.2", "big": 9007199254740993, "float": 1.5E-7, "none": null,
    "side": "buy", "code": "007", "yes": true, "pad": " x ", "odd-name": 1, "金额": 5,
    "legs": [{"fee": 3}], "evil": "\",\"amount\":\"9", "twice": 1, "twice": 2}"#;

fn rule(more: &str, memo: &str) -> String {
    format!("[[rules]]\n{more}\n[rules.operation]\nop = 'reverse'\nof = 'x'\nmemo = '''{memo}'''")
}

fn value(expression: &str) -> Result<String, String> {
    field(&mut try_reader(&rule("", &format!("{{{expression}}}")))?, MESSAGE, Field::Memo)
}

#[test]
fn arithmetic_is_exact() {
    for (expression, expected) in [
        ("a + b", "0.3"),
        ("big + 0", "9007199254740993"),
        ("big * big", "81129638414606699710187514626049"),
        ("float * 2", "0.00000030"),
        ("1 + 2 * 3 - -4", "11"),
        ("10 - 3 - 2", "5"),
        ("(1 + 2) / -8", "-0.375"),
        ("1 / 3 * 3", "1"),
        ("round(2 / 3, 4, 'down')", "0.6666"),
        ("round(5, 2, 'up')", "5.00"),
        (
            "round(1234567890123456.123456789012345678 * 9876543210987654.987654321098765432, 0, 'down')",
            "12193263113702173772138374552659",
        ),
        ("min(a, b) + max(a, b) + abs(-1)", "1.3"),
        ("a + none ?? 1", "1.1"),
        ("(none * 2) ?? missing ?? 'last'", "last"),
        ("if(side == 'buy' and not a > b, 'x', 1 / 0)", "x"),
        ("if(missing or code == '7', 1, 2)", "2"),
        ("code == 7 and none == null and yes and a != b and a <= 0.10", "true"),
        ("`odd-name` + 金额 + legs.0.fee", "9"),
        ("trim(pad)", "x"),
        ("evil", r#"","amount":"9"#),
        ("$timestamp", "1970-01-01T00:00:01Z"),
        ("$key ?? $topic", "t"),
    ] {
        assert_eq!(value(expression).as_deref(), Ok(expected), "{expression}");
    }
}

/// The table in the documentation of Java's `RoundingMode`.
#[test]
fn each_rounding_is_the_usual_one() {
    for (way, expected) in [
        ("up", "6 3 2 2 1 -1 -2 -2 -3 -6"),
        ("down", "5 2 1 1 1 -1 -1 -1 -2 -5"),
        ("ceiling", "6 3 2 2 1 -1 -1 -1 -2 -5"),
        ("floor", "5 2 1 1 1 -1 -2 -2 -3 -6"),
        ("half_up", "6 3 2 1 1 -1 -1 -2 -3 -6"),
        ("half_down", "5 2 2 1 1 -1 -1 -2 -2 -5"),
        ("half_even", "6 2 2 1 1 -1 -1 -2 -2 -6"),
    ] {
        let numbers = "5.5 2.5 1.6 1.1 1.0 -1.0 -1.1 -1.6 -2.5 -5.5".split(' ');
        let rounded: Vec<_> =
            numbers.map(|it| value(&format!("round({it}, 0, '{way}')")).unwrap()).collect();
        assert_eq!(rounded.join(" "), expected, "{way}");
    }
}

#[test]
fn a_rounded_quotient_agrees_with_whole_numbers() {
    let mut reader = reader(&rule("", "{round(x * y / z, 2, 'floor')}"));
    let mut random = fastrand::Rng::with_seed(3);
    let decimal = |digits, scale| model::Amount(digits).at_scale(scale);
    for _ in 0..2000 {
        let mut number = || random.i128(-1 << 55..1 << 55) >> random.u32(0..55);
        let (x, y, z) = (number(), number(), number().abs() + 1);
        let message = format!(
            r#"{{"x": {}, "y": "{}", "z": {}}}"#,
            decimal(x, 4),
            decimal(y, 3),
            decimal(z, 1)
        );
        let expected = decimal((x * y).div_euclid(z * 10_000), 2).to_string();
        assert_eq!(field(&mut reader, &message, Field::Memo), Ok(expected), "{message}");
    }
}

#[test]
fn what_cannot_be_worked_out_says_why() {
    for (expression, cause) in [
        ("missing + 1", "rule 1: memo: the message has no missing"),
        ("a.amount ?? 0", "what should hold \"amount\" is not an object"),
        ("missing + none ?? 0", "the message has no missing"),
        ("legs.1.fee", "the message has no legs.1.fee"),
        ("side * 2", "\"buy\" is not a decimal"),
        ("a / 0", "divides by zero"),
        ("1 / 3", "needs round()"),
        ("big * big * big * big * big", "too many digits"),
        ("twice", "has twice twice"),
        ("legs", "is not text or a number"),
        ("if(side, 1, 2)", "is not true or false"),
        ("round(a, 2)", "round must state its places and its way"),
        ("round(a, 2, 'nearest')", "half_even"),
        ("sqrt(a)", "no function sqrt"),
        ("a +", "expected a field"),
        ("a b", "expected `}` before `b}`"),
        ("$time", "there is no $time"),
        (&"(".repeat(5000), "deep"),
    ] {
        fails(value(expression), cause);
    }
}

#[test]
fn templates_join_text_and_names_stand_for_expressions() {
    let names = "let = { a = 'a * 10', sum = 'a + c', c = '5' }";
    let memo =
        field(&mut reader(&rule(names, "{{{side}}} {sum}{none ?? ''}!")), MESSAGE, Field::Memo);
    assert_eq!(memo.unwrap(), "{buy} 6.0!");
    let metadata = "\nmetadata = { n = '{big}', sum = '{a + b}', gone = '{missing?}', legs = '{legs}', k = 1 }";
    let metadata = field(&mut reader(&(rule("", "m") + metadata)), MESSAGE, Field::Metadata);
    assert_eq!(
        metadata.unwrap(),
        r#"{"k":1,"legs":[{"fee": 3}],"n":9007199254740993,"sum":"0.3"}"#
    );
}

#[test]
fn a_messages_text_never_becomes_metadata_of_its_own() {
    let rule = rule("", "m") + "\nmetadata = '{{\"a\": {a}}}'";
    fails(field(&mut reader(&rule), MESSAGE, Field::Metadata), "metadata must be a JSON object");
}

#[test]
fn a_list_may_leave_out_the_ids_that_are_not_needed() {
    let rule = "[[rules]]\noperation = [{ op = 'open_account', account = '{side}' }, { op = 'deposit', \
                account = '{side}', asset = 'USD', amount = '{a}', channel = 'bank', reference = '{code}' }]";
    assert_eq!(field(&mut reader(rule), MESSAGE, Field::Amount).unwrap(), "0.1");
}

#[test]
fn the_first_rule_that_matches_is_used() {
    for (when, matches) in [
        ("{ side = 'buy', yes = true, a = 0.1, odd-name = [2, 1] }", true),
        ("{ legs.0.fee = 3, '$topic' = 't' }", true),
        ("{ side = 'buy', yes = false }", false),
        ("{ missing = 'x' }", false),
        ("'a < b'", true),
    ] {
        let rules = rule(&format!("when = {when}"), "true") + "\n" + &rule("", "false");
        assert_eq!(
            field(&mut reader(&rules), MESSAGE, Field::Memo),
            Ok(matches.to_string()),
            "{when}"
        );
    }
}

#[test]
fn a_mistake_in_a_rule_is_found_before_any_message() {
    for (rule, cause) in [
        ("", "rule 1: give it either an operation, or ignore = true"),
        (
            "operation = [{ op = 'reverse', id = 'r', of = 'x' }, { op = 'reverse', of = 'y' }]",
            "give each operation of a list an id",
        ),
        ("operation = { op = 'setle' }", "\"setle\" is not an operation"),
        (
            "operation = { op = 'atomic', steps = [{ op = 'settle', amout = '1' }] }",
            "steps[0]: no operation has a field \"amout\"",
        ),
        ("operation = { op = 'deposit', amount = 'price * 2' }", "goes in braces"),
        ("operation = { op = 'deposit', amount = '-{fee}' }", "one pair of braces"),
        ("operation = { op = 'deposit', amount = 0.1 }", "in quotes"),
        ("operation = { op = 'deposit', id = 'a{b?}' }", "leaves out a whole field"),
        ("let = { a = 'b', b = 'a' }\nwhen = 'a'\nignore = true", "a depends on itself"),
        ("types.a = 'millis'\nignore = true", "types.a: \"millis\" is not a type"),
        ("topic = 'other'\nignore = true", "not among the source's topics"),
        ("table = 'txn'\nignore = true", "need format"),
    ] {
        fails(try_reader(&format!("[[rules]]\n{rule}")), cause);
    }
}

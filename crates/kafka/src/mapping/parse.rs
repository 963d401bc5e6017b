//! Reading expressions, by precedence climbing.

use std::collections::BTreeMap;

use super::expression::{Binary, Envelope, Expression, Unary};
use super::number::{Number, Rounding};
use super::value::Value;

/// How deep brackets, calls and names may nest, so that no mapping can overflow the stack.
const DEPTH_MAX: usize = 48;

/// Each with how tightly it binds. A longer sign stands before its own beginning.
const OPERATORS: [(&str, Binary, u8); 13] = [
    ("or", Binary::Or, 1),
    ("and", Binary::And, 2),
    ("==", Binary::Equal, 4),
    ("!=", Binary::Unequal, 4),
    ("<=", Binary::AtMost, 4),
    ("<", Binary::Below, 4),
    (">=", Binary::AtLeast, 4),
    (">", Binary::Above, 4),
    ("+", Binary::Plus, 5),
    ("-", Binary::Minus, 5),
    ("*", Binary::Times, 6),
    ("/", Binary::Divide, 6),
    // Tightest, so that `cost + fee ?? 0` cannot hide a missing cost.
    ("??", Binary::Otherwise, 7),
];
const NOT_BINDS: u8 = 3;
const NEGATE_BINDS: u8 = 7;

type Parsed = Result<Expression, String>;

/// A rule's `let`.
pub(super) type Names = BTreeMap<String, String>;

pub(super) struct Parser<'p> {
    pub rest: &'p str,
    names: &'p Names,
    /// The names whose expressions are being read, outermost first.
    within: Vec<&'p str>,
    depth: usize,
}

/// Reads `text`, which is one whole expression.
pub(super) fn expression(text: &str, names: &Names) -> Parsed {
    Parser::new(text, names).whole()
}

fn is_word(letter: char) -> bool {
    letter.is_alphanumeric() || letter == '_'
}

impl<'p> Parser<'p> {
    pub fn new(text: &'p str, names: &'p Names) -> Self {
        Self { rest: text, names, within: Vec::new(), depth: 0 }
    }

    fn whole(&mut self) -> Parsed {
        let expression = self.expression(0)?;
        if self.rest.trim().is_empty() { Ok(expression) } else { Err(self.expected("the end")) }
    }

    /// Steps over `sign` if it comes next.
    pub fn take(&mut self, sign: &str) -> bool {
        let rest = self.rest.trim_start().strip_prefix(sign);
        let rest = rest.filter(|rest| !(sign.ends_with(is_word) && rest.starts_with(is_word)));
        rest.inspect(|rest| self.rest = rest).is_some()
    }

    pub fn require(&mut self, sign: &str) -> Result<(), String> {
        if self.take(sign) { Ok(()) } else { Err(self.expected(&format!("`{sign}`"))) }
    }

    fn expected(&self, what: &str) -> String {
        match self.rest.trim() {
            "" => format!("expected {what} at the end"),
            rest => format!("expected {what} before `{rest}`"),
        }
    }

    /// Reads as far as the operators bind at least this tightly.
    pub fn expression(&mut self, tightness: u8) -> Parsed {
        let depth = self.depth;
        self.deepen()?;
        let mut left = self.operand()?;
        while let Some(&(_, binary, binds)) =
            OPERATORS.iter().find(|(sign, _, binds)| *binds >= tightness && self.take(sign))
        {
            self.deepen()?;
            left = Expression::Binary(binary, Box::new([left, self.expression(binds + 1)?]));
        }
        self.depth = depth;
        Ok(left)
    }

    fn deepen(&mut self) -> Result<(), String> {
        self.depth += 1;
        let deep = || format!("it is nested or chained more than {DEPTH_MAX} deep");
        if self.depth > DEPTH_MAX { Err(deep()) } else { Ok(()) }
    }

    fn operand(&mut self) -> Parsed {
        let constant = |value| Ok(Expression::Constant(value));
        if self.take("(") {
            let inner = self.expression(0)?;
            self.require(")").map(|()| inner)
        } else if self.take("-") {
            Ok(Expression::Unary(Unary::Negate, self.expression(NEGATE_BINDS)?.into()))
        } else if self.take("not") {
            Ok(Expression::Unary(Unary::Not, self.expression(NOT_BINDS)?.into()))
        } else if let Some(text) = self.quoted("'")?.or(self.quoted("\"")?) {
            constant(Value::Text(text.to_owned().into()))
        } else if let Some(flag) = ["false", "true"].iter().position(|word| self.take(word)) {
            constant(Value::Flag(flag == 1))
        } else if self.take("null") {
            constant(Value::Absent { name: "the value", is_null: true })
        } else if self.take("$") {
            self.envelope()
        } else if self.rest.trim_start().starts_with(|first: char| first.is_ascii_digit()) {
            let digits = self.run(|letter| is_word(letter) || letter == '.');
            constant(Value::Number(Number::parse(digits).ok_or(format!("{digits} is no number"))?))
        } else {
            self.path()
        }
    }

    fn run(&mut self, belongs: impl Fn(char) -> bool) -> &'p str {
        let text = self.rest.trim_start();
        let (run, rest) = text.split_at(text.find(|it| !belongs(it)).unwrap_or(text.len()));
        self.rest = rest;
        run
    }

    fn quoted(&mut self, mark: &str) -> Result<Option<&'p str>, String> {
        if !self.take(mark) {
            return Ok(None);
        }
        let text;
        (text, self.rest) = self.rest.split_once(mark).ok_or(format!("a {mark} is not closed"))?;
        Ok(Some(text))
    }

    fn envelope(&mut self) -> Parsed {
        Ok(Expression::Envelope(match self.run(is_word) {
            "topic" => Envelope::Topic,
            "partition" => Envelope::Partition,
            "offset" => Envelope::Offset,
            "key" => Envelope::Key,
            "timestamp" => Envelope::Timestamp,
            "all" => Envelope::All,
            other => {
                let known = "$topic, $partition, $offset, $key, $timestamp and $all";
                return Err(format!("there is no ${other}; there are {known}"));
            }
        }))
    }

    fn step(&mut self) -> Result<&'p str, String> {
        match self.quoted("`")?.unwrap_or_else(|| self.run(is_word)) {
            "" => Err(self.expected("a field, a number or text in quotes")),
            step => Ok(step),
        }
    }

    fn path(&mut self) -> Parsed {
        let first = self.step()?;
        if self.take("(") {
            return self.call(first);
        }
        let mut steps = vec![first.to_owned()];
        while self.take(".") {
            steps.push(self.step()?.into());
        }
        // Within its own expression a name is the field, as in `fee = "fee ?? 0"`.
        match self.names.get(first).filter(|_| self.within.last() != Some(&first)) {
            Some(_) if self.within.contains(&first) => Err(format!("{first} depends on itself")),
            Some(text) if steps.len() == 1 => {
                let within = [&self.within[..], &[first]].concat();
                let mut inner = Self { rest: text, within, ..*self };
                inner.whole().map_err(|why| format!("let.{first}: {why}"))
            }
            _ => Ok(Expression::Field(steps.join("."), steps)),
        }
    }

    fn call(&mut self, function: &str) -> Parsed {
        let mut all = vec![self.expression(0)?];
        while self.take(",") {
            all.push(self.expression(0)?);
        }
        self.require(")")?;
        let rounding = match all.last() {
            Some(Expression::Constant(Value::Text(word))) => {
                Rounding::NAMED.into_iter().find(|(name, _)| name == word)
            }
            _ => None,
        };
        let count = all.len();
        let mut all = all.into_iter();
        let mut next = || all.next().expect("they were counted");
        Ok(match (function, count, rounding) {
            ("abs", 1, _) => Expression::Unary(Unary::Abs, next().into()),
            ("trim", 1, _) => Expression::Unary(Unary::Trim, next().into()),
            ("min", 2, _) => Expression::Binary(Binary::Min, [next(), next()].into()),
            ("max", 2, _) => Expression::Binary(Binary::Max, [next(), next()].into()),
            ("if", 3, _) => Expression::If([next(), next(), next()].into()),
            ("round", 3, Some((_, rounding))) => {
                Expression::Round([next(), next()].into(), rounding)
            }
            ("round", ..) => {
                let ways = Rounding::NAMED.map(|(name, _)| name).join(", ");
                return Err(format!(
                    "round must state its places and its way, as in round(x, 2, 'half_even'); the \
                     ways are {ways}"
                ));
            }
            _ => {
                return Err(format!(
                    "there is no function {function} of {count}; there are round(x, places, way), \
                     min(x, y), max(x, y), abs(x), if(test, x, y) and trim(text)"
                ));
            }
        })
    }
}

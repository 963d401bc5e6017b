//! A user's SQL, cut at its `:name` placeholders so that values are bound and never spliced.

use std::sync::Arc;

use crate::Value;

/// How a database quotes text, beyond the standard's `'..'` and `".."`. A colon in quotes or in a
/// comment starts no placeholder.
#[derive(Clone, Copy, Debug, Default)]
pub struct Quoting {
    /// A backslash escapes the next character in any string, and `#` starts a comment: MySQL.
    pub backslashes: bool,
    /// `$tag$..$tag$` and `E'..'`: PostgreSQL.
    pub dollars: bool,
}

#[derive(Debug)]
pub struct Statement {
    name: String,
    /// The text before each placeholder, and after the last.
    pieces: Vec<String>,
    parameters: Vec<String>,
    first_words: Vec<String>,
}

/// A statement with one value for each of its placeholders.
#[derive(Clone, Debug)]
pub struct Call {
    pub statement: Arc<Statement>,
    pub values: Vec<Value>,
    pub allow_no_rows: bool,
}

impl Statement {
    /// `name` is how errors refer to it. A final `;` is dropped, unless it ends a block.
    pub fn parse(name: &str, sql: &str, quoting: Quoting) -> Result<Self, String> {
        let mut statement = Self {
            name: name.into(),
            pieces: Vec::new(),
            parameters: Vec::new(),
            first_words: Vec::new(),
        };
        let (mut piece, mut rest) = (String::new(), sql.trim());
        while !rest.is_empty() {
            let length = token_length(rest, quoting)
                .ok_or_else(|| format!("{name}: a quote or comment is never closed"))?;
            let token;
            (token, rest) = rest.split_at(length);
            match token.strip_prefix(':').filter(|name| name.starts_with(starts_word)) {
                Some(parameter) => {
                    statement.pieces.push(std::mem::take(&mut piece));
                    statement.parameters.push(parameter.into());
                }
                None => piece.push_str(token),
            }
            if token.starts_with(starts_word) && statement.first_words.len() < 2 {
                statement.first_words.push(token.to_lowercase());
            }
        }
        if statement.first_words.is_empty() {
            return Err(format!("{name} is empty"));
        }
        if !matches!(&*statement.first_words[0], "begin" | "declare") && piece.ends_with(';') {
            piece.pop();
        }
        statement.pieces.push(piece);
        Ok(statement)
    }

    /// Such as `rule 2 (on deposit), statement 1`. No two statements of a sink share one.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// The name of each placeholder in order, repeats included.
    pub fn parameters(&self) -> &[String] {
        &self.parameters
    }

    /// Whether the placeholder at `index` always takes a number.
    pub fn is_number(&self, index: usize) -> bool {
        super::parameter::is_number(&self.parameters[index])
    }

    /// The text, with what `placeholder` gives for each one, counted from 1.
    pub fn sql(&self, placeholder: impl Fn(usize) -> String) -> String {
        let mut sql = self.pieces[0].clone();
        for (number, piece) in self.pieces.iter().enumerate().skip(1) {
            sql += &placeholder(number);
            sql += piece;
        }
        sql
    }

    /// Whether it would end the sink's transaction, on some database, and so part rows from cursor.
    pub(crate) fn ends_transaction(&self) -> bool {
        let words: Vec<&str> = self.first_words.iter().map(String::as_str).collect();
        match words[..] {
            // Anything else after `begin` is the body of a block.
            ["begin"] | ["begin", "transaction" | "work" | "immediate" | "deferred"] => true,
            [first, ..] => {
                "abort alter commit create drop end grant lock prepare release rename revoke \
                 rollback savepoint start truncate"
                    .split(' ')
                    .any(|word| word == first)
            }
            [] => false,
        }
    }
}

fn starts_word(character: char) -> bool {
    character.is_alphabetic() || character == '_'
}

fn word_length(text: &str) -> usize {
    text.find(|it: char| !it.is_alphanumeric() && it != '_').unwrap_or(text.len())
}

/// The length of the word, placeholder, quote, comment or single character that starts `text`.
fn token_length(text: &str, quoting: Quoting) -> Option<usize> {
    let through = |skip: usize, end: &str| Some(skip + text[skip..].find(end)? + end.len());
    Some(match text.as_bytes() {
        [b':', b':', ..] => 2,
        [b':', ..] => {
            let mut length = 1 + word_length(&text[1..]);
            while length > 1 && text[length..].starts_with('.') {
                length += 1 + word_length(&text[length + 1..]);
            }
            length
        }
        [b'-', b'-', ..] => through(2, "\n").unwrap_or(text.len()),
        [b'#', ..] if quoting.backslashes => through(1, "\n").unwrap_or(text.len()),
        [b'/', b'*', ..] => through(2, "*/")?,
        [b'\'' | b'"', ..] if quoting.backslashes => escaped_length(text)?,
        [b'e' | b'E', b'\'', ..] if quoting.dollars => 1 + escaped_length(&text[1..])?,
        // A doubled quote reads as two strings side by side, which comes to the same.
        [b'\'' | b'"' | b'`', ..] => through(1, &text[..1])?,
        [b'$', ..] if quoting.dollars && text[1 + word_length(&text[1..])..].starts_with('$') => {
            let tag = 2 + word_length(&text[1..]);
            through(tag, &text[..tag])?
        }
        _ => word_length(text).max(text.chars().next()?.len_utf8()),
    })
}

fn escaped_length(text: &str) -> Option<usize> {
    let mut bytes = text.bytes().enumerate();
    let (_, quote) = bytes.next()?;
    while let Some((index, byte)) = bytes.next() {
        if byte == b'\\' {
            bytes.next();
        } else if byte == quote {
            return Some(index + 1);
        }
    }
    None
}

//! Recognises a file's format, and chooses its separator or its sheet.

use crate::error::quoted;
use crate::format::delimited::Delimited;
use crate::format::fixed::Fixed;
use crate::format::json::JsonLines;
use crate::format::lines::{Extent, Text};
use crate::format::workbook::{Sheet, Workbook};
use crate::format::{Format, Records};
use crate::header::Wanted;
use crate::layout::{Head, Layout};
use crate::limits::HEAD_LINES_MAX;
use crate::{Source, TableError, TableOptions};

const SEPARATORS: &[u8] = b",;\t|";

type Opened = (Box<dyn Records>, Layout);

pub(crate) fn open(
    source: &Source,
    wanted: &Wanted,
    options: &TableOptions,
) -> Result<Opened, TableError> {
    if let Some(book) = Workbook::open(source)? {
        return open_sheet(book, wanted, options);
    }
    let text = Text::new(source, options.text_encoding()?)?;
    open_text(&text, wanted, options).map_err(|error| match error {
        TableError::Columns(reason) if text.encoding() != encoding_rs::UTF_8 => {
            let name = text.encoding().name();
            TableError::Columns(format!("{reason}; if it is not {name} text, give --encoding"))
        }
        other => other,
    })
}

fn open_text(text: &Text, wanted: &Wanted, options: &TableOptions) -> Result<Opened, TableError> {
    let mut skip_lines = options.skip_lines.unwrap_or(0).into();
    let (number, first) = first_line(text)?;
    if let Some(what) = not_a_table(&first) {
        return Err(TableError::Format(format!("the file is not a table: it is {what}")));
    }
    if let Some(ranges) = wanted.ranges() {
        let records = Fixed::new(text, ranges);
        let layout =
            Head::read(&records, wanted, skip_lines)?.layout(Format::FixedWidth, wanted)?;
        return Ok((Box::new(records), layout));
    }
    let inside = first.trim_start_matches(['[', '{', ' ']);
    if first.starts_with(['{', '[']) && (inside.is_empty() || inside.starts_with(['"', '}'])) {
        let (records, header) = JsonLines::open(text)?;
        let layout = Layout {
            format: Format::JsonLines,
            preamble: Vec::new(),
            first_line: 1,
            columns: wanted.columns(&header)?,
            kinds: wanted.0.iter().map(|target| target.kind).collect(),
            widths: (0, usize::MAX),
            header,
        };
        return Ok((Box::new(records), layout));
    }
    let declared = match first.trim_matches('"').as_bytes() {
        [b's' | b'S', b'e' | b'E', b'p' | b'P', b'=', separator] => Some(*separator),
        _ => None,
    };
    if declared.is_some() {
        skip_lines = number.max(skip_lines);
    }
    let given = options.separator_byte()?.or(declared);
    let mut best: Option<(u8, Head)> = None;
    for &separator in given.as_ref().map_or(SEPARATORS, std::slice::from_ref) {
        let head = Head::read(&Delimited::new(text, separator), wanted, skip_lines)?;
        if best.as_ref().is_none_or(|(_, best)| head.score > best.score) {
            best = Some((separator, head));
        }
    }
    let (separator, head) = best.expect("there is a separator to try");
    let mut layout = head.layout(Format::Delimited { separator: separator.into() }, wanted)?;
    layout.preamble.retain(|line| declared.is_none() || line.number != number);
    Ok((Box::new(Delimited::new(text, separator)), layout))
}

/// The first line that is neither blank nor a comment, and its number.
fn first_line(text: &Text) -> Result<(u64, String), TableError> {
    let mut lines = text.lines();
    loop {
        let number = lines.number();
        let Some(line) = lines.look(Extent::default())? else { return Ok((number, String::new())) };
        let comment = ["//", "# ", "```"].iter().any(|mark| line.text.starts_with(mark));
        if !comment && !line.text.trim().is_empty() {
            return Ok((number, line.text.trim_start().trim_end_matches(' ').to_owned()));
        }
        let extent = line.extent(Extent::default());
        lines.advance(extent);
    }
}

fn not_a_table(first_line: &str) -> Option<&'static str> {
    let lower = first_line.to_ascii_lowercase();
    if lower.starts_with("%pdf") {
        Some("a PDF; export CSV or xlsx instead")
    } else if ["<html", "<!doctype", "<?xml", "<table"].iter().any(|tag| lower.starts_with(tag)) {
        Some("HTML or XML; open it in a spreadsheet and save it as xlsx")
    } else if lower.starts_with('\x1f') {
        Some("compressed; unpack it first")
    } else if lower.chars().take(8).any(|character| character == '\0') {
        Some("binary, or UTF-16 with no byte-order mark, for which give --encoding utf-16le")
    } else {
        None
    }
}

fn open_sheet(
    mut book: Workbook,
    wanted: &Wanted,
    options: &TableOptions,
) -> Result<Opened, TableError> {
    let skip_lines = options.skip_lines.unwrap_or(0);
    let all = book.sheets();
    let names = |sheets: &[&Sheet]| {
        sheets.iter().map(|sheet| quoted(&sheet.name)).collect::<Vec<_>>().join(", ")
    };
    let mut sheets: Vec<&Sheet> = all.iter().collect();
    if let Some(given) = &options.sheet {
        let by_name = all.iter().find(|sheet| sheet.name.to_lowercase() == given.to_lowercase());
        let by_number = || all.get(given.parse::<usize>().ok()?.checked_sub(1)?);
        let unknown = || format!("{} is not one of {}", quoted(given), names(&sheets));
        let sheet = by_name.or_else(by_number);
        sheets = vec![sheet.ok_or_else(|| TableError::option("--sheet", unknown()))?];
    } else {
        sheets.retain(|sheet| sheet.visible);
    }
    let (mut fitting, mut best) = (Vec::new(), None::<Head>);
    for &sheet in &sheets {
        let (top, _) = book.copy(&[sheet], HEAD_LINES_MAX + usize::from(skip_lines))?;
        let head = Head::read(&top, wanted, skip_lines.into())?;
        if head.is_empty() {
            continue;
        }
        if head.score.0 || wanted.by_position().is_some() {
            fitting.push((sheet, head));
        } else if best.as_ref().is_none_or(|best| head.score > best.score) {
            best = Some(head);
        }
    }
    // Where few roles are required, a summary sheet may fit too, but with fewer of them.
    let named = fitting.iter().map(|(_, head)| head.score.1).max();
    fitting.retain(|(_, head)| Some(head.score.1) == named);
    let (sheets, heads): (Vec<_>, Vec<_>) = fitting.into_iter().unzip();
    let head = heads.into_iter().next().or(best);
    let head = head.ok_or_else(|| TableError::Columns("the file is empty".into()))?;
    let layout = head.layout(book.format(), wanted)?;
    let (records, used) = book.copy(&sheets, usize::MAX)?;
    if used < sheets.len() {
        let reason = format!("the sheets {} each hold a table; choose one", names(&sheets));
        return Err(TableError::option("--sheet", reason));
    }
    Ok((Box::new(records), layout))
}

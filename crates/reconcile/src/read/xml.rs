//! XML as a stream of element paths, within limits on depth and size.

use std::io::BufRead;

use quick_xml::Reader;
use quick_xml::escape::resolve_predefined_entity;
use quick_xml::events::Event;

use super::ReadError;
use super::entry::set;
use super::lines::{FIELD_BYTES_MAX, check_field};

pub const XML_DEPTH_MAX: usize = 64;

/// An element that has just closed.
pub(super) struct Element<'a> {
    /// Local names from the root down, each after a slash.
    pub path: &'a str,
    pub text: &'a str,
    /// Its `Ccy` attribute.
    pub currency: &'a str,
}

pub(super) fn for_each_element(
    text: impl BufRead,
    mut each: impl FnMut(Element) -> Result<(), ReadError>,
) -> Result<(), ReadError> {
    let mut reader = Reader::from_reader(text.take(0));
    reader.config_mut().expand_empty_elements = true;
    let (mut buffer, mut parents) = (Vec::new(), Vec::new());
    let (mut path, mut text, mut currency) = (String::new(), String::new(), String::new());
    loop {
        buffer.clear();
        // The parser holds a whole tag or text in memory, so it is given only so much for each.
        reader.get_mut().set_limit(FIELD_BYTES_MAX as u64);
        let event = reader.read_event_into(&mut buffer);
        if reader.get_ref().limit() == 0 {
            return Err(ReadError::limit("bytes in one XML tag or text", FIELD_BYTES_MAX));
        }
        let damaged = |cause: &dyn std::fmt::Display| ReadError::Xml {
            offset: reader.buffer_position(),
            cause: cause.to_string(),
        };
        match event.map_err(|error| damaged(&error))? {
            Event::Start(tag) => {
                if parents.len() == XML_DEPTH_MAX {
                    return Err(ReadError::limit("levels of XML elements", XML_DEPTH_MAX));
                }
                parents.push(path.len());
                path.push('/');
                path.push_str(tag.local_name().into_inner());
                text.clear();
                let attribute = tag.try_get_attribute("Ccy").map_err(|error| damaged(&error))?;
                set(&mut currency, attribute.as_ref().map_or("", |found| &found.value));
            }
            Event::End(_) => {
                each(Element { path: &path, text: text.trim(), currency: &currency })?;
                path.truncate(parents.pop().unwrap_or(0));
                text.clear();
            }
            Event::Text(more) => text.push_str(&more.xml10_content()),
            Event::CData(more) => text.push_str(&more.xml10_content()),
            Event::GeneralRef(name) => {
                match name.resolve_char_ref().map_err(|error| damaged(&error))? {
                    Some(character) => text.push(character),
                    None => text
                        .push_str(resolve_predefined_entity(&name).ok_or_else(|| {
                            damaged(&format_args!("&{}; is not defined", &*name))
                        })?),
                }
            }
            Event::DocType(_) => return Err(damaged(&"a statement has no DOCTYPE")),
            Event::Eof if parents.is_empty() => return Ok(()),
            Event::Eof => return Err(damaged(&format_args!("the file is cut off inside {path}"))),
            _ => {}
        }
        check_field(&text)?;
    }
}

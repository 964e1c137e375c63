//! Reads a TMX map, tileset or template into elements.

use quick_xml::Reader;
use quick_xml::events::{BytesStart, Event};

use super::element::{Element, NODES_MAX, Source};
use crate::map::MapError;

pub fn parse(source: Source<'_>) -> Result<Element<'_>, MapError> {
    let mut reader = Reader::from_str(source.text);
    reader.expand_empty_elements(true);
    let mut open: Vec<Element> = Vec::new();
    let mut nodes = 0;
    loop {
        let offset = reader.buffer_position();
        let malformed = |error: quick_xml::Error| source.error(offset, format_args!("malformed XML: {error}"));
        let text = match reader.read_event().map_err(malformed)? {
            Event::Start(tag) => {
                let element = element_of(source, offset, &tag).map_err(malformed)?;
                nodes += 1 + element.attributes.len();
                source.check_size(offset, open.len() + 1, nodes)?;
                open.push(element);
                continue;
            }
            Event::End(_) => {
                let element = open.pop().ok_or_else(|| source.error(offset, "malformed XML: nothing to close"))?;
                let Some(parent) = open.last_mut() else { return Ok(element) };
                if element.name == "tile" && matches!(parent.name.as_str(), "data" | "chunk") {
                    // A layer with an element for each tile is kept as comma-separated text, which is far smaller.
                    nodes -= 1 + element.attributes.len();
                    parent.text.truncate(parent.text.trim_end().len());
                    parent.text.extend([element.attribute("gid").unwrap_or("0"), ","]);
                } else {
                    parent.children.push(element);
                }
                continue;
            }
            Event::Text(text) => with_line_feeds(&text.unescape().map_err(malformed)?),
            Event::CData(text) => with_line_feeds(&String::from_utf8_lossy(&text)),
            Event::Eof => {
                let unclosed = open.last().map_or("its root", |element| &element.name);
                return Err(source.error(offset, format_args!("malformed XML: the file ends inside {unclosed}")));
            }
            _ => continue,
        };
        if let Some(element) = open.last_mut() {
            element.text.push_str(&text);
        }
    }
}

/// In XML every sort of line end is a line feed.
fn with_line_feeds(text: &str) -> String {
    text.replace("\r\n", "\n").replace('\r', "\n")
}

fn element_of<'a>(source: Source<'a>, offset: usize, tag: &BytesStart) -> quick_xml::Result<Element<'a>> {
    let mut element = Element::new(source, offset, String::from_utf8_lossy(tag.name().as_ref()));
    // The reader's check for repeated attributes takes quadratic time.
    for attribute in tag.attributes().with_checks(false).take(NODES_MAX) {
        let attribute = attribute?;
        let name = String::from_utf8_lossy(attribute.key.as_ref());
        element.attributes.push((name.into_owned(), attribute.unescape_value()?.into_owned()));
    }
    Ok(element)
}

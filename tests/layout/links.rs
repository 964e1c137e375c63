//! Checks the links from a Markdown page to files and headings.

use std::fs;
use std::path::Path;

use greenroom_test_support::World;
use pulldown_cmark::{Event, Options, Parser, Tag, TagEnd};

/// The page's links that lead to no file, or to no heading. Links to other sites are not followed.
pub fn broken(page: &Path) -> Vec<String> {
    let text = fs::read_to_string(page).unwrap();
    let links = Parser::new_ext(&text, Options::ENABLE_TABLES).filter_map(|event| match event {
        Event::Start(Tag::Link { dest_url, .. } | Tag::Image { dest_url, .. }) => Some(dest_url.into_string()),
        _ => None,
    });
    let leads_somewhere = |link: &String| {
        let (file, anchor) = link.split_once('#').unwrap_or((link, ""));
        let target = if file.is_empty() { page.to_owned() } else { page.parent().unwrap().join(file) };
        target.exists() && (anchor.is_empty() || anchors(&fs::read_to_string(target).unwrap()).contains(&anchor.into()))
    };
    links.filter(|link| !link.contains("://") && !leads_somewhere(link)).collect()
}

/// The anchors that GitHub gives a page's headings.
fn anchors(text: &str) -> Vec<String> {
    let (mut anchors, mut heading) = (Vec::new(), String::new());
    for event in Parser::new(text) {
        match event {
            Event::Start(Tag::Heading { .. }) => heading.clear(),
            Event::Text(text) | Event::Code(text) => heading.push_str(&text),
            Event::End(TagEnd::Heading(_)) => {
                let words = heading.to_lowercase().replace(' ', "-");
                anchors.push(words.replace(|letter: char| !letter.is_alphanumeric() && !"-_".contains(letter), ""));
            }
            _ => {}
        }
    }
    anchors
}

#[test]
fn link_is_broken_without_its_file_or_its_heading() {
    let page = "# Top\n[a](#top) [b](#end) [c](deep/other.md#the-run-hook) [d](deep/other.md#top) ![e](gone.png)
        [f](https://example.com/gone) `[g](gone.md)`";
    let tree = World::new(&[("page.md", page), ("deep/other.md", "## The `run` hook?\n```sh\n# Top\n```")]);
    assert_eq!(broken(&tree.path("page.md")), ["#end", "deep/other.md#top", "gone.png"]);
}

//! The comments that silence warnings: `-- greenroom: ignore` and `-- greenroom: ignore-file`.

use greenroom_kernel::{Tolerance, closest_name};

use super::findings::Findings;
use crate::project::syntax::SyntaxTree;

const VERBS: [&str; 2] = ["ignore", "ignore-file"];

#[derive(Default)]
pub struct Silence {
    directives: Vec<Directive>,
    /// The line and the verb of each comment whose verb looks misspelt, and the verb that was meant.
    slips: Vec<(usize, String, &'static str)>,
}

struct Directive {
    /// `None` for the whole file.
    line: Option<usize>,
    /// If there are any, only a warning about one of these names is silenced.
    names: Vec<String>,
}

impl Silence {
    pub fn read(tree: &SyntaxTree<'_>) -> Self {
        let (mut silence, mut code_lines) = (Self::default(), tree.tokens().map(|token| tree.line(token)).peekable());
        for (comment, text, follows_code) in tree.comments() {
            let Some(text) = text.trim_start().strip_prefix("greenroom:") else { continue };
            // A reason may follow, in brackets, after "because" or as another comment.
            let text = text.split('(').next().and_then(|text| text.split("--").next()).unwrap_or_default();
            let mut words = text.split([' ', '\t', '\r', ',']).filter(|word| !word.is_empty());
            let (verb, own_line) = (words.next().unwrap_or_default(), tree.line(comment));
            let line = match verb {
                "ignore-file" => None,
                "ignore" if follows_code => Some(own_line),
                "ignore" => {
                    while code_lines.next_if(|line| *line < own_line).is_some() {}
                    Some(code_lines.peek().copied().unwrap_or(own_line))
                }
                _ => {
                    let meant = closest_name(verb, VERBS, Tolerance::Normal);
                    silence.slips.extend(meant.map(|meant| (own_line, verb.into(), meant)));
                    continue;
                }
            };
            let names = words.take_while(|word| *word != "because").map(String::from).collect();
            silence.directives.push(Directive { line, names });
        }
        silence
    }

    pub fn check(&self, origin: &str, findings: &mut Findings) {
        for (line, verb, meant) in &self.slips {
            findings.warning(format_args!("{origin}:{line}: '{verb}' silences nothing; did you mean '{meant}'?"));
        }
    }

    /// Why the comment for a line has left a warning there. Its reason may have been taken for names.
    pub fn advice(&self, line: usize) -> Option<String> {
        let names = self.directives.iter().find(|directive| directive.line == Some(line))?.names.join("', '");
        Some(format!("the comment silences only warnings about '{names}', and a reason goes in brackets"))
    }

    pub fn covers(&self, line: usize, warning: &str) -> bool {
        // What follows the semicolon is advice, which names other things.
        let subject = warning.split("; ").next().unwrap_or_default();
        self.directives.iter().filter(|directive| directive.line.is_none_or(|own| own == line)).any(|directive| {
            directive.names.is_empty() || directive.names.iter().any(|name| subject.contains(&format!("'{name}'")))
        })
    }
}

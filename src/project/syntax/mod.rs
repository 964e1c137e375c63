//! Parses Lua that is known to compile, with tree-sitter.
//!
//! Lua accepts a chain such as `a + b + c + ...` of any length, and its syntax tree is as deep as the chain is long.
//! Tree-sitter builds, walks and frees a tree without recursion, so no script can overflow the stack here.

mod returns;

use std::iter;

use tree_sitter::{Node, Parser, Tree};

pub use self::returns::lines_after_returns;
use crate::text::without_shebang;

/// How much source [`parse`] may parse again, in all, to tell strings from comments.
const REPARSED_BYTES_MAX: usize = 32 << 20;

pub struct SyntaxTree<'a> {
    code: &'a [u8],
    line_starts: Vec<usize>,
    tree: Tree,
}

impl<'a> SyntaxTree<'a> {
    pub fn of(code: &'a [u8]) -> Self {
        let code = without_shebang(code);
        Self { code, line_starts: line_starts(code), tree: parse(masked(code)) }
    }

    pub fn root(&self) -> Node<'_> {
        self.tree.root_node()
    }

    /// Every token but the comments, in order. A string is one token.
    pub fn tokens(&self) -> impl Iterator<Item = Node<'_>> {
        leaves(&self.tree).filter(|node| node.kind() != "comment")
    }

    /// Each comment, its text without the `--`, and whether it follows code on its line.
    pub fn comments(&self) -> Vec<(Node<'_>, &'a str, bool)> {
        let (mut comments, mut code_ends_on) = (Vec::new(), 0);
        for token in leaves(&self.tree) {
            if token.kind() == "comment" {
                comments.push((token, self.text(token).trim_start_matches('-'), code_ends_on == self.line(token)));
            } else {
                code_ends_on = self.line_starts.partition_point(|start| *start < token.end_byte());
            }
        }
        comments
    }

    /// The line on which the node starts, counted as Lua counts.
    pub fn line(&self, node: Node<'_>) -> usize {
        self.line_starts.partition_point(|start| *start <= node.start_byte())
    }

    /// The source of a name, keyword, operator or number.
    pub fn text(&self, node: Node<'_>) -> &'a str {
        str::from_utf8(&self.code[node.byte_range()]).unwrap_or_default()
    }

    /// The value of a string, if it is UTF-8 on one line with no escapes.
    pub fn string(&self, node: Node<'_>) -> Option<&'a str> {
        let (open, close) = (node.child_by_field_name("start")?, node.child_by_field_name("end")?);
        let value = str::from_utf8(self.code.get(open.end_byte()..close.start_byte())?).ok()?;
        (node.kind() == "string" && !value.contains(['\\', '\n'])).then_some(value)
    }
}

/// A copy of the code, with the same offsets and structure, without what the grammar reads differently from Lua 5.4:
/// carriage returns, bytes that are not text, and `global`, which is a keyword in Lua 5.5.
fn masked(code: &[u8]) -> Vec<u8> {
    let mask = |byte: &u8| match byte {
        b'\r' => '\n',
        0 | 0x80.. => '?',
        _ => char::from(*byte),
    };
    code.iter().map(mask).collect::<String>().replace("global", "GLOBAL").into_bytes()
}

/// The grammar takes `--[[` at the start of a quoted string for a comment. If the tree shows signs of that, each `--[`
/// is masked in turn, and stays masked if the parser then finds it inside a string.
fn parse(mut code: Vec<u8>) -> Tree {
    let mut parser = Parser::new();
    parser.set_language(&tree_sitter_lua::LANGUAGE.into()).expect("the grammar fits this version of tree-sitter");
    let mut parse = |code: &[u8]| parser.parse(code, None).expect("the parser has a language and no time limit");
    let is_misread = |tree: &Tree| {
        let has_comment = |node: Node<'_>| node.kind() == "string" && nodes(node, |_| true).any(|part| part.is_extra());
        tree.root_node().has_error() || leaves(tree).any(has_comment)
    };

    let mut tree = parse(&code);
    if !is_misread(&tree) {
        return tree;
    }
    let openers: Vec<_> = (0..code.len()).filter(|at| code[*at..].starts_with(b"--[")).collect();
    for at in openers.into_iter().take(REPARSED_BYTES_MAX / code.len()) {
        code[at] = b'_';
        let attempt = parse(&code);
        let place = attempt.root_node().named_descendant_for_byte_range(at, at + 1);
        if place.is_some_and(|node| node.kind() == "string_content") {
            tree = attempt;
        } else {
            code[at] = b'-';
        }
    }
    tree
}

/// The tokens of a tree, with each string and comment as one.
fn leaves(tree: &Tree) -> impl Iterator<Item = Node<'_>> {
    let has_tokens = |node: Node<'_>| node.child_count() > 0 && !matches!(node.kind(), "string" | "comment");
    nodes(tree.root_node(), has_tokens).filter(move |node| !has_tokens(*node))
}

/// `root` and its descendants in source order, leaving out the children of any node that `enters` refuses.
pub fn nodes<'t>(root: Node<'t>, enters: impl Fn(Node<'t>) -> bool) -> impl Iterator<Item = Node<'t>> {
    let mut cursor = root.walk();
    iter::successors(Some(root), move |node| {
        if !(enters(*node) && cursor.goto_first_child()) {
            while !cursor.goto_next_sibling() {
                if !cursor.goto_parent() {
                    return None;
                }
            }
        }
        Some(cursor.node())
    })
}

/// The offset of each line. For Lua, a line ends with `\n`, `\r`, or one of each.
pub fn line_starts(code: &[u8]) -> Vec<usize> {
    let (mut starts, mut at) = (vec![0], 0);
    while at < code.len() {
        let end = match code[at..] {
            [b'\r', b'\n', ..] | [b'\n', b'\r', ..] => 2,
            [b'\r' | b'\n', ..] => 1,
            _ => 0,
        };
        at += end.max(1);
        starts.extend((end > 0).then_some(at));
    }
    starts
}

pub fn is_function(node: Node<'_>) -> bool {
    matches!(node.kind(), "function_definition" | "function_declaration")
}

/// The nodes of a function, without those of the functions inside it.
pub fn own_nodes(function: Node<'_>) -> impl Iterator<Item = Node<'_>> {
    nodes(function, move |node| node == function || !is_function(node))
}

/// A node's children, without punctuation, keywords and comments.
pub fn parts<'a>(node: impl Into<Option<Node<'a>>>) -> Vec<Node<'a>> {
    let Some(node) = node.into() else { return Vec::new() };
    node.named_children(&mut node.walk()).filter(|child| !child.is_extra()).collect()
}

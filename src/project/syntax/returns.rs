//! The lines at the end of a function that no call of the function reaches.

use std::collections::{BTreeMap, BTreeSet};

use tree_sitter::Node;

use super::{SyntaxTree, is_function, nodes, own_nodes, parts};

/// Whether every way through the body of a function ends in a `return`.
fn always_returns(function: Node<'_>) -> bool {
    let mut blocks = vec![function.child_by_field_name("body")];
    while let Some(block) = blocks.pop() {
        let Some(last) = parts(block).pop() else { return false };
        match last.kind() {
            "return_statement" => {}
            "do_statement" => blocks.push(last.child_by_field_name("body")),
            "if_statement" if parts(last).pop().is_some_and(|branch| branch.kind() == "else_statement") => {
                let branches = parts(last).into_iter().filter(|part| part.kind().starts_with("else"));
                for branch in branches.chain([last]) {
                    blocks.push(branch.child_by_field_name("consequence").or(branch.child_by_field_name("body")));
                }
            }
            _ => return false,
        }
    }
    true
}

/// For each function that always returns: the lines after its last `return`, up to its `end`. The code must compile.
pub fn lines_after_returns(code: &[u8]) -> BTreeSet<usize> {
    let tree = SyntaxTree::of(code);
    // For each line that has tokens, whether they only close blocks.
    let mut only_closes = BTreeMap::new();
    for token in tree.tokens() {
        *only_closes.entry(tree.line(token)).or_insert(true) &= matches!(token.kind(), "end" | "," | ";");
    }
    let mut lines = BTreeSet::new();
    for function in nodes(tree.root(), |_| true).filter(|node| is_function(*node) && always_returns(*node)) {
        let Some(end) = function.children(&mut function.walk()).last().map(|end| tree.line(end)) else { continue };
        // What is returned may be a function, whose own `end` can be reached.
        let last_return = own_nodes(function).filter(|node| node.kind() == "return_statement").last();
        let returns_on = last_return.and_then(|node| nodes(node, |_| true).last()).map_or(end, |last| tree.line(last));
        lines.extend((only_closes.get(&end) == Some(&true)).then_some(end));
        lines.extend((returns_on + 1..end).rev().take_while(|line| only_closes.get(line) != Some(&false)));
    }
    lines
}

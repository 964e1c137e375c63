//! The line of source at which a frame stands.

use greenroom_lua::{Frame, Stack};

use super::Program;

/// A scene runs as Lua that is made from it, and its frames name the scene's own lines.
pub(crate) fn source_of(frame: &Frame, stack: &Stack<'_>, program: &Program) -> Option<String> {
    let (file, _) = frame.place.as_ref()?.rsplit_once(':')?;
    match program.scripts.files.get(file).filter(|_| file.to_ascii_lowercase().ends_with(".scene")) {
        Some(scene) => frame.line_in(scene),
        None => stack.source_of(frame),
    }
}

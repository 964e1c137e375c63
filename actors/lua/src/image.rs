//! A world's scripts, compiled once and shared by all its actors.

use std::collections::BTreeMap;
use std::ffi::{CStr, CString, c_int, c_void};
use std::sync::{Arc, OnceLock};

use mlua::ffi;

use crate::allocator::allocate;
use crate::layout::{self, Vm};

/// What the host adds to Lua's standard library. A process has one.
///
/// A name is `library.field`, or a bare global. Saves refer to functions by name, so a released name must keep its
/// meaning. A function whose name starts with `_` is in no library. One named like `_vector.__add` is that metamethod
/// for vectors that arrive in payloads.
#[derive(Clone, Debug, PartialEq)]
pub struct Library {
    /// [`Host::call`](crate::Host::call) identifies a function by its index in this list.
    pub functions: Vec<&'static str>,
    /// The functions whose arguments pass through `tostring` first.
    pub taking_text: &'static [&'static str],
    /// By index: after a wait, the function only returns the results with which its task was woken.
    pub returns_results: Vec<bool>,
    /// Fields that each state copies from its constants on first use. A field's index here is its index among the
    /// constants.
    pub constants: &'static [&'static str],
}

static DECLARED: OnceLock<Library> = OnceLock::new();

fn c_string(text: &str) -> CString {
    CString::new(text.replace('\0', "?")).expect("no NUL is left")
}

fn declare(library: &Library) {
    let declared = DECLARED.get_or_init(|| {
        // SAFETY: this runs once, and no state exists before it has finished. Each index is in range.
        unsafe {
            layout::gr_name_library(library.functions.len() as c_int);
            for (index, name) in library.functions.iter().enumerate() {
                let takes_text = library.taking_text.contains(name).into();
                let returns_results = library.returns_results[index].into();
                layout::gr_name_host_function(c_string(name).as_ptr(), index as c_int, takes_text, returns_results);
            }
        }
        library.clone()
    });
    assert!(declared == library, "a process has one library");
}

pub(crate) fn is_host_function(index: usize) -> bool {
    DECLARED.get().is_some_and(|library| index < library.functions.len())
}

/// Each metamethod's name, with its index among the host's functions.
pub(crate) fn vector_metamethods() -> impl Iterator<Item = (&'static str, usize)> {
    let functions = DECLARED.get().into_iter().flat_map(|library| &library.functions);
    functions.zip(0..).filter_map(|(name, index)| Some((name.strip_prefix("_vector.")?, index)))
}

/// The name of every native function and continuation that a save can refer to.
pub fn function_names(library: &Library) -> Vec<String> {
    declare(library);
    // SAFETY: the names were declared above, and never change after that.
    let name = |index| unsafe { layout::gr_native_name(index).as_ref().map(|name| CStr::from_ptr(name)) };
    (0..).map_while(name).map(|name| name.to_string_lossy().into_owned()).collect()
}

/// One compiled file. It has no pointer into its image, and may outlive it.
#[derive(Debug)]
pub struct Chunk {
    pub(crate) id: u64,
    name: String,
    text: Vec<u8>,
    pub(crate) bytecode: Vec<u8>,
}

impl Chunk {
    /// A hash of the name and the text.
    pub fn id(&self) -> u64 {
        self.id
    }

    pub fn name(&self) -> &str {
        &self.name
    }

    pub fn text(&self) -> &[u8] {
        &self.text
    }
}

/// Lua's own message, which starts with the file and line.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct SyntaxError(String);

/// Compiled chunks, their strings and the library, frozen so that states on any thread can share them.
pub struct Image {
    pub(crate) raw: *mut c_void,
    vm: *mut Vm,
    chunks: Vec<Arc<Chunk>>,
    pub(crate) prototypes: BTreeMap<u64, *mut c_void>,
}

// SAFETY: nothing writes to an image between `new` and `drop`.
unsafe impl Send for Image {}
// SAFETY: as above.
unsafe impl Sync for Image {}

impl Image {
    /// Compiles files, given by name and text. As in Lua, a byte-order mark and a `#!` line are skipped.
    pub fn new<'a>(
        library: &Library,
        files: impl IntoIterator<Item = (&'a str, &'a [u8])>,
    ) -> Result<Arc<Self>, SyntaxError> {
        declare(library);
        let vm = Box::into_raw(Box::new(Vm::new(std::ptr::null())));
        // SAFETY: `vm` lives until the image is freed.
        let raw = unsafe { layout::gr_image_new(allocate, vm) };
        let mut image = Self { raw, vm, chunks: Vec::new(), prototypes: BTreeMap::new() };
        let parts = |name: &str| {
            name.split_once('.').map_or((c_string(""), c_string(name)), |(a, b)| (c_string(a), c_string(b)))
        };
        for (index, name) in library.functions.iter().enumerate().filter(|(_, name)| !name.starts_with('_')) {
            let (library, field) = parts(name);
            // SAFETY: the image is not frozen yet.
            unsafe { layout::gr_image_function(raw, library.as_ptr(), field.as_ptr(), index as c_int) };
        }
        for (index, name) in library.constants.iter().enumerate() {
            let (library, field) = parts(name);
            // SAFETY: as above.
            unsafe { layout::gr_image_constant(raw, library.as_ptr(), field.as_ptr(), index) };
        }
        for (name, text) in files {
            image.compile(name, text)?;
        }
        // SAFETY: as above. No state has seen it yet.
        unsafe { layout::gr_image_freeze(raw) };
        Ok(Arc::new(image))
    }

    /// In the order in which the files were given.
    pub fn chunks(&self) -> &[Arc<Chunk>] {
        &self.chunks
    }

    fn compile(&mut self, name: &str, text: &[u8]) -> Result<(), SyntaxError> {
        unsafe extern "C-unwind" fn append(
            _: *mut ffi::lua_State,
            part: *const c_void,
            size: usize,
            to: *mut c_void,
        ) -> c_int {
            // SAFETY: `to` is the vector below, and Lua passes `size` readable bytes.
            unsafe { (*to.cast::<Vec<u8>>()).extend_from_slice(std::slice::from_raw_parts(part.cast(), size)) };
            0
        }

        if text.starts_with(b"\xff\xfe") || text.starts_with(b"\xfe\xff") {
            return Err(SyntaxError(format!("{name}:1: the file is UTF-16; save it as UTF-8")));
        }
        let mut code = text.strip_prefix(b"\xef\xbb\xbf").unwrap_or(text);
        if code.starts_with(b"#") {
            code = &code[code.iter().position(|byte| b"\r\n".contains(byte)).unwrap_or(code.len())..];
        }
        let id = xxhash_rust::xxh3::xxh3_64(&[name.as_bytes(), b"\0", text].concat());
        let mut bytecode = Vec::new();
        // SAFETY: the image is not frozen yet. Compiling leaves a function or a string at the top.
        let prototype = unsafe {
            let label = c_string(&format!("@{name}"));
            let prototype = layout::gr_image_compile(self.raw, label.as_ptr(), code.as_ptr(), code.len(), id);
            let state = layout::gr_image_state(self.raw);
            if prototype.is_null() {
                let message = CStr::from_ptr(ffi::lua_tostring(state, -1)).to_string_lossy();
                let names_a_line = message.starts_with(name) || message.starts_with("...");
                return Err(SyntaxError(if names_a_line { message.into() } else { format!("{name}: {message}") }));
            }
            ffi::lua_dump(state, append, (&raw mut bytecode).cast(), 0);
            prototype
        };
        self.prototypes.insert(id, prototype);
        self.chunks.push(Arc::new(Chunk { id, name: name.into(), text: text.into(), bytecode }));
        Ok(())
    }
}

impl Drop for Image {
    fn drop(&mut self) {
        // SAFETY: every state that was born from it held an `Arc` of it, so they are all closed.
        unsafe {
            layout::gr_image_free(self.raw);
            drop(Box::from_raw(self.vm));
        }
    }
}

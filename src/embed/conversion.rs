//! Why a value cannot pass between Rust and Lua, and where in it.

use std::fmt::{self, Display};

use greenroom_engine::{Value, key_path};
use serde::{de, ser};

#[derive(Debug)]
pub struct ConversionError {
    /// Such as `.items[2].price`.
    path: String,
    problem: String,
}

impl ConversionError {
    pub fn new(problem: impl Display) -> Self {
        Self { path: String::new(), problem: problem.to_string() }
    }

    pub fn expected(wanted: &str, got: &Value) -> Self {
        Self::new(format_args!("{wanted} expected, got {}", got.type_name()))
    }

    /// Prefixes the error's path with the key that the value has in its table.
    pub fn inside(mut self, key: &Value) -> Self {
        self.path.insert_str(0, &key_path(key));
        self
    }
}

impl Display for ConversionError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.path.trim_start_matches('.') {
            "" => f.write_str(&self.problem),
            path => write!(f, "field '{path}': {}", self.problem),
        }
    }
}

impl std::error::Error for ConversionError {}

impl ser::Error for ConversionError {
    fn custom<T: Display>(problem: T) -> Self {
        Self::new(problem)
    }
}

impl de::Error for ConversionError {
    fn custom<T: Display>(problem: T) -> Self {
        Self::new(problem)
    }
}

/// The key of a list's item, whose index counts from 0.
pub fn key_of(index: usize) -> Value {
    Value::Integer(index as i64 + 1)
}

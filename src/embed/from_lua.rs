//! From Lua's values to a game's types. Nothing is coerced but a number, between integer and float.

use std::vec;

use greenroom_engine::{Flavour, Table, Value};
use serde::de::value::{MapAccessDeserializer, StringDeserializer};
use serde::de::{DeserializeOwned, DeserializeSeed, Deserializer, MapAccess, SeqAccess, Visitor};

use super::misfit::{Misfit, key_of};

pub fn one<T: DeserializeOwned>(value: Value) -> Result<T, Misfit> {
    T::deserialize(Reader { value, others: None })
}

/// A tuple takes one value for each part, `()` takes none, and any other type the first. As in Lua, those that are
/// missing are nil and the rest are dropped. An error comes with the place of its value, from 1.
pub fn several<T: DeserializeOwned>(values: Vec<Value>) -> Result<T, (usize, Misfit)> {
    let mut others = Several { values: values.into_iter(), place: 0 };
    let value = others.values.next().unwrap_or_default();
    T::deserialize(Reader { value, others: Some(&mut others) }).map_err(|misfit| (others.place.max(1), misfit))
}

struct Several {
    values: vec::IntoIter<Value>,
    place: usize,
}

impl<'de> SeqAccess<'de> for Several {
    type Error = Misfit;

    fn next_element_seed<S: DeserializeSeed<'de>>(&mut self, seed: S) -> Result<Option<S::Value>, Misfit> {
        self.place += 1;
        seed.deserialize(Reader::of(self.values.next().unwrap_or_default())).map(Some)
    }
}

struct Reader<'a> {
    value: Value,
    /// Those that follow it, if it is the first of several.
    others: Option<&'a mut Several>,
}

impl Reader<'_> {
    fn of(value: Value) -> Self {
        Self { value, others: None }
    }

    fn table(self) -> Result<Table, Misfit> {
        match self.value {
            Value::Table(table) => Ok(table.with_longest_list()),
            other => Err(Misfit::expected("table", &other)),
        }
    }

    fn integer(self) -> Result<i64, Misfit> {
        match self.value {
            Value::Integer(integer) => Ok(integer),
            Value::Float(float) if float.fract() == 0.0 && (-(2f64.powi(63))..2f64.powi(63)).contains(&float) => {
                Ok(float as i64)
            }
            Value::Float(_) => Err(Misfit::new("number has no integer representation")),
            other => Err(Misfit::expected("number", &other)),
        }
    }

    fn bytes(self) -> Result<Vec<u8>, Misfit> {
        if let Value::String(bytes) = self.value { Ok(bytes) } else { Err(Misfit::expected("string", &self.value)) }
    }

    fn text(self) -> Result<String, Misfit> {
        String::from_utf8(self.bytes()?).map_err(|_| Misfit::new("the string is not UTF-8"))
    }
}

macro_rules! read_as {
    ($target:ident: $($method:ident($($unused:ty),*))*) => {
        $(fn $method<V: Visitor<'de>>(self, $(_: $unused,)* visitor: V) -> Result<V::Value, Misfit> {
            self.$target(visitor)
        })*
    };
}

impl<'de> Deserializer<'de> for Reader<'_> {
    type Error = Misfit;

    fn deserialize_any<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Misfit> {
        match self.value {
            Value::Nil | Value::Null => visitor.visit_unit(),
            Value::Boolean(boolean) => visitor.visit_bool(boolean),
            Value::Integer(integer) => visitor.visit_i64(integer),
            Value::Float(float) => visitor.visit_f64(float),
            Value::String(bytes) => match String::from_utf8(bytes) {
                Ok(text) => visitor.visit_string(text),
                Err(error) => visitor.visit_byte_buf(error.into_bytes()),
            },
            Value::Table(table) => match table.with_longest_list() {
                Table { flavour, list, fields }
                    if fields.is_empty() && (flavour == Flavour::Array || !list.is_empty()) =>
                {
                    visit_list(list, visitor)
                }
                table => visitor.visit_map(Fields::of(table)),
            },
        }
    }

    fn deserialize_bool<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Misfit> {
        match self.value {
            Value::Boolean(boolean) => visitor.visit_bool(boolean),
            other => Err(Misfit::expected("boolean", &other)),
        }
    }

    fn deserialize_i64<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Misfit> {
        visitor.visit_i64(self.integer()?)
    }

    fn deserialize_f64<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Misfit> {
        match self.value {
            Value::Integer(integer) => visitor.visit_f64(integer as f64),
            Value::Float(float) => visitor.visit_f64(float),
            other => Err(Misfit::expected("number", &other)),
        }
    }

    fn deserialize_string<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Misfit> {
        visitor.visit_string(self.text()?)
    }

    fn deserialize_byte_buf<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Misfit> {
        visitor.visit_byte_buf(self.bytes()?)
    }

    fn deserialize_option<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Misfit> {
        if matches!(self.value, Value::Nil | Value::Null) { visitor.visit_none() } else { visitor.visit_some(self) }
    }

    fn deserialize_unit<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Misfit> {
        if self.others.is_some() || matches!(self.value, Value::Nil | Value::Null) {
            visitor.visit_unit()
        } else {
            Err(Misfit::expected("nil", &self.value))
        }
    }

    fn deserialize_newtype_struct<V: Visitor<'de>>(self, _: &'static str, visitor: V) -> Result<V::Value, Misfit> {
        visitor.visit_newtype_struct(Reader::of(self.value))
    }

    fn deserialize_seq<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Misfit> {
        let table = self.table()?;
        match table.fields.first() {
            Some((key, _)) => Err(Misfit::new(format_args!("list expected, got a table with the key {key}"))),
            None => visit_list(table.list, visitor),
        }
    }

    fn deserialize_tuple<V: Visitor<'de>>(self, _: usize, visitor: V) -> Result<V::Value, Misfit> {
        let Some(several) = self.others else { return Reader::of(self.value).deserialize_seq(visitor) };
        several.values = Vec::from_iter([self.value].into_iter().chain(&mut several.values)).into_iter();
        visitor.visit_seq(several)
    }

    fn deserialize_map<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Misfit> {
        visitor.visit_map(Fields::of(self.table()?))
    }

    /// A variant is its name, or a table with its name as the only key.
    fn deserialize_enum<V: Visitor<'de>>(
        self,
        _: &'static str,
        _: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value, Misfit> {
        match self.value {
            Value::String(_) => visitor.visit_enum(StringDeserializer::new(self.text()?)),
            Value::Table(table) if table.list.is_empty() && table.fields.len() == 1 => {
                visitor.visit_enum(MapAccessDeserializer::new(Fields::of(table)))
            }
            other => Err(Misfit::expected("string or table with one field", &other)),
        }
    }

    fn deserialize_ignored_any<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Misfit> {
        visitor.visit_unit()
    }

    read_as!(deserialize_i64: deserialize_i8() deserialize_i16() deserialize_i32() deserialize_i128());
    read_as!(deserialize_i64: deserialize_u8() deserialize_u16() deserialize_u32() deserialize_u64() deserialize_u128());
    read_as!(deserialize_f64: deserialize_f32());
    read_as!(deserialize_string: deserialize_char() deserialize_str() deserialize_identifier());
    read_as!(deserialize_byte_buf: deserialize_bytes());
    read_as!(deserialize_unit: deserialize_unit_struct(&'static str));
    read_as!(deserialize_seq: deserialize_tuple_struct(&'static str, usize));
    read_as!(deserialize_map: deserialize_struct(&'static str, &'static [&'static str]));
}

fn visit_list<'de, V: Visitor<'de>>(list: Vec<Value>, visitor: V) -> Result<V::Value, Misfit> {
    let mut items = Items { values: list.into_iter(), read: 0 };
    let value = visitor.visit_seq(&mut items)?;
    match items.values.len() {
        0 => Ok(value),
        left => Err(Misfit::new(format_args!("{} items expected, got {}", items.read, items.read + left))),
    }
}

struct Items {
    values: vec::IntoIter<Value>,
    read: usize,
}

impl<'de> SeqAccess<'de> for Items {
    type Error = Misfit;

    fn next_element_seed<S: DeserializeSeed<'de>>(&mut self, seed: S) -> Result<Option<S::Value>, Misfit> {
        let Some(value) = self.values.next() else { return Ok(None) };
        self.read += 1;
        seed.deserialize(Reader::of(value)).map(Some).map_err(|misfit| misfit.inside(&key_of(self.read - 1)))
    }
}

struct Fields {
    entries: vec::IntoIter<(Value, Value)>,
    /// The one whose key has been read.
    entry: (Value, Value),
}

impl Fields {
    fn of(Table { list, fields, .. }: Table) -> Self {
        let items = list.into_iter().enumerate().map(|(index, item)| (key_of(index), item));
        Self { entries: Vec::from_iter(items.chain(fields)).into_iter(), entry: Default::default() }
    }
}

impl<'de> MapAccess<'de> for Fields {
    type Error = Misfit;

    fn next_key_seed<S: DeserializeSeed<'de>>(&mut self, seed: S) -> Result<Option<S::Value>, Misfit> {
        let Some(entry) = self.entries.next() else { return Ok(None) };
        self.entry = entry;
        let key = seed.deserialize(Reader::of(self.entry.0.clone()));
        key.map(Some).map_err(|misfit| Misfit::new(format_args!("the key {}: {misfit}", self.entry.0)))
    }

    fn next_value_seed<S: DeserializeSeed<'de>>(&mut self, seed: S) -> Result<S::Value, Misfit> {
        let (key, value) = std::mem::take(&mut self.entry);
        seed.deserialize(Reader::of(value)).map_err(|misfit| misfit.inside(&key))
    }
}

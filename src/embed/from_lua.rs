//! From Lua's values to a game's types. Nothing is coerced but a number, between integer and float.

use std::vec;

use greenroom_engine::{Flavour, Table, Value};
use serde::de::value::{MapAccessDeserializer, StringDeserializer};
use serde::de::{DeserializeOwned, DeserializeSeed, Deserializer, MapAccess, SeqAccess, Visitor};

use super::conversion::{ConversionError, key_of};

pub fn one<T: DeserializeOwned>(value: Value) -> Result<T, ConversionError> {
    T::deserialize(ValueDeserializer { value, others: None })
}

/// A tuple takes one value for each part, `()` takes none, and any other type the first. As in Lua, those that are
/// missing are nil and the rest are dropped. An error comes with the place of its value, from 1.
pub fn several<T: DeserializeOwned>(values: Vec<Value>) -> Result<T, (usize, ConversionError)> {
    let mut others = MultiValue { values: values.into_iter(), place: 0 };
    let value = others.values.next().unwrap_or_default();
    T::deserialize(ValueDeserializer { value, others: Some(&mut others) })
        .map_err(|conversion| (others.place.max(1), conversion))
}

struct MultiValue {
    values: vec::IntoIter<Value>,
    place: usize,
}

impl<'de> SeqAccess<'de> for MultiValue {
    type Error = ConversionError;

    fn next_element_seed<S: DeserializeSeed<'de>>(&mut self, seed: S) -> Result<Option<S::Value>, ConversionError> {
        self.place += 1;
        seed.deserialize(ValueDeserializer::of(self.values.next().unwrap_or_default())).map(Some)
    }
}

struct ValueDeserializer<'a> {
    value: Value,
    /// The remaining values, if this is the first of several.
    others: Option<&'a mut MultiValue>,
}

impl ValueDeserializer<'_> {
    fn of(value: Value) -> Self {
        Self { value, others: None }
    }

    fn table(self) -> Result<Table, ConversionError> {
        match self.value {
            Value::Table(table) => Ok(table.with_longest_list()),
            other => Err(ConversionError::expected("table", &other)),
        }
    }

    fn integer(self) -> Result<i64, ConversionError> {
        match self.value {
            Value::Integer(integer) => Ok(integer),
            Value::Float(float) if float.fract() == 0.0 && (-(2f64.powi(63))..2f64.powi(63)).contains(&float) => {
                Ok(float as i64)
            }
            Value::Float(_) => Err(ConversionError::new("number has no integer representation")),
            other => Err(ConversionError::expected("number", &other)),
        }
    }

    fn bytes(self) -> Result<Vec<u8>, ConversionError> {
        if let Value::String(bytes) = self.value {
            Ok(bytes)
        } else {
            Err(ConversionError::expected("string", &self.value))
        }
    }

    fn text(self) -> Result<String, ConversionError> {
        String::from_utf8(self.bytes()?).map_err(|_| ConversionError::new("the string is not UTF-8"))
    }
}

macro_rules! read_as {
    ($target:ident: $($method:ident($($unused:ty),*))*) => {
        $(fn $method<V: Visitor<'de>>(self, $(_: $unused,)* visitor: V) -> Result<V::Value, ConversionError> {
            self.$target(visitor)
        })*
    };
}

impl<'de> Deserializer<'de> for ValueDeserializer<'_> {
    type Error = ConversionError;

    fn deserialize_any<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, ConversionError> {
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

    fn deserialize_bool<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, ConversionError> {
        match self.value {
            Value::Boolean(boolean) => visitor.visit_bool(boolean),
            other => Err(ConversionError::expected("boolean", &other)),
        }
    }

    fn deserialize_i64<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, ConversionError> {
        visitor.visit_i64(self.integer()?)
    }

    fn deserialize_f64<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, ConversionError> {
        match self.value {
            Value::Integer(integer) => visitor.visit_f64(integer as f64),
            Value::Float(float) => visitor.visit_f64(float),
            other => Err(ConversionError::expected("number", &other)),
        }
    }

    fn deserialize_string<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, ConversionError> {
        visitor.visit_string(self.text()?)
    }

    fn deserialize_byte_buf<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, ConversionError> {
        visitor.visit_byte_buf(self.bytes()?)
    }

    fn deserialize_option<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, ConversionError> {
        if matches!(self.value, Value::Nil | Value::Null) { visitor.visit_none() } else { visitor.visit_some(self) }
    }

    fn deserialize_unit<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, ConversionError> {
        if self.others.is_some() || matches!(self.value, Value::Nil | Value::Null) {
            visitor.visit_unit()
        } else {
            Err(ConversionError::expected("nil", &self.value))
        }
    }

    fn deserialize_newtype_struct<V: Visitor<'de>>(
        self,
        _: &'static str,
        visitor: V,
    ) -> Result<V::Value, ConversionError> {
        visitor.visit_newtype_struct(ValueDeserializer::of(self.value))
    }

    fn deserialize_seq<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, ConversionError> {
        let table = self.table()?;
        match table.fields.first() {
            Some((key, _)) => Err(ConversionError::new(format_args!("list expected, got a table with the key {key}"))),
            None => visit_list(table.list, visitor),
        }
    }

    fn deserialize_tuple<V: Visitor<'de>>(self, _: usize, visitor: V) -> Result<V::Value, ConversionError> {
        let Some(several) = self.others else { return ValueDeserializer::of(self.value).deserialize_seq(visitor) };
        several.values = Vec::from_iter([self.value].into_iter().chain(&mut several.values)).into_iter();
        visitor.visit_seq(several)
    }

    fn deserialize_map<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, ConversionError> {
        visitor.visit_map(Fields::of(self.table()?))
    }

    /// A variant is its name, or a table with its name as the only key.
    fn deserialize_enum<V: Visitor<'de>>(
        self,
        _: &'static str,
        _: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value, ConversionError> {
        match self.value {
            Value::String(_) => visitor.visit_enum(StringDeserializer::new(self.text()?)),
            Value::Table(table) if table.list.is_empty() && table.fields.len() == 1 => {
                visitor.visit_enum(MapAccessDeserializer::new(Fields::of(table)))
            }
            other => Err(ConversionError::expected("string or table with one field", &other)),
        }
    }

    fn deserialize_ignored_any<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, ConversionError> {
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

fn visit_list<'de, V: Visitor<'de>>(list: Vec<Value>, visitor: V) -> Result<V::Value, ConversionError> {
    let mut items = Items { values: list.into_iter(), read: 0 };
    let value = visitor.visit_seq(&mut items)?;
    match items.values.len() {
        0 => Ok(value),
        left => Err(ConversionError::new(format_args!("{} items expected, got {}", items.read, items.read + left))),
    }
}

struct Items {
    values: vec::IntoIter<Value>,
    read: usize,
}

impl<'de> SeqAccess<'de> for Items {
    type Error = ConversionError;

    fn next_element_seed<S: DeserializeSeed<'de>>(&mut self, seed: S) -> Result<Option<S::Value>, ConversionError> {
        let Some(value) = self.values.next() else { return Ok(None) };
        self.read += 1;
        seed.deserialize(ValueDeserializer::of(value))
            .map(Some)
            .map_err(|conversion| conversion.inside(&key_of(self.read - 1)))
    }
}

struct Fields {
    entries: vec::IntoIter<(Value, Value)>,
    /// The entry whose key has been read, and whose value is next.
    entry: (Value, Value),
}

impl Fields {
    fn of(Table { list, fields, .. }: Table) -> Self {
        let items = list.into_iter().enumerate().map(|(index, item)| (key_of(index), item));
        Self { entries: Vec::from_iter(items.chain(fields)).into_iter(), entry: Default::default() }
    }
}

impl<'de> MapAccess<'de> for Fields {
    type Error = ConversionError;

    fn next_key_seed<S: DeserializeSeed<'de>>(&mut self, seed: S) -> Result<Option<S::Value>, ConversionError> {
        let Some(entry) = self.entries.next() else { return Ok(None) };
        self.entry = entry;
        let key = seed.deserialize(ValueDeserializer::of(self.entry.0.clone()));
        key.map(Some).map_err(|conversion| ConversionError::new(format_args!("the key {}: {conversion}", self.entry.0)))
    }

    fn next_value_seed<S: DeserializeSeed<'de>>(&mut self, seed: S) -> Result<S::Value, ConversionError> {
        let (key, value) = std::mem::take(&mut self.entry);
        seed.deserialize(ValueDeserializer::of(value)).map_err(|conversion| conversion.inside(&key))
    }
}

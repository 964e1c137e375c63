//! From a game's types to Lua's values, which never depend on the order in which a map gives its entries.

use std::cmp::Ordering;

use greenroom_engine::{DEPTH_MAX, Flavour, Table, Value};
use serde::ser::{self, Serialize, Serializer};

use super::conversion::{ConversionError, key_of};

pub fn one<T: Serialize + ?Sized>(value: &T) -> Result<Value, ConversionError> {
    ValueSerializer { depth: 0 }.write(value)
}

/// A tuple gives a value for each part, and `()` gives none.
pub fn several<T: Serialize + ?Sized>(value: &T) -> Result<Vec<Value>, ConversionError> {
    Ok(match value.serialize(ValueSerializer { depth: 0 })? {
        Serialized::One(value) => vec![value],
        Serialized::Tuple(parts) => parts,
        Serialized::Unit => Vec::new(),
    })
}

enum Serialized {
    One(Value),
    Tuple(Vec<Value>),
    Unit,
}

impl Serialized {
    fn into_value(self) -> Value {
        match self {
            Self::One(value) => value,
            Self::Tuple(parts) => list(parts),
            Self::Unit => Value::Nil,
        }
    }
}

/// As from JSON, it stays an array when it is empty, and has `json.null` where nil would leave a hole.
fn list(items: Vec<Value>) -> Value {
    let list = items.into_iter().map(|item| if item == Value::Nil { Value::Null } else { item }).collect();
    Value::Table(Table { flavour: Flavour::Array, list, fields: Vec::new() })
}

fn key_order(a: &Value, b: &Value) -> Ordering {
    let rank = |key: &Value| (key.type_name(), matches!(key, Value::Float(_)));
    match (a, b) {
        (Value::Boolean(a), Value::Boolean(b)) => a.cmp(b),
        (Value::Integer(a), Value::Integer(b)) => a.cmp(b),
        (Value::Float(a), Value::Float(b)) => a.total_cmp(b),
        (Value::String(a), Value::String(b)) => a.cmp(b),
        _ => rank(a).cmp(&rank(b)),
    }
}

#[derive(Clone, Copy)]
struct ValueSerializer {
    depth: usize,
}

impl ValueSerializer {
    fn write<T: Serialize + ?Sized>(self, value: &T) -> Result<Value, ConversionError> {
        value.serialize(self).map(Serialized::into_value)
    }

    fn open(self, variant: Option<&'static str>) -> Result<TableBuilder, ConversionError> {
        if self.depth == DEPTH_MAX {
            return Err(ConversionError::new(format_args!("it is nested deeper than {DEPTH_MAX} tables")));
        }
        Ok(TableBuilder {
            inner: Self { depth: self.depth + 1 },
            variant,
            items: Vec::new(),
            fields: Vec::new(),
            key: Value::Nil,
        })
    }
}

macro_rules! integers {
    ($($method:ident($type:ty))*) => {
        $(fn $method(self, integer: $type) -> Result<Serialized, ConversionError> {
            let fitting = i64::try_from(integer).map(|integer| Serialized::One(Value::Integer(integer)));
            fitting.map_err(|_| ConversionError::new(format_args!("{integer} does not fit in Lua's integers")))
        })*
    };
}

impl Serializer for ValueSerializer {
    type Ok = Serialized;
    type Error = ConversionError;
    type SerializeSeq = TableBuilder;
    type SerializeTuple = TableBuilder;
    type SerializeTupleStruct = TableBuilder;
    type SerializeTupleVariant = TableBuilder;
    type SerializeMap = TableBuilder;
    type SerializeStruct = TableBuilder;
    type SerializeStructVariant = TableBuilder;

    integers!(serialize_i8(i8) serialize_i16(i16) serialize_i32(i32) serialize_i64(i64) serialize_i128(i128));
    integers!(serialize_u8(u8) serialize_u16(u16) serialize_u32(u32) serialize_u64(u64) serialize_u128(u128));

    fn serialize_bool(self, boolean: bool) -> Result<Serialized, ConversionError> {
        Ok(Serialized::One(Value::Boolean(boolean)))
    }

    fn serialize_f32(self, float: f32) -> Result<Serialized, ConversionError> {
        self.serialize_f64(float.into())
    }

    fn serialize_f64(self, float: f64) -> Result<Serialized, ConversionError> {
        Ok(Serialized::One(Value::Float(float)))
    }

    fn serialize_char(self, character: char) -> Result<Serialized, ConversionError> {
        self.serialize_str(&character.to_string())
    }

    fn serialize_str(self, text: &str) -> Result<Serialized, ConversionError> {
        self.serialize_bytes(text.as_bytes())
    }

    fn serialize_bytes(self, bytes: &[u8]) -> Result<Serialized, ConversionError> {
        Ok(Serialized::One(Value::String(bytes.into())))
    }

    fn serialize_none(self) -> Result<Serialized, ConversionError> {
        Ok(Serialized::One(Value::Nil))
    }

    fn serialize_some<T: Serialize + ?Sized>(self, value: &T) -> Result<Serialized, ConversionError> {
        value.serialize(self)
    }

    fn serialize_unit(self) -> Result<Serialized, ConversionError> {
        Ok(Serialized::Unit)
    }

    fn serialize_unit_struct(self, _: &'static str) -> Result<Serialized, ConversionError> {
        self.serialize_none()
    }

    fn serialize_unit_variant(
        self,
        _: &'static str,
        _: u32,
        variant: &'static str,
    ) -> Result<Serialized, ConversionError> {
        self.serialize_str(variant)
    }

    fn serialize_newtype_struct<T: Serialize + ?Sized>(
        self,
        _: &'static str,
        value: &T,
    ) -> Result<Serialized, ConversionError> {
        self.write(value).map(Serialized::One)
    }

    fn serialize_newtype_variant<T: Serialize + ?Sized>(
        self,
        _: &'static str,
        _: u32,
        variant: &'static str,
        value: &T,
    ) -> Result<Serialized, ConversionError> {
        let value = self.open(None)?.inner.write(value).map_err(|conversion| conversion.inside(&variant.into()))?;
        Ok(Serialized::One(Value::record([(variant, if value == Value::Nil { Value::Null } else { value })])))
    }

    fn serialize_seq(self, _: Option<usize>) -> Result<TableBuilder, ConversionError> {
        self.open(None)
    }

    fn serialize_tuple(self, _: usize) -> Result<TableBuilder, ConversionError> {
        self.open(None)
    }

    fn serialize_tuple_struct(self, _: &'static str, _: usize) -> Result<TableBuilder, ConversionError> {
        self.open(None)
    }

    fn serialize_tuple_variant(
        self,
        _: &'static str,
        _: u32,
        variant: &'static str,
        _: usize,
    ) -> Result<TableBuilder, ConversionError> {
        self.open(Some(variant))
    }

    fn serialize_map(self, _: Option<usize>) -> Result<TableBuilder, ConversionError> {
        self.open(None)
    }

    fn serialize_struct(self, _: &'static str, _: usize) -> Result<TableBuilder, ConversionError> {
        self.open(None)
    }

    fn serialize_struct_variant(
        self,
        _: &'static str,
        _: u32,
        variant: &'static str,
        _: usize,
    ) -> Result<TableBuilder, ConversionError> {
        self.open(Some(variant))
    }
}

/// A table that is being written.
struct TableBuilder {
    inner: ValueSerializer,
    /// The enum variant, if any. It becomes the only key of a table that wraps this one.
    variant: Option<&'static str>,
    items: Vec<Value>,
    fields: Vec<(Value, Value)>,
    /// The key of the field whose value is next.
    key: Value,
}

impl TableBuilder {
    fn item<T: Serialize + ?Sized>(&mut self, item: &T) -> Result<(), ConversionError> {
        let item = self.inner.write(item).map_err(|conversion| conversion.inside(&key_of(self.items.len())))?;
        self.items.push(item);
        Ok(())
    }

    fn field<T: Serialize + ?Sized>(&mut self, key: impl Into<Value>, value: &T) -> Result<(), ConversionError> {
        let key = key.into();
        match self.inner.write(value).map_err(|conversion| conversion.inside(&key))? {
            Value::Nil => {}
            value => self.fields.push((key, value)),
        }
        Ok(())
    }

    fn into_tuple(self) -> Serialized {
        Serialized::Tuple(self.items)
    }

    fn into_list(self) -> Serialized {
        Self::wrap(self.variant, list(self.items))
    }

    fn into_record(mut self) -> Serialized {
        self.fields.sort_by(|(a, _), (b, _)| key_order(a, b));
        Self::wrap(self.variant, Value::Table(Table { fields: self.fields, ..Table::default() }))
    }

    fn wrap(variant: Option<&'static str>, table: Value) -> Serialized {
        Serialized::One(if let Some(variant) = variant { Value::record([(variant, table)]) } else { table })
    }
}

macro_rules! compound {
    ($trait:ident, $method:ident($($key:ident)?), $add:ident, $end:ident) => {
        impl ser::$trait for TableBuilder {
            type Ok = Serialized;
            type Error = ConversionError;

            fn $method<T: Serialize + ?Sized>(
                &mut self,
                $($key: &'static str,)?
                value: &T,
            ) -> Result<(), ConversionError> {
                self.$add($($key,)? value)
            }

            fn end(self) -> Result<Serialized, ConversionError> {
                Ok(self.$end())
            }
        }
    };
}

compound!(SerializeSeq, serialize_element(), item, into_list);
compound!(SerializeTuple, serialize_element(), item, into_tuple);
compound!(SerializeTupleStruct, serialize_field(), item, into_list);
compound!(SerializeTupleVariant, serialize_field(), item, into_list);
compound!(SerializeStruct, serialize_field(key), field, into_record);
compound!(SerializeStructVariant, serialize_field(key), field, into_record);

impl ser::SerializeMap for TableBuilder {
    type Ok = Serialized;
    type Error = ConversionError;

    fn serialize_key<T: Serialize + ?Sized>(&mut self, key: &T) -> Result<(), ConversionError> {
        self.key = match self.inner.write(key)? {
            Value::Float(float) if float.is_nan() => return Err(ConversionError::new("a key is NaN")),
            key @ (Value::Nil | Value::Null | Value::Table(_)) => {
                return Err(ConversionError::expected("a key that is a boolean, number or string", &key));
            }
            key => key,
        };
        Ok(())
    }

    fn serialize_value<T: Serialize + ?Sized>(&mut self, value: &T) -> Result<(), ConversionError> {
        let key = std::mem::take(&mut self.key);
        self.field(key, value)
    }

    fn end(self) -> Result<Serialized, ConversionError> {
        Ok(self.into_record())
    }
}

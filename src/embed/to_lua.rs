//! From a game's types to Lua's values, which never depend on the order in which a map gives its entries.

use std::cmp::Ordering;

use greenroom_engine::{DEPTH_MAX, Flavour, Table, Value};
use serde::ser::{self, Serialize, Serializer};

use super::misfit::{Misfit, key_of};

pub fn one<T: Serialize + ?Sized>(value: &T) -> Result<Value, Misfit> {
    Writer { depth: 0 }.write(value)
}

/// A tuple gives a value for each part, and `()` gives none.
pub fn several<T: Serialize + ?Sized>(value: &T) -> Result<Vec<Value>, Misfit> {
    Ok(match value.serialize(Writer { depth: 0 })? {
        Written::One(value) => vec![value],
        Written::Tuple(parts) => parts,
        Written::Unit => Vec::new(),
    })
}

enum Written {
    One(Value),
    Tuple(Vec<Value>),
    Unit,
}

impl Written {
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
struct Writer {
    depth: usize,
}

impl Writer {
    fn write<T: Serialize + ?Sized>(self, value: &T) -> Result<Value, Misfit> {
        value.serialize(self).map(Written::into_value)
    }

    fn open(self, variant: Option<&'static str>) -> Result<Parts, Misfit> {
        if self.depth == DEPTH_MAX {
            return Err(Misfit::new(format_args!("it is nested deeper than {DEPTH_MAX} tables")));
        }
        Ok(Parts {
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
        $(fn $method(self, integer: $type) -> Result<Written, Misfit> {
            let fitting = i64::try_from(integer).map(|integer| Written::One(Value::Integer(integer)));
            fitting.map_err(|_| Misfit::new(format_args!("{integer} does not fit in Lua's integers")))
        })*
    };
}

impl Serializer for Writer {
    type Ok = Written;
    type Error = Misfit;
    type SerializeSeq = Parts;
    type SerializeTuple = Parts;
    type SerializeTupleStruct = Parts;
    type SerializeTupleVariant = Parts;
    type SerializeMap = Parts;
    type SerializeStruct = Parts;
    type SerializeStructVariant = Parts;

    integers!(serialize_i8(i8) serialize_i16(i16) serialize_i32(i32) serialize_i64(i64) serialize_i128(i128));
    integers!(serialize_u8(u8) serialize_u16(u16) serialize_u32(u32) serialize_u64(u64) serialize_u128(u128));

    fn serialize_bool(self, boolean: bool) -> Result<Written, Misfit> {
        Ok(Written::One(Value::Boolean(boolean)))
    }

    fn serialize_f32(self, float: f32) -> Result<Written, Misfit> {
        self.serialize_f64(float.into())
    }

    fn serialize_f64(self, float: f64) -> Result<Written, Misfit> {
        Ok(Written::One(Value::Float(float)))
    }

    fn serialize_char(self, character: char) -> Result<Written, Misfit> {
        self.serialize_str(&character.to_string())
    }

    fn serialize_str(self, text: &str) -> Result<Written, Misfit> {
        self.serialize_bytes(text.as_bytes())
    }

    fn serialize_bytes(self, bytes: &[u8]) -> Result<Written, Misfit> {
        Ok(Written::One(Value::String(bytes.into())))
    }

    fn serialize_none(self) -> Result<Written, Misfit> {
        Ok(Written::One(Value::Nil))
    }

    fn serialize_some<T: Serialize + ?Sized>(self, value: &T) -> Result<Written, Misfit> {
        value.serialize(self)
    }

    fn serialize_unit(self) -> Result<Written, Misfit> {
        Ok(Written::Unit)
    }

    fn serialize_unit_struct(self, _: &'static str) -> Result<Written, Misfit> {
        self.serialize_none()
    }

    fn serialize_unit_variant(self, _: &'static str, _: u32, variant: &'static str) -> Result<Written, Misfit> {
        self.serialize_str(variant)
    }

    fn serialize_newtype_struct<T: Serialize + ?Sized>(self, _: &'static str, value: &T) -> Result<Written, Misfit> {
        self.write(value).map(Written::One)
    }

    fn serialize_newtype_variant<T: Serialize + ?Sized>(
        self,
        _: &'static str,
        _: u32,
        variant: &'static str,
        value: &T,
    ) -> Result<Written, Misfit> {
        let value = self.open(None)?.inner.write(value).map_err(|misfit| misfit.inside(&variant.into()))?;
        Ok(Written::One(Value::record([(variant, if value == Value::Nil { Value::Null } else { value })])))
    }

    fn serialize_seq(self, _: Option<usize>) -> Result<Parts, Misfit> {
        self.open(None)
    }

    fn serialize_tuple(self, _: usize) -> Result<Parts, Misfit> {
        self.open(None)
    }

    fn serialize_tuple_struct(self, _: &'static str, _: usize) -> Result<Parts, Misfit> {
        self.open(None)
    }

    fn serialize_tuple_variant(
        self,
        _: &'static str,
        _: u32,
        variant: &'static str,
        _: usize,
    ) -> Result<Parts, Misfit> {
        self.open(Some(variant))
    }

    fn serialize_map(self, _: Option<usize>) -> Result<Parts, Misfit> {
        self.open(None)
    }

    fn serialize_struct(self, _: &'static str, _: usize) -> Result<Parts, Misfit> {
        self.open(None)
    }

    fn serialize_struct_variant(
        self,
        _: &'static str,
        _: u32,
        variant: &'static str,
        _: usize,
    ) -> Result<Parts, Misfit> {
        self.open(Some(variant))
    }
}

/// A table that is being written.
struct Parts {
    inner: Writer,
    /// The only key of a table around it.
    variant: Option<&'static str>,
    items: Vec<Value>,
    fields: Vec<(Value, Value)>,
    /// Of the field whose value is next.
    key: Value,
}

impl Parts {
    fn item<T: Serialize + ?Sized>(&mut self, item: &T) -> Result<(), Misfit> {
        let item = self.inner.write(item).map_err(|misfit| misfit.inside(&key_of(self.items.len())))?;
        self.items.push(item);
        Ok(())
    }

    fn field<T: Serialize + ?Sized>(&mut self, key: impl Into<Value>, value: &T) -> Result<(), Misfit> {
        let key = key.into();
        match self.inner.write(value).map_err(|misfit| misfit.inside(&key))? {
            Value::Nil => {}
            value => self.fields.push((key, value)),
        }
        Ok(())
    }

    fn into_tuple(self) -> Written {
        Written::Tuple(self.items)
    }

    fn into_list(self) -> Written {
        Self::wrap(self.variant, list(self.items))
    }

    fn into_record(mut self) -> Written {
        self.fields.sort_by(|(a, _), (b, _)| key_order(a, b));
        Self::wrap(self.variant, Value::Table(Table { fields: self.fields, ..Table::default() }))
    }

    fn wrap(variant: Option<&'static str>, table: Value) -> Written {
        Written::One(if let Some(variant) = variant { Value::record([(variant, table)]) } else { table })
    }
}

macro_rules! compound {
    ($trait:ident, $method:ident($($key:ident)?), $add:ident, $end:ident) => {
        impl ser::$trait for Parts {
            type Ok = Written;
            type Error = Misfit;

            fn $method<T: Serialize + ?Sized>(&mut self, $($key: &'static str,)? value: &T) -> Result<(), Misfit> {
                self.$add($($key,)? value)
            }

            fn end(self) -> Result<Written, Misfit> {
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

impl ser::SerializeMap for Parts {
    type Ok = Written;
    type Error = Misfit;

    fn serialize_key<T: Serialize + ?Sized>(&mut self, key: &T) -> Result<(), Misfit> {
        self.key = match self.inner.write(key)? {
            Value::Float(float) if float.is_nan() => return Err(Misfit::new("a key is NaN")),
            key @ (Value::Nil | Value::Null | Value::Table(_)) => {
                return Err(Misfit::expected("a key that is a boolean, number or string", &key));
            }
            key => key,
        };
        Ok(())
    }

    fn serialize_value<T: Serialize + ?Sized>(&mut self, value: &T) -> Result<(), Misfit> {
        let key = std::mem::take(&mut self.key);
        self.field(key, value)
    }

    fn end(self) -> Result<Written, Misfit> {
        Ok(self.into_record())
    }
}

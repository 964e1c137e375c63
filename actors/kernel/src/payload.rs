//! Values as bytes: the one form in which they pass between actors.
//!
//! A payload is zero or more values. Each is a tag and its data, little-endian. A table's tag is followed by two
//! counts, then the values of its list, then its other keys and values in turn.

use serde::{Deserialize, Deserializer, Serialize, de};

use crate::small_bytes::{SmallBytes, word_of};
use crate::{Flavour, Table, Value};

/// No payload nests deeper, whatever the settings say, so code may recurse over one.
pub const DEPTH_MAX: usize = 200;

const NIL: u8 = 0;
const NULL: u8 = 1;
const FALSE: u8 = 2;
const TRUE: u8 = 3;
const INTEGER_16: u8 = 4;
const INTEGER_64: u8 = 5;
const FLOAT: u8 = 6;
const LONG_STRING: u8 = 7;
const TABLE: u8 = 8;
const ARRAY: u8 = 9;
const VECTOR: u8 = 10;
/// The low seven bits are the length.
const SHORT_STRING: u8 = 0x80;
/// Stands for a count that follows in eight bytes.
const LARGE_COUNT: u8 = 0xff;

#[derive(Clone, Default, Serialize)]
pub struct Payload(SmallBytes<46>);

impl Payload {
    pub fn of(value: &Value) -> Self {
        let mut writer = Writer::default();
        writer.value(value);
        writer.finish()
    }

    #[inline]
    pub fn as_bytes(&self) -> &[u8] {
        self.0.as_slice()
    }

    #[inline]
    pub fn reader(&self) -> Reader<'_> {
        Reader(self.as_bytes())
    }

    /// The first value, or nil.
    pub fn value(&self) -> Value {
        self.reader().value()
    }

    pub fn values(&self) -> Vec<Value> {
        let mut reader = self.reader();
        std::iter::from_fn(|| (!reader.is_empty()).then(|| reader.value())).collect()
    }
}

impl PartialEq for Payload {
    fn eq(&self, other: &Self) -> bool {
        self.as_bytes() == other.as_bytes()
    }
}

impl std::fmt::Debug for Payload {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.values().fmt(f)
    }
}

impl<'de> Deserialize<'de> for Payload {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let payload = Self(SmallBytes::deserialize(deserializer)?);
        let mut reader = payload.reader();
        while !reader.is_empty() {
            reader.skip(DEPTH_MAX).ok_or_else(|| de::Error::custom("a payload is malformed"))?;
        }
        Ok(payload)
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Token<'a> {
    Nil,
    Null,
    Boolean(bool),
    Integer(i64),
    Float(f64),
    String(&'a [u8]),
    /// `list` values follow, then `fields` pairs.
    Table {
        flavour: Flavour,
        list: usize,
        fields: usize,
    },
}

/// Builds payloads, one after another, in a buffer that it keeps.
#[derive(Default)]
pub struct Writer(Vec<u8>);

impl Writer {
    #[inline]
    pub fn size(&self) -> usize {
        self.0.len()
    }

    #[inline]
    pub fn clear(&mut self) {
        self.0.clear();
    }

    #[inline]
    pub fn finish(&mut self) -> Payload {
        let payload = Payload(SmallBytes::new(&self.0));
        self.clear();
        payload
    }

    #[inline(always)]
    pub fn token(&mut self, token: Token<'_>) {
        match token {
            Token::Nil => self.0.push(NIL),
            Token::Null => self.0.push(NULL),
            Token::Boolean(boolean) => self.0.push(if boolean { TRUE } else { FALSE }),
            Token::Integer(integer) => match i16::try_from(integer) {
                Ok(small) => self.0.extend_from_slice(&[INTEGER_16, small as u8, (small >> 8) as u8]),
                Err(_) => self.tagged(INTEGER_64, &integer.to_le_bytes()),
            },
            Token::Float(float) => self.tagged(FLOAT, &float.to_le_bytes()),
            Token::String(bytes) if bytes.len() < 8 => {
                let word = u64::from(SHORT_STRING) | bytes.len() as u64 | word_of(bytes) << 8;
                let end = self.0.len() + 1 + bytes.len();
                self.0.extend_from_slice(&word.to_le_bytes());
                self.0.truncate(end);
            }
            Token::String(bytes) if bytes.len() < 0x80 => self.tagged(SHORT_STRING | bytes.len() as u8, bytes),
            Token::String(bytes) => {
                self.0.push(LONG_STRING);
                self.count(bytes.len());
                self.0.extend_from_slice(bytes);
            }
            Token::Table { flavour, list, fields } => {
                self.0.push(match flavour {
                    Flavour::Plain => TABLE,
                    Flavour::Array => ARRAY,
                    Flavour::Vector => VECTOR,
                });
                self.count(list);
                self.count(fields);
            }
        }
    }

    /// Appends values that are already encoded.
    pub fn payload(&mut self, payload: &Payload) {
        self.0.extend_from_slice(payload.as_bytes());
    }

    pub fn value(&mut self, value: &Value) {
        match value {
            Value::Nil => self.token(Token::Nil),
            Value::Null => self.token(Token::Null),
            Value::Boolean(boolean) => self.token(Token::Boolean(*boolean)),
            Value::Integer(integer) => self.token(Token::Integer(*integer)),
            Value::Float(float) => self.token(Token::Float(*float)),
            Value::String(bytes) => self.token(Token::String(bytes)),
            Value::Table(Table { flavour, list, fields }) => {
                self.token(Token::Table { flavour: *flavour, list: list.len(), fields: fields.len() });
                list.iter()
                    .chain(fields.iter().flat_map(|(key, value)| [key, value]))
                    .for_each(|item| self.value(item));
            }
        }
    }

    #[inline(always)]
    fn tagged(&mut self, tag: u8, data: &[u8]) {
        self.0.push(tag);
        self.0.extend_from_slice(data);
    }

    #[inline(always)]
    fn count(&mut self, count: usize) {
        match u8::try_from(count) {
            Ok(small) if small != LARGE_COUNT => self.0.push(small),
            _ => self.tagged(LARGE_COUNT, &(count as u64).to_le_bytes()),
        }
    }
}

pub struct Reader<'a>(&'a [u8]);

impl<'a> Reader<'a> {
    #[inline]
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// `None` at the end, and at bytes that no writer made. A count never exceeds the bytes that are left.
    #[inline(always)]
    pub fn token(&mut self) -> Option<Token<'a>> {
        let [tag] = self.take()?;
        Some(match tag {
            SHORT_STRING.. => Token::String(self.0.split_off(..usize::from(tag & !SHORT_STRING))?),
            NIL => Token::Nil,
            NULL => Token::Null,
            FALSE | TRUE => Token::Boolean(tag == TRUE),
            INTEGER_16 => Token::Integer(i16::from_le_bytes(self.take()?).into()),
            INTEGER_64 => Token::Integer(i64::from_le_bytes(self.take()?)),
            FLOAT => Token::Float(f64::from_le_bytes(self.take()?)),
            LONG_STRING => {
                let length = self.count()?;
                Token::String(self.0.split_off(..length)?)
            }
            TABLE | ARRAY | VECTOR => {
                let flavour = [Flavour::Plain, Flavour::Array, Flavour::Vector][usize::from(tag - TABLE)];
                Token::Table { flavour, list: self.count()?, fields: self.count()? }
            }
            _ => return None,
        })
    }

    /// The next value, or nil at the end.
    pub fn value(&mut self) -> Value {
        match self.token().unwrap_or(Token::Nil) {
            Token::Nil => Value::Nil,
            Token::Null => Value::Null,
            Token::Boolean(boolean) => Value::Boolean(boolean),
            Token::Integer(integer) => Value::Integer(integer),
            Token::Float(float) => Value::Float(float),
            Token::String(bytes) => Value::String(bytes.into()),
            Token::Table { flavour, list, fields } => {
                let list = (0..list).map(|_| self.value()).collect();
                let fields = (0..fields).map(|_| (self.value(), self.value())).collect();
                Value::Table(Table { flavour, list, fields }.with_longest_list())
            }
        }
    }

    fn skip(&mut self, depth_left: usize) -> Option<()> {
        if let Token::Table { list, fields, .. } = self.token()? {
            let depth_left = depth_left.checked_sub(1)?;
            (0..list + 2 * fields).try_for_each(|_| self.skip(depth_left))?;
        }
        Some(())
    }

    #[inline(always)]
    fn take<const N: usize>(&mut self) -> Option<[u8; N]> {
        let (taken, rest) = self.0.split_first_chunk()?;
        self.0 = rest;
        Some(*taken)
    }

    #[inline(always)]
    fn count(&mut self) -> Option<usize> {
        let count = match self.take()? {
            [LARGE_COUNT] => usize::try_from(u64::from_le_bytes(self.take()?)).ok()?,
            [small] => usize::from(small),
        };
        (count <= self.0.len()).then_some(count)
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    fn values() -> impl Strategy<Value = Value> {
        let leaf = prop_oneof![
            Just(Value::Null),
            any::<bool>().prop_map(Value::Boolean),
            any::<i64>().prop_map(Value::Integer),
            (-40_000..40_000i64).prop_map(Value::Integer),
            any::<f64>().prop_map(Value::Float),
            prop::collection::vec(any::<u8>(), 0..300).prop_map(Value::String),
        ];
        leaf.prop_recursive(4, 600, 300, |inner| {
            let fields = prop::collection::vec(("[a-z]{1,4}".prop_map(|key| key.as_str().into()), inner.clone()), 0..4);
            let flavour = prop::sample::select(vec![Flavour::Plain, Flavour::Array, Flavour::Vector]);
            (flavour, prop::collection::vec(inner, 0..6), fields)
                .prop_map(|(flavour, list, fields)| Value::Table(Table { flavour, list, fields }))
        })
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

        #[test]
        fn a_value_survives_its_encoding(value in values()) {
            prop_assert_eq!(Payload::of(&value).values(), [value]);
        }

        #[test]
        fn a_cut_payload_is_malformed(value in values(), cut in any::<prop::sample::Index>()) {
            let payload = Payload::of(&value);
            let bytes = payload.as_bytes();
            prop_assert!(Reader(&bytes[..cut.index(bytes.len())]).skip(DEPTH_MAX).is_none());
        }
    }

    #[test]
    fn a_sequence_among_the_fields_joins_the_list() {
        let entry = |key| (Value::Integer(key), Value::Integer(key * 10));
        let table = Table { list: vec![Value::Integer(10)], fields: [5, 3, 2].map(entry).into(), ..Table::default() };
        assert_eq!(Payload::of(&Value::Table(table)).value().to_string(), "{10, 20, 30, [5] = 50}");
    }
}

//! Values as bytes: the one form in which they pass between actors.
//!
//! A payload is zero or more values. Each is a tag and its data, little-endian. A table's tag is followed by two
//! counts, then the values of its list, then its other keys and values in turn.

use serde::{Deserialize, Deserializer, Serialize, de};

use crate::small_bytes::{SmallBytes, word_of};
use crate::{Flavour, Table, Value};

/// No payload nests deeper, whatever the settings say, so code may safely recurse over a payload.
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

/// A payload of at most this size needs no allocation.
const INLINE_BYTES: usize = 44;

#[derive(Clone, Default, Serialize)]
pub struct Payload(SmallBytes<INLINE_BYTES>);

impl Payload {
    pub fn of(value: &Value) -> Self {
        let mut writer = Writer::default();
        writer.value(value);
        writer.finish()
    }

    /// In bytes.
    #[inline(always)]
    pub fn size(&self) -> usize {
        self.0.len()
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

impl From<i64> for Token<'_> {
    fn from(integer: i64) -> Self {
        Self::Integer(integer)
    }
}

impl From<f64> for Token<'_> {
    fn from(float: f64) -> Self {
        Self::Float(float)
    }
}

impl From<crate::ActorId> for Token<'_> {
    fn from(id: crate::ActorId) -> Self {
        Self::Integer(id.0 as i64)
    }
}

impl<'a> From<&'a [u8]> for Token<'a> {
    fn from(text: &'a [u8]) -> Self {
        Self::String(text)
    }
}

impl<T: Into<Self>> From<Option<T>> for Token<'_> {
    fn from(value: Option<T>) -> Self {
        value.map_or(Self::Nil, Into::into)
    }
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
        token.write(&mut self.0);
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
}

/// Builds a payload that is short enough to need no allocation, or detects that it is too long.
pub struct ShortWriter {
    bytes: [u8; INLINE_BYTES + 8],
    size: usize,
}

impl Default for ShortWriter {
    #[inline(always)]
    fn default() -> Self {
        Self { bytes: [0; _], size: 0 }
    }
}

impl ShortWriter {
    #[inline(always)]
    pub fn token(&mut self, token: Token<'_>) {
        token.write(self);
    }

    /// Writes a string of under eight bytes, given as its length and a little-endian number.
    #[inline(always)]
    pub fn tiny_string(&mut self, length: usize, word: u64) {
        Sink::tiny_string(self, length, word);
    }

    /// Corrects the number of fields of the table that the payload starts with, which has no list.
    #[inline(always)]
    pub fn set_field_count(&mut self, fields: u8) {
        // The tag and the length of the list come first.
        self.bytes[2] = fields;
    }

    /// The payload, or `None` if it is too long to be inline or is longer than `most` bytes.
    #[inline(always)]
    pub fn finish(&self, most: usize) -> Option<Payload> {
        let bytes = *self.bytes.first_chunk().filter(|_| self.size <= most.min(INLINE_BYTES))?;
        Some(Payload(SmallBytes::inline(bytes, self.size)))
    }
}

/// Where tokens are written to.
trait Sink {
    /// The first `size` bytes of a little-endian word.
    fn word(&mut self, word: u64, size: usize);

    fn bytes(&mut self, bytes: &[u8]);

    #[inline(always)]
    fn byte(&mut self, byte: u8) {
        self.word(byte.into(), 1);
    }

    #[inline(always)]
    fn tagged(&mut self, tag: u8, word: u64) {
        self.byte(tag);
        self.word(word, 8);
    }

    #[inline(always)]
    fn tiny_string(&mut self, length: usize, word: u64) {
        self.word(u64::from(SHORT_STRING) | length as u64 | word << 8, 1 + length);
    }

    #[inline(always)]
    fn count(&mut self, count: usize) {
        match u8::try_from(count) {
            Ok(small) if small != LARGE_COUNT => self.byte(small),
            _ => self.tagged(LARGE_COUNT, count as u64),
        }
    }
}

impl Sink for Vec<u8> {
    #[inline(always)]
    fn word(&mut self, word: u64, size: usize) {
        let end = self.len() + size;
        self.extend_from_slice(&word.to_le_bytes());
        self.truncate(end);
    }

    #[inline(always)]
    fn bytes(&mut self, bytes: &[u8]) {
        self.extend_from_slice(bytes);
    }
}

/// Bytes that do not fit are counted, but not stored.
impl Sink for ShortWriter {
    #[inline(always)]
    fn word(&mut self, word: u64, size: usize) {
        self.bytes[self.size.min(INLINE_BYTES)..][..8].copy_from_slice(&word.to_le_bytes());
        self.size += size;
    }

    #[inline(always)]
    fn bytes(&mut self, bytes: &[u8]) {
        if let Some(room) = self.bytes.get_mut(self.size..self.size + bytes.len()) {
            room.copy_from_slice(bytes);
        }
        self.size += bytes.len();
    }
}

/// A float's bits, the same for every NaN. Processors differ in the NaN that an invalid operation gives.
#[inline(always)]
fn canonical_bits(float: f64) -> u64 {
    if float.is_nan() { 0x7ff8_0000_0000_0000 } else { float.to_bits() }
}

impl Token<'_> {
    #[inline(always)]
    fn write(self, sink: &mut impl Sink) {
        match self {
            Self::Nil => sink.byte(NIL),
            Self::Null => sink.byte(NULL),
            Self::Boolean(boolean) => sink.byte(if boolean { TRUE } else { FALSE }),
            Self::Integer(integer) => match i16::try_from(integer) {
                Ok(small) => sink.word(u64::from(INTEGER_16) | u64::from(small as u16) << 8, 3),
                Err(_) => sink.tagged(INTEGER_64, integer as u64),
            },
            Self::Float(float) => sink.tagged(FLOAT, canonical_bits(float)),
            Self::String(bytes) if bytes.len() < 8 => sink.tiny_string(bytes.len(), word_of(bytes)),
            Self::String(bytes) => {
                if bytes.len() < 0x80 {
                    sink.byte(SHORT_STRING | bytes.len() as u8);
                } else {
                    sink.byte(LONG_STRING);
                    sink.count(bytes.len());
                }
                sink.bytes(bytes);
            }
            Self::Table { flavour, list, fields } => {
                sink.byte(match flavour {
                    Flavour::Plain => TABLE,
                    Flavour::Array => ARRAY,
                    Flavour::Vector => VECTOR,
                });
                sink.count(list);
                sink.count(fields);
            }
        }
    }
}

pub struct Reader<'a>(&'a [u8]);

impl<'a> Reader<'a> {
    #[inline]
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// `None` at the end, or if the bytes are malformed. A count never exceeds the number of bytes that are left.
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

    /// The next token if it is a string of at most `most` bytes, which is under 128.
    #[inline(always)]
    pub fn short_string(&mut self, most: usize) -> Option<&'a [u8]> {
        let (&tag, rest) = self.0.split_first()?;
        let length = Some(usize::from(tag ^ SHORT_STRING)).filter(|&length| length <= most)?;
        let (string, rest) = rest.split_at_checked(length)?;
        self.0 = rest;
        Some(string)
    }

    /// The next token if it is a string of under eight bytes, as its length and a little-endian number. It may also
    /// give `None` for such a string near the payload's end.
    #[inline(always)]
    pub fn tiny_string(&mut self) -> Option<(usize, u64)> {
        let word = u64::from_le_bytes(*self.0.first_chunk()?);
        let length = Some(usize::from(word as u8 ^ SHORT_STRING)).filter(|&length| length < 8)?;
        self.0 = &self.0[1 + length..];
        Some((length, word >> 8 & !(u64::MAX << (8 * length))))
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
        fn both_writers_agree(values in prop::collection::vec(values(), 0..4), most in 0..60usize) {
            let (mut writer, mut short) = (Writer::default(), ShortWriter::default());
            values.iter().for_each(|value| writer.value(value));
            let payload = writer.finish();
            let mut reader = payload.reader();
            std::iter::from_fn(|| reader.token()).for_each(|token| short.token(token));
            let fits = payload.as_bytes().len() <= most.min(INLINE_BYTES);
            prop_assert_eq!(short.finish(most), fits.then_some(payload));
        }

        #[test]
        fn a_cut_payload_is_malformed(value in values(), cut in any::<prop::sample::Index>()) {
            let payload = Payload::of(&value);
            let bytes = payload.as_bytes();
            prop_assert!(Reader(&bytes[..cut.index(bytes.len())]).skip(DEPTH_MAX).is_none());
        }
    }

    #[test]
    fn every_nan_has_one_encoding() {
        let encoded = |bits| Payload::of(&Value::Float(f64::from_bits(bits))).as_bytes().to_vec();
        assert_eq!(encoded(0xfff8_0000_0000_0001), encoded(0x7ff8_0000_0000_0000));
    }

    #[test]
    fn a_sequence_among_the_fields_joins_the_list() {
        let entry = |key| (Value::Integer(key), Value::Integer(key * 10));
        let table = Table { list: vec![Value::Integer(10)], fields: [5, 3, 2].map(entry).into(), ..Table::default() };
        assert_eq!(Payload::of(&Value::Table(table)).value().to_string(), "{10, 20, 30, [5] = 50}");
    }
}

//! One zone, as a script or a designer describes it.

use greenroom_kernel::{Name, Value};
use serde::{Deserialize, Deserializer, Serialize, de};

use super::area::Area;
use crate::map::MapObject;
use crate::point::Point;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum ZoneMode {
    /// Reports every entry and every leaving.
    Enter,
    /// Reports the first entry by anyone, and is then gone.
    Once,
    /// Like `Enter`, and also reports each body inside on every tick.
    Inside,
}

impl ZoneMode {
    /// Takes any letter case.
    pub fn parse(text: &str) -> Option<Self> {
        [Self::Enter, Self::Once, Self::Inside].into_iter().find(|mode| text.eq_ignore_ascii_case(mode.word()))
    }

    pub fn word(self) -> &'static str {
        match self {
            Self::Enter => "enter",
            Self::Once => "once",
            Self::Inside => "inside",
        }
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Zone {
    name: Name,
    pub(super) mode: ZoneMode,
    #[serde(deserialize_with = "sound_area")]
    pub(super) area: Area,
}

impl Zone {
    /// The approximate memory of one zone, including its entries in the indexes.
    pub const BYTES: usize = 1024;

    /// The arguments are finite, and the sizes are not negative. A rectangle without width or height contains nothing.
    pub fn rectangle(name: Name, corner: Point, width: f64, height: f64, mode: ZoneMode) -> Self {
        Self { name, mode, area: Area::rectangle(corner, Point { x: width, y: height }) }
    }

    /// The zone that an object of class `zone` stands for. An error is the words after "object 7: ".
    pub fn of_object(object: &MapObject) -> Result<Option<Self>, String> {
        if !object.class.eq_ignore_ascii_case("zone") {
            return Ok(None);
        }
        let refusal = |given: &str| format!(r#"a zone's mode must be "enter", "once" or "inside", not {given}"#);
        let properties = if let Value::Table(table) = object.properties.value() { table } else { Default::default() };
        let mode = match properties.field(b"mode") {
            Value::Nil => ZoneMode::Enter,
            Value::String(bytes) => {
                let text = String::from_utf8_lossy(bytes);
                ZoneMode::parse(&text)
                    .ok_or_else(|| refusal(&format!("\"{:.40}\"", text.escape_debug().to_string())))?
            }
            other => return Err(refusal(&format!("a {}", other.type_name()))),
        };
        let name = match object.name.len() {
            0 => Name::from(object.label().replacen("object", "zone", 1).as_str()),
            1..=Name::BYTES_MAX => Name::from(object.name.as_str()),
            _ => return Err(format!("a zone's name must be at most {} bytes long", Name::BYTES_MAX)),
        };
        Ok(Some(Self { name, mode, area: Area::of_object(object)? }))
    }

    pub fn mode(&self) -> ZoneMode {
        self.mode
    }

    /// Its corners, or points along its curve.
    pub fn outline(&self) -> Vec<Point> {
        self.area.outline()
    }

    pub fn name(&self) -> &Name {
        &self.name
    }
}

fn sound_area<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Area, D::Error> {
    Some(Area::deserialize(deserializer)?)
        .filter(Area::is_sound)
        .ok_or_else(|| de::Error::custom("a zone is misshapen"))
}

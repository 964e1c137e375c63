//! Finding a save's sections by name. Its first section lists the names of the others.

use std::collections::BTreeMap;

use greenroom_kernel::Tick;
use greenroom_script::Scripts;
use greenroom_storage::Save;
use serde::de::DeserializeOwned;

use super::format_2::{FORMAT_2_SECTIONS, upgraded_section};
use super::snapshot::{SchedulerSection, ScriptsSection};
use super::waves::WAVES_SECTION;
use crate::subsystems::SUBSYSTEMS;

pub(crate) const SCHEDULER_SECTION: &str = "clock";
pub(crate) const SCRIPTS_SECTION: &str = "scripts";
pub(crate) const KEYS_SECTION: &str = "keys";
pub(crate) const DORMANT_SECTION: &str = "dormant";
pub(crate) const ACTORS_SECTION: &str = "actors";

/// A save of any format, read as the newest. Errors are worded to follow the file's name.
pub(crate) struct NamedSections<'a> {
    pub(super) save: &'a Save,
    /// Each section's index in the file, by name.
    places: BTreeMap<String, usize>,
}

pub(super) fn decode_section<T: DeserializeOwned>(name: &str, bytes: &[u8]) -> Result<T, String> {
    rmp_serde::from_slice(bytes).map_err(|error| format!("its {name} section is damaged: {error}"))
}

impl<'a> NamedSections<'a> {
    pub fn of(save: &'a Save) -> Result<Self, String> {
        let places: BTreeMap<String, usize> = if save.version < 3 {
            FORMAT_2_SECTIONS.map(String::from).into_iter().zip(0..save.sections.len()).collect()
        } else {
            decode_section::<Vec<String>>("first", &save.section(0)?)?.into_iter().zip(1..).collect()
        };
        let is_known = |name: &&String| {
            [SCHEDULER_SECTION, SCRIPTS_SECTION, KEYS_SECTION, DORMANT_SECTION, ACTORS_SECTION, WAVES_SECTION]
                .contains(&name.as_str())
                || SUBSYSTEMS.iter().any(|subsystem| subsystem.name == **name)
        };
        match places.keys().find(|name| !is_known(name)) {
            Some(name) => Err(format!("it has a section for {name:?}, a subsystem that this build lacks")),
            None => Ok(Self { save, places }),
        }
    }

    pub(super) fn place(&self, name: &str) -> Result<usize, String> {
        self.places.get(name).copied().ok_or_else(|| format!("it lacks its {name} section"))
    }

    /// The section exactly as stored, with no upgrade.
    pub(super) fn stored(&self, name: &str) -> Result<Option<Vec<u8>>, String> {
        self.places.get(name).map(|&place| self.save.section(place)).transpose()
    }

    pub fn bytes(&self, name: &str) -> Result<Option<Vec<u8>>, String> {
        if self.save.version < 3 { upgraded_section(self, name) } else { self.stored(name) }
    }

    /// A section that every save has.
    pub fn read<T: DeserializeOwned>(&self, name: &str) -> Result<T, String> {
        decode_section(name, &self.bytes(name)?.ok_or_else(|| format!("it lacks its {name} section"))?)
    }

    pub fn read_or_default<T: DeserializeOwned + Default>(&self, name: &str) -> Result<T, String> {
        self.bytes(name)?.map_or_else(|| Ok(T::default()), |bytes| decode_section(name, &bytes))
    }
}

/// The tick before which a save was taken.
pub(crate) fn tick_of(save: &Save) -> Result<Tick, String> {
    NamedSections::of(save)?.read(SCHEDULER_SECTION).map(|section: SchedulerSection| section.state.tick)
}

/// The scripts that a saved world runs.
pub(crate) fn scripts_of(save: &Save) -> Result<Scripts, String> {
    NamedSections::of(save)?.read(SCRIPTS_SECTION).map(|section: ScriptsSection| section.scripts)
}

//! The crate's promises, tested through its public interface with fixed seeds.

mod broken_maps;
mod common;
mod maps;
mod paths;
mod physics;
mod saves;
mod space;
mod walks;
mod zones;

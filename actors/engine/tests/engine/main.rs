//! Whole worlds, in this process and in simulated time.

mod crowds;
mod dormancy;
mod hibernation;
mod large_events;
mod leaks;
mod library;
mod metrics;
mod movement;
mod operators;
mod random_worlds;
mod reload;
mod reload_failures;
mod senses;
mod sim;
mod top_level;
mod views;
mod waves;

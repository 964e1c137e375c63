//! Maps, paths, walks and the index of bodies.

//! "Did you mean": finds the known name that a misspelt name was meant to be.

/// Only this many characters of a name are compared, because a script can supply a name of any length.
const CHARACTERS_MAX: usize = 64;

/// How different a known name may be from the given name, and still be suggested.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Tolerance {
    /// One edit, or two if the known name is long. For lints, where the likeness is the only sign of a mistake.
    Strict,
    /// One edit for every three characters. For a name that is known to be wrong.
    Normal,
    /// Three edits for every five characters, and names that contain each other are preferred. For a short, fixed list
    /// of names, where a poor guess is more help than none.
    Loose,
}

/// How many characters must be inserted, removed, replaced or swapped to turn one name into the other.
pub fn edit_distance(one: &str, other: &str) -> usize {
    strsim::osa_distance(one, other)
}

/// The known name that is most like `name`, ignoring case. A tie goes to the name that sorts first.
pub fn closest_name<T: AsRef<str> + Ord>(
    name: &str,
    known: impl IntoIterator<Item = T>,
    tolerance: Tolerance,
) -> Option<T> {
    let name = name.chars().take(CHARACTERS_MAX).collect::<String>().to_lowercase();
    let rank = |known: &str| {
        let known = known.to_lowercase();
        let distance = edit_distance(&name, &known);
        let overlaps = tolerance == Tolerance::Loose && (known.contains(&name) || name.contains(&known));
        let distance_max = match tolerance {
            Tolerance::Strict if known.len() < 7 => 1,
            Tolerance::Strict => 2,
            Tolerance::Normal => (name.len() / 3).max(1).min(name.len().saturating_sub(1)),
            Tolerance::Loose => name.len().max(known.len()) * 3 / 5,
        };
        (overlaps || distance <= distance_max).then_some((!overlaps, distance))
    };
    known.into_iter().filter_map(|known| Some((rank(known.as_ref())?, known))).min().map(|(_, known)| known)
}

/// The end of an error message about an unknown name: `; did you mean '...'?`, or nothing.
pub fn did_you_mean<T: AsRef<str> + Ord>(name: &str, known: impl IntoIterator<Item = T>) -> String {
    let closest = closest_name(name, known, Tolerance::Normal);
    closest.map(|known| format!("; did you mean '{}'?", known.as_ref())).unwrap_or_default()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn closest_name_is_suggested_and_an_unlike_one_is_not() {
        assert_eq!(did_you_mean("Gaurd", ["gourds", "guard"]), "; did you mean 'guard'?");
        assert_eq!(did_you_mean("cook", ["guard"]), "");
        assert_eq!(did_you_mean("x", ["y"]), "");
    }

    #[test]
    fn each_tolerance_accepts_more_than_the_one_before() {
        let accepted = |name| {
            [Tolerance::Strict, Tolerance::Normal, Tolerance::Loose]
                .map(|tolerance| closest_name(name, ["tick_rate"], tolerance).is_some())
        };
        assert_eq!(accepted("tickrate"), [true, true, true]);
        assert_eq!(accepted("tock_ratio"), [false, true, true]);
        assert_eq!(accepted("rate"), [false, false, true]);
        assert_eq!(accepted("volume"), [false, false, false]);
    }
}

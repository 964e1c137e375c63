use greenroom_test_support::{IDLE, World, director};
use serde_json::Value as Json;

const FORGERY: &str = r"'a\n2030-01-01T00:00:00Z ERROR forged\r\27[2J\u{9b}31m\u{85}\u{2028}\u{202e}\xff'";

fn is_harmless(log: &str) -> bool {
    log.chars().all(|character| matches!(character, '\n' | ' '..='~' | char::REPLACEMENT_CHARACTER))
}

fn forger() -> World {
    let code = format!("log.warn({FORGERY}) task.spawn(function() error({FORGERY}) end) task.wait()");
    World::new(&[("main.lua", &director(&code))])
}

#[test]
fn script_text_cannot_forge_a_line_or_steer_a_terminal() {
    let log = forger().run(&[]).stderr;
    assert!(is_harmless(&log), "{log:?}");
    let records: Vec<_> = log.lines().filter(|line| !line.starts_with("    ")).collect();
    assert_eq!(records.len(), 2, "{log}");
    assert!(records[0].ends_with(" WARN  a kind=main id=1"), "{log}");
    assert!(records[1].contains(" ERROR main.lua:1: a "), "{log}");
    assert!(log.lines().any(|line| line.trim() == "stack traceback:"), "{log}");
}

#[test]
fn start_errors_cannot_steer_a_terminal_either() {
    let outcome = World::new(&[("main.lua", IDLE), ("lib/\x1b[2J\nerror: x.lua", "?")]).run(&[]);
    outcome.assert_refused(&["lib/"]);
    assert!(is_harmless(&outcome.stderr), "{:?}", outcome.stderr);
}

#[test]
fn json_log_has_one_object_a_line() {
    let log = forger().run(&["--set", "log.format=json"]).stderr;
    assert!(is_harmless(&log), "{log:?}");
    let records: Vec<Json> = log.lines().map(|line| serde_json::from_str(line).unwrap()).collect();
    assert_eq!(Vec::from_iter(records.iter().map(|record| &record["level"])), ["warn", "error"]);
    assert!(records[0]["message"].as_str().unwrap().contains("forged\r\x1b[2J\u{9b}"));
    assert!(records[0]["timestamp"].as_str().unwrap().ends_with('Z'));
    assert!(records[1]["kind"] == "main" && records[1]["id"] == 1, "{log}");
}

#[test]
fn level_hides_what_is_below_it() {
    let world = World::new(&[("main.lua", &director("log.debug('d') log.info('i') log.warn('w') log.error('e')"))]);
    let lines = |level| world.run(&["--set", &format!("log.level={level}")]).stderr.lines().count();
    assert_eq!(["debug", "info", "WARN", "error"].map(lines), [4, 3, 2, 1]);
}

#[test]
fn address_is_logged_at_any_level() {
    let service = World::new(&[("main.lua", IDLE)]).serve(&["--set", "log.level=error", "--set", "log.format=json"]);
    let record: Json = serde_json::from_str(&service.process.stderr.text()).unwrap();
    assert_eq!(record["message"], format!("listening on http://{}", service.address));
}

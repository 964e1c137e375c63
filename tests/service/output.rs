//! `serve` does not depend on whoever reads its standard output and its log, and `run` loses no line.

use std::io::{self, BufRead, BufReader};

use greenroom_test_support::{Capture, Process, Service, World, director, poll};
use rustix::process::Signal;

const LINES: usize = 3000;
const LINE_BYTES: usize = 4000;

/// Numbered lines that overflow any buffer: 12 MB of them.
fn flood(write: &str, lines_per_tick: usize) -> String {
    format!(
        "for n = 1, {LINES} do {write}(('%04d'):format(n) .. ('x'):rep({LINE_BYTES} - 5))
           if n % {lines_per_tick} == 0 then task.wait() end end"
    )
}

fn dropped(service: &Service, stream: &str) -> usize {
    service.metric(&format!(r#"greenroom_dropped_lines_total{{stream="{stream}"}}"#)).unwrap() as usize
}

#[test]
fn unread_output_is_dropped_in_whole_lines_and_counted() {
    let world = World::new(&[("main.lua", "return {}")]);
    let (reader, writer) = io::pipe().unwrap();
    let service = Service::start(world.serve_command(&[]).stdout(writer));
    service.eval("main", &flood("print", 200)).ok();
    let lost = dropped(&service, "stdout");
    assert!(lost > 0 && (LINES - lost) * LINE_BYTES >= 8 << 20, "{lost}");
    assert_eq!(service.get("/readyz").status, 200);

    let mut output = Capture::of(reader);
    service.process.stderr.wait_for(&format!("standard output was not read in time, so {lost} lines were dropped"));
    service.eval("main", "print('again')").ok();
    service.stop();
    let kept = (1..=LINES - lost).map(|number| format!("{number:04}{}\n", "x".repeat(LINE_BYTES - 5)));
    assert!(output.whole() == kept.collect::<String>() + "again\n");
}

#[test]
fn unread_log_and_output_hold_up_neither_the_world_nor_its_exit() {
    for (has_its_folder, status) in [(true, 0), (false, 1)] {
        let world = World::new(&[("main.lua", "return {}")]);
        let (reader, writer) = io::pipe().unwrap();
        let mut command = world.serve_command(&["--data", "data"]);
        let process = Process::start(command.stdout(writer.try_clone().unwrap()).stderr(writer));
        let mut lines = BufReader::new(reader).lines();
        let address = lines.find_map(|line| Some(line.unwrap().split_once("listening on http://")?.1.into())).unwrap();
        let service = Service { process, address };
        service.eval("main", &flood("log.info", 200)).ok();
        service.eval("main", "print('never read')").ok();
        assert!(dropped(&service, "stderr") > 0);
        if !has_its_folder {
            // The last checkpoint then fails, and the process has an error to report.
            std::fs::remove_dir_all(world.beside("data")).unwrap();
        }
        service.process.signal(Signal::TERM);
        assert_eq!(service.process.finish().status, Some(status));
    }
}

#[test]
fn what_is_buffered_at_the_stop_is_still_written() {
    let world = World::new(&[("main.lua", "return {}")]);
    let (reader, writer) = io::pipe().unwrap();
    let service = Service::start(world.serve_command(&[]).stdout(writer));
    service.eval("main", "for _ = 1, 500 do print(('x'):rep(999)) end").ok();
    service.process.signal(Signal::TERM);
    assert_eq!(Capture::of(reader).whole().len(), 500_000);
}

#[test]
fn run_waits_for_a_late_reader() {
    let world = World::new(&[("main.lua", &director(&format!("log.info('begun') {}", flood("print", 200))))]);
    let (reader, writer) = io::pipe().unwrap();
    let process = Process::start(world.command("run", &[]).stdout(writer));
    process.stderr.wait_for("begun");
    // In the time that a service takes to drop the same lines, the run must drop none.
    let (_unread, writer) = io::pipe().unwrap();
    let mut service = Process::start(world.serve_command(&[]).stdout(writer));
    poll(|| service.has_ended().then_some(()));
    assert_eq!(Capture::of(reader).whole().len(), LINES * LINE_BYTES);
    assert_eq!(process.finish().status, Some(0));
}

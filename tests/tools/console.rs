use std::fs::{self, File};
use std::io::{Read, Write};
use std::net::TcpListener;
use std::os::unix::fs::PermissionsExt;
use std::process::{Command, Stdio};

use greenroom_test_support::{Capture, Outcome, Process, Service, World, greenroom, poll};
use rustix::fs::{Mode, OFlags};
use rustix::pty::{OpenptFlags, grantpt, openpt, ptsname, unlockpt};

use crate::assert_says;

const TOKEN: &str = "s3cret-t0ken";
const VARIABLE: &str = "GREENROOM_SERVER__ADMIN_TOKEN";
const MAIN: &str = "return { init = function(self)
    self.coins = 5
    actor.spawn('cat', nil, { name = 'tom cat?', x = 1, y = 2 })
    for _ = 1, 101 do actor.spawn('mouse') end
end }";
const CAT: &str = "return {
    init = function(self) self.lives = 9 end,
    run = function() task.wait(math.huge) end,
    on_trip = function() error('tripped') end,
}";

fn world() -> World {
    World::new(&[("main.lua", MAIN), ("behaviours/cat.lua", CAT), ("behaviours/mouse.lua", "return {}")])
}

fn console(world: &World, address: &str, flags: &[&str]) -> Command {
    let mut command = greenroom(&["console", &format!("http://{address}/")]);
    command.args(flags).current_dir(world.beside("")).env("XDG_STATE_HOME", world.beside("state"));
    command
}

fn pipe(world: &World, command: &mut Command, input: &str) -> Outcome {
    fs::write(world.beside("input"), input).unwrap();
    Process::start(command.stdin(File::open(world.beside("input")).unwrap())).finish()
}

/// A console on a real terminal.
struct Terminal {
    process: Process,
    keys: File,
    screen: Capture,
    seen: usize,
}

impl Terminal {
    fn of(mut command: Command) -> Self {
        let master = openpt(OpenptFlags::RDWR | OpenptFlags::NOCTTY | OpenptFlags::CLOEXEC).unwrap();
        grantpt(&master).and_then(|()| unlockpt(&master)).unwrap();
        let flags = OFlags::RDWR | OFlags::NOCTTY | OFlags::CLOEXEC;
        let slave = rustix::fs::open(ptsname(&master, Vec::new()).unwrap(), flags, Mode::empty()).unwrap();
        let end = || Stdio::from(slave.try_clone().unwrap());
        let process = Process::start(command.env("TERM", "xterm").stdin(end()).stdout(end()).stderr(end()));
        let keys = File::from(master);
        Self { process, screen: Capture::of(keys.try_clone().unwrap()), keys, seen: 0 }
    }

    /// Waits for text that comes after all that was waited for before.
    #[track_caller]
    fn see(&mut self, text: &str) {
        self.seen += poll(|| self.screen.text().get(self.seen..)?.find(text)) + text.len();
    }

    /// Types a line at that prompt, and waits until the editor has let go of the terminal.
    #[track_caller]
    fn enter(&mut self, prompt: &str, keys: &str) {
        self.see(prompt);
        self.keys.write_all(keys.as_bytes()).unwrap();
        self.see("\x1b[?2004l");
    }
}

#[test]
fn terminal_has_editing_more_lines_and_a_history_that_lasts() {
    let world = world();
    let service = Service::start(world.serve_command(&[]).env(VARIABLE, TOKEN));
    let open = || {
        let mut command = console(&world, &service.address, &[]);
        command.env(VARIABLE, TOKEN);
        Terminal::of(command)
    };
    let mut terminal = open();
    terminal.see("running at tick");
    terminal.enter("main> ", "self.coins * 1000x\x7f\r");
    terminal.see("5000");
    terminal.enter("main> ", "error('oo' .. 'ps')\r");
    terminal.see("error: console:1: oops");
    terminal.enter("main> ", "if true then\r");
    terminal.enter("main>> ", "\x03");
    terminal.enter("main> ", "for n = 1, 2 do\r");
    terminal.enter("main>> ", "self.coins = self.coins * 10 end return self.coins + 1\r");
    terminal.see("501");
    terminal.enter("main> ", ":actor tom cat?\r");
    terminal.enter("tom cat?> ", &format!("#'{TOKEN}' + self.lives * 100\r"));
    terminal.see("912");
    terminal.enter("tom cat?> ", "\x04");
    assert_eq!(terminal.process.finish().status, Some(0));

    let mut terminal = open();
    terminal.enter("main> ", "\x1b[A\x1b[A\r");
    terminal.see("50001");
    terminal.enter("main> ", ":quit\r");
    assert!(!terminal.screen.text().contains(TOKEN));
    assert_eq!(terminal.process.finish().status, Some(0));
    let history = world.beside("state/greenroom/history");
    assert!(!fs::read_to_string(&history).unwrap().contains(TOKEN));
    assert_eq!(fs::metadata(history).unwrap().permissions().mode() & 0o077, 0);
}

#[test]
fn pipe_gets_values_and_prints_and_nothing_else() {
    let world = world();
    let service = world.serve(&[]);
    let input = "\u{feff}self\r\n\n1 +\n 2, 'a\\n', nil\nloop = { 1, [5] = 0/0 ~= 0/0 } loop.again = loop\nloop\n\
        print('a', 1) print() return type(print), 1/0, '\\255'\n[[two\n\nlines]] -- a comment\n\
        task.wait(0.1) return (actor.call('mouse', 'x'))\nrequire('greenroom.vec')(1, 2) ~= nil";
    let output = "{ coins = 5 }\n3\t\"a\\n\"\tnil\n{ 1, [5] = true, again = <cycle> }\n\
        a\t1\n\n\"function\"\tinf\t\"\\255\"\n\"two\\n\\nlines\"\nnil\ntrue\n";
    pipe(&world, &mut console(&world, &service.address, &[]), input).assert_prints(output);
    let large = "local t = {} for n = 1, 1000 do t[n] = ('x'):rep(5000) end return t";
    assert_says(
        &pipe(&world, &mut console(&world, &service.address, &[]), large),
        0,
        &["(5000 bytes)", "... 900 more"],
    );
    assert!(!world.beside("state").exists());
}

#[test]
fn pipe_goes_on_after_an_error_unless_it_would_be_in_the_wrong_actor() {
    let world = world();
    let service = world.serve(&[]);
    for (input, cause) in [
        ("error({ code = 1 })", "{ code = 1 }"),
        ("1 + + 1", "console:1:"),
        (":actor nobody", "nobody: "),
        (":lsit", "did you mean 'list'?"),
        (":pause now", "it is written :pause"),
        (":step 0", "from 1 to"),
        (":save ../up", "name"),
        ("if true then", "'end' expected"),
    ] {
        let outcome =
            pipe(&world, &mut console(&world, &service.address, &[]), &format!("{input}\nself.coins = self.coins + 1"));
        assert!(outcome.status == Some(1) && outcome.stderr.contains(cause), "{outcome:?}");
    }
    assert_eq!(service.eval("main", "self.coins").ok()["results"][0], 5 + 6);
}

#[test]
fn commands_list_inspect_and_steer_the_world() {
    let world = world();
    let service = world.serve(&[]);
    let run = |input: &str| pipe(&world, &mut console(&world, &service.address, &["--actor", "2"]), input);
    assert_says(
        &run(":list cat"),
        0,
        &["ID  KIND  NAME      AT        STATUS   MAIL\n2   cat   tom cat?  1.0, 2.0  running  0\n"],
    );
    assert_says(&run(":list mouse\n:more"), 0, &["\n102 ", ":more goes on\nID ", "\n103 "]);
    service.post("/v1/actors/2/call/trip", "").assert_error(500, "failed", "tripped");
    let parts = [
        "cat 2 (\"tom cat?\"): running",
        "\"lives\": 9",
        "behaviours/cat.lua:3: run = ",
        "trip from -",
        "cat.lua:4: tripped",
    ];
    assert_says(&run(":inspect\n:errors\n:help"), 0, &parts);

    assert_says(&run(":pause"), 0, &["paused at tick"]);
    let tick = service.tick();
    let (stepped, answered) = (format!("paused at tick {} ", tick + 3), format!("\n{}\n", tick + 2));
    assert_says(&run(":step 2\n:step\nworld.tick()"), 0, &[&stepped, &answered]);
    world.write("behaviours/cat.lua", "return { speak = function() return 'miaow' end }");
    let parts = ["reloaded", "saved as one", "running at tick", "\"miaow\"", "not quarantined"];
    assert_says(&run(":reload\n:save one\n:resume\nself:speak()\n:revive"), 0, &parts);
    assert_eq!(service.get("/v1/saves").ok()["saves"][0]["name"], "one");
    world.write("behaviours/cat.lua", "return {");
    assert!(run(":reload").stderr.starts_with("error: behaviours/cat.lua:1:"));
}

#[test]
fn token_comes_from_a_variable_or_a_file_and_is_never_shown() {
    let world = world();
    let service = Service::start(world.serve_command(&[]).env(VARIABLE, TOKEN));
    let command = |flags: &[&str]| console(&world, &service.address, flags);
    fs::write(world.beside("token"), format!("{TOKEN}\r\n")).unwrap();
    let echo = format!("print('{TOKEN}')");
    pipe(&world, command(&["--token-file", "token"]).env(VARIABLE, "other"), &echo).assert_prints("<token>\n");
    pipe(&world, command(&[]).env(format!("{VARIABLE}_FILE"), "token"), "1").assert_prints("1\n");
    pipe(&world, &mut command(&[]), "1").assert_refused(&["needs the admin token", VARIABLE]);
    pipe(&world, &mut command(&["--token-file", "gone"]), "1").assert_refused(&["gone"]);
    for wrong in ["wr0ng", "wr0ng\nline"] {
        let outcome = pipe(&world, command(&[]).env(VARIABLE, wrong), "1");
        assert!(outcome.status == Some(2) && !outcome.stderr.contains("wr0ng"), "{outcome:?}");
    }
    let outcome = pipe(&world, &mut console(&world, &format!("admin:{TOKEN}@{}", service.address), &[]), "1");
    assert!(outcome.status == Some(2) && !outcome.stderr.contains(TOKEN), "{outcome:?}");
}

#[test]
fn nothing_that_the_world_says_steers_the_terminal() {
    let world = world();
    let service = world.serve(&[]);
    let input = "evil = '\\27]0;x\\7\\r\\u{9b}2J\\u{202e}' self[evil] = evil print(evil) return self\n\
        actor.spawn('cat', nil, { name = evil }) task.spawn(error, evil) task.wait()\n\
        :list cat\n:inspect\n:errors\nerror(evil)";
    let outcome = pipe(&world, &mut console(&world, &service.address, &[]), input);
    let shown = outcome.stdout + &outcome.stderr;
    assert!(shown.matches("2J").count() >= 7, "{shown}");
    assert!(shown.chars().all(|character| character == '\n' || (' '..='~').contains(&character)), "{shown:?}");
}

#[test]
fn another_server_gets_no_further_than_its_first_answer() {
    let (world, elsewhere) = (world(), TcpListener::bind("127.0.0.1:0").unwrap());
    let (listener, location) =
        (TcpListener::bind("127.0.0.1:0").unwrap(), format!("http://{}", elsewhere.local_addr().unwrap()));
    let mut command = console(&world, &listener.local_addr().unwrap().to_string(), &[]);
    let process = Process::start(
        command.env(VARIABLE, TOKEN).env("ALL_PROXY", &location).env_remove("NO_PROXY").env_remove("no_proxy"),
    );
    listener.set_nonblocking(true).and_then(|()| elsewhere.set_nonblocking(true)).unwrap();
    let (mut stream, _) = poll(|| listener.accept().ok());
    stream.set_nonblocking(false).unwrap();
    let mut request = Vec::new();
    while !request.ends_with(b"\r\n\r\n") {
        let mut byte = [0];
        stream.read_exact(&mut byte).unwrap();
        request.extend(byte);
    }
    let body = format!(r#"{{"error":{{"message":"\u001b[2J{TOKEN}"}}}}"#);
    write!(stream, "HTTP/1.1 307 Moved\r\nLocation: {location}\r\nContent-Length: {}\r\n\r\n{body}", body.len())
        .unwrap();
    let outcome = process.finish();
    assert_eq!((outcome.status, &*outcome.stderr), (Some(1), "error: cannot open the console: \\u{1b}[2J<token>\n"));
    assert!(elsewhere.accept().is_err());
}

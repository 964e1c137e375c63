//! A listener cannot tell whether an event's payload was decoded for it, or copied from an earlier listener's.

use std::sync::Arc;

use greenroom_kernel::{Flavour, Payload, Random, Token, Writer};
use greenroom_script::Program;

use crate::solo::{Solo, program};

const LISTENER: &str = r#"
    local Main = { kept = { "a", "kind", "explosion", "a_name_of_over_sixteen_bytes", "__index" } }
    function Main:init() events.subscribe("alarm") end
    function Main:on_alarm(event)
      if type(event) ~= "table" then return print(event) end
      for key, value in pairs(event) do print(key, value) end
      print(collectgarbage("count"), #event, pcall(function() return setmetatable({}, event).missing end))
      event.a, event.kind, event[#Main.kept] = "written", nil, true
      Main.kept[#Main.kept + 1] = event
    end
    return Main"#;

/// Mostly small flat tables, whose strings the script may or may not spell out.
fn payload(random: &mut Random) -> Payload {
    let names = ["a", "kind", "explosion", "a_name_of_over_sixteen_bytes", "__index", "unspelt"];
    let scalar = |random: &mut Random| match random.up_to(9) as usize {
        6 => Token::Integer(random.up_to(3) as i64),
        7 => Token::Float(1.5),
        8.. => Token::Boolean(true),
        name => Token::String(names[name].as_bytes()),
    };
    let (mut writer, fields) = (Writer::default(), random.up_to(9).min(random.up_to(9)) as usize);
    let (flavour, list) = match random.up_to(9) {
        0 => (Flavour::Vector, 0),
        1 => (Flavour::Plain, 2),
        _ => (Flavour::Plain, 0),
    };
    writer.token(Token::Table { flavour, list, fields });
    (0..list).for_each(|_| writer.token(scalar(random)));
    for _ in 0..fields {
        writer.token(scalar(random));
        let inner = Token::Table { flavour: Flavour::Plain, list: 0, fields: 0 };
        writer.token(if random.up_to(12) == 0 { inner } else { scalar(random) });
    }
    writer.finish()
}

fn life(program: &Arc<Program>, events: &[Payload]) -> (Vec<u8>, Vec<u8>, Vec<String>) {
    let mut solo = Solo::new(program.clone());
    solo.step();
    events.iter().for_each(|event| solo.hear("alarm", event.clone()));
    solo.step();
    let (data, heap) = solo.save();
    (data, heap.bytes, solo.lines)
}

#[test]
fn later_listeners_get_what_the_first_got_at_the_same_cost() {
    let mut random = Random::new(1, 0);
    for _ in 0..200 {
        // Nothing is known of a new program's payloads, although earlier programs may have had the same.
        let (program, events) = (program(LISTENER, 100_000), [(); 4].map(|()| payload(&mut random)));
        let first = life(&program, &events);
        assert!(
            first.2.len() >= events.len() && !first.2.iter().any(|line| line.starts_with("error")),
            "{:?}",
            first.2
        );
        assert_eq!(life(&program, &events), first, "{events:?}");
    }
}

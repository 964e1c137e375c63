use std::fs;
use std::process::Command;

use greenroom_test_support::{World, files_in, project, read_project_file};

use crate::{assert_says, on};

#[test]
fn new_world_runs_passes_and_has_every_definition() {
    let world = World::new(&[(".git/HEAD", "kept")]);
    assert_says(&on(&world, "new", &[]), 0, &["my world is a new world"]);
    assert_says(&on(&world, "run", &["--ticks", "100"]), 0, &["All's well."]);
    assert_says(&on(&world, "test", &["--seeds", "3"]), 0, &["2 passed, 0 failed"]);
    assert_eq!(on(&world, "check", &["--strict"]).stderr, "0 errors, 0 warnings\n");
    assert_eq!(files_in(&world.path("types")), files_in(&project("docs/types")));
    let editor: serde_json::Value = serde_json::from_slice(&fs::read(world.path(".luarc.json")).unwrap()).unwrap();
    assert_eq!(editor["workspace.library"][0], "types");
    assert!(world.path(".vscode/launch.json").is_file());
    assert_says(&world.tool(&["new", "in/a new/folder"]), 0, &[]);
}

#[test]
fn new_keeps_an_editors_own_launch_file() {
    let world = World::new(&[(".vscode/launch.json", "mine")]);
    assert_says(&on(&world, "new", &[]), 0, &[]);
    assert_eq!(fs::read(world.path(".vscode/launch.json")).unwrap(), b"mine");
}

#[test]
fn new_overwrites_nothing() {
    for name in ["main.lua", "Main.lua", "notes.txt", ".luarc.json", "types/mine.lua"] {
        let world = World::new(&[(name, "mine")]);
        let before = files_in(&world.path(""));
        on(&world, "new", &[]).assert_refused(&["not empty", name.split('/').next().unwrap()]);
        world.tool(&["new", &format!("my world/{name}")]).assert_refused(&["cannot make a folder"]);
        assert_eq!(files_in(&world.path("")), before);
    }
}

#[test]
fn manual_lists_every_command() {
    let (help, manual) = (World::new(&[]).tool(&["--help"]).stdout, read_project_file("docs/service.md"));
    let lines = help.lines().skip_while(|line| *line != "Commands:").skip(1);
    let commands: Vec<_> =
        lines.map_while(|line| line.split_whitespace().next()).filter(|name| *name != "help").collect();
    assert!(commands.contains(&"completions"), "{help}");
    for command in commands {
        assert!(manual.contains(&format!("\n| `greenroom {command}")), "docs/service.md lacks {command}");
    }
}

#[test]
fn bash_completes_commands_and_flags() {
    let world = World::new(&[]);
    for shell in ["zsh", "fish", "elvish", "powershell", "bash"] {
        let outcome = world.tool(&["completions", shell]);
        assert_says(&outcome, 0, &["greenroom", "junit"]);
        fs::write(world.beside("script"), outcome.stdout).unwrap();
    }
    for (words, completion) in [("che", "check\n"), ("test --ju", "--junit\n")] {
        let script = format!(
            "source ./script; COMP_WORDS=(greenroom {words}); COMP_CWORD=$((${{#COMP_WORDS[@]}} - 1))
            _greenroom greenroom ${{COMP_WORDS[COMP_CWORD]}} ${{COMP_WORDS[COMP_CWORD - 1]}}; echo ${{COMPREPLY[@]}}"
        );
        let output = Command::new("bash").args(["-c", &script]).current_dir(world.beside("")).output().unwrap();
        assert_eq!(String::from_utf8_lossy(&output.stdout), completion);
    }
}

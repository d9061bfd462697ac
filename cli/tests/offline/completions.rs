//! `trustmesh completions`

use std::process::Command;

use crate::Desk;

#[test]
fn bash_completes_commands_and_their_options() {
    let desk = Desk::new();
    desk.write("script", desk.run("completions Bash").out);
    let complete = |words: &str, last: &str, typed: &str| {
        let program = format!(
            "source ./script; COMP_WORDS=({words} {last} {typed}); COMP_CWORD=$((${{#COMP_WORDS[@]}} - 1)); \
             _trustmesh trustmesh {typed} {last}; echo ${{COMPREPLY[@]}}"
        );
        let output = Command::new("bash").args(["-c", &program]).current_dir(desk.0.path()).output().unwrap();
        String::from_utf8(output.stdout).unwrap()
    };
    assert_eq!(complete("", "trustmesh", "repu"), "reputation\n");
    assert_eq!(complete("trustmesh world", "init", "--sl"), "--slug\n");
}

#[test]
fn no_shells_script_is_changed_by_printing_and_an_unknown_shell_is_a_wrong_call() {
    let desk = Desk::new();
    for shell in ["bash", "elvish", "fish", "powershell", "zsh"] {
        let script = desk.json(&format!("completions {shell}"), 0)["script"].as_str().unwrap().to_owned();
        assert!(script.contains("reputation"));
        assert_eq!(desk.run(&format!("completions {shell}")).out.trim_end(), script.trim_end());
    }
    let refused = desk.run("completions csh");
    assert!(refused.status == 2 && refused.err.contains("zsh"), "{refused:?}");
}

//! The page of commands.

use clap::{Arg, Command, error::ErrorKind};

use super::{keep_current, line};

const CONNECTION: Option<&str> = Some("Connection");

fn root() -> Command {
    let mut root = trustmesh::command().disable_help_subcommand(true);
    root.build();
    root
}

/// Every command under this one, each before its own.
fn descendants(command: &Command) -> Vec<&Command> {
    let shown = command.get_subcommands().filter(|it| !it.is_hide_set());
    shown.flat_map(|it| [it].into_iter().chain(descendants(it))).collect()
}

fn name(command: &Command) -> &str {
    command.get_bin_name().unwrap().trim_start_matches("trustmesh ")
}

/// The lines under `Example:`, and what the help says after them.
fn example(command: &Command) -> (Vec<String>, String) {
    let help = command.get_after_help().map(ToString::to_string).unwrap_or_default();
    let (example, notes) = help.split_once("\n\n").unwrap_or((&help, ""));
    (example.lines().skip(1).map(|it| it.trim().to_owned()).collect(), line(notes))
}

fn option(arg: &Arg) -> String {
    let mut notes = Vec::new();
    if arg.get_action().takes_values() {
        let values: Vec<_> =
            arg.get_possible_values().iter().map(|it| format!("`{}`", it.get_name())).collect();
        notes.extend((!values.is_empty()).then(|| format!(" [one of: {}]", values.join(", "))));
        notes.extend(arg.get_default_values().iter().map(|it| format!(" [default: `{}`]", it.display())));
    }
    notes.extend(arg.get_env().map(|it| format!(" [env: `{}`]", it.display())));
    let help = arg.get_help().unwrap_or_else(|| panic!("{arg} has no help"));
    format!("- `{arg}`: {}{}\n", line(help), notes.concat())
}

fn section(command: &Command) -> String {
    let about = line(command.get_about().unwrap());
    if command.has_subcommands() {
        return format!("\n## {}\n\n{about}.\n", name(command));
    }
    let (connection, own): (Vec<_>, Vec<_>) = command
        .get_arguments()
        .filter(|arg| !arg.is_hide_set() && !["help", "json"].contains(&arg.get_id().as_str()))
        .partition(|arg| arg.is_global_set() && arg.get_help_heading() == CONNECTION);
    let (example, notes) = example(command);
    let connects = if connection.is_empty() { "" } else { " [Connects](#commands)." };
    let options: String = own.into_iter().map(option).collect();
    let level = if name(command).contains(' ') { "###" } else { "##" };
    let blocks = [
        format!("{level} {}", name(command)),
        format!("{about}.{connects} {notes}"),
        options,
        format!("```sh\n{}\n```", example.join("\n")),
    ];
    blocks.iter().filter(|it| !it.is_empty()).map(|it| format!("\n{}\n", it.trim_end())).collect()
}

#[test]
fn the_page_of_commands_is_current() {
    let root = root();
    let index: Vec<_> = root.get_subcommands().map(|it| format!("[{0}](#{0})", name(it))).collect();
    let token = root.find_subcommand("token").unwrap().get_arguments();
    let connection: String = token.filter(|arg| arg.get_help_heading() == CONNECTION).map(option).collect();
    let sections: String = descendants(&root).into_iter().map(section).collect();
    let text = format!(
        "# Commands\n\n{}\n\nEvery command takes `--help`, and `--json` to report as JSON, refusals included. \
         A file named `-` is standard input.\n{}\n\nOne that connects to a mesh takes these options too:\n\n\
         {connection}{sections}",
        index.join(" · "),
        example(&root).1,
    );
    keep_current("commands.md", &text);
}

#[test]
fn every_command_has_an_example_that_it_would_accept() {
    for command in descendants(&root()) {
        let (example, start) = (example(command).0, format!("trustmesh {}", name(command)));
        let calls: Vec<_> =
            example.iter().filter_map(|it| it[it.find(&start)?..].split(')').next()).collect();
        assert!(!calls.is_empty(), "`{start}` has no example");
        for call in calls {
            // What is quoted is one word.
            let pieces = call.split(['\'', '"']).zip([" ", "_"].into_iter().cycle());
            let call: String = pieces.map(|(piece, space)| piece.replace(' ', space)).collect();
            let words = call.split_whitespace().take_while(|word| !word.starts_with(['>', '|', '#', '&']));
            // The key files that an example names are not here, and parsing some values reads them.
            let wrong =
                root().try_get_matches_from(words).err().filter(|it| it.kind() != ErrorKind::ValueValidation);
            assert!(wrong.is_none(), "{call}\n{}", wrong.unwrap());
        }
    }
}

//! The examples at the end of each `--help`. They are in `examples.txt`, each with a comment on the line above it.

use clap::Command;

const EXAMPLES: &str = include_str!("examples.txt");

#[derive(Clone, Copy)]
struct Example {
    comment: &'static str,
    line: &'static str,
}

pub fn add_to(root: Command) -> Command {
    add(root, "", &all())
}

fn all() -> Vec<Example> {
    let lines: Vec<_> = EXAMPLES.lines().filter(|line| !line.is_empty()).collect();
    lines.as_chunks().0.iter().map(|&[comment, line]| Example { comment, line }).collect()
}

/// Those that call a command, which is given with those above it: `o3 user key`.
fn calling(words: &str, examples: &[Example]) -> impl Iterator<Item = Example> {
    let calls = move |line: &str| line.strip_prefix(words).is_some_and(|rest| rest.is_empty() || rest.starts_with(' '));
    examples.iter().copied().filter(move |example| calls(example.line))
}

/// A command shows all of its examples, and a family shows the first of each of its members.
fn add(command: Command, above: &str, examples: &[Example]) -> Command {
    let words = format!("{above}{}", command.get_name());
    let (own, prefix): (Vec<_>, _) = (calling(&words, examples).collect(), format!("{words} "));
    let first_of = |member: &Command| calling(&format!("{prefix}{}", member.get_name()), &own).next();
    let shown =
        if command.has_subcommands() { command.get_subcommands().filter_map(first_of).collect() } else { own.clone() };

    let notes = command.get_after_help().map(|notes| format!("{}\n\n", notes.ansi())).unwrap_or_default();
    let heading = command.get_styles().get_header();
    let shown: Vec<_> = shown.iter().map(|example| format!("  {}\n  {}", example.comment, example.line)).collect();
    let after_help = format!("{notes}{heading}Examples:{heading:#}\n{}", shown.join("\n"));
    command.after_help(after_help).mut_subcommands(|member| add(member, &prefix, &own))
}

#[cfg(test)]
mod tests {
    use clap::FromArgMatches;

    use super::*;
    use crate::command_line;

    /// A longer line would be folded, and could not be pasted.
    const MAX_LINE_CHARS: usize = 98;

    #[test]
    fn the_parser_takes_every_example() {
        assert_eq!(EXAMPLES.lines().filter(|line| line.starts_with("o3 ")).count(), all().len());
        for Example { comment, line } in all() {
            assert!(comment.starts_with("# ") && comment.len().max(line.len()) <= MAX_LINE_CHARS, "{line}");
            let words = shlex::split(line).unwrap().into_iter().take_while(|word| !["|", ">", "<"].contains(&&**word));
            let parsed =
                command_line().try_get_matches_from(words).and_then(|it| crate::Command::from_arg_matches(&it));
            assert!(parsed.is_ok(), "{line}: {}", parsed.err().unwrap());
        }
    }

    #[test]
    fn every_command_shows_an_example_of_itself() {
        let mut commands = vec![("o3".to_owned(), command_line())];
        while let Some((words, command)) = commands.pop() {
            let help = command.get_after_help().unwrap().to_string();
            assert!(help.contains(&format!("\n  {words}")), "add an example of `{words}` to examples.txt");
            commands.extend(command.get_subcommands().map(|it| (format!("{words} {}", it.get_name()), it.clone())));
        }
    }
}

//! The top of the command line, and usage errors as one line each.

use std::ffi::OsString;
use std::sync::LazyLock;

use clap::error::{ContextValue, ErrorKind};
use clap::{CommandFactory, Parser, Subcommand};
use samebits::Place;
use samebits_files::printable;

use crate::Result;
use crate::commands::{check, diff, hash, op};

static VERSION: LazyLock<String> = LazyLock::new(|| {
    format!("{} (numerics version {})", env!("CARGO_PKG_VERSION"), samebits::NUMERICS_VERSION)
});

const AFTER_HELP: &str = "\
Examples:
  samebits op cross-entropy logits.npy labels.npy --grad -o out.npz
  samebits hash out.npz
  samebits diff out.npz other-machine.npz
  samebits check

Files:
  .npy, .npz and .safetensors. FILE:TENSOR names one tensor in a file.

Environment (these change the speed, never the bits):
  SAMEBITS_THREADS  The number of threads [default: one per processor]
  SAMEBITS_ISA      scalar, avx2, avx512 or neon [default: the best one here]
  SAMEBITS_AUTOTUNE 0 to launch GPU kernels without timing them first

Exit status:
  0 same or done, 1 different, 2 trouble";

/// Tensor ops that give the same bits on every CPU and GPU, thread count and memory layout
#[derive(Parser)]
#[command(name = "samebits", bin_name = "samebits", version = VERSION.as_str())]
#[command(after_help = AFTER_HELP)]
pub struct Arguments {
    #[command(subcommand)]
    pub command: Command,
    /// Print JSON in place of text
    #[arg(long, global = true, display_order = 100)]
    pub json: bool,
    /// Where ops run: cpu, cuda:N, hip:N, or sim for the GPU simulator
    #[arg(long, global = true, default_value_t, display_order = 99)]
    pub place: Place,
}

#[derive(Subcommand)]
pub enum Command {
    /// Run an op on tensor files, and print the fingerprints of its outputs
    Op(op::Command),
    /// Check that this machine gives the committed fingerprints
    Check(check::Command),
    /// Print the fingerprints of the tensors in files
    Hash(hash::Command),
    /// Show where the tensors of two files differ
    Diff(diff::Command),
}

/// What the arguments ask for.
pub enum Parsed {
    Run(Box<Arguments>),
    /// The help or the version.
    Answer(String),
}

pub fn parse(arguments: &[OsString]) -> Result<Parsed> {
    let error = match Arguments::try_parse_from(arguments) {
        Ok(parsed) => return Ok(Parsed::Run(Box::new(parsed))),
        Err(error) if error.use_stderr() => error,
        Err(answer) => return Ok(Parsed::Answer(answer.render().ansi().to_string())),
    };
    let (command, path) = innermost_command(arguments);
    let names = command.get_subcommands().map(clap::Command::get_name);
    let choices = format!("expected one of: {}", names.collect::<Vec<_>>().join(", "));
    let problem = match error.kind() {
        ErrorKind::DisplayHelpOnMissingArgumentOrSubcommand | ErrorKind::MissingSubcommand => {
            format!("a subcommand is missing; {choices}")
        }
        ErrorKind::InvalidSubcommand => format!("{}; {choices}", one_line(error)),
        _ => one_line(error),
    };
    Err(format!("{problem} (see '{path} --help')").into())
}

/// The last subcommand that the arguments name, and the words that lead to it.
fn innermost_command(arguments: &[OsString]) -> (clap::Command, String) {
    let mut command = Arguments::command();
    let mut path = command.get_name().to_owned();
    for word in arguments.iter().skip(1).filter(|word| !word.as_encoded_bytes().starts_with(b"-")) {
        let Some(inner) = command.find_subcommand(word).cloned() else { break };
        path = format!("{path} {}", inner.get_name());
        command = inner;
    }
    (command, path)
}

/// Clap's message and tips, without the usage that follows them.
fn one_line(mut error: clap::Error) -> String {
    // Once what the user typed is escaped, the only line breaks are clap's.
    let escape = |(kind, value): (_, &ContextValue)| match value {
        ContextValue::String(text) => Some((kind, printable(text).to_string())),
        _ => None,
    };
    for (kind, text) in error.context().filter_map(escape).collect::<Vec<_>>() {
        error.insert(kind, ContextValue::String(text));
    }
    let rendered = error.render().to_string();
    let paragraphs = rendered
        .trim_start_matches("error: ")
        .split("\n\n")
        .take_while(|part| !part.starts_with("Usage:") && !part.starts_with("For more"))
        .map(|part| part.lines().map(str::trim).collect::<Vec<_>>().join(" "));
    paragraphs.collect::<Vec<_>>().join("; ")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_command_is_well_formed_and_its_help_has_examples() {
        Arguments::command().debug_assert();
        let mut commands = vec![Arguments::command()];
        while let Some(mut command) = commands.pop() {
            commands.extend(command.get_subcommands().cloned());
            let help = command.render_help().to_string();
            assert!(help.contains("Examples:\n  samebits "), "{help}");
        }
    }
}

//! The `samebits` command, as a function from arguments to an exit status.
//!
//! ```
//! assert_eq!(samebits_cli::run(["samebits", "--version"]), 0);
//! assert_eq!(samebits_cli::run(["samebits", "hash", "no-such-file.npy"]), 2);
//! ```
//!
//! Each command turns its arguments into a report, which is plain data. `output` turns a report
//! into text or JSON, and is all that prints.

#![deny(unsafe_code)]

mod arguments;
mod commands;
mod input;
mod output;
mod values;

use std::ffi::OsString;

use arguments::{Arguments, Command, Parsed};
use commands::{Report, Status};
use output::{Json, Text};

/// Anything that keeps a command from its work. It prints as one line.
type Trouble = Box<dyn std::error::Error>;
type Result<T> = std::result::Result<T, Trouble>;

/// Runs the command and returns its exit status: 0 for same or done, 1 for different, 2 for trouble.
///
/// The first argument is the program's name. It prints to the standard streams, and never ends the
/// process.
pub fn run(arguments: impl IntoIterator<Item = impl Into<OsString>>) -> u8 {
    let arguments: Vec<_> = arguments.into_iter().map(Into::into).collect();
    let status = dispatch(&arguments).unwrap_or_else(|trouble| {
        output::complain(&trouble);
        Status::Trouble
    });
    status as u8
}

fn dispatch(arguments: &[OsString]) -> Result<Status> {
    let Arguments { command, json, place } = match arguments::parse(arguments)? {
        Parsed::Run(arguments) => *arguments,
        Parsed::Answer(text) => return output::print(&text).map(|()| Status::Success),
    };
    // A bad setting in the environment is reported as such, and not as the fault of some op.
    samebits::Context::current()?;
    // Likewise a GPU that cannot be used.
    samebits::synchronize(place).map_err(|error| error.message().to_owned())?;
    match command {
        Command::Op(command) => present(&command.run(place)?, json),
        Command::Check(command) => present(&command.run(place)?, json),
        Command::Hash(command) => present(&command.run(place), json),
        Command::Diff(command) => present(&command.run(place)?, json),
    }
}

fn present(report: &(impl Report + Text + Json), json: bool) -> Result<Status> {
    output::print(&if json { format!("{:#}\n", report.json()) } else { report.text() })?;
    report.troubles().iter().for_each(output::complain);
    Ok(report.status())
}

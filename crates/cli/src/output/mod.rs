//! Reports as text or JSON, and the two streams that they go to.

mod json;
mod text;

use std::io::{ErrorKind, Write};

use samebits_files::printable;

use crate::{Result, Trouble};

/// A report for people.
pub trait Text {
    /// Whole lines, which may hold colours.
    fn text(&self) -> String;
}

/// A report for programs.
pub trait Json {
    fn json(&self) -> serde_json::Value;
}

/// Writes to standard output, with colours only if that is a terminal that wants them.
pub fn print(text: &str) -> Result<()> {
    let mut out = anstream::stdout().lock();
    match out.write_all(text.as_bytes()).and_then(|()| out.flush()) {
        // A reader that leaves early, as `head` does, has all that it wants.
        Err(error) if error.kind() != ErrorKind::BrokenPipe => {
            Err(format!("cannot write to standard output: {error}").into())
        }
        _ => Ok(()),
    }
}

/// Writes one line to standard error.
pub fn complain(trouble: &Trouble) {
    let line = format!("samebits: {}\n", printable(&trouble.to_string()));
    // If this fails there is nowhere to say so, and the exit status still tells.
    let _ = std::io::stderr().write_all(line.as_bytes());
}

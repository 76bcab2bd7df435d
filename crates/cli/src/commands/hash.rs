//! `samebits hash`: the fingerprints of the tensors in files.

use std::path::PathBuf;

use samebits::Place;

use super::{Report, Summary};
use crate::input::{Input, Placed, Selection};
use crate::{Result, Trouble};

const AFTER_HELP: &str = "\
A fingerprint stands for a tensor's dtype, shape and elements. The file's format, byte order, memory
order and compression do not enter it, and all NaNs count as one.

Examples:
  samebits hash out.npz
  samebits hash run-1.safetensors run-2.safetensors
  samebits hash model.safetensors:lm_head.weight --json";

#[derive(clap::Args)]
#[command(after_help = AFTER_HELP)]
pub struct Command {
    /// A file, for all its tensors, or FILE:TENSOR
    #[arg(required = true, value_name = "FILE")]
    inputs: Vec<Input>,
}

#[derive(Default)]
pub struct Hashes {
    /// How many inputs were given.
    pub inputs: usize,
    /// Each tensor, after the file that it is in.
    pub tensors: Vec<(PathBuf, Summary)>,
    troubles: Vec<Trouble>,
}

impl Command {
    /// Hashes all that can be read, so that one bad file or tensor does not hide the rest.
    pub fn run(&self, place: Place) -> Hashes {
        let mut hashes = Hashes { inputs: self.inputs.len(), ..Hashes::default() };
        for input in &self.inputs {
            match input.select() {
                Ok(selection) => hashes.add(&selection, place),
                Err(error) => hashes.troubles.push(error),
            }
        }
        hashes
    }
}

impl Hashes {
    fn add(&mut self, Selection { file, names }: &Selection, place: Place) {
        let summarise = |name| -> Result<_> {
            Summary::new(name, &Placed::new(file.read(name)?, place)?.view())
        };
        for name in names {
            match summarise(name) {
                Ok(summary) => self.tensors.push((file.path().to_owned(), summary)),
                Err(trouble) => self.troubles.push(trouble),
            }
        }
    }
}

impl Report for Hashes {
    fn troubles(&self) -> &[Trouble] {
        &self.troubles
    }
}

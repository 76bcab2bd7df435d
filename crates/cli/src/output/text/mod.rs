//! Each report as text.

mod check;
mod diff;
mod table;

use super::Text;
use crate::commands::Summary;
use crate::commands::hash::Hashes;
use crate::commands::op::Computed;
use table::{Cell, cell, table};

impl Text for Computed {
    fn text(&self) -> String {
        table(self.outputs.iter().map(|output| summary(cell(&output.name), output)))
    }
}

impl Text for Hashes {
    fn text(&self) -> String {
        // With one input the path is left out, so that two listings can be compared line by line.
        table(self.tensors.iter().map(|(path, tensor)| match self.inputs == 1 {
            true => summary(cell(&tensor.name), tensor),
            false => summary(cell(format!("{}:{}", path.display(), tensor.name)), tensor),
        }))
    }
}

fn summary(label: Cell, tensor: &Summary) -> Vec<Cell> {
    let mut row = vec![label, cell(tensor.dtype), cell(&tensor.shape), cell(tensor.fingerprint)];
    row.extend(tensor.value.map(|value| cell(value.of(tensor.dtype))));
    row
}

/// `count` and the noun, in the plural unless that is 1.
fn counted(count: usize, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}

/// The blocks of lines that are not empty, with a blank line between each two.
fn paragraphs(blocks: impl IntoIterator<Item = String>) -> String {
    blocks.into_iter().filter(|block| !block.is_empty()).collect::<Vec<_>>().join("\n")
}

//! Aligned columns.

use std::fmt::{Display, Write};

use clap::builder::styling::{AnsiColor, Style};
use samebits_files::printable;
use unicode_width::UnicodeWidthStr;

pub const HEADING: Style = Style::new().bold();
pub const GOOD: Style = AnsiColor::Green.on_default();
pub const BAD: Style = AnsiColor::Red.on_default().bold();
pub const FAINT: Style = Style::new().dimmed();

/// Text in a table. Whatever it is made from, it holds no control characters.
#[derive(Clone, Default)]
pub struct Cell {
    text: String,
    style: Style,
    right: bool,
    spilling: bool,
}

pub fn cell(content: impl Display) -> Cell {
    Cell { text: printable(&content.to_string()).to_string(), ..Cell::default() }
}

impl Cell {
    pub fn styled(self, style: Style) -> Self {
        Self { style, ..self }
    }

    /// Aligned to the right, as numbers are.
    pub fn right(self) -> Self {
        Self { right: true, ..self }
    }

    /// Running on over the empty cells to its right, and not widening its own column.
    pub fn spilling(self) -> Self {
        Self { spilling: true, ..self }
    }
}

/// The rows as lines, with each column as wide as its widest cell. Rows may differ in length.
pub fn table(rows: impl IntoIterator<Item = Vec<Cell>>) -> String {
    /// A longer cell pushes its own row along, so that one long name cannot pad every line.
    const WIDEST: usize = 100;
    const GAP: usize = 2;
    let rows: Vec<_> = rows.into_iter().collect();
    let mut widths = vec![0; rows.iter().map(Vec::len).max().unwrap_or(0)];
    let cells = rows.iter().flat_map(|row| row.iter().enumerate());
    for (column, cell) in cells.filter(|(_, cell)| !cell.spilling) {
        widths[column] = cell.text.width().min(WIDEST).max(widths[column]);
    }
    let mut lines = String::new();
    for row in &rows {
        // Where the current column starts, and where the text so far ends.
        let (mut start, mut end) = (0, 0);
        for (Cell { text, style, right, .. }, width) in row.iter().zip(&widths) {
            if !text.is_empty() {
                let wanted = start + if *right { width.saturating_sub(text.width()) } else { 0 };
                let spaces = if end == 0 { wanted } else { wanted.saturating_sub(end).max(GAP) };
                let _ = write!(lines, "{:spaces$}{style}{text}{style:#}", "");
                end += spaces + text.width();
            }
            start += width + GAP;
        }
        lines.push('\n');
    }
    lines
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn columns_line_up_around_wide_escaped_empty_and_spilling_cells() {
        let lines = table([
            vec![cell("重み"), cell(5).right(), cell("x")],
            vec![cell("a\nb"), cell(1000).right(), cell("")],
            vec![cell(""), cell(""), cell("y")],
            vec![cell("spilling").spilling(), cell(""), cell("z")],
        ]);
        assert_eq!(lines, "重み     5  x\na\\nb  1000\n            y\nspilling    z\n");
    }
}

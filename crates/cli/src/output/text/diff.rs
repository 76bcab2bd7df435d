//! The text of `samebits diff`.

use samebits::{Comparison, Sample};

use super::table::{BAD, Cell, GOOD, HEADING, cell, table};
use super::{Text, counted, paragraphs};
use crate::commands::Report;
use crate::commands::diff::{Differences, Finding, NanBits};

/// The rows that one tensor may take. JSON has all of its samples.
const SAMPLES: usize = 3;

impl Text for Differences {
    fn text(&self) -> String {
        paragraphs([self.values(), self.notes(), self.verdict()])
    }
}

impl Differences {
    /// The tensors whose elements differ.
    fn values(&self) -> String {
        let mut rows = Vec::new();
        for (name, finding) in &self.tensors {
            let Finding::Values(shape, found, bits) = finding else { continue };
            let dtypes = match found.dtypes {
                [a, b] if a == b => cell(a),
                [a, b] => cell(format!("{a}/{b}")),
            };
            let mut lead = [vec![cell(name), dtypes, cell(shape)], statistics(found)].concat();
            for (first, bits) in found.samples.iter().zip(bits).take(SAMPLES) {
                rows.push([lead.clone(), sample(first, bits, found)].concat());
                lead.fill(Cell::default());
            }
        }
        let headings = [
            ["tensor", "dtype", "shape"].map(cell).to_vec(),
            ["differing", "max ulp", "max abs", "max rel"].map(|text| cell(text).right()).to_vec(),
            vec![cell("first at"), cell("A").right(), cell("B").right()],
        ];
        let headings = headings.concat().into_iter().map(|cell| cell.styled(HEADING)).collect();
        if rows.is_empty() { String::new() } else { table([headings].into_iter().chain(rows)) }
    }

    /// The tensors that differ in some other way.
    fn notes(&self) -> String {
        table(self.tensors.iter().filter_map(|(name, finding)| {
            let note = match finding {
                Finding::Same(..) | Finding::Values(..) => return None,
                Finding::DTypes(_, found) => {
                    let ([a, b], gap) = (found.dtypes, error(found.max_abs));
                    format!("{a} in A, {b} in B; max abs {gap}")
                }
                Finding::Shapes([a, b]) => format!("shape {a} in A, {b} in B"),
                Finding::OnlyInA => "only in A".to_owned(),
                Finding::OnlyInB => "only in B".to_owned(),
                Finding::Unreadable => "cannot be read".to_owned(),
            };
            Some(vec![cell(name), cell(note)])
        }))
    }

    fn verdict(&self) -> String {
        let (all, rule) = (counted(self.tensors.len(), "tensor"), self.rule);
        let (style, verdict) = match (self.differing(), self.troubles().len()) {
            (0, 0) => (GOOD, format!("same: {all}")),
            (differing, 0) => (BAD, format!("different: {differing} of {all}")),
            (differing, unread) => {
                (BAD, format!("incomplete: {unread} unreadable and {differing} different of {all}"))
            }
        };
        format!("{style}{verdict}, by rule {rule}{style:#}\n")
    }
}

fn statistics(found: &Comparison) -> Vec<Cell> {
    let count = match found.nan_mismatches {
        0 => found.mismatches.to_string(),
        nans => format!("{} ({nans} NaN)", found.mismatches),
    };
    let ulps = found.max_ulp.map_or("-".to_owned(), |ulps| ulps.to_string());
    [count, ulps, error(found.max_abs), error(found.max_rel)].map(|text| cell(text).right()).into()
}

fn sample(sample: &Sample, bits: &NanBits, found: &Comparison) -> Vec<Cell> {
    let (Sample { coordinates, actual, expected }, [a, b]) = (sample, found.dtypes);
    let [a, b] = match bits {
        Some([in_a, in_b]) => {
            [format!("{} ({in_a})", actual.of(a)), format!("{} ({in_b})", expected.of(b))]
        }
        None => [actual.of(a).to_string(), expected.of(b).to_string()],
    };
    vec![cell(format!("{coordinates:?}")), cell(a).right(), cell(b).right()]
}

fn error(size: f64) -> String {
    if size == 0.0 { "0".to_owned() } else { format!("{size:.2e}") }
}

//! The text of `samebits check`.

use std::collections::BTreeMap;

use samebits::cases::Size;
use samebits::{Isa, NUMERICS_VERSION};

use super::table::{BAD, Cell, FAINT, GOOD, HEADING, cell, table};
use super::{Text, counted, paragraphs};
use crate::commands::check::{Checked, Run, THREADS, Trial};

impl Text for Checked {
    fn text(&self) -> String {
        paragraphs([self.grid(), self.failures(), self.omissions() + &self.verdict()])
    }
}

/// A column of the grid.
#[derive(Clone, Copy)]
enum Column {
    Context(Isa, usize),
    /// An instruction set that this machine lacks.
    Lacking(Isa),
    /// The cases that run in one context only.
    Huge,
}

impl Column {
    fn all() -> Vec<Self> {
        let of_isa = |&isa: &Isa| match isa.is_available() {
            true => THREADS.map(|threads| Self::Context(isa, threads)).to_vec(),
            false => vec![Self::Lacking(isa)],
        };
        Isa::ALL.iter().flat_map(of_isa).chain([Self::Huge]).collect()
    }

    /// The two lines of its heading.
    fn heading(self) -> [Cell; 2] {
        match self {
            Self::Context(isa, threads) if threads == THREADS[0] => {
                [cell(isa).spilling(), cell(threads)]
            }
            Self::Context(_, threads) => [cell(""), cell(threads)],
            Self::Lacking(isa) => [cell(isa), cell("")],
            Self::Huge => [cell("huge"), cell("all")],
        }
    }

    /// How the cases of one op fare in this column.
    fn cell(self, trials: &[Trial]) -> Cell {
        let huge = matches!(self, Self::Huge);
        let trials = trials.iter().filter(|trial| (trial.case.size() == Size::Huge) == huge);
        let belongs = |run: &&Run| match self {
            Self::Context(isa, threads) => (run.isa, run.threads) == (isa, threads),
            Self::Lacking(_) => false,
            Self::Huge => true,
        };
        let outcomes = trials
            .clone()
            .flat_map(|trial| trial.runs.iter().filter(belongs).map(|run| trial.passes(run)));
        match (outcomes.clone().count(), outcomes.filter(|passes| !passes).count()) {
            _ if trials.count() == 0 => cell("-").styled(FAINT),
            (0, _) => cell("skipped").styled(FAINT),
            (_, 0) => cell("ok").styled(GOOD),
            (_, failed) => cell(format!("{failed} FAILED")).styled(BAD),
        }
    }
}

impl Checked {
    fn grid(&self) -> String {
        let columns = Column::all();
        let headings = [["", ""], ["op", "cases"]].into_iter().enumerate().map(|(line, lead)| {
            let rest = columns.iter().map(|column| column.heading()[line].clone());
            lead.map(cell).into_iter().chain(rest).map(|cell| cell.styled(HEADING)).collect()
        });
        let rows = self.trials.chunk_by(|a, b| a.case.op() == b.case.op()).map(|trials| {
            let count = match trials.iter().filter(|trial| trial.skipped.is_none()).count() {
                ran if ran == trials.len() => ran.to_string(),
                ran => format!("{ran}/{}", trials.len()),
            };
            let rest = columns.iter().map(|column| column.cell(trials));
            [cell(trials[0].case.op()), cell(count).right()].into_iter().chain(rest).collect()
        });
        let title = format!(
            "Numerics version {NUMERICS_VERSION} on {}, by instruction set and number of threads\n",
            self.place
        );
        paragraphs([title, table(headings.chain(rows))])
    }

    /// Each failing case, with a line for each wrong fingerprint that it gave.
    fn failures(&self) -> String {
        let mut rows = Vec::new();
        for trial in &self.trials {
            let mut contexts: BTreeMap<_, Vec<_>> = BTreeMap::new();
            for Run { isa, threads, found } in trial.failures() {
                contexts.entry(found).or_default().push(format!("{isa}/{threads}"));
            }
            let expected = trial.expected.map_or("none".to_owned(), |print| print.to_string());
            rows.extend(contexts.into_iter().map(|(found, contexts)| {
                let what = format!("expected {expected}, found {found} on {}", contexts.join(", "));
                vec![cell(trial.case.name()).styled(BAD), cell(what)]
            }));
        }
        table(rows)
    }

    /// A line for each reason that something did not run.
    fn omissions(&self) -> String {
        let lacking: Vec<_> =
            Isa::ALL.iter().filter(|isa| !isa.is_available()).map(|isa| isa.name()).collect();
        let mut reasons: BTreeMap<_, usize> = BTreeMap::new();
        for reason in self.trials.iter().filter_map(|trial| trial.skipped) {
            *reasons.entry(reason).or_default() += 1;
        }
        // No processor has the instruction sets of both x86 and Arm, so some are always lacking.
        let mut lines = format!("skipped {}: not on this machine\n", lacking.join(", "));
        for (reason, count) in reasons {
            lines += &format!("skipped {}: {reason}\n", counted(count, "case"));
        }
        lines
    }

    fn verdict(&self) -> String {
        let [passed, failed, _] = self.tally();
        let all = counted(passed + failed, "case");
        match failed {
            0 => format!("{GOOD}same: {all} gave the committed fingerprints{GOOD:#}\n"),
            _ => format!("{BAD}different: {failed} of {all} gave other fingerprints{BAD:#}\n"),
        }
    }
}

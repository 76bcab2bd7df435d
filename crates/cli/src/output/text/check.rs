//! The text of `samebits check`.

use std::collections::BTreeMap;

use samebits::cases::{Setting, Size};
use samebits::{Isa, NUMERICS_VERSION, Place};

use super::table::{BAD, Cell, FAINT, GOOD, HEADING, cell, table};
use super::{Text, counted, paragraphs};
use crate::commands::check::{Checked, Run, Trial};

impl Text for Checked {
    fn text(&self) -> String {
        paragraphs([self.grid(), self.failures(), self.omissions() + &self.verdict()])
    }
}

/// A column of the grid.
#[derive(Clone, Copy)]
enum Column {
    Setting(Setting),
    /// An instruction set that this machine lacks.
    Lacking(Isa),
    /// The cases that run in one context only.
    Huge,
}

impl Column {
    /// The two lines of its heading.
    fn labels(self) -> [String; 2] {
        match self {
            Self::Setting(setting) => setting.labels(),
            Self::Lacking(isa) => [isa.to_string(), String::new()],
            Self::Huge => ["huge", "all"].map(String::from),
        }
    }

    /// How the cases of one op fare in this column.
    fn cell(self, trials: &[Trial]) -> Cell {
        let huge = matches!(self, Self::Huge);
        let trials = trials.iter().filter(|trial| (trial.case.size() == Size::Huge) == huge);
        let belongs = |run: &&Run| match self {
            Self::Setting(setting) => run.setting == Some(setting),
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
        let settings = Setting::all(self.place).into_iter().map(Column::Setting);
        let columns: Vec<_> =
            settings.chain(self.lacking().map(Column::Lacking)).chain([Column::Huge]).collect();
        let labels: Vec<_> = columns.iter().map(|column| column.labels()).collect();
        let mut headings = [vec![cell(""), cell("")], vec![cell("op"), cell("cases")]];
        for group in labels.chunk_by(|a, b| a[0] == b[0]) {
            let name = cell(&group[0][0]);
            headings[0].push(if group.len() > 1 { name.spilling() } else { name });
            headings[0].extend(group[1..].iter().map(|_| cell("")));
            headings[1].extend(group.iter().map(|[_, own]| cell(own)));
        }
        let headings = headings
            .into_iter()
            .map(|line| line.into_iter().map(|cell| cell.styled(HEADING)).collect());
        let rows = self.trials.chunk_by(|a, b| a.case.op() == b.case.op()).map(|trials| {
            let count = match trials.iter().filter(|trial| trial.skipped.is_none()).count() {
                ran if ran == trials.len() => ran.to_string(),
                ran => format!("{ran}/{}", trials.len()),
            };
            let rest = columns.iter().map(|column| column.cell(trials));
            [cell(trials[0].case.op()), cell(count).right()].into_iter().chain(rest).collect()
        });
        let (place, launch) = (self.place, "launch (threads/elements each/blocks per processor)");
        let by = match samebits::device_name(place) {
            Err(_) => format!("{place}, by instruction set and number of threads"),
            Ok(_) if place == Place::Sim => format!("{place}, by warp width and {launch}"),
            Ok(name) => format!("{place} ({}), by {launch}", samebits_files::printable(name)),
        };
        let title = format!("Numerics version {NUMERICS_VERSION} on {by}\n");
        paragraphs([title, table(headings.chain(rows))])
    }

    /// Each failing case, with a line for each wrong fingerprint that it gave.
    fn failures(&self) -> String {
        let mut rows = Vec::new();
        for trial in &self.trials {
            let mut contexts: BTreeMap<_, Vec<_>> = BTreeMap::new();
            for run in trial.failures() {
                contexts.entry(run.found).or_default().push(run.setting_name());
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
        let lacking: Vec<_> = self.lacking().map(Isa::name).collect();
        let mut reasons: BTreeMap<_, usize> = BTreeMap::new();
        for reason in self.trials.iter().filter_map(|trial| trial.skipped) {
            *reasons.entry(reason).or_default() += 1;
        }
        let mut lines = String::new();
        if !lacking.is_empty() {
            lines += &format!("skipped {}: not on this machine\n", lacking.join(", "));
        }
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

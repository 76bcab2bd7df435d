//! `samebits check`: this machine against the committed fingerprints.

use samebits::cases::{self, Case, Setting, Size};
use samebits::{Context, Fingerprint, Isa, Place};

use super::Report;
use crate::Result;

const AFTER_HELP: &str = "\
Runs every op on seeded inputs, and compares the results with fingerprints that are built into this
program. The CPU runs them on each instruction set that it has and on 1, 2 and 7 threads, and a GPU
or the simulator with each way to launch its kernels. Whatever does not run shows as skipped.

Examples:
  samebits check
  samebits check --quick --json
  samebits check --place cuda:0

Exit status:
  0 all match, 1 some result differs, 2 trouble";

#[derive(clap::Args)]
#[command(after_help = AFTER_HELP)]
pub struct Command {
    /// Leave out the large and huge cases, for emulators and debug builds
    #[arg(long)]
    quick: bool,
}

/// One case in one context.
pub struct Run {
    /// `None` for a huge case, which runs only in the default context.
    pub setting: Option<Setting>,
    pub found: Fingerprint,
}

/// One case, in every context that it ran in.
pub struct Trial {
    pub case: Case,
    pub expected: Option<Fingerprint>,
    pub runs: Vec<Run>,
    /// Why it did not run.
    pub skipped: Option<&'static str>,
}

impl Trial {
    pub fn passes(&self, run: &Run) -> bool {
        self.expected == Some(run.found)
    }

    pub fn failures(&self) -> impl Iterator<Item = &Run> {
        self.runs.iter().filter(|run| !self.passes(run))
    }

    pub fn fails(&self) -> bool {
        self.failures().next().is_some()
    }
}

pub struct Checked {
    pub place: Place,
    pub trials: Vec<Trial>,
}

impl Command {
    pub fn run(&self, place: Place) -> Result<Checked> {
        self.run_cases(place, cases::all(), Case::expected)
    }

    fn run_cases(
        &self,
        place: Place,
        cases: Vec<Case>,
        expected: impl Fn(&Case) -> Option<Fingerprint>,
    ) -> Result<Checked> {
        let trial = |case: Case| {
            let skipped = self.reason_to_skip(place, case.size());
            let runs =
                if skipped.is_some() { Ok(Vec::new()) } else { run_everywhere(&case, place) };
            let runs = runs.map_err(|error| format!("case {}: {error}", case.name()))?;
            Ok(Trial { expected: expected(&case), case, runs, skipped })
        };
        let trials = cases.into_iter().map(trial).collect::<Result<_>>()?;
        Ok(Checked { place, trials })
    }

    fn reason_to_skip(&self, place: Place, size: Size) -> Option<&'static str> {
        match size {
            Size::Large | Size::Huge if self.quick => {
                Some("--quick leaves out large and huge ones")
            }
            Size::Huge if place == Place::Sim => Some("huge ones are too slow to simulate"),
            Size::Huge if cfg!(debug_assertions) => Some("huge ones need a release build"),
            _ => None,
        }
    }
}

fn run_everywhere(case: &Case, place: Place) -> samebits::Result<Vec<Run>> {
    let prepared = case.prepare_on(place)?;
    let run = |setting: Option<Setting>| {
        let context = setting.map_or_else(Context::current, Setting::context)?;
        Ok(Run { setting, found: context.install(|| prepared.fingerprint())? })
    };
    match case.size() {
        Size::Huge => Ok(vec![run(None)?]),
        _ => Setting::all(place).into_iter().map(Some).map(run).collect(),
    }
}

impl Run {
    pub fn setting_name(&self) -> String {
        self.setting.map_or("default".to_owned(), |setting| setting.to_string())
    }
}

impl Checked {
    /// The instruction sets that could not be checked. No processor has those of both x86 and Arm.
    pub fn lacking(&self) -> impl Iterator<Item = Isa> {
        Isa::ALL.iter().copied().filter(|isa| self.place == Place::Cpu && !isa.is_available())
    }

    /// The numbers of cases that passed, failed and were skipped.
    pub fn tally(&self) -> [usize; 3] {
        let failed = self.trials.iter().filter(|trial| trial.fails()).count();
        let skipped = self.trials.iter().filter(|trial| trial.skipped.is_some()).count();
        [self.trials.len() - failed - skipped, failed, skipped]
    }
}

impl Report for Checked {
    fn differs(&self) -> bool {
        self.trials.iter().any(Trial::fails)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::commands::Status;
    use crate::output::{Json, Text};

    const WRONG: &str = "softmax/tiny/f32";

    /// Checks the tiny cases, with `fingerprint` as what one of them should give.
    fn check_expecting(fingerprint: Option<Fingerprint>) -> Checked {
        let tiny = cases::all().into_iter().filter(|case| case.name().contains("/tiny/")).collect();
        let expected =
            |case: &Case| if case.name() == WRONG { fingerprint } else { case.expected() };
        Command { quick: true }.run_cases(Place::Cpu, tiny, expected).unwrap()
    }

    #[test]
    fn a_wrong_fingerprint_fails_in_every_context_and_is_named() {
        let checked = check_expecting(Some(Fingerprint(1)));
        assert_eq!(checked.status(), Status::Different);

        let (contexts, text) = (Isa::available().count() * 3, checked.text());
        assert_eq!(text.matches("1 FAILED").count(), contexts, "{text}");
        assert!(text.contains(WRONG) && text.contains(&Fingerprint(1).to_string()), "{text}");

        let json = checked.json();
        assert_eq!((&json["ok"], &json["failed"]), (&false.into(), &1.into()));
        assert_eq!(json["failures"].as_array().unwrap().len(), contexts);
        assert_eq!(json["failures"][0]["case"], WRONG);
    }

    #[test]
    fn a_case_without_a_committed_fingerprint_fails() {
        assert_eq!(check_expecting(None).tally()[1], 1);
    }
}

//! The reference for comparisons.

use samebits_math::compare::Test;

use super::{Comparison, Findings};
use crate::View;

pub(super) fn compare(test: Test, pair: [&View; 2]) -> Findings {
    let mut findings = Findings::default();
    for position in 0..pair[0].shape().elements() {
        let verdict = test.elements(pair.map(View::dtype), pair.map(|view| view.bits_at(position)));
        findings.summary = findings.summary.merge(verdict);
        if verdict.mismatches > 0 && findings.first.len() < Comparison::MAX_SAMPLES {
            findings.first.push(position);
        }
    }
    findings
}

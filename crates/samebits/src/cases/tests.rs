use std::collections::HashSet;
use std::fmt::Write;

use super::*;
use crate::cpu::Variant;
use crate::{Context, Isa};

/// Every context that this machine can run, with thread counts that do and do not divide work.
fn contexts() -> impl Iterator<Item = Context> {
    let with = |isa, threads| Context::current()?.with_isa(isa)?.with_threads(threads);
    Isa::available().flat_map(move |isa| [1, 2, 7].map(|threads| with(isa, threads).unwrap()))
}

fn fits_in_memory(case: &Case) -> bool {
    case.size() <= Size::Large
}

#[test]
fn kernels_give_the_bytes_of_the_reference_and_reach_every_variant() {
    for isa in Isa::ALL.iter().filter(|isa| !isa.is_available()) {
        println!("skipped: this machine cannot run {isa}");
    }
    for case in all().into_iter().filter(fits_in_memory) {
        let prepared = case.prepare().unwrap();
        let expected =
            Context::current().unwrap().with_reference().install(|| prepared.run()).unwrap();
        for context in contexts() {
            let results = context.recording().install(|| prepared.run()).unwrap();
            assert_eq!(results.len(), expected.len());
            for (index, (result, expected)) in results.iter().zip(&expected).enumerate() {
                assert!(
                    (result.shape(), result.as_bytes()) == (expected.shape(), expected.as_bytes()),
                    "{}, result {index}, {context:?}: {}",
                    case.name(),
                    crate::compare(result, expected, crate::Rule::Bytes).unwrap()
                );
            }
        }
    }
    let unreached = Variant::unreached();
    assert!(unreached.is_empty(), "no case reaches {unreached:?}");
}

fn assert_committed(wanted: impl Fn(&Case) -> bool) {
    let mut missing = String::new();
    for case in all().into_iter().filter(wanted) {
        let found = case.prepare().unwrap().fingerprint().unwrap();
        match case.expected() {
            Some(expected) => assert_eq!(found, expected, "{} has moved", case.name()),
            None => writeln!(missing, "{found}  {}", case.name()).unwrap(),
        }
    }
    assert!(missing.is_empty(), "add these lines to fingerprints.txt:\n{missing}");
}

#[test]
fn committed_fingerprints_do_not_move() {
    assert_committed(fits_in_memory);
}

#[test]
fn committed_fingerprints_past_2_to_the_32_do_not_move() {
    assert_committed(|case| case.size() == Size::Huge);
}

#[test]
fn each_committed_fingerprint_belongs_to_one_case() {
    let names: HashSet<_> = all().into_iter().map(|case| case.name).collect();
    assert_eq!(names.len(), all().len());
    assert_eq!(names.len(), include_str!("fingerprints.txt").lines().count());
}

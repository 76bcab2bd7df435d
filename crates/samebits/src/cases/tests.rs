use std::collections::HashSet;
use std::fmt::Write;

use super::*;
use crate::cpu::Variant;
use crate::{Context, Isa};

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
        for setting in Setting::all(Place::Cpu) {
            let results =
                setting.context().unwrap().recording().install(|| prepared.run()).unwrap();
            assert_eq!(results.len(), expected.len());
            for (index, (result, expected)) in results.iter().zip(&expected).enumerate() {
                assert!(
                    (result.shape(), result.as_bytes().unwrap())
                        == (expected.shape(), expected.as_bytes().unwrap()),
                    "{}, result {index}, {setting}: {}",
                    case.name(),
                    crate::compare(result, expected, crate::Rule::Bytes).unwrap()
                );
            }
        }
    }
    let unreached = Variant::unreached();
    assert!(unreached.is_empty(), "no case reaches {unreached:?}");
}

/// Runs every case in the simulator, in each setting with this warp width.
fn simulate_every_case(warp: u32) {
    const PATHS: [&str; 12] = [
        "single threads",
        "teams in a warp",
        "teams of warps",
        "teams across",
        "split along",
        "split across",
        "short segments",
        "long segments",
        "giant segments",
        "sorted ids",
        "ragged tiles",
        "copied input",
    ];
    println!("skipped: cases past 2^32 elements are too slow to simulate");
    let mut settings = Setting::all(Place::Sim);
    settings
        .retain(|setting| matches!(setting, Setting::Sim(_, schedule) if schedule.warp() == warp));
    for case in all().into_iter().filter(fits_in_memory) {
        let prepared = case.prepare_on(Place::Sim).unwrap();
        for setting in &settings {
            let found = setting.context().unwrap().install(|| prepared.fingerprint());
            assert_eq!(found.map(Some), Ok(case.expected()), "{}, {setting}", case.name());
        }
    }
    let reached = crate::gpu::REACHED.take();
    let names = samebits_gpu::kernels::NAMES.iter().chain(&PATHS);
    let unreached: Vec<_> = names.filter(|name| !reached.contains(*name)).collect();
    assert!(unreached.is_empty(), "no case reaches {unreached:?}");
}

#[test]
fn gpu_kernels_give_the_committed_fingerprints_and_reach_every_path_in_warps_of_32() {
    simulate_every_case(32);
}

#[test]
fn gpu_kernels_give_the_committed_fingerprints_and_reach_every_path_in_warps_of_64() {
    simulate_every_case(64);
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

//! `--place`, which changes where the work is done and nothing that is printed.

use std::process::Command;

use crate::{Folder, Ran, view};

/// Checks that each `command` prints and writes in `place` what it does on the CPU.
pub fn assert_prints_as_the_cpu(place: &str, command: impl Fn(&Folder, &str) -> Command) {
    let folder = Folder::with_example();
    folder.save_one("x.npy", view(&[1.5f32, f32::NAN, -2.0, 0.0], &[2, 2]));
    folder.save_one("y.npy", view(&[1.5f32, -f32::NAN, -2.5, 0.0], &[2, 2]));
    folder.save_one("ids.npy", &[1u8, 1]);
    for (arguments, status) in [
        ("op cross-entropy logits.npy labels.npy --grad -o out.npz", 0),
        ("hash out.npz", 0),
        ("op mean logits.npy --axis 1 --grad", 0),
        ("op segment-reduce x.npy ids.npy --op max --grad", 0),
        ("op matmul y.npy x.npy --bias y.npy --grad", 0),
        ("diff x.npy y.npy --rule bytes", 1),
    ] {
        let on_cpu = folder.run(arguments).text(status);
        let there = Ran::of(&mut command(&folder, &format!("{arguments} --place {place}")));
        assert_eq!(there.text(status), on_cpu);
    }
    let written = folder.run("hash out.npz").text(0);
    folder.run("op cross-entropy logits.npy labels.npy --grad -o out.npz").text(0);
    assert_eq!(folder.run("hash out.npz").text(0), written);
}

#[test]
fn the_simulator_prints_and_writes_what_the_cpu_does() {
    assert_prints_as_the_cpu("sim", Folder::command);
}

#[test]
fn a_quick_check_of_the_simulator_covers_both_warp_widths() {
    let printed = Folder::new().run("check --quick --place sim").text(0);
    assert!(printed.contains("warp 32") && printed.contains("warp 64"), "{printed}");
    let row = printed.lines().find(|line| line.starts_with("softmax")).unwrap();
    assert_eq!(row.matches(" ok").count(), samebits::Launch::ALL.len(), "{printed}");
}

#[test]
fn a_gpu_that_is_not_there_is_trouble_that_says_what_is_missing() {
    for (place, is_built) in [("cuda", cfg!(feature = "cuda")), ("hip", cfg!(feature = "hip"))] {
        let ran = Folder::with_example().run(&format!("hash labels.npy --place {place}:999"));
        let words = match is_built {
            true if ran.stderr.contains("cannot load") => "to be installed".to_owned(),
            true => format!("{place}:999"),
            false => format!("built with the {place} feature"),
        };
        ran.trouble(&words);
    }
}

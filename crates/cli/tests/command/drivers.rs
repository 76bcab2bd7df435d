//! The code that calls each vendor's library, against a stand-in for both. `cargo test` builds that
//! as an example.

use std::os::unix::fs::symlink;
use std::path::Path;
use std::process::Command;

use crate::place::assert_prints_as_the_cpu;
use crate::{Folder, PROGRAM, Ran, view};

const VENDORS: [&str; 2] = ["cuda", "hip"];

/// The command, in a folder where the loader finds the stand-in under the names of both.
fn with_stand_in(folder: &Folder, arguments: &str) -> Command {
    let library = Path::new(PROGRAM).with_file_name("examples/libstand_in_driver.so");
    assert!(library.exists(), "build the example stand_in_driver first");
    for name in ["libcuda.so.1", "libamdhip64.so.7"].map(|name| folder.path(name)) {
        if !name.exists() {
            symlink(&library, name).unwrap();
        }
    }
    let mut command = folder.command(arguments);
    command.env("LD_LIBRARY_PATH", folder.path(""));
    command
}

#[test]
fn the_second_gpu_of_each_vendor_prints_what_the_cpu_does() {
    for vendor in VENDORS {
        assert_prints_as_the_cpu(&format!("{vendor}:1"), with_stand_in);
    }
}

#[test]
fn a_number_beyond_the_last_gpu_is_trouble() {
    for vendor in VENDORS {
        let arguments = format!("hash labels.npy --place {vendor}:2");
        let ran = Ran::of(&mut with_stand_in(&Folder::with_example(), &arguments));
        ran.trouble(&format!("there is no {vendor}:2: the driver finds 2 GPUs"));
    }
}

#[test]
#[cfg_attr(not(debug_assertions), ignore = "only a debug build looks for faults")]
fn a_fault_is_an_error_with_its_line_and_the_next_call_works() {
    let folder = Folder::new();
    folder.save("x.npz", &[("a", view(&[1u8], &[1])), ("b", view(&[2u8], &[1]))]);
    for vendor in VENDORS {
        let mut command = with_stand_in(&folder, &format!("hash x.npz --place {vendor}"));
        let ran = Ran::of(command.env("FAILING_KERNEL", "fingerprint"));
        let words = format!("kernel fingerprint failed on {vendor}:0 at src/faulty.rs:42");
        assert_eq!(ran.trouble(&words), folder.run("hash x.npz:b").text(0));
    }
}

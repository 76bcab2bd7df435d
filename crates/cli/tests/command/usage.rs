//! Arguments, the environment and the standard streams.

use crate::{Folder, Ran};

#[test]
fn the_version_names_the_numerics() {
    let printed = Folder::new().run("--version").text(0);
    let (package, numerics) = (env!("CARGO_PKG_VERSION"), samebits::NUMERICS_VERSION);
    assert_eq!(printed, format!("samebits {package} (numerics version {numerics})\n"));
}

#[test]
fn help_goes_to_standard_output_without_colours_in_a_pipe() {
    let printed = Folder::new().run("op cross-entropy --help").text(0);
    assert!(printed.contains("--label-smoothing") && printed.contains("--upstream"), "{printed}");
    assert!(!printed.contains('\x1b'), "{printed:?}");
}

#[test]
fn the_help_of_softmax_warns_of_its_default_gradient() {
    let printed = Folder::new().run("op softmax --help").text(0);
    assert!(printed.contains("mathematically zero"), "{printed}");
}

#[test]
fn a_usage_error_is_one_line_that_names_the_value_and_what_was_expected() {
    let folder = Folder::new();
    for (arguments, words) in [
        ("", "a subcommand is missing; expected one of: op, check, hash, diff"),
        ("op --grad", "expected one of: cross-entropy, softmax"),
        ("op relu x", "'relu'; expected one of: cross-entropy, softmax"),
        ("op cross-entropy x", "<TARGET> (see 'samebits op cross-entropy --help')"),
        ("op softmax x --axis last", "'last' for '--axis <AXIS>': expected a 64-bit integer"),
        ("op softmax x --axis 1\n\n\x1b[1m", r"'1\n\n\u{1b}[1m'"),
        ("op softmax x --axes 1", "a similar argument exists: '--axis'"),
        ("op cross-entropy x y --reduction avg", "none, mean, sum"),
        ("op space-to-depth x --block 2 --layout NCHW", "--order"),
        (
            "op space-to-depth x --block -2",
            "'-2' for '--block <N>': expected a 64-bit integer, 0 or",
        ),
        ("check --place gpu", "unknown place \"gpu\"; expected cpu, sim, cuda:N or hip:N"),
        ("diff a b --rule near", "bytes, bits, ulp, allclose, xla"),
        ("diff a b --rule ulp", "needs ulps"),
        ("diff a b --atol 1", "expected the allclose rule"),
        ("diff a b --rule allclose --rtol -1e-3", "rtol is -0.001"),
    ] {
        assert_eq!(folder.run(arguments).trouble(words), "");
    }
}

#[test]
fn a_bad_setting_in_the_environment_is_trouble_for_every_command() {
    let folder = Folder::new();
    for arguments in ["op sum x", "check", "hash x", "diff a b"] {
        let with = |name, value| Ran::of(folder.command(arguments).env(name, value));
        with("SAMEBITS_ISA", "sse\n9").trouble(r#"SAMEBITS_ISA is "sse\n9"; expected one that"#);
        with("SAMEBITS_THREADS", "0").trouble(r#"SAMEBITS_THREADS is "0"; expected 1 to"#);
    }
}

#[test]
fn a_closed_pipe_is_silent_and_keeps_the_exit_status() {
    let folder = Folder::new();
    folder.save_one("a.npy", &[1]);
    folder.save_one("b.npy", &[2]);
    for (arguments, status) in [("--help", 0), ("hash a.npy", 0), ("diff a.npy b.npy", 1)] {
        let (reader, writer) = std::io::pipe().unwrap();
        drop(reader);
        Ran::of(folder.command(arguments).stdout(writer)).text(status);
    }
}

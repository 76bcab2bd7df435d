//! `samebits hash`, and how inputs are named.

use samebits::{View, fingerprint};
use serde_json::json;

use crate::{Folder, view};

#[test]
fn a_tensor_has_one_fingerprint_in_every_format() {
    let (folder, x) = (Folder::new(), view(&[1i16, 2], &[1, 2]));
    for file in ["x.npy", "a.npz", "b.safetensors"] {
        folder.save_one(file, &x);
    }
    let rest = format!("i16  [1, 2]  {}\n", fingerprint(&x).unwrap());
    assert_eq!(folder.run("hash a.npz").text(0), format!("x  {rest}"));
    assert_eq!(
        folder.run("hash x.npy a.npz b.safetensors:x").text(0),
        format!("x.npy:x          {rest}a.npz:x          {rest}b.safetensors:x  {rest}")
    );
}

#[test]
fn scalars_of_every_kind_are_valid_json() {
    let folder = Folder::new();
    let scalars = [
        ("bool", View::scalar(&true)),
        ("unsigned", View::scalar(&u64::MAX)),
        ("signed", View::scalar(&i64::MIN)),
        ("nan", View::scalar(&f32::NAN)),
        ("complex", View::scalar(&[0.5, f64::NEG_INFINITY])),
        ("vector", View::from(&[1u8])),
    ];
    folder.save("x.npz", &scalars);
    let report = folder.run("hash x.npz --json").json(0);
    let values = report["tensors"].as_array().unwrap().iter().map(|tensor| tensor["value"].clone());
    let expected = json!([true, u64::MAX, i64::MIN, "NaN", [0.5, "-Infinity"], null]);
    assert_eq!(values.collect::<serde_json::Value>(), expected);
}

#[test]
fn a_bad_file_is_reported_and_the_others_are_still_hashed() {
    let folder = Folder::new();
    folder.save_one("good.npy", &[1u8]);
    let printed = folder.run("hash absent.npy good.npy").trouble("absent.npy: ");
    assert!(printed.starts_with("good.npy:good  u8"), "{printed}");
}

#[test]
#[cfg(unix)]
fn paths_and_names_may_hold_colons_and_paths_need_not_be_unicode() {
    use std::ffi::OsStr;
    use std::os::unix::ffi::OsStrExt;
    let folder = Folder::new();
    folder.save("12:30.npz", &[("dense:0", View::scalar(&1)), ("dense", View::scalar(&2))]);
    folder.save_one("12:30.npz:other.npy", View::scalar(&3));
    let value = |input: &[u8]| {
        let ran = crate::Ran::of(folder.command("hash --json").arg(OsStr::from_bytes(input)));
        ran.json(0)["tensors"][0]["value"].clone()
    };
    assert_eq!(value(b"12:30.npz:dense:0"), 1);
    assert_eq!(value(b"12:30.npz:dense"), 2);
    assert_eq!(value(b"12:30.npz:other.npy"), 3);
    // Other systems may refuse such a name.
    if cfg!(target_os = "linux") {
        let odd = folder.path("").join(OsStr::from_bytes(b"\xff.npz"));
        std::fs::copy(folder.path("12:30.npz"), odd).unwrap();
        assert_eq!(value(b"\xff.npz:dense"), 2);
    }
}

#[test]
fn control_characters_in_names_are_escaped_in_text_and_kept_in_json() {
    let (folder, name) = (Folder::new(), "a\x1b[2J\nb\u{202e}");
    folder.save("x.safetensors", &[(name, View::scalar(&1)), ("b", View::scalar(&1))]);
    folder.save("none.npz", &[]);
    let escaped = r"a\u{1b}[2J\nb\u{202e}";
    assert!(folder.run("hash x.safetensors").text(0).starts_with(escaped));
    assert!(folder.run("diff x.safetensors none.npz").text(1).starts_with(escaped));
    folder.run("hash x.safetensors:c").trouble(escaped);
    folder.run(&format!("hash {name}")).trouble(escaped);
    assert_eq!(folder.run("hash x.safetensors --json").json(0)["tensors"][0]["name"], name);
}

//! `samebits diff`.

use samebits::{DType, View};
use serde_json::json;

use crate::{Folder, view};

/// Two files that differ in every way there is.
fn unlike() -> Folder {
    let folder = Folder::new();
    let a = [
        ("same", View::from(&[f32::NAN])),
        ("weight", view(&[1.0f32, 2.0000005, 3.0, -0.0], &[2, 2])),
        ("wild", View::from(&[f64::NAN, f64::INFINITY])),
        ("cast", View::from(&[1.5f32])),
        ("turned", view(&[1u8, 2], &[1, 2])),
        ("old", View::scalar(&1)),
    ];
    let b = [
        ("new", View::scalar(&1)),
        ("turned", view(&[1u8, 2], &[2, 1])),
        ("cast", View::from(&[1.5f64])),
        ("wild", View::from(&[0.5f64, 1.0])),
        ("weight", view(&[1.0f32, 2.0, 3.0, 0.0], &[2, 2])),
        ("same", View::from(&[f32::NAN])),
    ];
    folder.save("a.npz", &a);
    folder.save("b.safetensors", &b);
    folder
}

#[test]
fn the_table_shows_each_tensor_that_differs_and_how() {
    let expected = "\
tensor  dtype  shape   differing              max ulp  max abs  max rel  first at          A    B
weight  f32    [2, 2]          2                    2  4.77e-7  2.38e-7  [0, 1]    2.0000005  2.0
                                                                         [1, 1]         -0.0  0.0
wild    f64    [2]     2 (1 NaN)  4611686018427387904      inf      inf  [0]             NaN  0.5
                                                                         [1]             inf  1.0

cast    f32 in A, f64 in B; max abs 0
turned  shape [1, 2] in A, [2, 1] in B
old     only in A
new     only in B

different: 6 of 7 tensors, by rule bits
";
    assert_eq!(unlike().run("diff a.npz b.safetensors").text(1), expected);
}

#[test]
fn json_has_every_tensor_and_is_valid_with_nan_and_infinity() {
    let report = unlike().run("diff a.npz b.safetensors --json").json(1);
    assert_eq!((&report["ok"], &report["differing"]), (&json!(false), &json!(6)));
    let tensors = report["tensors"].as_array().unwrap();
    let statuses: Vec<_> =
        tensors.iter().map(|tensor| tensor["status"].as_str().unwrap()).collect();
    assert_eq!(
        statuses.join(" "),
        "same values_differ values_differ dtypes_differ shapes_differ only_in_a only_in_b"
    );
    assert_eq!(tensors[1]["max_ulp"], 2);
    assert_eq!(tensors[2]["max_abs"], "Infinity");
    assert_eq!(tensors[2]["samples"][0], json!({ "coordinates": [0], "a": "NaN", "b": 0.5 }));
}

#[test]
fn json_gives_the_rule_as_a_name_and_limits() {
    let folder = unlike();
    for (rule, expected) in [
        ("bits", json!({ "name": "bits" })),
        ("bytes", json!({ "name": "bytes" })),
        ("ulp --ulps 4", json!({ "name": "ulp", "ulps": 4 })),
        ("allclose", json!({ "name": "allclose", "rtol": null, "atol": 0.0 })),
        ("allclose --rtol 0.5 --atol 2", json!({ "name": "allclose", "rtol": 0.5, "atol": 2.0 })),
        ("xla", json!({ "name": "xla", "tolerance": 0.1 })),
    ] {
        let report = folder.run(&format!("diff a.npz a.npz --json --rule {rule}")).json(0);
        assert_eq!(report["rule"], expected);
    }
}

#[test]
fn each_rule_and_limit_decides_the_exit_status() {
    let folder = unlike();
    for (name, rule, status) in [
        ("weight", "bits", 1),
        ("weight", "ulp --ulps 1", 1),
        ("weight", "ulp --ulps 2", 0),
        ("weight", "allclose", 0),
        ("weight", "allclose --rtol 0", 1),
        ("weight", "allclose --rtol 0 --atol 1e-6", 0),
        ("weight", "xla", 0),
        ("weight", "xla --tolerance 1e-9", 1),
        ("cast", "bytes", 1),
        ("cast", "allclose", 0),
        ("turned", "xla", 1),
    ] {
        folder.run(&format!("diff a.npz:{name} b.safetensors:{name} --rule {rule}")).text(status);
    }
}

#[test]
fn nans_that_differ_show_their_bits() {
    let folder = Folder::new();
    // The second is a signalling NaN, whose bits a conversion changes.
    for (file, nan) in [("a.npz", 0x7fc0_0000u32), ("b.npz", 0xff80_0001)] {
        let bytes = [0, 0, nan, 0].map(u32::to_le_bytes).concat();
        let of = |dtype, shape| View::from_bytes(&bytes, dtype, shape).unwrap();
        folder.save(file, &[("real", of(DType::F32, &[2, 2])), ("complex", of(DType::C64, &[2]))]);
    }
    let printed = folder.run("diff a.npz b.npz --rule bytes").text(1);
    for words in ["NaN (0x7fc00000)", "NaN (0xff800001)\n", "NaN+0.0j (0xff800001,0x00000000)\n"] {
        assert!(printed.contains(words), "{printed}");
    }
}

#[test]
fn single_tensors_compare_whatever_their_names() {
    let folder = unlike();
    folder.save_one("one.npy", View::scalar(&1));
    for pair in ["a.npz:old b.safetensors:new", "one.npy a.npz:old"] {
        assert_eq!(folder.run(&format!("diff {pair}")).text(0), "same: 1 tensor, by rule bits\n");
    }
}

#[test]
fn an_unreadable_tensor_is_trouble_and_never_the_same() {
    let folder = unlike();
    let mut bytes = std::fs::read(folder.path("a.npz")).unwrap();
    let dtype = bytes.windows(3).position(|bytes| bytes == b"<f8").unwrap();
    bytes[dtype] = b'>';
    std::fs::write(folder.path("c.npz"), bytes).unwrap();
    let printed =
        folder.run("diff a.npz c.npz").trouble("c.npz: tensor \"wild\": the member is da");
    let verdict = "incomplete: 1 unreadable and 0 different of 6 tensors, by rule bits";
    assert_eq!(printed, format!("wild  cannot be read\n\n{verdict}\n"));
}

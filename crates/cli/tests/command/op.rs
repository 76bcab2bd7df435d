//! `samebits op`.

use std::fs;

use samebits::{CrossEntropy, Isa, Reduction, Rule, Tensor, View, bf16, f16};

use crate::{Folder, Ran, view};

const MAIN_JOB: &str = "op cross-entropy logits.npy labels.npy --grad -o out.npz";

/// Runs an op, and checks the names and the bytes of all that it writes.
#[track_caller]
fn assert_gives(folder: &Folder, op: &str, expected: &[(&str, View)]) {
    let report = folder.run(&format!("op {op} -o out.safetensors --json")).json(0);
    let outputs = report["outputs"].as_array().unwrap();
    assert_eq!(outputs.len(), expected.len(), "{report:#}");
    for (output, (name, expected)) in outputs.iter().zip(expected) {
        assert_eq!(output["name"], *name);
        assert_eq!(output["fingerprint"], samebits::fingerprint(expected).unwrap().to_string());
        let found = folder.load("out.safetensors", name);
        assert!(samebits::compare(&found, expected, Rule::Bytes).unwrap().ok, "{name}: {found:?}");
    }
}

fn named<'a, const N: usize>(
    names: [&'a str; N],
    tensors: &'a [samebits::Result<Tensor>; N],
) -> Vec<(&'a str, View<'a>)> {
    names.into_iter().zip(tensors.iter().map(|tensor| tensor.as_ref().unwrap().view())).collect()
}

#[test]
fn the_main_job_prints_and_writes_the_same_on_every_isa_and_thread_count() {
    let folder = Folder::with_example();
    let printed = folder.run(MAIN_JOB).text(0);
    let written = fs::read(folder.path("out.npz")).unwrap();
    assert_eq!(printed, folder.run("hash out.npz").text(0));
    for isa in Isa::ALL {
        for threads in ["1", "2", "7"] {
            let mut command = folder.command(MAIN_JOB);
            let ran =
                Ran::of(command.env("SAMEBITS_ISA", isa.name()).env("SAMEBITS_THREADS", threads));
            if isa.is_available() {
                assert_eq!(ran.text(0), printed, "{isa} on {threads}");
                assert!(fs::read(folder.path("out.npz")).unwrap() == written, "{isa} on {threads}");
            } else {
                ran.trouble(&format!("SAMEBITS_ISA is \"{isa}\"; expected one that this machine"));
            }
        }
    }
}

#[test]
fn the_loss_of_the_example_is_the_one_that_pytorch_gives_in_f64() {
    let report = Folder::with_example().run(&format!("{MAIN_JOB} --json")).json(0);
    let [loss, grad] = [0, 1].map(|index| &report["outputs"][index]);
    assert!((loss["value"].as_f64().unwrap() - 6.334902274).abs() < 5e-7, "{loss}");
    assert_eq!((&grad["shape"], &grad["dtype"]), (&[4, 50257].into(), &"f32".into()));
}

#[test]
fn cross_entropy_passes_on_every_option() {
    let folder = Folder::new();
    let logits = &view(&[0.5f32, -1.0, 2.0, 0.25, 3.0, 1.0], &[2, 3]);
    let (labels, weight, upstream) = (&[1, -1, 0], &[0.5f32, 2.0], &[3.0f32, 5.0, 7.0]);
    let soft = &view(&[0.25f64, 0.5, 0.25], &[3]);
    folder.save("in.npz", &[("x", logits.clone()), ("y", labels.into()), ("p", soft.clone())]);
    folder.save_one("w.npy", weight);
    folder.save_one("dy.npy", upstream);

    let options = &CrossEntropy {
        axis: Some(-2),
        weight: Some(weight.into()),
        ignore_index: -1,
        label_smoothing: 0.125,
        reduction: Reduction::None,
    };
    let op = "cross-entropy in.npz:x in.npz:y --axis -2 --weight w.npy --ignore-index -1 \
              --label-smoothing 0.125 --reduction none";
    let expected = [
        samebits::cross_entropy(logits, labels, options),
        samebits::cross_entropy_backward(upstream, logits, labels, options),
    ];
    let expected = named(["loss", "grad"], &expected);
    assert_gives(&folder, op, &expected[..1]);
    assert_gives(&folder, &format!("{op} --grad --upstream dy.npy"), &expected);

    let (one, options) = (&View::scalar(&1f32), &CrossEntropy::default());
    let expected = [
        samebits::cross_entropy(logits, soft, options),
        samebits::cross_entropy_backward(one, logits, soft, options),
        samebits::cross_entropy_target_backward(one, logits, soft, options),
    ];
    let expected = named(["loss", "grad", "target_grad"], &expected);
    assert_gives(&folder, "cross-entropy in.npz:x in.npz:p --grad", &expected);
}

#[test]
fn softmax_and_log_softmax_take_an_axis_and_an_upstream_gradient() {
    let folder = Folder::new();
    let column = |values| view::<f32>(values, &[2, 1]);
    folder.save_one("x.npy", column(&[0.0, 0.0]));
    folder.save_one("dy.npy", column(&[1.0, 0.0]));
    assert_gives(&folder, "softmax x.npy", &[("output", column(&[1.0, 1.0]))]);
    let expected = [("output", column(&[0.5, 0.5])), ("grad", column(&[0.25, -0.25]))];
    assert_gives(&folder, "softmax x.npy --axis -2 --grad --upstream dy.npy", &expected);
    let logs = [-std::f32::consts::LN_2; 2];
    let expected = [("output", column(&logs)), ("grad", column(&[0.5, -0.5]))];
    assert_gives(&folder, "--grad log-softmax x.npy --axis 0 --upstream dy.npy", &expected);
}

#[test]
fn the_gradients_of_sum_and_mean_spread_over_the_reduced_axes() {
    let folder = Folder::new();
    folder.save_one("x.npy", view(&[1.0f32, 2.0, 3.0, 4.0, 5.0, 9.0], &[2, 1, 3]));
    folder.save_one("dy.npy", &[1.0f32, 5.0]);
    let grad = |values| ("grad", view::<f32>(values, &[2, 1, 3]));
    assert_gives(&folder, "sum x.npy --grad", &[("output", View::scalar(&24f32)), grad(&[1.0; 6])]);
    let sums = ("output", view(&[5.0f32, 7.0, 12.0], &[1, 1, 3]));
    assert_gives(&folder, "sum x.npy --axis 0 --keepdims", &[sums]);
    let thirds = [1.0, 1.0, 1.0, 5.0, 5.0, 5.0].map(|upstream| upstream / 3.0);
    let expected = [("output", view(&[2.0f32, 6.0], &[2])), grad(&thirds)];
    assert_gives(&folder, "mean x.npy --axis -1,-2 --grad --upstream dy.npy", &expected);
}

#[test]
fn the_gradient_of_a_mean_is_right_for_no_terms_and_for_more_than_f16_counts() {
    let folder = Folder::new();
    let none = view::<f32>(&[], &[0]);
    folder.save_one("none.npy", &none);
    let expected = [("output", View::scalar(&f32::NAN)), ("grad", none)];
    assert_gives(&folder, "mean none.npy --grad", &expected);

    let many = |value| View::scalar::<f16>(value).broadcast_to(&[1 << 17]).unwrap();
    folder.save_one("many.npy", many(&f16::ONE));
    let share = f16::from_f32(1.0 / 131_072.0);
    let expected = [("output", View::scalar(&f16::ONE)), ("grad", many(&share))];
    assert_gives(&folder, "mean many.npy --grad", &expected);
}

#[test]
fn segment_reduce_passes_on_every_option() {
    let folder = Folder::new();
    folder.save_one("data.npy", &[2.0f32, 3.0]);
    folder.save_one("ids.npy", &[0, 0, -1]);
    folder.save_one("rows.npy", &[1u8, 0, 0]);
    folder.save_one("w.npy", &[10.0f32, 1.0, 100.0]);
    let op = "segment-reduce data.npy ids.npy --op mean --num-segments 2 --indices rows.npy \
              --weights w.npy --fill -inf --out-of-range drop --grad";
    let expected = [
        ("output", View::from(&[16.0, f32::NEG_INFINITY])),
        ("grad", View::from(&[0.5f32, 5.0])),
        ("weights_grad", View::from(&[1.5f32, 1.0, 0.0])),
    ];
    assert_gives(&folder, op, &expected);

    folder.save_one("one.npy", &[1u64]);
    let op = "segment-reduce one.npy one.npy --fill 18446744073709551615";
    assert_gives(&folder, op, &[("output", View::from(&[u64::MAX, 1]))]);
}

#[test]
fn space_to_depth_and_depth_to_space_undo_each_other_and_are_each_others_gradient() {
    let folder = Folder::new();
    let image = view(&[0.0f32, 1.0, 2.0, 3.0, 10.0, 11.0, 12.0, 13.0], &[1, 2, 2, 2]);
    let pixel = view(&[0.0f32, 10.0, 1.0, 11.0, 2.0, 12.0, 3.0, 13.0], &[1, 8, 1, 1]);
    folder.save_one("image.npy", &image);
    folder.save_one("pixel.npy", &pixel);
    let how = "--block 2 --layout NCHW --order dcr --grad --upstream";
    let expected = [("output", pixel.clone()), ("grad", image.clone())];
    assert_gives(&folder, &format!("space-to-depth image.npy {how} pixel.npy"), &expected);
    let expected = [("output", image), ("grad", pixel)];
    assert_gives(&folder, &format!("depth-to-space pixel.npy {how} image.npy"), &expected);
}

#[test]
fn an_output_may_replace_its_input_and_survives_a_failure() {
    let folder = Folder::new();
    folder.save_one("x.npy", &[7.0f32, 7.0]);
    folder.run("op softmax x.npy -o x.npy").text(0);
    folder.run("op softmax x.npy --axis 1 -o x.npy").trouble("axis 1 is out of range");
    assert_eq!(folder.load("x.npy", "x").view().to_vec::<f32>().unwrap(), [0.5, 0.5]);
    assert_eq!(fs::read_dir(folder.path(".")).unwrap().count(), 1);
}

#[test]
#[cfg(unix)]
fn a_write_that_fails_midway_is_one_line_and_keeps_the_old_file() {
    // A limit on the size of files stands in for a full disk.
    const LIMITED: &str = r#"trap '' XFSZ; ulimit -f 64; exec "$0" op softmax logits.npy -o "$1""#;
    let folder = Folder::with_example();
    for out in ["out.npy", "out.npz", "out.safetensors"] {
        fs::write(folder.path(out), "old").unwrap();
        let mut shell = std::process::Command::new("sh");
        shell.current_dir(folder.path(".")).args(["-c", LIMITED, crate::PROGRAM, out]);
        assert_eq!(Ran::of(&mut shell).trouble(&format!("{out}: cannot write: ")), "");
        assert_eq!(fs::read(folder.path(out)).unwrap(), b"old");
    }
    assert_eq!(fs::read_dir(folder.path(".")).unwrap().count(), 5);
}

#[test]
fn an_output_that_cannot_be_held_is_refused_before_the_op_runs() {
    let folder = Folder::new();
    folder.save_one("x.safetensors", &[bf16::ONE]);
    folder.save_one("x.npy", &[1f32]);
    // The op would fail on this axis.
    let softmax = |rest| folder.run(&format!("op softmax --axis 9 {rest}"));
    softmax("x.safetensors -o out.npz").trouble("bf16, which .npz cannot hold; write to .safet");
    softmax("x.npy --grad -o out.npy").trouble("there are 2 (output, grad); write to .npz");
    softmax("x.npy -o out.csv").trouble("out.csv: expected a name that ends in");
}

#[test]
fn bad_inputs_are_one_line_and_no_output() {
    let folder = Folder::new();
    folder.save_one("x.npy", view(&[0.0f32; 6], &[2, 3]));
    folder.save("y.npz", &[("bad", (&[0, 3]).into()), ("long", (&[0, 1, 2]).into())]);
    folder.save_one("f64.npy", View::scalar(&1f64));
    for (op, words) in [
        ("cross-entropy x.npy y.npz:bad", "out of range for 3 classes"),
        ("cross-entropy x.npy y.npz:long --axis 1", "[3]"),
        ("cross-entropy x.npy y.npz", "FILE:TENSOR to choose; the file has \"bad\", \"long\""),
        ("cross-entropy x.npy y.npz:good", "no tensor is named \"good\""),
        ("segment-reduce x.npy y.npz:bad --num-segments 2", "id 3 at row 1 is out of range"),
        ("sum y.npz:bad --grad", "--grad is given, but the result is i64"),
        ("sum x.npy --upstream x.npy", "--upstream is given without --grad"),
        ("sum x.npy --grad --upstream x.npy", "upstream has shape [2, 3]"),
        ("mean x.npy --grad --upstream f64.npy", "upstream is f64; expected f32"),
    ] {
        assert_eq!(folder.run(&format!("op {op} -o out.npz")).trouble(words), "");
        assert!(!folder.path("out.npz").exists());
    }
}

#[test]
fn matmul_gives_a_gradient_for_each_input() {
    let folder = Folder::new();
    let (a, b) = (view(&[1.0f32, 2.0, 3.0, 4.0], &[2, 2]), view(&[10.0f32, 1.0], &[2]));
    folder.save("in.npz", &[("a", a), ("b", b), ("c", view(&[0.5f32], &[]))]);
    folder.run("op matmul in.npz:a in.npz:b --bias in.npz:c --grad -o out.npz").text(0);
    let found = ["output", "grad", "b_grad", "bias_grad"]
        .map(|name| folder.load("out.npz", name).view().to_vec::<f32>().unwrap());
    assert_eq!(found, [&[12.5, 34.5][..], &[10.0, 1.0, 10.0, 1.0], &[4.0, 6.0], &[2.0]]);
}

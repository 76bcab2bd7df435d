//! Under the `cuda` and `hip` features, compiles this crate again for each GPU.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::thread::{self, ScopedJoinHandle};
use std::{env, fs};

/// The oldest NVIDIA architecture. The driver compiles its PTX for any later one.
const NVIDIA: &str = "sm_75";
const AMD: &str = "gfx90a,gfx942,gfx1100";

/// Everything is inlined, and short loops are unrolled, so that parameters and arrays stay in
/// registers. Strength reduction is off because it spends a register pair on each address in a loop.
const OPTIMISATIONS: &str = "-Cllvm-args=-inline-threshold=1000000 \
    -Cllvm-args=-inlinehint-threshold=1000000 -Cllvm-args=-inline-cold-callsite-threshold=1000000 \
    -Cllvm-args=-unroll-threshold=100000 -Cllvm-args=-unroll-full-max-count=8 \
    -Cllvm-args=-unroll-runtime=false -Cllvm-args=-unroll-allow-partial=false \
    -Cllvm-args=-unroll-allow-peeling=false -Cllvm-args=-unroll-max-upperbound=0 \
    -Cllvm-args=-disable-lsr";

fn main() -> Result<(), String> {
    let is_debug = variable("PROFILE") == "debug";
    println!("cargo::rerun-if-changed=build.rs");
    println!("cargo::rustc-check-cfg=cfg(device, checked)");
    if matches!(variable("CARGO_CFG_TARGET_ARCH").as_str(), "nvptx64" | "amdgpu") {
        println!("cargo::rustc-cfg=device");
        return Ok(());
    }
    if is_debug {
        println!("cargo::rustc-cfg=checked");
    }
    let out = PathBuf::from(variable("OUT_DIR"));
    let write = |name, bytes| fs::write(out.join(name), bytes).map_err(|error| error.to_string());
    let has = |feature| env::var_os(format!("CARGO_FEATURE_{feature}")).is_some();
    println!("cargo::rerun-if-env-changed=SAMEBITS_HIP_TARGETS");
    let chips = env::var("SAMEBITS_HIP_TARGETS").unwrap_or(AMD.into());
    // Each chip takes one processor for about a minute.
    thread::scope(|scope| {
        let (out, finish) = (&out, |job: ScopedJoinHandle<_>| job.join().expect("it cannot panic"));
        let start = |target, chip| scope.spawn(move || compile(out, target, chip, is_debug));
        let nvidia = has("CUDA").then(|| start("nvptx64-nvidia-cuda", NVIDIA));
        if has("HIP") {
            let chips = chips.split(',').map(str::trim);
            let jobs: Vec<_> = chips.map(|chip| (chip, start("amdgcn-amd-amdhsa", chip))).collect();
            let objects = jobs.into_iter().map(|(chip, job)| Ok((chip, finish(job)?)));
            write("kernels.hipfb", bundle(&objects.collect::<Result<Vec<_>, String>>()?))?;
        }
        let Some(ptx) = nvidia.map(finish).transpose()? else { return Ok(()) };
        write("kernels.ptx", bounded(&String::from_utf8_lossy(&ptx)).into_bytes())
    })
}

fn variable(name: &str) -> String {
    env::var(name).unwrap_or_default()
}

/// The PTX or the code object for one chip, which is also left in `out` as `CHIP.image`.
fn compile(out: &Path, target: &str, chip: &str, is_debug: bool) -> Result<Vec<u8>, String> {
    // Cargo gives another `out` to Clippy and to each set of packages. All share one build.
    let shared = out.ancestors().nth(2).unwrap_or(out).join("samebits-kernels").join(chip);
    let (image, is_ptx) = (shared.join("image"), target.starts_with("nvptx"));
    // A failed check is reported by a debug build. In a release build it is a trap.
    let panic = if is_debug { "abort" } else { "immediate-abort" };
    // LLVM's default, a later version, would need ROCm 6.3.
    let format = if is_ptx { "" } else { "-Cllvm-args=-amdhsa-code-object-version=5" };
    let flags =
        format!("-Ctarget-cpu={chip} -Zunstable-options -Cpanic={panic} {format} {OPTIMISATIONS}");
    let mut cargo = Command::new(variable("CARGO"));
    cargo.args(["rustc", "--quiet", "--lib", "--release", "-Zbuild-std=core", "--target", target]);
    cargo.arg("--target-dir").arg(&shared);
    for setting in ["lto='fat'", "codegen-units=1", "opt-level=3", "debug=false"] {
        cargo.arg(format!("--config=profile.release.{setting}"));
    }
    for package in ["samebits-gpu", "samebits-math"] {
        cargo
            .arg(format!("--config=profile.release.package.{package}.debug-assertions={is_debug}"));
    }
    let (kind, emitted) = if is_ptx { ("staticlib", "asm") } else { ("cdylib", "link") };
    cargo.args(["--crate-type", kind, "--"]).arg(format!("--emit={emitted}={}", image.display()));
    cargo.env("RUSTC_BOOTSTRAP", "1").env("RUSTFLAGS", flags);
    for inherited in ["CARGO_ENCODED_RUSTFLAGS", "CARGO_BUILD_BUILD_DIR", "RUSTC_WORKSPACE_WRAPPER"]
    {
        cargo.env_remove(inherited);
    }
    for (name, _) in env::vars_os() {
        if name.to_string_lossy().starts_with("CARGO_FEATURE_") {
            cargo.env_remove(name);
        }
    }
    // In the workspace, the math crate can change too.
    for sources in ["src", "../math/src"].into_iter().filter(|path| Path::new(path).exists()) {
        println!("cargo::rerun-if-changed={sources}");
    }
    if !cargo.status().map_err(|error| error.to_string())?.success() {
        return Err(format!(
            "the kernels did not compile for {chip}; they need `rustup component add rust-src`"
        ));
    }
    fs::copy(&image, out.join(chip).with_extension("image"))
        .and_then(|_| fs::read(&image))
        .map_err(|error| format!("{}: {error}", image.display()))
}

/// Tells `ptxas` the largest block, which Rust has no attribute for. It then keeps each kernel
/// within the registers that one such block can have, and does not spill to make room for a second.
fn bounded(ptx: &str) -> String {
    let mut pieces = ptx.split(".entry ");
    let head = pieces.next().unwrap_or_default().to_owned();
    pieces.fold(head, |text, entry| {
        text + ".entry " + &entry.replacen('{', ".maxntid 512\n.minnctapersm 1\n{", 1)
    })
}

/// An offload bundle, as Clang writes them, from which HIP picks the object for its device.
fn bundle(objects: &[(&str, Vec<u8>)]) -> Vec<u8> {
    const PAGE: usize = 4096;
    let mut header = b"__CLANG_OFFLOAD_BUNDLE__".to_vec();
    header.extend((objects.len() as u64).to_le_bytes());
    let mut body = Vec::new();
    for (chip, object) in objects {
        let name = format!("hipv4-amdgcn-amd-amdhsa--{chip}");
        for field in [PAGE + body.len(), object.len(), name.len()] {
            header.extend((field as u64).to_le_bytes());
        }
        header.extend(name.bytes());
        body.extend(object);
        body.resize(body.len().next_multiple_of(PAGE), 0);
    }
    assert!(header.len() <= PAGE, "SAMEBITS_HIP_TARGETS names too many chips");
    header.resize(PAGE, 0);
    [header, body].concat()
}

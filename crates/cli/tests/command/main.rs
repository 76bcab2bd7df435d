//! Tests that run the binary, in one program so that it links once.

mod check;
mod diff;
#[cfg(all(feature = "cuda", feature = "hip", target_os = "linux"))]
mod drivers;
mod hash;
mod op;
mod place;
mod usage;

use std::path::{Path, PathBuf};
use std::process::Command;

use samebits::{Element, View};
use samebits_files::{Array, Destination, TensorFile};
use tempfile::TempDir;

const PROGRAM: &str = env!("CARGO_BIN_EXE_samebits");

/// A temporary folder to run the command in.
struct Folder(TempDir);

/// What one run of the command gave.
#[derive(Debug)]
struct Ran {
    status: i32,
    stdout: String,
    stderr: String,
}

fn view<'a, T: Element>(data: &'a [T], shape: &[usize]) -> View<'a> {
    View::new(data, shape).unwrap()
}

impl Folder {
    fn new() -> Self {
        Self(tempfile::tempdir().unwrap())
    }

    /// A folder with the repository's example in it.
    fn with_example() -> Self {
        let (folder, crate_root) = (Self::new(), Path::new(env!("CARGO_MANIFEST_DIR")));
        for name in ["logits.npy", "labels.npy"] {
            std::fs::copy(crate_root.join("../../examples").join(name), folder.path(name)).unwrap();
        }
        folder
    }

    fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    fn save(&self, file: &str, tensors: &[(&str, View)]) {
        Destination::new(self.path(file)).unwrap().write(tensors).unwrap();
    }

    fn save_one<'a>(&self, file: &str, tensor: impl Into<View<'a>>) {
        self.save(file, &[("x", tensor.into())]);
    }

    fn load(&self, file: &str, name: &str) -> Array {
        TensorFile::open(self.path(file)).unwrap().read(name).unwrap()
    }

    /// The command with these arguments, which single spaces separate.
    fn command(&self, arguments: &str) -> Command {
        let mut command = Command::new(PROGRAM);
        command.current_dir(self.0.path()).env_remove("CLICOLOR_FORCE");
        command.args(arguments.split(' ').filter(|word| !word.is_empty()));
        command
    }

    fn run(&self, arguments: &str) -> Ran {
        Ran::of(&mut self.command(arguments))
    }
}

impl Ran {
    fn of(command: &mut Command) -> Self {
        let output = command.output().unwrap();
        let [stdout, stderr] =
            [output.stdout, output.stderr].map(|bytes| String::from_utf8(bytes).unwrap());
        Self { status: output.status.code().unwrap(), stdout, stderr }
    }

    /// The output of a run that ends with `status` and has no trouble.
    #[track_caller]
    fn text(self, status: i32) -> String {
        assert_eq!((self.status, self.stderr.as_str()), (status, ""), "{}", self.stdout);
        self.stdout
    }

    #[track_caller]
    fn json(self, status: i32) -> serde_json::Value {
        serde_json::from_str(&self.text(status)).unwrap()
    }

    /// Checks that the run ends with status 2 and one line that holds `words`; returns its output.
    #[track_caller]
    fn trouble(self, words: &str) -> String {
        assert_eq!(self.status, 2, "{self:?}");
        let line = self.stderr.strip_suffix('\n').unwrap();
        assert!(line.starts_with("samebits: ") && !line.contains(char::is_control), "{line:?}");
        assert!(line.contains(words), "{line}");
        self.stdout
    }
}

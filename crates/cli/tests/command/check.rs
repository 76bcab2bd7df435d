//! `samebits check`. That it can fail is tested beside its code, where a fingerprint can be wrong.

use samebits::Isa;
use samebits::cases::{self, Size};

use crate::Folder;

#[test]
fn a_quick_check_passes_and_shows_all_that_it_skips() {
    let printed = Folder::new().run("check --quick --place cpu").text(0);
    let cases = cases::all();
    let available = Isa::available().count();
    for of_op in cases.chunk_by(|a, b| a.op() == b.op()) {
        let row =
            printed.lines().find(|line| line.split(' ').next() == Some(of_op[0].op())).unwrap();
        let huge = usize::from(of_op.iter().any(|case| case.size() == Size::Huge));
        assert_eq!(row.matches(" ok").count(), 3 * available, "{printed}");
        assert_eq!(row.matches(" skipped").count(), Isa::ALL.len() - available + huge, "{printed}");
    }
    let small = cases.iter().filter(|case| case.size() == Size::Small).count();
    assert!(printed.contains(&format!("skipped {} cases", cases.len() - small)), "{printed}");
    assert!(printed.contains(&format!("same: {small} cases")), "{printed}");
}

//! What writing promises.

use std::fs;

use samebits::{DType, View};
use samebits_files::{Destination, TensorFile};

use crate::{EXTENSIONS, assert_refused, read_all, written};

fn small() -> [(&'static str, View<'static>); 1] {
    [("x", View::from(&[1.5f32, -2.0, 3.0]))]
}

#[test]
fn files_are_the_same_bytes_at_any_time_and_on_any_system() {
    let checksums = EXTENSIONS.map(|format| crc32fast::hash(&written(format, &small()).unwrap()));
    assert_eq!(checksums, [4263252293, 538957675, 66964691]);
}

#[test]
#[cfg_attr(windows, ignore = "Windows does not replace a mapped file")]
fn a_file_can_be_written_over_while_it_is_read() {
    let folder = tempfile::tempdir().unwrap();
    for extension in EXTENSIONS {
        let path = folder.path().join("x").with_extension(extension);
        let destination = Destination::new(&path).unwrap();
        destination.write(&small()).unwrap();
        let read = || TensorFile::open(&path).unwrap().read("x").unwrap();
        let old = read();
        destination.write(&[("x", old.view().slice(0, 0..2, -1).unwrap())]).unwrap();
        assert_eq!(old.view().to_vec::<f32>().unwrap(), [1.5, -2.0, 3.0]);
        assert_eq!(read().view().to_vec::<f32>().unwrap(), [-2.0, 1.5]);
    }
    assert_eq!(fs::read_dir(folder.path()).unwrap().count(), EXTENSIONS.len());
}

#[test]
fn what_a_format_cannot_hold_is_refused_with_the_format_that_can() {
    let of = |dtype| View::from_bytes(&[], dtype, &[0]).unwrap();
    let named = |name| (name, of(DType::F32));
    for dtype in [DType::BF16, DType::F8E4M3, DType::F8E5M2] {
        assert_refused(written("npy", &[("x", of(dtype))]), "cannot hold; write to .safetensors");
        assert_refused(written("npz", &[("x", of(dtype))]), "cannot hold; write to .safetensors");
    }
    assert_refused(written("safetensors", &[("x", of(DType::C128))]), "write to .npy or .npz");
    assert_refused(written("npy", &[named("a"), named("b")]), "there are 2 (a, b); write to .npz");
    assert_refused(written("npy", &[]), "holds one tensor");
    assert_refused(written("npz", &[named("a"), named("a")]), "two tensors are named");
    assert_refused(written("npz", &[named("a\0b")]), "no NUL");
    assert_refused(written("safetensors", &[named("__metadata__")]), "reserved");
}

#[test]
fn a_path_that_cannot_be_written_is_refused_before_there_are_tensors() {
    let folder = tempfile::tempdir().unwrap();
    let at = |name| folder.path().join(name);
    assert_refused(Destination::new(at("out.txt")), "ends in .npy or .npz or .safetensors");
    assert_refused(Destination::new(at("absent/out.npy")), "there is no directory");
    fs::create_dir(at("folder.npy")).unwrap();
    assert_refused(Destination::new(at("folder.npy")), "is a directory");
}

#[test]
fn npz_members_are_aligned_in_the_mapping() {
    let bytes = written("npz", &[("odd", View::from(&[1u8; 3])), small()[0].clone()]).unwrap();
    for (_, array) in read_all(&bytes).unwrap() {
        assert_eq!(array.view().contiguous_bytes().unwrap().as_ptr().addr() % 64, 0);
    }
}

#[test]
#[cfg(unix)]
fn writing_keeps_links_and_permissions_and_gives_new_files_ordinary_ones() {
    use std::os::unix::fs::{PermissionsExt, symlink};
    let folder = tempfile::tempdir().unwrap();
    let at = |name| folder.path().join(name);
    let mode = |name| fs::metadata(at(name)).unwrap().permissions().mode() & 0o777;
    let write = |name| Destination::new(at(name))?.write(&small());

    fs::write(at("old.npy"), "old").unwrap();
    write("new.npy").unwrap();
    assert_eq!(mode("new.npy"), mode("old.npy"));

    fs::set_permissions(at("old.npy"), fs::Permissions::from_mode(0o604)).unwrap();
    symlink("old.npy", at("link.npy")).unwrap();
    write("link.npy").unwrap();
    assert!(at("link.npy").is_symlink());
    assert_eq!(fs::read(at("old.npy")).unwrap(), fs::read(at("new.npy")).unwrap());
    assert_eq!(mode("old.npy"), 0o604);

    fs::set_permissions(at("old.npy"), fs::Permissions::from_mode(0o444)).unwrap();
    assert_refused(write("old.npy"), "read-only");
}

#[test]
#[cfg(unix)]
fn writing_through_a_dangling_link_creates_the_file_that_it_names() {
    let folder = tempfile::tempdir().unwrap();
    let at = |name| folder.path().join(name);
    let link = |name, to| std::os::unix::fs::symlink(to, at(name)).unwrap();
    let write = |name| Destination::new(at(name))?.write(&small());

    fs::create_dir(at("inner")).unwrap();
    link("first.npy", "inner/second.npy");
    link("inner/second.npy", "new.npy");
    write("first.npy").unwrap();
    assert!(at("first.npy").is_symlink() && at("inner/second.npy").is_symlink());
    assert_eq!(fs::read(at("inner/new.npy")).unwrap(), written("npy", &small()).unwrap());

    link("lost.npy", "absent/new.npy");
    assert_refused(write("lost.npy"), "there is no directory");
    link("loop.npy", "loop.npy");
    assert_refused(write("loop.npy"), "os error");
}

#[test]
#[ignore = "writes 4 GB"]
fn a_npz_member_may_exceed_4_gb() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("big.npz");
    let big = View::from(&[1u8, 2, 3, 4]).broadcast_to(&[(1 << 30) + 1, 4]).unwrap();
    Destination::new(&path).unwrap().write(&[("big", big), small()[0].clone()]).unwrap();
    let file = TensorFile::open(&path).unwrap();
    assert_eq!(file.read("big").unwrap().view().get(&[1 << 30, 3]), Some(4.into()));
    assert_eq!(file.read("x").unwrap().view().to_vec::<f32>().unwrap(), [1.5, -2.0, 3.0]);
}

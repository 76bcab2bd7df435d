import runpy
from pathlib import Path

import pytest

offences = runpy.run_path(Path(__file__).parents[1] / "scripts/check_kernels.py")["offences"]


@pytest.mark.parametrize(
    ("line", "reason"),
    [
        ("atom.global.add.f32 %r1, [%rd1], %r2;", "a float atomic"),
        ("red.shared.add.noftz.bf16x2 [%rd1], %r2;", "a float atomic"),
        ("global_atomic_add_f32 v0, v1, s[0:1]", "a float atomic"),
        ("ds_add_rtn_f64 v[0:1], v2, v[4:5]", "a float atomic"),
        ("ex2.approx.f32 %r1, %r2;", "approximate"),
        ("div.full.f32 %r1, %r2, %r3;", "approximate"),
        ("add.rn.ftz.f32 %r1, %r2, %r3;", "flush-to-zero"),
        ("v_mac_f32_e32 v0, v1, v2", "flush-to-zero"),
        (".amdhsa_float_denorm_mode_32 0", "flush-to-zero"),
        ("@%p1 mul.f64 %rd1, %rd2, %rd3;", "fusable"),
    ],
)
def test_an_instruction_that_could_change_bits_is_found(line, reason):
    exact = "add.rn.f32 %r1, %r2, %r3;\natom.global.add.u64 %rd1, [%rd2], 1; // not add.f32\n"
    assert offences(f"{exact}\t{line}\n") == [f"{reason}: {line}"]

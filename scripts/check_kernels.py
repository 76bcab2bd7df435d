"""Builds the device code, holds it to exact arithmetic, and lists each kernel's registers.

It needs `rustup component add rust-src llvm-tools` and `pip install nvidia-cuda-nvcc-cu12`.
"""

import argparse
import json
import os
import re
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from importlib.metadata import files
from pathlib import Path

ASSEMBLED_FOR = ["sm_75", "sm_90"]
FLOAT = r"\.b?f(16|32|64)(x2)?\b"
#: Instructions whose result depends on the device, the assembler or the order of threads.
FORBIDDEN = {
    "a float atomic": rf"\b(atom|red)\.\S*{FLOAT}|_atomic_(pk_)?(f(add|min|max)|\w+_b?f(16|32|64))"
    r"|\bds_(pk_)?(add|min|max)(_rtn)?_b?f(16|32|64)",
    "approximate": r"\.(approx|full)\.",
    "flush-to-zero": r"\.ftz\.|\bv_ma[cd](ak|mk)?_f32|_float_denorm_mode_\w+ [012]",
    "fusable": rf"(^|\s)(add|sub|mul|mad)(\.sat)?{FLOAT}",
}

#: The registers and the spills of each kernel.
Usage = dict[str, tuple[str, str]]


def output(*command: str | Path) -> str:
    ran = subprocess.run(command, capture_output=True, text=True, check=False)
    if ran.returncode != 0:
        sys.exit(f"{command[0]} failed:\n{ran.stderr}")
    return ran.stdout + ran.stderr


def build(profile: str) -> Path:
    """The folder that holds the device code."""
    command = ["cargo", "build", "--quiet", "--package=samebits-gpu", "--features=cuda,hip"]
    lines = output(*command, f"--profile={profile}", "--message-format=json").splitlines()
    messages = [json.loads(line) for line in lines if line.startswith("{")]
    ours = [m for m in messages if "out_dir" in m and "/gpu#" in m["package_id"]]
    return Path(ours[0]["out_dir"])


def offences(assembly: str) -> list[str]:
    lines = sorted({line.split("//")[0].strip() for line in assembly.splitlines()})
    rules = [(reason, re.compile(pattern)) for reason, pattern in FORBIDDEN.items()]
    return [f"{reason}: {line}" for reason, rule in rules for line in lines if rule.search(line)]


def nvidia(ptx: Path, chip: str) -> tuple[str, Usage]:
    ptxas = next(file for file in files("nvidia-cuda-nvcc-cu12") or [] if file.stem == "ptxas")
    report = output(str(ptxas.locate()), "-v", f"-arch={chip}", ptx, "-o", os.devnull)
    pattern = r"entry function '(\w+)'.*?(\d+) bytes spill stores.*?Used (\d+) registers"
    found = re.findall(pattern, report, re.DOTALL)
    return ptx.read_text(), {name: (used, str(int(spilt) // 4)) for name, spilt, used in found}


def amd(image: Path) -> tuple[str, Usage]:
    tools = Path(output("rustc", "--print=target-libdir").strip()).with_name("bin")
    notes = output(tools / "llvm-readobj", "--notes", image)
    pattern = r"\.symbol: +(\w+)\.kd.*?\.vgpr_count: +(\d+).*?\.vgpr_spill_count: +(\d+)"
    usage = {name: (used, spilt) for name, used, spilt in re.findall(pattern, notes, re.DOTALL)}
    # The float mode of each kernel is in its descriptor, whose address is its offset in the file.
    symbols = output(tools / "llvm-nm", image)
    addresses = {name: int(at, 16) for at, name in re.findall(r"(\w+) \w (\w+)\.kd", symbols)}
    modes = [image.read_bytes()[addresses[name] + 50] for name in usage]
    lines = [f"_float_denorm_mode_any {min(mode & 3, mode >> 2 & 3)}" for mode in modes]
    return "\n".join([output(tools / "llvm-objdump", "-d", image), *lines]), usage


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--profile", choices=["release", "dev"], default="release")
    folder = build(parser.parse_args().profile)
    with ThreadPoolExecutor() as pool:
        jobs = {chip: pool.submit(nvidia, folder / "kernels.ptx", chip) for chip in ASSEMBLED_FOR}
        jobs |= {path.stem: pool.submit(amd, path) for path in sorted(folder.glob("gfx*.image"))}
    chips = {chip: job.result() for chip, job in jobs.items()}

    kernels = sorted({name for _, usage in chips.values() for name in usage})
    print(f"{'Registers (+ spilt)':<28}", *(f"{chip:>9}" for chip in chips))
    for name in kernels:
        cells = ("+".join(usage[name]).removesuffix("+0") for _, usage in chips.values())
        print(f"{name:<28}", *(f"{cell:>9}" for cell in cells))
    found = [f"{chip}: {line}" for chip, (text, _) in chips.items() for line in offences(text)]
    print(*found, f"{len(kernels)} kernels, {len(found)} forbidden instructions", sep="\n")
    return 1 if found or not kernels else 0


if __name__ == "__main__":
    sys.exit(main())

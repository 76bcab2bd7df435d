"""Translates the kernels' PTX to C, which the stand-in driver can run in place of the Rust source.

Only the instructions that the kernels use are known. Each follows NVIDIA's PTX manual where that
differs from C: shifts clamp, a NaN loses its payload, and a misaligned access stops the program.
"""

import re
import sys

PRELUDE = r"""
#include <math.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
typedef uint8_t u8, b8, pred; typedef uint16_t u16, b16; typedef uint32_t u32, b32;
typedef uint64_t u64, b64; typedef unsigned __int128 u128;
typedef int8_t s8; typedef int16_t s16; typedef int32_t s32; typedef int64_t s64;
typedef __int128 s128; typedef _Float16 f16; typedef float f32; typedef double f64;
typedef struct { u32 tid, ctaid; void *self; u32 (*meet)(void *, u32, u32, u32); } Thread;
#define AS(to, from, x) (((union { from in; to out; }){x}).out)
#define ALIGNED(at, size) ((at) % (size) ? abort(), 0 : (at))
static u8 samebits_shared[48 << 10] __attribute__((aligned(16)));
"""
OPERATORS = {"add": "+", "sub": "-", "mul": "*", "div": "/", "and": "&", "or": "|", "xor": "^"}
ORDERS = {"eq": "==", "ne": "!=", "lt": "<", "le": "<=", "gt": ">", "ge": ">="}
NANS = {"f16": 0x7FFF, "f32": 0x7FFFFFFF, "f64": 0xFFF8000000000000}


def bits(kind: str) -> int:
    return 8 if kind == "pred" else int(kind[1:])


def read(operand: str, kind: str) -> str:
    """Every register is a `u64` that holds the bits of its value."""
    raw = f"(u64)({re.sub('^0[fd]', '0x', operand)})"
    if kind == "pred":
        return f"({raw} != 0)"
    return f"AS({kind}, u{bits(kind)}, {raw})" if kind in NANS else f"(({kind}){raw})"


def write(register: str, kind: str, value: str) -> str:
    if kind not in NANS:
        return f"{register} = ({kind})({value});"
    kept = f"AS(u{bits(kind)}, {kind}, v)"
    return f"{{ {kind} v = {value}; {register} = v != v ? {NANS[kind]}u : {kept}; }}"


def formula(name: str, flags: list[str], kind: str, x: list[str]) -> str:
    """The value of an instruction that has one result, and operands `x` of its own type."""
    width, is_float = bits(kind), kind in NANS
    double = f"({kind[0]}{2 * width})"
    suffix = "f" * (width == 32)
    match name, *flags[:1]:
        case "mul", "hi":
            return f"{double}{x[0]} * {x[1]} >> {width}"
        case "mad", "lo":
            return f"(u64){x[0]} * {x[1]} + {x[2]}"
        case "fma" | "sqrt", "rn":
            return f"{name}{suffix}({', '.join(x)})"
        case "rcp", "rn":
            return f"1 / {x[0]}"
        case ("min" | "max",):
            low, high = x if name == "min" else x[::-1]
            if not is_float:
                return f"{low} < {high} ? {x[0]} : {x[1]}"
            first = f"{low} < {high} || {low} == {high} && signbit({low}) || isnan({x[1]})"
            return f"{first} ? {x[0]} : {x[1]}"
        case ("abs",):
            return f"fabs{suffix}({x[0]})" if is_float else f"llabs({x[0]})"
        case ("neg",):
            return f"-{x[0]}"
        case ("not",):
            return f"!{x[0]}" if kind == "pred" else f"~{x[0]}"
        case ("popc",):
            return f"__builtin_popcountll({x[0]})"
        case ("clz",):
            return f"{x[0]} ? __builtin_clzll({x[0]}) - {64 - width} : {width}"
        case "shf", "l":
            return f"((u64){x[1]} << 32 | {x[0]}) << ({x[2]} & 31) >> 32"
        case ("bfe",) if kind[0] == "u":
            return f"{x[0]} >> {x[1]} & (((u128)1 << {x[2]}) - 1)"
        case (_,) | (_, "rn" | "lo") if name in OPERATORS:
            return f" {OPERATORS[name]} ".join(x)
    sys.exit(f"unknown instruction {'.'.join([name, *flags, kind])}")


def access(name: str, flags: list[str], address: str, values: list[str]) -> str:
    kind = flags[-1].replace("f", "u")
    at = "".join(f"+ (u64)({part})" for part in address.split("+"))
    if "shared" in flags:
        at = f"(u64)samebits_shared + (u32)({at})"
    size = (1 if name == "atom" else len(values)) * bits(kind) // 8
    text = f"{kind} *p = ({kind} *)ALIGNED({at}, {size});"
    if name == "atom":
        old, *new = values[0], *(read(value, kind) for value in values[1:])
        if flags[-2] == "cas":
            stored = f"*p == {new[0]} ? {new[1]} : *p"
        else:
            stored = formula(flags[-2], [], kind, ["*p", *new])
        return f"{{ {text} u64 was = *p; *p = {stored}; {old} = was; }}"
    for place, value in enumerate(values):
        text += f"{value} = p[{place}];" if name == "ld" else f"p[{place}] = {read(value, kind)};"
    return f"{{ {text} }}"


def instruction(opcode: str, rest: str) -> str:
    name, *flags = opcode.split(".")
    operands = re.findall(r"[^\s,{}()\[\]]+", rest)
    if name in ("ld", "st", "atom"):
        address = re.findall(r"\[(.*)\]", rest)[0]
        operands.remove(address)
        return access(name, flags, address, operands)
    out, *inputs = operands or [""]
    match name:
        case "ret" | "trap" | "exit":
            return "return;" if name == "ret" else "abort();"
        case "bra":
            return f"goto {out};"
        case "brx":
            return f"goto *{inputs[0]}[(u32){out}];"
        case "call":
            returned = [operands.pop(0)] if rest.startswith("(") else []
            return f"{operands[0]}({', '.join(['thread', *returned, *operands[1:]])});"
        case "bar":
            return "thread->meet(thread->self, 0, 0, 0);"
        case "shfl":
            return f"{out} = thread->meet(thread->self, 1, {inputs[0]}, {inputs[1]} & 31);"
        case "vote":
            return f"{out} = thread->meet(thread->self, 2, {read(inputs[0], 'pred')}, 0);"

    *flags, kind = flags
    x, width = [read(operand, kind) for operand in inputs], bits(kind)
    raw = kind.replace("f", "u")
    match name, *flags[:1]:
        case ("mov",) if inputs == ["samebits_shared"]:
            return f"{out} = 0;"
        case ("mov",) if rest.startswith("{"):
            return f"{out} = (u{width // 2}){x[1]}; {inputs[0]} = {x[1]} >> {width // 2};"
        case ("mov",) if "{" in rest:
            low, high = (read(half, f"u{width // 2}") for half in inputs)
            return f"{out} = {low} | (u64){high} << {width // 2};"
        case "mov" | "cvta", *_:
            return f"{out} = {read(inputs[0], raw)};"
        case ("selp",):
            return f"{out} = {inputs[2]} ? {read(inputs[0], raw)} : {read(inputs[1], raw)};"
        case "cvt", *_ if flags[:-1] in ([], ["rn"]):
            return write(out, flags[-1], x[0])
        case "setp", order:
            unordered = f"({x[0]} != {x[0]} || {x[1]} != {x[1]})"
            if order in ("nan", "num"):
                return f"{out} = {unordered} == {int(order == 'nan')};"
            holds = f"{x[0]} {ORDERS[order[:2]]} {x[1]}"
            return f"{out} = {unordered} ? {int(order.endswith('u'))} : {holds};"
        case ("shl" | "shr",):
            by = read(inputs[1], "u32")
            shifted = f"(s128){x[0]} {'<<' if name == 'shl' else '>>'} ({by} > 64 ? 64 : {by})"
            return write(out, kind, shifted)
        case "mul", "wide":
            return f"{out} = (u64){x[0]} * (u64){x[1]};"
        case "add" | "addc" | "sub" | "subc", "cc":
            terms = [read(inputs[0], f"u{width}"), read(inputs[1], f"u{width}")]
            total = f" {OPERATORS[name[:3]]} ".join(terms + ["carry"] * name.endswith("c"))
            return f"{{ u128 v = (u128){total}; {out} = v; carry = v >> {width} & 1; }}"
    return write(out, kind, formula(name, flags, kind, x))


def statement(text: str) -> str:
    if found := re.fullmatch(r"@(!?\w+) (.*)", text):
        return f"if ({found[1]}) {{ {statement(found[2])} }}"
    if found := re.fullmatch(r"\.reg \S+ (\w+)(?:<(\d+)>)?", text):
        names = [f"{found[1]}{at}" for at in range(int(found[2]))] if found[2] else [found[1]]
        return f"u64 {', '.join(names)};"
    if found := re.fullmatch(r"\.(local|param|global) .*?(\w+)(\[\d+\])?( = .*)?", text):
        array = f"u8 {found[2]}{found[3] or '[8]'} __attribute__((aligned(16))){found[4] or ''};"
        return f"static {array}" if found[1] == "global" else array
    opcode, _, rest = text.partition(" ")
    return instruction(opcode, rest)


def signature(found: re.Match[str]) -> str:
    parameters = re.findall(r"\w+_param_\d+|func_retval0", found[0])
    listed = ", ".join(["Thread *thread", *(f"u8 *{parameter}" for parameter in parameters)])
    name = re.findall(r"(\w+) ?\((?!\.param \S+ func_retval)", found[0])[0]
    return f"`void {name}({listed}){';' if found[0].endswith(';') else '{ u64 carry;'}`"


def translate(ptx: str) -> str:
    ptx = re.sub(r"//.*|\n\.(version|target|address_size|extern|maxntid|minncta).*", "", ptx)
    ptx = re.sub(r"%(tid|ctaid)\.x", r"thread->\1", ptx).replace("%", "R").replace("$", "_")
    ptx = re.sub(r"\s+", " ", ptx).replace(".visible ", "")
    # What is C already stands between backticks.
    ptx = re.sub(r"\.(func|entry) [^{;]*[{;]", signature, ptx)
    ptx = re.sub(
        r"(\w+): \.branchtargets ([^;]*);",
        lambda found: f"`static void *{found[1]}[] = {{&&{found[2].replace(' ', '&&')}}};`",
        ptx,
    )
    pieces = re.findall(r"`([^`]*)`|([{}])|(\w+:)|([^\s;][^;]*);", ptx)
    lines = (c or brace or (label and f"{label};") or statement(s) for c, brace, label, s in pieces)
    return PRELUDE + "\n".join(lines)


if __name__ == "__main__":
    print(translate(sys.stdin.read()))

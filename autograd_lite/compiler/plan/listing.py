"""A compiled program as text, for `Compiled.kernels()`."""

import textwrap

from ..native.steps import Access, Buffer, Step
from .program import Plan, Program

_SIGNS = {
    "add": "+",
    "subtract": "-",
    "multiply": "*",
    "divide": "/",
    "less": "<",
    "greater": ">",
    "equal": "==",
}
_SIGNS |= {
    "not_equal": "!=",
    "less_equal": "<=",
    "greater_equal": ">=",
    "bitwise_and": "&",
    "bitwise_or": "|",
}
_REDUCERS = {"add": "sum", "maximum": "max", "minimum": "min", "logical_or": "any", "logical_and": "all"}


def describe(program: Program, slot_names: list[str]) -> str:
    plan, count = program.plan, len(program.plan.all_steps())
    head = f"{count} steps, {len(program.code)} kernels, {plan.bytes:,} bytes of temporaries"
    return "\n".join([head, *_lines(plan, [name.replace(" ", "_") for name in slot_names], {})])


def _lines(plan: Plan, slot_names: list[str], temporaries: dict[Buffer, str]) -> list[str]:
    def name(access: Access) -> str:
        buffer = access.buffer
        if buffer.slot is not None:
            return slot_names[buffer.slot]
        if buffer.constant is not None:
            return "constant" if buffer.size > 1 else f"{buffer.constant.item():g}"
        return temporaries.setdefault(buffer, f"t{len(temporaries)}")

    lines = []
    for stage in plan.stages:
        indent = "  " if stage.blocks > 1 else ""
        lines += [f"for each of {stage.blocks} blocks, on all cores:"] if indent else []
        for step in stage.steps:
            if step.kind == "scan":
                names = [name(x) + "[turn]" * bool(x.per_block) for x in step.reads + step.writes]
                lines.append(f"for each of {step.detail.length:,} turns:")
                lines += [
                    textwrap.indent(line, "  ") for line in _lines(step.detail.plan, names, temporaries)
                ]
                continue
            formulas = _formulas(step, [name(x) for x in step.reads], [name(x) for x in step.writes])
            kind = indent + ("python" if step.kind == "host" else step.kind)
            lines.append(
                f"{kind:<11} {'x'.join(map(str, step.shape)) or '1':<16}" + f"\n{'':<28}".join(formulas)
            )
    return lines


def _formulas(step: Step, reads: list[str], writes: list[str]) -> list[str]:
    if step.kind == "check":
        return [f"stop if {reads[0]}"]
    if step.kind == "scalars":
        turns = f", for each of {step.size:,} turns" * bool(step.shape)
        return [f"{', '.join(writes) or '_'} = {len(step.body)} lines on {', '.join(reads)}{turns}"]
    if step.kind == "poll":
        return ["stop at Ctrl-C"]
    if step.kind == "matmul":
        return [f"{writes[0]} = {reads[0]} @ {reads[1]}"]
    if step.kind == "running":
        return [f"{writes[0]} = {step.detail[0]}.accumulate({reads[0]}, axis={step.detail[1]})"]
    if step.kind == "substitute":
        return [f"{writes[0]} = solve_triangular({reads[0]}, {reads[1]})"]
    if step.kind == "transpose":
        return [f"{writes[0]} = {reads[0]}"]
    if step.kind != "loop":
        function = step.detail[0].op.name if step.kind == "host" else step.detail.name
        return [f"{', '.join(writes) or '_'} = {function}({', '.join(reads)})"]
    known: dict[int, str] = {}

    def spell(number: int, nested: bool = False) -> str:
        line = step.body[number]
        if number in known or line.name == "literal":
            return known.get(number) or str(line.detail)
        if line.name in _SIGNS:
            text = f" {_SIGNS[line.name]} ".join(spell(i, True) for i in line.inputs)
            return f"({text})" if nested else text
        inputs = ", ".join(map(spell, line.inputs))
        if line.name == "load":
            return f"{reads[line.detail[0]]}[{inputs}]".removesuffix("[]")
        return f"{line.dtype if line.name == 'cast' else line.name}({inputs})"

    formulas = []
    for write, store in zip(writes, step.stores):
        value = spell(store.line)
        if store.reducer:
            value = f"{_REDUCERS.get(store.reducer, 'prod')}({value}, axes={step.reduced})"
        else:
            known[store.line] = write
        part = f"[{', '.join(map(spell, store.positions)) or '...'}]" if step.partial else ""
        formulas.append(f"{write}{part} {'+=' if store.adds else '='} {value}")
    return formulas

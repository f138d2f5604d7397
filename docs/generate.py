"""Write the pages that are made from the source: `python docs/generate.py`."""

import ast
import inspect
from argparse import Action
from collections import defaultdict
from collections.abc import Iterator
from itertools import pairwise
from pathlib import Path
from types import NoneType
from typing import Annotated, Literal, get_args, get_origin

from msgspec import NODEFAULT, Struct, structs

from onnxlint.cli.lint import make_parser
from onnxlint.cli.targets import option_text, option_value
from onnxlint.fix.manual import rewrites_page
from onnxlint.report.markdown import row, text
from onnxlint.rules import manual, rule_files
from onnxlint.targets import catalogue
from onnxlint.targets.facts import Facts, Size
from onnxlint.targets.limit_text import limit_text
from onnxlint.targets.number_formats import Fp16Limit, Fp16Rules, Int8Rules, WeightClipping
from onnxlint.targets.schema import Gate, Limit
from onnxlint.targets.speed import Chip, Costs, Cpu
from onnxlint.targets.target import Target, load_target
from onnxlint.util.format import listing
from onnxlint.vendors import VENDORS, vendor_named
from onnxlint.vendors.tidl.facts import Fault, TidlFacts

NOTICE = "<!-- Written by docs/generate.py from {}. -->\n"
FAMILIES = {
    "common": "Every target",
    "fp16": "Targets that compute in FP16",
    "int8": "Targets that compute in integers",
    "tidl": "TIDL",
    "coreml": "Apple",
    "openvino": "Intel",
}
KEY_TABLES = {
    "facts.chip": Chip,
    "facts.costs": Costs,
    "facts.cpu": Cpu,
    "fp16": Fp16Rules,
    "fp16.limits.NAME": Fp16Limit,
    "int8": Int8Rules,
    "int8.weight-clipping": WeightClipping,
}
# Title, target, options and gate.
TABLES = [
    ("TIDL", "tidl-am69a", {}, ""),
    ("Core ML, NeuralNetwork", "apple-ane", {}, ""),
    ("Core ML, MLProgram", "apple-ane", {"ModelFormat": "MLProgram"}, ""),
    *(
        (f"{vendor}, gate `{name}`: {gate.subject}", target, {}, name)
        for vendor, target in (("Apple", "apple-ane"), ("Intel", "intel-igpu"))
        for name, gate in load_target(target).profile.gates.items()
    ),
]
# The target that stands for each toolchain, and the options under which its ops differ.
TOOLCHAINS = {
    "TIDL": ("tidl-am69a", [{}]),
    "Apple": ("apple-ane", [{"ModelFormat": "NeuralNetwork"}, {"ModelFormat": "MLProgram"}]),
    "Intel": ("intel-igpu", [{}]),
}
TYPE_WORDS = {
    bool: "true or false",
    int: "a whole number",
    float: "a number",
    int | float: "a number",
    str: "text",
    Size: 'a size, as `"2MiB"`',
}
OTHERS = {
    "refused": "Other ops are refused.",
    "fails": "Other ops stop the model.",
    "accepted": "Other ops pass.",
    "unknown": "Other ops are unchecked.",
}


def rules_page() -> Iterator[str]:
    yield NOTICE.format("the docstrings in onnxlint/rules")
    yield "# Rules\n\n`onnxlint explain RULE` prints the same text.\n"
    files = rule_files()
    ordered = sorted(files, key=lambda rule: list(FAMILIES).index(files[rule].parent.name))
    yield "| Rule | Applies to | Summary |\n|---|---|---|"
    for rule in ordered:
        summary = manual(rule).partition("\n")[0]
        yield row([f"[`{rule}`](#{rule})", FAMILIES[files[rule].parent.name], summary])
    for rule in ordered:
        yield f"\n## {rule}\n\n" + manual(rule).replace("\n## ", "\n### ")


def ops_page() -> Iterator[str]:
    yield NOTICE.format("profiles/")
    yield "# Supported ops\n\nAt each toolchain's default release. For another chip, release or"
    yield "option, run `onnxlint targets NAME@RELEASE -O KEY=VALUE`; `--op Conv` adds the sources."
    yield "A word in brackets is a limit's effect, where that is not a refusal."
    for title, name, options, gate in TABLES:
        target = load_target(name, options)
        yield f"\n## {title}\n\n`{target.name}`, {target.toolchain}."
        table = target.profile.gates[gate] if gate else target.profile
        yield from _gate(table, table.subject or target.profile.toolchain)


def _gate(gate: Gate, subject: str) -> Iterator[str]:
    yield f"{OTHERS[gate.unlisted]}\n\n| Ops | Limits |\n|---|---|"
    by_limits = defaultdict(list)
    for name, op in sorted(gate.ops.items()):
        by_limits[_limits(op.limits, subject) if op.supported else "Not supported"].append(name)
    if every := _limits(gate.every_op, subject):
        yield row(["Every op", every])
    for limits, names in sorted(by_limits.items(), key=lambda item: bool(item[0])):
        yield row([", ".join(names), limits or "None of their own"])


def _limits(limits: dict[str, Limit], subject: str) -> str:
    texts = (limit_text(name, limit, subject) for name, limit in limits.items() if not limit.off)
    return "<br>".join(map(text, texts))


def targets_page() -> Iterator[str]:
    yield NOTICE.format("profiles/")
    yield "# Chips, releases and options\n"
    yield "Name a target as `NAME` or `NAME@RELEASE`, and set an option with `-O KEY=VALUE`."
    yield "`onnxlint targets NAME` prints the same for one target, with its [ops](ops.md)."
    targets = [load_target(name) for name in sorted(catalogue.built_in_targets())]
    for title, (name, variants) in TOOLCHAINS.items():
        example = load_target(name)
        yield f"\n## {title} chips\n"
        yield from _chips([one for one in targets if one.profile.vendor == example.profile.vendor])
        yield f"\n## {title} releases\n"
        yield f"The default is {example.toolchain}. Releases also differ in their ops' limits.\n"
        yield from _releases(example, variants)
        yield f"\n## {title} options\n\nThe defaults are those of `{example.name}`.\n"
        yield from _options(example)


def _table(heads: list[str], rows: list[list[str]]) -> Iterator[str]:
    yield row(heads)
    yield "|" + "---|" * len(heads)
    yield from map(row, rows)


def _code(names: list[str]) -> str:
    return ", ".join(f"`{name}`" for name in names)


def _chips(targets: list[Target]) -> Iterator[str]:
    """Make a table of the targets, with the figures and budgets in which they differ."""
    rows = [_chip(target) for target in targets]
    for cells, earlier, target in zip(rows, [targets[0], *targets], targets, strict=False):
        cells["Limits that differ from the row above"] = _changed_limits(earlier, target)
    heads = [head for head in rows[0] if len({one[head] for one in rows}) > 1]
    yield from _table(heads, [[one[head] for head in heads] for one in rows])


def _chip(target: Target) -> dict[str, str]:
    profile = target.profile
    cells = {
        "Target": _code([target.name, *catalogue.aliases_of(target.path)]),
        "Chip": profile.title,
        "Confidence, at most": profile.confidence,
        "Execution units": str(profile.facts["chip"].value.get("units", 1)),
    }
    if "cores" in profile.facts:
        cells["Cores"] = str(profile.facts["cores"].value)
    if "on-chip-operand" in profile.facts:
        cells["Largest operand on the chip"] = profile.facts["on-chip-operand"].value
    return cells | {f"`memory:{name}`": str(one.size) for name, one in profile.memory.items()}


def _changed_limits(earlier: Target, target: Target) -> str:
    """Say which limits of the Neural Engine are lifted or changed between two chips."""
    if "ane" not in target.profile.gates:
        return ""
    before, after = _engine_limits(earlier), _engine_limits(target)
    lifted = sorted({op for op, _ in before.keys() - after.keys()})
    ops_by_limit = defaultdict(list)
    for (op, name), limit in after.items():
        if limit != before.get((op, name)):
            ops_by_limit[limit].append(op)
    lines = [f"{', '.join(ops)}: {limit}" for limit, ops in ops_by_limit.items()]
    if lifted:
        lines.insert(0, f"Takes all or more forms of {listing(lifted)}")
    return "<br>".join(map(text, lines))


def _engine_limits(target: Target) -> dict[tuple[str, str], str]:
    gate = target.profile.gates["ane"]
    by_op = {"Every op": gate.every_op} | {name: op.limits for name, op in gate.ops.items()}
    return {
        (op, name): limit_text(name, limit, gate.subject)
        for op, limits in by_op.items()
        for name, limit in limits.items()
        if not limit.off and limit.effect == "refused"
    }


def _releases(target: Target, variants: list[dict[str, str]]) -> Iterator[str]:
    """Make a table of the releases, with what each loads and the ops that it adds."""
    has_ceilings = "max-opset" in target.profile.facts
    heads = ["Release", "Highest opset, IR"] if has_ceilings else ["Release"]
    heads += [" in ".join(["New ops", *options.values()]) for options in variants]
    rows = []
    for earlier, release in pairwise([None, *target.releases]):
        cells = [release]
        if has_ceilings:
            facts = target.varied(release=release).profile.facts
            cells.append(f"{facts['max-opset'].value}, {facts['max-ir-version'].value}")
        rows.append(cells + [_new_ops(target, earlier, release, options) for options in variants])
    yield from _table(heads, rows)


def _new_ops(target: Target, earlier: str | None, release: str, options: dict[str, str]) -> str:
    if earlier is None:
        return "(the oldest)"
    before = _supported(target.varied(release=earlier, **options))
    after = _supported(target.varied(release=release, **options))
    changes = [", ".join(sorted(after - before))]
    if lost := before - after:
        changes.append(f"Gone: {', '.join(sorted(lost))}")
    return "<br>".join(filter(None, changes))


def _supported(target: Target) -> set[str]:
    return {name for name, op in target.profile.ops.items() if op.supported}


def _options(target: Target) -> Iterator[str]:
    rows, minor = [], []
    for name, option in target.profile.options.items():
        default = option_value(target.options[name], option)
        if option.minor:
            minor.append(name)
        else:
            rows.append([f"`{name}`", default, text(option_text(option))])
    yield from _table(["Option", "Default", "Meaning"], rows)
    if minor:
        yield f"\nAlso accepted, though they change no node's place: {_code(minor)}."


def flags_page() -> Iterator[str]:
    yield NOTICE.format("`onnxlint --help`")
    yield "# Flags\n\nThese are the flags of a lint; see also [the command line](cli.md)."
    # argparse has no public way to list its arguments, and lays out its help anew in each Python.
    for group in make_parser()._action_groups:
        flags = [action for action in group._group_actions if action.option_strings]
        if flags:
            yield f"\n## {group.title.capitalize()}\n"
            yield from _table(["Flag", "Meaning"], [[_flag(one), text(one.help)] for one in flags])


def _flag(action: Action) -> str:
    *others, last = action.option_strings
    return _code([*others, f"{last} {action.metavar}" if action.metavar else last])


def faults_page() -> Iterator[str]:
    yield NOTICE.format("profiles/tidl/_faults.toml")
    yield "# TIDL's faults\n"
    yield "What goes wrong after TIDL has accepted the nodes. The first column is the finding's"
    yield "`cause`. [TIDL](tidl.md#faults) says how sure a finding is."
    faults = TidlFacts.of(load_target("tidl-am69a")).faults.value
    for effect, rule in (("fails", "compile-failure"), ("wrong", "wrong-result")):
        yield f"\n## `{rule}`\n"
        rows = [_fault(name, fault) for name, fault in faults.items() if fault.effect == effect]
        yield from _table(["Cause", "What happens", "Cure", "Present in", "Absent from"], rows)


def _fault(name: str, fault: Fault) -> list[str]:
    what = text(fault.message)
    if fault.limited:
        what += " (at most a warning)"
    absent = ", ".join([*fault.absent_in, *fault.absent_on])
    return [f"`{name}`", what, text(fault.help), ", ".join(fault.present_in), absent]


def vendors_page() -> Iterator[str]:
    yield NOTICE.format("each vendor's VENDOR and the docstrings of its facts")
    yield "# What each vendor's profiles may name\n"
    yield "[Writing a profile](profiles.md) says how to set these. Any other name is an error."
    yield "A key that gives no default is empty, false or 0.\n"
    yield "## Every vendor\n"
    yield from _facts(Facts)
    for title, table in KEY_TABLES.items():
        yield f"\n### `{title}`\n\n{' '.join(table.__doc__.split())}\n"
        yield from _keys(table)
    for name in VENDORS:
        vendor = vendor_named(name)
        yield f"\n## `{name}`\n"
        yield from _facts(vendor.facts)
        if vendor.gates:
            yield "\n| Gate | What it decides |\n|---|---|"
            yield from (row([f"`{gate}`", meaning]) for gate, meaning in vendor.gates.items())
        lists = {"Budgets": vendor.budgets, "Measures": vendor.measures, "Checks": vendor.checks}
        for title, names in lists.items():
            if names:
                yield f"\n{title}: {', '.join(f'`{one}`' for one in sorted(names))}."


def _facts(facts: type[Facts]) -> Iterator[str]:
    """Make a table of the facts that this class adds, from the docstring below each field."""
    types = facts.value_types()
    rows = [[f"`{name}`", _type_text(types[name]), meaning] for name, meaning in _meanings(facts)]
    return _table(["Fact", "Value", "Meaning"], rows)


def _keys(table: type[Struct]) -> Iterator[str]:
    """Make a table of the keys of one of a profile's tables, with their defaults."""
    fields = {field.encode_name: field for field in structs.fields(table)}
    rows = []
    for name, meaning in _meanings(table):
        field, value = fields[name], _type_text(fields[name].type)
        if field.required:
            value += "; required"
        elif field.default not in (NODEFAULT, None, "", False):
            value += f"; by default `{field.default}`"
        rows.append([f"`{name}`", value, meaning])
    return _table(["Key", "Value", "Meaning"], rows)


def _meanings(table: type) -> Iterator[tuple[str, str]]:
    """Yield each field that a class adds, as a profile spells it, with the docstring below it."""
    (definition,) = ast.parse(inspect.getsource(table)).body
    for field, after in pairwise([*definition.body, None]):
        if isinstance(field, ast.AnnAssign):
            name = field.target.id.replace("_", "-")
            if not isinstance(after, ast.Expr):
                raise ValueError(f"{table.__name__}.{name} needs a docstring")
            yield name, " ".join(after.value.value.split())


def _type_text(kind: object) -> str:
    origin, parts = get_origin(kind), get_args(kind)
    if kind in TYPE_WORDS:
        return TYPE_WORDS[kind]
    if origin is Literal:
        return listing((f"`{part}`" for part in parts), "or")
    if origin in (list, tuple, set, frozenset):
        return f"a list; each is {_type_text(parts[0])}"
    if origin is dict:
        return f"a table; each is {_type_text(parts[1])}"
    if origin is Annotated:
        return _type_text(parts[0])
    if parts:
        return " or ".join(_type_text(part) for part in parts if part is not NoneType)
    if kind in KEY_TABLES.values():
        return "a table, as below"
    return f"a table of {listing(f'`{field.encode_name}`' for field in structs.fields(kind))}"


def pages() -> dict[Path, str]:
    made = {
        "rules.md": rules_page(),
        "ops.md": ops_page(),
        "flags.md": flags_page(),
        "targets.md": targets_page(),
        "tidl-faults.md": faults_page(),
        "vendors.md": vendors_page(),
        "rewrites.md": rewrites_page(),
    }
    return {Path(__file__).with_name(name): "\n".join(lines) + "\n" for name, lines in made.items()}


if __name__ == "__main__":
    for path, content in pages().items():
        path.write_text(content, encoding="utf-8")

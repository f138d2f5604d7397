"""Run the rules that apply to a target, and order their findings by what they cost."""

import importlib
from collections.abc import Callable, Iterator
from functools import cache

from onnxlint.results import SEVERITIES, Finding
from onnxlint.rules import causes, releases, rule_files
from onnxlint.rules.context import Context, finding
from onnxlint.rules.gain import worth

_Check = Callable[[Context], Iterator[Finding]]


def run_rules(context: Context) -> list[Finding]:
    profile, placement = context.target.profile, context.placement
    findings = list(causes.findings(context))
    releases.note_cures(context, findings)
    findings += releases.only_newest(context)
    in_fp16 = bool(profile.fp16 and placement.in_fp16 and placement.on_device)
    for family in ("common", profile.vendor, *["fp16"] * in_fp16):
        findings += (found for check in _checks(family) for found in check(context))
    if placement.idle:
        findings += _nothing_offloaded(context, findings)
    stoppers = {reason.key for _, reason in placement.all_reasons() if reason.effect == "fails"}
    starts = {found.gain.before for found in findings if found.gain}
    prerequisites = [found.gain for found in findings if found.gain and found.gain.after in starts]

    def cost(found: Finding) -> tuple[object, ...]:
        gain = found.gain
        value = worth(gain.before or placement.table, gain.after) if gain else (0, 0, 0)
        first = (found.rule, found.cause) in stoppers, found.gain in prerequisites
        alone = not (gain and gain.together_with)
        return SEVERITIES.index(found.severity), first, value, alone, len(found.nodes)

    return sorted(findings, key=cost, reverse=True)


def _nothing_offloaded(context: Context, findings: list[Finding]) -> Iterator[Finding]:
    """That is an error, even where each cause by itself is only a warning."""
    if not context.placement.unchecked and all(found.severity != "error" for found in findings):
        what = "none of the compute" if context.placement.on_device else "nothing"
        message = f"{what} reaches the {context.target.profile.device}"
        yield finding("low-offload", "error", message, cause="nothing")


@cache
def _checks(family: str) -> list[_Check]:
    files = (file for file in rule_files().values() if file.parent.name == family)
    modules = (importlib.import_module(f"onnxlint.rules.{family}.{file.stem}") for file in files)
    return [module.check for module in modules if hasattr(module, "check")]

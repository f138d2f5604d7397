"""Put an analysis into words: its summary, the loss that it measured, and a cure."""

from onnxlint.int8.analyse import Analysis
from onnxlint.int8.blame import Loss
from onnxlint.int8.cures import Cure
from onnxlint.int8.measure import HURT_DB, SOUND_DB, Measurement
from onnxlint.int8.scoring import Part
from onnxlint.results import Int8, OutputSignal
from onnxlint.util.format import decibels, milliseconds, option_flags, plural

_SATURATED = "the samples saturate it, so this is the signal of its logits"
_LEAST_MS = 0.05
_CLEARLY_HURT_DB = 7.0
"""Above this signal, the emulation is too rough to say more than "may"."""


def summarise(analysis: Analysis) -> Int8:
    """Say what was checked and what was seen."""
    bits, measured = analysis.network.rules.bits, analysis.measured
    hazards = plural(len(analysis.hazards), "hazard") if analysis.hazards else "no hazard"
    if measured is None:
        why = analysis.not_measured
        rest = f"not measured: {why}" if why else "not measured; --sample would measure it"
        return Int8("graph", f"{hazards} found in the graph; accuracy {rest}", bits, SOUND_DB)
    summary = (
        f"{part_name(measured.worst)} is the weakest, at about {decibels(measured.signal_db)}, "
        f"in an emulation on {plural(measured.frames, 'sample')}"
    )
    if measured.worst in measured.saturated:
        summary += f"; {_SATURATED}"
    if unjudged := len(measured.parts) - len(measured.scored):
        summary += f"; {plural(unjudged, 'part')} too faint to judge"
    if analysis.hazards:
        summary += f"; {hazards} not tested by them"
    outputs = [
        OutputSignal(*part, None if signal is None else round(signal, 1))
        for part, signal in measured.parts.items()
    ]
    lost_at = analysis.loss.node.name if analysis.loss else None
    return Int8("samples", summary, bits, SOUND_DB, round(measured.signal_db, 1), lost_at, outputs)


def part_name(part: Part) -> str:
    output = f"output {part.output!r}"
    if part.source:
        return f"the part {part.source!r} of {output}"
    return output if part.column is None else f"column {part.column} of {output}"


def loss_message(analysis: Analysis, measured: Measurement) -> str:
    """Say which part suffers, how much, and where."""
    signal = measured.signal_db
    if measured.is_lost(measured.worst):
        verdict = "is lost"
    elif signal <= _CLEARLY_HURT_DB:
        verdict = "is badly hurt"
    else:
        verdict = "may be badly hurt" if signal < HURT_DB else "may be hurt"
    message = (
        f"{part_name(measured.worst)} {verdict} in {analysis.network.rules.bits} bits: its signal "
        f"is about {decibels(signal)} in an emulation, where {decibels(SOUND_DB)} is sound"
    )
    if measured.worst in measured.saturated:
        message += f"; {_SATURATED}"
    if analysis.explanation:
        return f"{message}. The cause: {analysis.explanation.message}"
    return f"{message}. {_place(analysis.loss)}" if analysis.loss else message


def _place(loss: Loss) -> str:
    if loss.joins:
        return f"{loss.node.op} makes it share a step with much larger values"
    if not loss.is_gradual:
        return f"The largest drop is at {loss.node.op}, to {decibels(loss.after_db)}"
    return f"It fades over many layers, and is down to {decibels(loss.after_db)} at {loss.node.op}"


def cure_text(cure: Cure) -> str:
    """Write a cure as the options to type, with what it gives and what it costs."""
    verb = "try" if cure.signal_db is None else "compile with"
    text = f"{verb} `{option_flags(cure.options)}`"
    effects = []
    if cure.signal_db is not None:
        effects.append(f"about {decibels(cure.signal_db)} in the emulation")
    if cure.added_ms is not None:
        is_free = cure.added_ms < _LEAST_MS
        cost = "hardly any more time" if is_free else f"{milliseconds(cure.added_ms)} ms more"
        effects.append(f"{cost}, by estimate")
    return f"{text} ({'; '.join(effects)})" if effects else text

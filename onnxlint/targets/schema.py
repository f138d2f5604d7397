"""What a profile may say; docs/profiles.md is its manual."""

from typing import Annotated, Any, Literal

from msgspec import Meta, Struct, field

from onnxlint.results import Confidence, Severity, Source
from onnxlint.targets.number_formats import Fp16Rules, Int8Rules

FORMAT = 1
Scalar = bool | int | float | str
Effect = Literal["refused", "fails", "wrong", "risk", "note"]
"""What breaking a limit does: the accelerator does not take the node; the model does not run;
it runs with wrong values; it may do either; or nothing but what the message says."""


class _Strict(Struct, forbid_unknown_fields=True, rename="kebab", kw_only=True):
    """A table whose keys are written with hyphens, and which takes no others."""


class Bounds(_Strict, kw_only=True):
    """The values that a measure may have.

    A single value holds for each element of a list; a list is compared whole.
    """

    min: int | float | str | None = None
    max: int | float | str | None = None
    multiple_of: Annotated[int, Meta(gt=0)] | None = None
    equals: Scalar | list[Scalar] | None = None
    one_of: list[Scalar | list[Scalar]] | None = None
    none_of: list[Scalar | list[Scalar]] | None = None


Conditions = dict[str, Scalar | list[Scalar] | Bounds]
"""Measures that must each have this value, one of these, or these bounds."""


class Cure(_Strict, kw_only=True):
    """Advice that works for only some of the nodes that break a limit."""

    where: Conditions
    help: str


class Limit(Bounds, kw_only=True):
    """One thing that a node must satisfy, and what happens if it does not."""

    on: str = ""
    """What is measured. Give this with bounds, or `check`, or `because`."""
    check: str = ""
    """A named Python check, for a limit that needs arithmetic. It may read the bounds."""
    because: str = ""
    """The end of the message, for a limit that every node breaks where `where` holds."""
    where: Conditions = {}
    """The limit applies only to the nodes that meet these conditions."""
    message: str = ""
    """Replaces the generated message. `limit_text` lists its placeholders."""
    what: str = ""
    """What the message calls `on`."""
    consequence: str = ""
    """Added to the message, where the effect needs words."""
    effect: Effect = "refused"
    severity: Severity | None = None
    """The severity of a finding, where that of the effect does not fit."""
    rule: str = "op-limit"
    help: str = ""
    cures: list[Cure] = []
    """The first of these whose conditions the node meets replaces `help`."""
    source: str = ""
    """The name of the limit's source. By default it is that of its op."""
    off: bool = False


class OpEntry(_Strict, kw_only=True):
    """What one gate says about one op."""

    source: str = ""
    supported: bool = True
    help: str = ""
    """What to do where it is not supported."""
    limits: dict[str, Limit] = {}
    names: list[str] = []
    """Makes the table stand for all of these ops; its own name is then only a label."""


class Gate(_Strict, kw_only=True):
    """One stage of a toolchain that takes some nodes and not others."""

    subject: str = ""
    """Who decides, in messages. By default the toolchain."""
    source: str = ""
    """The source of the list of ops, and of any limit that names none."""
    unlisted: Literal["refused", "fails", "accepted", "unknown"] = "refused"
    ops: dict[str, OpEntry] = {}
    every_op: dict[str, Limit] = {}


class Option(_Strict, kw_only=True):
    """A setting of the toolchain, which users give as `-O KEY=VALUE`."""

    help: str
    type: Literal["int", "float", "bool", "str", "list", "path", "size"] = "str"
    default: Scalar | list[str] | None = None
    one_of: list[Scalar] = []
    min: int | None = None
    max: int | None = None
    pattern: str = ""
    minor: bool = False
    """Whether listings give it only briefly, and results only where the user set it."""


class FactEntry(_Strict, kw_only=True):
    """A fact as it is written. `facts.Facts` gives it its type."""

    value: Any
    source: str


class Budget(_Strict, kw_only=True):
    """The size of one kind of memory."""

    title: str
    size: int | str
    source: str


class HandOff(_Strict, kw_only=True):
    """How `fix` passes a model and its options on to the vendor's tool."""

    always: list[str] = []
    """The options that are written out even at their default."""
    never: list[str] = []
    """The options that are onnxlint's own, and which the session does not take."""
    only: list[str] | None = None
    """In place of `never`: the only options that the session takes."""
    spelled: dict[str, str] = {}
    """The session's name for an option, where it has another. That name is accepted too."""
    booleans: tuple[int | str, int | str] = (0, 1)
    """How the session spells false and true."""
    code: str = ""
    """Python that makes the session, with `$model`, `$options` and each of `words`."""
    words: dict[str, str] = {}


class Auto(_Strict, kw_only=True):
    """The options that `fix --auto` may choose, beside those that a finding names."""

    setups: list[dict[str, int | str]] = []
    """Sets of options under each of which the model is rewritten anew, such as another format."""
    deny_option: str = ""
    """The list option that keeps nodes on the CPU, by their names."""
    cap_option: str = ""
    """The option that limits the number of subgraphs."""
    encloses_ends: bool = False
    """Whether a head or a tail may move into a Scan, whose body then runs on the CPU."""


class Profile(Gate, kw_only=True):
    """A target at one release, with its deltas merged. Its own ops are the first gate."""

    title: str
    vendor: str
    toolchain: str
    device: str
    first_gate: str = ""
    """What holds the offloaded nodes where there is a second gate. By default the toolchain."""
    confidence: Confidence = "high"
    """A ceiling for every finding that rests on this profile."""
    sources: dict[str, Source] = {}
    options: dict[str, Option] = {}
    gates: dict[str, Gate] = {}
    facts: dict[str, FactEntry] = {}
    memory: dict[str, Budget] = {}
    fp16: Fp16Rules | None = None
    int8: Int8Rules | None = None
    hand_off: HandOff = field(default_factory=HandOff)
    auto: Auto = field(default_factory=Auto)


class Delta(Profile, kw_only=True):
    """Any part of a profile, merged over what came before."""

    when: dict[str, Profile] = {}
    """Further deltas, each under a condition such as `"tensor_bits=16"`."""


class Release(Delta, kw_only=True):
    """What differs at one release of the toolchain."""

    based_on: str = ""
    """The release that this is a delta of. By default, the profile as it stands."""
    aliases: list[str] = []


class ProfileFile(Delta, kw_only=True):
    """The top level of a file."""

    format: int = FORMAT
    extends: str | list[str] = []
    aliases: list[str] = []
    default_release: str = ""
    """The release to use where the user names none. By default it is the newest."""
    takes_any_release: bool = False
    """Whether the nearest earlier release stands in for one that the profile does not have."""
    releases: dict[str, Release] = {}

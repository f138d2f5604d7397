import pytest

from onnxlint.errors import UsageError
from onnxlint.rules import rule_files
from onnxlint.targets import catalogue
from onnxlint.targets.target import load_target, load_targets
from onnxlint.util import strict_toml
from tests.support import lint, messages, profile

RELEASES = """
ops.MaxPool.limits.kernel = { on = "kernel", max = 3 }
options.bits = { type = "int", default = 8, one-of = [8, 16], help = "Width" }
memory.scratch = { title = "Scratch", size = "1 MiB", source = "guide" }
when."bits=16".ops.MaxPool.limits.kernel.max = 2
releases."2.0" = {}
releases."10.0" = { based-on = "2.0", ops.MaxPool.limits.kernel.max = 5 }
releases."1.0" = { based-on = "2.0", confidence = "low", ops.MaxPool.supported = false }
"""


def kernel_limit(target):
    return target.profile.ops["MaxPool"].limits["kernel"].max


def test_releases_are_deltas_and_the_newest_is_the_default(tmp_path):
    path = profile(tmp_path, RELEASES)
    assert load_target(path).releases == ["1.0", "2.0", "10.0"]
    assert [kernel_limit(load_target(path + at)) for at in ("", "@2.0", "@02_00_07")] == [5, 3, 3]
    assert not load_target(f"{path}@1.0").profile.ops["MaxPool"].supported
    with pytest.raises(UsageError, match=r"no release '3'; it has 1\.0, 2\.0 and 10\.0"):
        load_target(f"{path}@3")


def test_one_release_leaves_no_trace_in_the_next_one_that_is_loaded():
    for release in load_target("apple-ane").releases:
        load_target(f"apple-ane@{release}", {"ModelFormat": "MLProgram"})
    kept = catalogue.ancestry(catalogue.find("apple-ane"))
    assert kept == {path: strict_toml.read(path) for path in kept}


@pytest.mark.parametrize(("name", "stop"), [("apple-ame", r"'\?"), ("zzzz", r"\w\.")])
def test_an_unknown_target_is_told_in_whole_sentences(name, stop):
    with pytest.raises(UsageError, match=f"{stop} See `onnxlint targets`"):
        load_target(name)


def test_a_release_caps_the_confidence_of_its_sources(tmp_path):
    path = profile(tmp_path, RELEASES)
    assert load_target(f"{path}@1.0").source("guide").confidence == "low"
    assert load_target(f"{path}@2.0").source("guide").confidence == "high"


def test_options_select_deltas_and_override_budgets(tmp_path):
    path = profile(tmp_path, RELEASES)
    target = load_target(f"{path}@2.0", {"bits": "16", "memory:scratch": "2KiB"})
    assert (kernel_limit(target), target.budget("scratch")) == (2, 2048)
    assert kernel_limit(target.varied(bits=8)) == 3


def test_a_file_that_extends_another_has_the_last_word(tmp_path):
    profile(tmp_path, RELEASES)
    (tmp_path / "mine.toml").write_text('extends = "npu.toml"\nops.MaxPool.limits.kernel.max = 7')
    assert kernel_limit(load_target(str(tmp_path / "mine.toml"))) == 7


def test_an_option_needs_only_one_target_that_has_it(tmp_path):
    paths = [profile(tmp_path, RELEASES), profile(tmp_path, "", "plain")]
    assert [target.given for target in load_targets(paths, {"bits": 16})] == [{"bits": 16}, {}]


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({"bitz": 8}, "unknown option 'bitz'; did you mean 'bits'"),
        ({"bits": 4}, "bits is 4; it takes 8 or 16"),
        ({"bits": "eight"}, "takes a whole number"),
        ({"memory:scratch": "lots"}, "not a size"),
    ],
)
def test_bad_options(tmp_path, options, expected):
    with pytest.raises(UsageError, match=expected):
        load_target(profile(tmp_path, RELEASES), options)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("ops.Conv.limits.k = { on = 'kernel', mxa = 3 }", "ops.Conv.limits.k: unknown key 'mxa'"),
        ("releases.1.ops.Conv.suported = false", "did you mean 'supported'"),
        ("ops.Conv.supported = 'no'", "ops.Conv.supported: Expected `bool`"),
        ("ops.Conv.source = 'giude'", "did you mean 'guide'"),
        ("memory.l2 = { size = 1, title = 'L2' }", "memory.l2: .*`source`"),
        ("ops.Conv.limits.k = { on = 'kernal', max = 3 }", "limits.k: unknown measure 'kernal'"),
        ("ops.Conv.limits.k = { on = 'W.rnak', max = 3 }", "did you mean 'rank'"),
        ("ops.Conv.limits.k = { on = 'kernel' }", "needs min, max"),
        ("ops.Conv.limits.k = { max = 3 }", "exactly one of"),
        ("ops.Conv.limits.k = { check = 'nothing' }", "unknown check"),
        ("ops.Conv.limits.k = { because = 'x', rule = 'op-limt' }", "did you mean 'op-limit'"),
        ("ops.Cnov.supported = false", "did you mean 'Conv'"),
        ("when.'bits=1' = {}", "unknown option"),
        ("extends = 'npu.toml'", "in a circle"),
        ("extends = 'generic-fp61'", "did you mean 'generic-fp16'"),
        ("every-op.k = { on = 'kernal', max = 1 }", "did you mean 'kernel'"),
        ("every-op.t = { on = 'inputs.dtype', one-of = ['float'] }", "unknown type 'float'"),
        ("ops.Conv.limits.kernal.off = true", "unknown limit to turn off"),
        ("memory.sram = { title = 'S', size = 1, source = 'guide' }", "unknown budget 'sram'"),
        ("releases.1.vendor = 'tidl'", "must extend a built-in one"),
        ("extends = 'tidl-am69a@11.0'", "set `default-release`"),
        ("format = 2", "needs a newer onnxlint"),
        ("title = 1", "not valid TOML"),
    ],
)
def test_mistakes_in_a_profile_are_named(tmp_path, text, expected):
    with pytest.raises(UsageError, match=expected):
        lint("g (float x) => (float y) { y = Relu (x) }", profile(tmp_path, text))


@pytest.mark.parametrize("path", sorted(catalogue.BUILT_IN.glob("*/*.toml")), ids=lambda p: p.stem)
def test_built_in_files_have_only_known_keys(path):
    assert catalogue.validated(path) == catalogue.document(path)


@pytest.mark.parametrize("name", catalogue.built_in_targets())
def test_every_built_in_release_passes_the_checks_made_of_a_users_profile(tmp_path, name):
    (tmp_path / "mine.toml").write_text(f'extends = "{name}"')
    for release in load_target(name).releases or [""]:
        spec = f"{tmp_path / 'mine.toml'}@{release}"
        result = lint("g (float[2] x) => (float[2] y) { y = Relu (x) }", spec, static=True)
        assert result.release == release
        assert all(finding.rule in rule_files() for finding in result.findings)
        sources = load_target(spec).profile.sources.values()
        assert all(source.url.startswith("https://") for source in sources)


def test_a_limit_that_tests_something_else_loses_its_inherited_message(tmp_path):
    profile(tmp_path, 'every-op.a = { on = "opset", max = 1, message = "up to opset {max}" }')
    (tmp_path / "mine.toml").write_text('extends = "npu.toml"\nevery-op.a.on = "input0.rank"')
    result = lint("g (float[2,2] x) => (float[2,2] y) { y = Relu (x) }", tmp_path / "mine.toml")
    assert messages(result, "op-limit") == ["Relu input rank is 2; SDK takes at most 1"]

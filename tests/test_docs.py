"""The manual's commands work, and what it generates is up to date."""

import re
import runpy
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import onnx
import pytest

from tests.support import lint

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", (ROOT / page).read_text("utf-8"), re.DOTALL)


def outputs(page, folder):
    """Run the page's onnxlint commands; `.ci/run` does the installing that precedes some."""
    shutil.copytree(ROOT / "examples", folder / "examples")
    for line in "".join(blocks(page, "sh")).splitlines():
        program, *words = shlex.split(line.split("&&")[-1], comments=True)
        if program.endswith("onnxlint"):
            command = [sys.executable, "-m", "onnxlint", *words]
            run = subprocess.run(command, cwd=folder, capture_output=True, text=True)
            assert (run.returncode, run.stderr) == (0, ""), line
            yield run.stdout


def test_the_readmes_commands_work_and_print_what_it_shows(tmp_path):
    first, *_ = outputs("README.md", tmp_path)
    assert blocks("README.md", "text") == [first]


def test_the_commands_for_extract_and_diff_work(tmp_path):
    assert len(list(outputs("docs/extract-and-diff.md", tmp_path))) == 3


@pytest.mark.parametrize("text", blocks("docs/profiles.md", "toml"))
def test_the_example_profiles_work(tmp_path, text):
    (tmp_path / "mine.toml").write_text(text)
    model = "g (float[1,2,4,4] x) => (float[] y) { y = Relu (x) }"
    assert lint(model, tmp_path / "mine.toml").nodes.offloaded == 1


def test_generated_pages_are_up_to_date():
    for path, content in runpy.run_path(ROOT / "docs/generate.py")["pages"]().items():
        assert path.read_text("utf-8") == content, "run `python docs/generate.py`"


def test_example_models_are_what_their_script_writes(tmp_path):
    subprocess.run([sys.executable, ROOT / "examples/make_models.py", tmp_path], check=True)
    stored = sorted(ROOT.glob("examples/*.onnx"))
    assert [onnx.load(path) for path in stored] == [
        onnx.load(p) for p in sorted(tmp_path.iterdir())
    ]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    links = re.findall(r"\]\((?!https?:)([^)#]+)[^)]*\)", page.read_text("utf-8"))
    assert [link for link in links if not (page.parent / link).exists()] == []

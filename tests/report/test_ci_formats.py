import json
import os
from pathlib import Path

import jsonschema
import pytest
from markdown_it import MarkdownIt
from msgspec.structs import replace

from onnxlint.report import Run, render
from onnxlint.results import Failure, Report
from tests.report.samples import MARKUP, POOL, marked_up, result

NOTE = replace(POOL, rule="of-a-users-profile", severity="note", nodes=[], source=None)
MIXED = Report(
    results=[result(findings=[POOL, NOTE]), marked_up()],
    errors=[Failure("bad one.onnx", "not a model"), Failure("", "unknown input")],
)


def rendered(format, *results, **run):
    return render(format, Report(results=list(results)), Run(**run))


@pytest.mark.skipif("SARIF_SCHEMA" not in os.environ, reason="SARIF_SCHEMA names no schema file")
@pytest.mark.parametrize("report", [MIXED, Report()])
def test_sarif_validates_against_its_schema(report):
    schema = json.loads(Path(os.environ["SARIF_SCHEMA"]).read_text("utf-8-sig"))
    jsonschema.validate(json.loads(render("sarif", report, Run())), schema)


def test_sarif_results_lead_to_their_rule_file_and_nodes():
    (run,) = json.loads(render("sarif", MIXED, Run()))["runs"]
    first = run["results"][0]
    rule = run["tool"]["driver"]["rules"][first["ruleIndex"]]
    assert (rule["id"], first["ruleId"], first["level"]) == ("op-limit", "op-limit", "warning")
    assert "## What to do" in rule["help"]["markdown"]
    (location,) = first["locations"]
    assert location["physicalLocation"]["artifactLocation"] == {"uri": "models/net.onnx"}
    assert [node["name"] for node in location["logicalLocations"]] == POOL.nodes
    assert "[b] (http://c)" in run["results"][2]["message"]["text"]
    (invocation,) = run["invocations"]
    assert not invocation["executionSuccessful"]
    assert "bad%20one.onnx" in str(invocation["toolExecutionNotifications"][0])


def test_sarif_fingerprints_follow_the_cause_and_not_the_nodes():
    findings = [POOL, replace(POOL, nodes=["renamed"]), replace(POOL, cause="Conv.stride")]
    (run,) = json.loads(rendered("sarif", result(findings=findings)))["runs"]
    same, renamed, other = (found["partialFingerprints"] for found in run["results"])
    assert same == renamed != other


def test_github_annotations():
    model = str(Path.cwd() / "a,b.onnx")
    found = replace(NOTE, message="100% sure", gain=None, fix=None, cured_in=None)
    assert rendered("github", result(model=model, findings=[found])).splitlines()[1] == (
        "::notice file=a%2Cb.onnx,title=of-a-users-profile on npu"
        "::100%25 sure%0Ahelp: chain 3x3 pools"
    )


def test_github_gets_one_command_for_each_finding_and_error():
    lines = render("github", MIXED, Run()).splitlines()
    commands = [line.split()[0] for line in lines if line.lstrip().startswith("::")]
    assert commands == ["::error", "::error", "::warning", "::notice", "::warning"]


def tokens(markdown):
    parsed = MarkdownIt("commonmark").enable(["table", "strikethrough"]).parse(markdown)
    return [token for block in parsed for token in (block, *(block.children or ()))]


@pytest.mark.parametrize("words", [MARKUP, "a`b` `c``d` e\\|f", "@team #12 www.x.org", "`` <b>`"])
def test_markdown_keeps_a_models_text_as_text(words):
    found = replace(POOL, message=words, nodes=[words], help=words, tensors=words)
    ours = tokens(rendered("markdown", *[result(model=words, findings=[found])] * 2))
    plain = tokens(rendered("markdown", result(), result()))

    def structure(parsed):
        return [t.type for t in parsed if t.type not in ("text", "code_inline")]

    assert structure(ours) == structure(plain)
    loose = " ".join(token.content for token in ours if token.type == "text")
    assert not any(link in loose for link in ("@", "#12", "www.", "://"))


def test_markdown_folds_findings_and_fits_a_comment():
    many = [result(findings=[POOL] * 10)] * 40
    cut, whole = rendered("markdown", *many), rendered("markdown", *many, everything=True)
    assert len(cut) < 65_536 < len(whole)
    assert "<summary>7 more findings</summary>" in cut and "The rest is cut" in cut
    assert cut.count("<details>") == cut.count("</details>")

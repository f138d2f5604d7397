import pytest

from onnxlint import UsageError
from tests.support import findings, lint, messages

FILE, TYPE = "object_detection:meta_layers_names_list", "object_detection:meta_arch_type"
DETECTOR = """g (float[1,4,4] x) => (int64[N,3] boxes, float[1,4,4] mask) {
    head = Relu (x) scores = Softsign (head) boxes = NonMaxSuppression (head, scores)
    m = Tanh (x) mask = Softsign (m) }"""
YOLO = """tidl_yolo {
  yolo_param { input: "head" anchor_width: 8.0 }  # input: "old"
  name: "yolo" output: "boxes" output: 'mask' }"""


def detect(tmp_path, prototxt, encoding="utf-8"):
    path = tmp_path / "model.prototxt"
    path.write_text(prototxt, encoding)
    return lint(DETECTOR, "tidl-am69a", options={FILE: str(path), TYPE: 6})


@pytest.mark.parametrize(
    "prototxt",
    [YOLO, 'centernet { box_input { name: "head" } output: ["boxes", "mask"] }'],
)
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig"])
def test_what_follows_the_heads_counts_as_offloaded(tmp_path, prototxt, encoding):
    result = detect(tmp_path, prototxt, encoding)
    assert result.runs is True
    assert [layer.name for layer in result.layers if layer.place == "cpu"] == ["mask"]


def test_without_a_prototxt_post_processing_faces_the_ordinary_checks():
    result = lint(DETECTOR, "tidl-am69a", options={TYPE: 6})
    assert result.nodes.offloaded == 2
    assert findings(result, "detection-heads")[0].cause == "missing"


@pytest.mark.parametrize(
    ("old", "new", "expected"),
    [('"head"', '"hed"', "'hed'"), ("output: 'mask'", "", "1 output"), ("boxes", "dets", "dets")],
)
def test_wrong_names_stop_the_compiler(tmp_path, old, new, expected):
    result = detect(tmp_path, YOLO.replace(old, new))
    assert result.runs is False
    assert expected in messages(result, "detection-heads")[0]


def test_a_prototxt_that_cannot_be_used(tmp_path):
    with pytest.raises(UsageError, match="names no input tensor"):
        detect(tmp_path, "")
    with pytest.raises(UsageError, match="not UTF-8"):
        detect(tmp_path, YOLO, "utf-16")
    with pytest.raises(UsageError, match="cannot read"):
        lint(DETECTOR, "tidl-am69a", options={FILE: str(tmp_path / "absent"), TYPE: 6})
    with pytest.raises(UsageError, match="also needs"):
        lint(DETECTOR, "tidl-am69a", options={FILE: "model.prototxt"})

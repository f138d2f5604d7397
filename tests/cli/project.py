"""A user's project in a temporary folder: two models, an invented device, and the command."""

import json
import os
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

from tests.support import profile, save

GOOD = "g (float[1,4,8,8] images) => (float[1,4,8,8] y) { [relu] y = Relu(images) }"
SPLIT = """
g (float[1,4,8,8] images) => (float[1,4,8,8] y) <float[4,4,1,1] w = {...}> {
    [first] a = Conv(images, w)
    [pool] b = MaxPool<kernel_shape = [5, 5], pads = [2, 2, 2, 2]>(a)
    [last] y = Conv(b, w)
}"""
BROKEN = "g (float[1,4,8,8] images) => (float[1,4,8,8] y) { [erf] y = Erf(images) }"
DYNAMIC = "g (float[batch,4] images) => (float[batch,4] y) { y = Relu(images) }"
DEVICE = """
options.bits = { type = "int", default = 8, one-of = [8, 16], help = "Width" }
options.heads = { type = "path", help = "A file" }
memory.scratch = { title = "Scratch", size = "4 KiB", source = "guide" }
ops.MaxPool.limits.kernel = { on = "kernel", max = 3, help = "chain smaller pools" }
ops.Erf.limits.any = { because = "has no kernel", effect = "fails" }
"""
COMMAND = [sys.executable, "-m", "onnxlint"]
LFS_POINTER = f"version https://git-lfs.github.com/spec/v1\noid sha256:{'0' * 64}\nsize 1234\n"


@dataclass
class Project:
    folder: Path

    def __post_init__(self):
        self.target = profile(self.folder, DEVICE)
        for name, text in {"good": GOOD, "split": SPLIT, "broken": BROKEN}.items():
            self.model(f"{name}.onnx", text)

    def model(self, name, text=GOOD):
        (self.folder / name).parent.mkdir(parents=True, exist_ok=True)
        return save(self.folder / name, text)

    def write(self, name, text):
        (self.folder / name).parent.mkdir(parents=True, exist_ok=True)
        (self.folder / name).write_text(text, encoding="utf-8")

    def run(self, *arguments, command=COMMAND, env=None, **more):
        done = subprocess.run(
            [*command, *arguments],
            cwd=self.folder,
            env=os.environ | {"PYTHONUTF8": "1", "PYTHONUNBUFFERED": ""} | (env or {}),
            encoding="utf-8",
            timeout=120,
            **{"stdout": subprocess.PIPE, "stderr": subprocess.PIPE} | more,
        )
        assert "Traceback" not in done.stderr
        return done

    def lint(self, *arguments, **more):
        return self.run(*arguments, "--target", "npu.toml", **more)

    def json(self, *arguments):
        return json.loads(self.lint(*arguments, "--format", "json").stdout)

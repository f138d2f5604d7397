"""Time onnxlint beside its peers: whole-process CPU seconds and peak memory.

    pip install onnx-doctor polygraphy
    python benchmarks/run.py MODELS [--runs 3] [--only WORD]

MODELS is a folder with the real models that docs/speed.md lists; rows whose model or peer is
missing are left out, with a note. Prints Markdown, and exits 1 if a goal is missed. POSIX only.
"""

import argparse
import os
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass
from functools import cache
from pathlib import Path

BIN = Path(sys.executable).parent
VENDORS = ("tidl-am69a", "apple-ane", "intel-igpu")
FLAN, RESNET, OCR = "flan_t5_base_encoder_ts.onnx", "resnet50_ts.onnx", "ppocr_v4_det.onnx"
YOLO, MINILM = "yolov8n_nudenet_320.onnx", "minilm_l6_fp32.onnx"
PIPER = "piper_ljspeech_medium.onnx"
TIDL, ALL = "-t tidl-am69a", " ".join(f"-t {target}" for target in VENDORS)
USABILITY = "python -m onnxruntime.tools.check_onnx_model_mobile_usability"
TOKENS = "--shape input_ids=1x64"


@dataclass
class Race:
    name: str
    ours: str
    peer: str
    speed: float
    """How many times faster onnxlint must be."""
    memory: float = 0


def races() -> list[Race]:
    def chain(count: int, target: str) -> str:
        plain = " -O graph_optimization=disabled" * target.startswith("apple")
        return f"onnxlint chain{count}.onnx -t {target} --static{plain}"

    return [
        *(
            Race(
                f"Flan-T5, {t}, `--static`",
                f"onnxlint {FLAN} -t {t} --static",
                f"{USABILITY} {FLAN}",
                8,
                15,
            )
            for t in VENDORS
        ),
        Race("ResNet-50, TIDL", f"onnxlint {RESNET} {TIDL}", f"{USABILITY} {RESNET}", 3),
        Race(
            "10,000 nodes, TIDL",
            f"onnxlint chain10000.onnx {TIDL}",
            f"{USABILITY} chain10000.onnx",
            2,
        ),
        Race("PP-OCRv4 detector, TIDL", f"onnxlint {OCR} {TIDL}", f"onnx-doctor check {OCR}", 2),
        Race(
            "The same at 640 x 640",
            f"onnxlint {OCR} {TIDL} --shape x=1x3x640x640",
            f"onnx-doctor check {OCR}",
            2,
        ),
        Race(
            "Flan-T5 with FP16 probes",
            f"onnxlint {FLAN} -t generic-fp16 {TOKENS}",
            f"polygraphy check lint {FLAN}",
            1,
            2,
        ),
        *(Race(f"50,000 nodes, {t}", chain(50_000, t), chain(5000, t), 1 / 12) for t in VENDORS),
        *(
            Race(f"`onnxlint {words}`", f"onnxlint {words}", "python import_onnx.py", 1)
            for words in ("--help", "targets", "explain op-limit")
        ),
    ]


def features() -> dict[str, str]:
    yolo = f"{YOLO} --shape images=1x3x320x320"
    return {
        **{f"YOLOv8n, {target}": f"onnxlint {yolo} -t {target}" for target in VENDORS},
        **{f"MiniLM, {target}": f"onnxlint {MINILM} {TOKENS} -t {target}" for target in VENDORS},
        **{f"Piper, {t}, `--static`": f"onnxlint {PIPER} -t {t} --static" for t in VENDORS},
        **{
            f"10,000 nodes in 2,000 subgraphs, TIDL, {format}": (
                f"onnxlint split10000.onnx {TIDL} --format {format}"
            )
            for format in ("text", "json", "sarif", "github", "markdown", "html")
        },
        "10,000 nodes in 2,000 subgraphs, Apple": "onnxlint split10000.onnx -t apple-ane --static",
        "5 GB of external data, TIDL": f"onnxlint heavy.onnx {TIDL}",
        "5 GB of external data, three targets": f"onnxlint heavy.onnx {ALL}",
        "100 models, three targets, `--static`": f"onnxlint many {ALL} --static",
        "100 models, three targets": f"onnxlint many {ALL}",
        "The hook's call: 5 models, TIDL": "onnxlint "
        + " ".join(f"many/{index}.onnx" for index in range(5))
        + f" {TIDL}",
        "`onnxlint.lint()` in a script, ResNet-50": f"python lint_api.py {RESNET}",
        "`fix`, YOLOv8n, TIDL": f"onnxlint fix {yolo} {TIDL} --output out.onnx",
        "`fix`, MiniLM, Apple": f"onnxlint fix {MINILM} {TOKENS} -t apple-ane --output out.onnx",
        "`extract`, Flan-T5": f"onnxlint extract {FLAN} --subgraph 0 {TIDL} {TOKENS} -o out.onnx",
        "`diff`, ResNet-50 and PP-OCRv4": f"onnxlint diff {RESNET} {OCR} {TIDL}",
    }


def prepare(folder: Path, real: Path) -> None:
    for model in real.resolve().glob("*.onnx"):
        (folder / model.name).symlink_to(model)
    (folder / "import_onnx.py").write_text("import onnx")
    (folder / "lint_api.py").write_text(
        "import sys, onnxlint; onnxlint.lint(sys.argv[1], 'tidl-am69a')"
    )
    # In another process: a child's peak memory starts at its parent's.
    subprocess.run([sys.executable, Path(__file__).with_name("models.py"), folder], check=True)


@cache
def measure(command: str, folder: Path, runs: int) -> tuple[float, float, float] | None:
    """Median CPU seconds, MiB of the largest process, and wall seconds, after a warm-up."""
    program, *words = command.split()
    absent = [
        w for w in words if w.endswith(".onnx") and w != "out.onnx" and not (folder / w).exists()
    ]
    if absent or not shutil.which(program, path=BIN):
        print(f"left out, for want of {absent[0] if absent else program}", file=sys.stderr)
        return None
    environment = os.environ | {"ORT_DISABLE_TELEMETRY": "1"}
    environment.pop("PYTHONDONTWRITEBYTECODE", None)
    samples = []
    for _ in range(runs + 1):
        start = time.perf_counter()
        quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
        process = subprocess.Popen([BIN / program, *words], cwd=folder, env=environment, **quiet)
        _, status, usage = os.wait4(process.pid, 0)
        process.returncode = os.waitstatus_to_exitcode(status)
        if process.returncode not in (0, 1):
            sys.exit(f"exit {process.returncode}: {command}")
        mebibytes = usage.ru_maxrss / (2**20 if sys.platform == "darwin" else 2**10)
        samples.append((usage.ru_utime + usage.ru_stime, mebibytes, time.perf_counter() - start))
    cpu, memory, wall = map(statistics.median, zip(*samples[1:], strict=True))
    return cpu, memory, wall


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("models", type=Path)
    parser.add_argument("--runs", type=int, default=3)
    parser.add_argument("--only", default="", help="only the rows whose name holds this")
    args = parser.parse_args()
    missed = False
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        prepare(folder, args.models)
        print(
            "| Run | onnxlint | Against | Which takes | Ratio | Goal |\n|---|--:|---|--:|--:|---|"
        )
        for race in (race for race in races() if args.only in race.name):
            ours, peer = (measure(command, folder, args.runs) for command in (race.ours, race.peer))
            if ours and peer:
                speed, memory = peer[0] / ours[0], peer[1] / ours[1]
                met = speed >= race.speed and memory >= race.memory
                missed |= not met
                ratio, goal = _ratios(speed, memory, race), _ratios(race.speed, race.memory, race)
                cells = race.name, _cost(ours), _peer(race.peer), _cost(peer), ratio
                print(
                    f"| {' | '.join(cells)} | {goal}{'' if met else ', **missed**'} |", flush=True
                )
        print("\n| Run | CPU, memory | Wall |\n|---|--:|--:|")
        for name, command in features().items():
            if args.only in name and (cost := measure(command, folder, args.runs)):
                print(f"| {name} | {_cost(cost)} | {cost[2]:.2f} s |", flush=True)
    return int(missed)


def _cost(cost: tuple[float, float, float]) -> str:
    return f"{cost[0]:.2f} s, {cost[1]:,.0f} MiB"


def _ratios(speed: float, memory: float, race: Race) -> str:
    if race.speed < 1:
        return f"{1 / speed:.3g}x the time"
    return f"{speed:.3g}x faster" + f", {memory:.3g}x less memory" * bool(race.memory)


def _peer(command: str) -> str:
    names = {USABILITY: "ORT's usability checker", "python": "`import onnx`"}
    names["onnxlint"] = "itself at 5,000"
    return next((v for k, v in names.items() if command.startswith(k)), command.split()[0])


if __name__ == "__main__":
    sys.exit(main())

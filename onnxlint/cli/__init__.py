"""Arguments and configuration."""

import argparse
import sys

import msgspec


def main() -> int:
    from onnxlint.errors import OnnxlintError
    from onnxlint.model.model import read_model
    from onnxlint.pipeline import lint_model
    from onnxlint.results import Failure, Report
    from onnxlint.settings import InputRange, Settings
    from onnxlint.targets.target import load_targets

    parser = argparse.ArgumentParser(prog="onnxlint")
    parser.add_argument("models", nargs="+")
    for flag in ("--target", "-O", "--shape", "--dim", "--input-range", "--sample"):
        parser.add_argument(flag, action="append", default=[])
    parser.add_argument("--format", default="text")
    parser.add_argument("--static", action="store_true")
    args = parser.parse_args()

    def pairs(items: list[str]) -> list[list[str]]:
        return [item.split("=", 1) for item in items]

    settings = Settings(
        {k: tuple(int(n) for n in v.split("x") if n) for k, v in pairs(args.shape)},
        {k: int(v) for k, v in pairs(args.dim)},
        {k: InputRange(*map(float, v.split(":"))) for k, v in pairs(args.input_range)},  # type: ignore[arg-type]
        tuple(args.sample),
        args.static,
    )
    targets = load_targets(args.target, dict(pairs(args.O)))
    report = Report()
    for path in args.models:
        try:
            model = read_model(path, settings.shapes, settings.dims)
            report.results += [lint_model(model, target, settings) for target in targets]
        except OnnxlintError as error:
            report.errors.append(Failure(path, str(error)))
            print(f"{path}: {error}", file=sys.stderr)
    if args.format == "json":
        print(msgspec.json.encode(report).decode())
    else:
        for result in report.results:
            print(result.model, result.setup, result.runs, result.table, result.memory.pools)
            for found in result.findings:
                print(
                    f"  {found.severity}[{found.rule}] {found.message}", found.nodes[:2], found.gain
                )
    return 2 if report.errors else int(any(result.failing() for result in report.results))

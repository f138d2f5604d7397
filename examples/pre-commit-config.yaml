# Copy to .pre-commit-config.yaml, fill in `repo`, and run `pre-commit autoupdate` to pin `rev`.
repos:
  - repo: URL-OF-ONNXLINT
    rev: main
    hooks:
      - id: onnxlint
        # Leave `args` out to take the targets from onnxlint.toml.
        # Add --static to skip the FP16 probes, which take seconds on a large model.
        args: [--target, tidl-am69a, --target, apple-ane]

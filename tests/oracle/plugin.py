"""The real OpenVINO GPU plugin on a simulated device, in a child process that may crash.

Intel's OpenCL driver can record commands in place of running them. The plugin then compiles and
allocates as on a device, but no kernel runs.
"""

import multiprocessing
import os
import tempfile
from dataclasses import dataclass
from pathlib import Path

import numpy as np

SIMULATION = {
    "NEOReadDebugKeys": "1",
    "SetCommandStreamReceiver": "1",
    "AUBDumpCaptureFileName": os.devnull,
    "ProductFamilyOverride": "tgllp",
}
DEVICES = {"GPU": "GPU", "HETERO": "HETERO:GPU,CPU", "AUTO": "AUTO:GPU,CPU"}
TIMEOUT_SECONDS = 300


@dataclass(frozen=True)
class Answer:
    error: str | None = None
    devices: frozenset = frozenset()
    submodels: int = 1
    """On both devices, under HETERO."""
    memory: int = 0

    @property
    def runs(self):
        return self.error is None


class UnavailableError(Exception):
    pass


class Plugin:
    def __init__(self):
        self._folder = tempfile.TemporaryDirectory()  # The kernel compiler leaves files behind.
        self._start()

    def compile(self, path, device="GPU", precision="f16", shapes=None, infer_at=None):
        """A dynamic model picks some kernels at its first inference; `infer_at` sizes its axes."""
        self._pipe.send((str(Path(path).resolve()), device, precision, shapes, infer_at))
        try:
            if not self._pipe.poll(TIMEOUT_SECONDS):
                raise TimeoutError(f"the plugin gave no answer on {path}")
            return self._pipe.recv()
        except EOFError:
            self._process.join()
            crash = Answer(f"the process died with exit code {self._process.exitcode}")
            self._start()
            return crash

    def close(self):
        self._process.kill()
        self._process.join()
        self._folder.cleanup()

    def _start(self):
        context = multiprocessing.get_context("spawn")
        self._pipe, far_end = context.Pipe()
        self._process = context.Process(
            target=_serve, args=(far_end, self._folder.name), daemon=True
        )
        self._process.start()
        far_end.close()
        self.release, problem = self._pipe.recv()
        if problem:
            raise UnavailableError(problem)


def _serve(pipe, folder):
    os.chdir(folder)
    os.environ.update(SIMULATION)
    for stream in (1, 2):  # The kernel compiler prints its errors.
        os.dup2(os.open(os.devnull, os.O_WRONLY), stream)
    try:
        import openvino
    except ImportError:
        return pipe.send((None, "the openvino package is not installed"))
    core = openvino.Core()
    if "GPU" not in core.available_devices:
        return pipe.send((None, "Intel's OpenCL driver (intel-opencl-icd) is not installed"))
    pipe.send((".".join(openvino.get_version().split(".")[:2]), None))
    while True:
        request = pipe.recv()
        try:
            pipe.send(_compile(core, *request))
        except RuntimeError as error:
            pipe.send(Answer(" ".join(str(error).split())[-300:]))


def _compile(core, path, device, precision, shapes, infer_at):
    model = core.read_model(path)
    if shapes:
        model.reshape(shapes)
    core.set_property("GPU", {"INFERENCE_PRECISION_HINT": precision})
    config = {"ENABLE_STARTUP_FALLBACK": False} if device == "AUTO" else {}
    before = _allocated(core)
    compiled = core.compile_model(model, DEVICES[device], config)
    if infer_at:
        compiled([_ones(port, infer_at) for port in compiled.inputs])
    return Answer(
        devices=frozenset(name[:3] for name in compiled.get_property("EXECUTION_DEVICES")),
        submodels=compiled.get_property("HETERO_NUMBER_OF_SUBMODELS") if device == "HETERO" else 1,
        memory=_allocated(core) - before,
    )


def _ones(port, dynamic_size):
    shape = [dim.get_length() if dim.is_static else dynamic_size for dim in port.partial_shape]
    return np.ones(shape, port.element_type.to_dtype())


def _allocated(core):
    return sum(core.get_property("GPU", "GPU_MEMORY_STATISTICS").values())

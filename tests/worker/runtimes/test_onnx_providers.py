"""A real plug-in provider on a software GPU, and TensorRT against stand-ins for its session and driver."""

# ruff: noqa: F811

import json
import os
from pathlib import Path

import onnx
import pytest

import models
import truetick
from support.commands import codes, write
from support.gpus import stand_in_folder  # noqa: F401
from truetick.builds.inventory import clear, entries
from truetick.measure.side import LiveProcess
from truetick.plan.choices import make_request
from truetick.workloads.resolve import resolve

# The real onnxruntime, which claims NVIDIA's providers and runs on the CPU. TensorRT takes the convolutions,
# CUDA the LRN layers and the CPU the rest. Each session is logged, with whether it had to build an engine.
GPU_BUILD = """
    import ctypes, json, os
    import onnxruntime as ort

    TENSORRT, CUDA, CPU = (f"{name}ExecutionProvider" for name in ("Tensorrt", "CUDA", "CPU"))
    ort.get_available_providers = lambda: [TENSORRT, CUDA, CPU]
    ort.preload_dlls = lambda: setattr(ort, "is_preloaded", True)

    class Session(ort.InferenceSession):
        def __init__(self, model, options, providers, provider_options):
            super().__init__(model, options, [CPU])
            self.chain = dict(zip(providers, provider_options))
            engine = os.path.join(provider_options[0].get("trt_engine_cache_path", "/nowhere"), "engine")
            with open("sessions", "a") as log:
                print(json.dumps([self.chain, not os.path.exists(engine)]), file=log)
            if provider_options[0].get("trt_engine_cache_enable") == "True":
                os.makedirs(os.path.dirname(engine), exist_ok=True)
                open(engine, "w").close()
            ctypes.CDLL("libcuda.so.1").use_device(int(provider_options[0].get("device_id", 0)))

        def get_providers(self):
            has_libraries = hasattr(ort, "is_preloaded") and "NO_CUDA" not in os.environ
            return [*self.chain, CPU] if has_libraries else [CPU]

        def end_profiling(self):
            events = json.load(open(path := super().end_profiling()))
            takers = {"Conv": TENSORRT, "LRN": CUDA if CUDA in self.chain else CPU}
            for event in events:
                if "provider" in event.get("args", ()):
                    event["args"]["provider"] = takers.get(event["args"]["op_name"], CPU)
            json.dump(events, open(path, "w"))
            return path

    ort.InferenceSession = Session
"""
TENSORRT = {"provider": "Tensorrt", "optimization": "off"}
CHROMIUM = Path("/usr/lib/chromium")


@pytest.fixture
def gpu(folder, stand_in_folder, monkeypatch):
    write("site/sitecustomize.py", GPU_BUILD)
    monkeypatch.setenv("TRUETICK_CACHE", str(folder / "cache"))
    return {"PYTHONPATH": str(folder / "site"), "LD_LIBRARY_PATH": str(stand_in_folder)}


def take_sessions():
    lines = Path("sessions").read_text().splitlines()
    os.remove("sessions")
    return [json.loads(line) for line in lines]


def test_cuda_is_behind_tensorrt_on_the_same_stream_and_its_nodes_are_counted_apart(gpu, lrn_cnn):
    option = TENSORRT | {"provider.trt_fp16_enable": "True"}
    result = truetick.bench(lrn_cnn, option=option, device="cuda:1", env=gpu, runs=1)
    (first, ours), (second, behind) = take_sessions()[0][0].items()
    assert (first, second) == ("TensorrtExecutionProvider", "CUDAExecutionProvider")
    assert behind == {"device_id": "1", "user_compute_stream": ours["user_compute_stream"]}
    assert ours["trt_fp16_enable"] == "True"
    (fallback,) = (finding.message for finding in result.findings if finding.code == "provider-fallback")
    assert "12 of 15 nodes" in fallback
    assert "(9 ran on CPUExecutionProvider, 3 ran on CUDAExecutionProvider)" in fallback


@pytest.mark.slow
def test_an_engine_is_built_once_for_each_model_and_set_of_options(gpu, lrn_cnn):
    def builds(**option):
        notes = truetick.bench(lrn_cnn, option=TENSORRT | option, env=gpu, runs=1).subject.notes
        return sum(built for _, built in take_sessions()), any("built once" in note for note in notes)

    assert [builds(), builds()] == [(1, True), (0, True)]
    assert builds(**{"provider.trt_fp16_enable": "True"}) == (1, True)
    with open(lrn_cnn, "ab") as model:
        model.write(b"\x28\x02")  # Its model_version.
    assert builds() == (1, True)
    assert [entry.kind for entry in entries(Path("cache"))] == ["engines"] * 3
    assert builds(**{"provider.trt_engine_cache_enable": "False"}) == (2, False)


def test_an_engine_is_not_cleared_while_a_process_uses_it(gpu, lrn_cnn, monkeypatch):
    truetick.bench(lrn_cnn, option=TENSORRT, env=gpu, runs=1)
    (engine,) = entries(Path("cache"))
    cleared, warm_up = [], LiveProcess.warm_up
    monkeypatch.setattr(
        LiveProcess, "warm_up", lambda *given: cleared.append(clear(engine)) or warm_up(*given)
    )
    truetick.bench(lrn_cnn, option=TENSORRT, env=gpu, runs=1)
    assert (set(cleared), clear(engine)) == ({False}, True)


def test_only_tensorrt_may_load_for_longer_than_the_timeout(lrn_cnn):
    jobs = [resolve(make_request(lrn_cnn, {"option.provider": p}, "m"), 60) for p in ("TensorRT", "CUDA")]
    assert [job.build_seconds for job in jobs] == [1800, 0]


def test_missing_libraries_come_with_the_extras_that_have_them(cli, gpu, lrn_cnn):
    advice = "--with 'onnxruntime-gpu[cuda,cudnn]'"
    assert advice in " ".join(cli("bench", lrn_cnn, "--device", "cuda").err.split())
    with pytest.raises(truetick.WorkloadError, match="could not start it") as caught:
        truetick.bench(lrn_cnn, device="cuda", env=gpu | {"NO_CUDA": "1"}, runs=1)
    assert advice in str(caught.value)


@pytest.mark.slow
def test_a_plug_in_is_installed_registered_and_given_the_model(folder):
    if not (CHROMIUM / "vk_swiftshader_icd.json").exists():
        pytest.skip("needs a Vulkan driver for the CPU: apt-get install chromium")
    onnx.save(models.equal_layers(2, rows=4, width=8), "small.onnx")
    software = {
        "ORT_WEBGPU_EP_ALLOW_SOFTWARE_ADAPTER": "1",
        "VK_ICD_FILENAMES": str(CHROMIUM / "vk_swiftshader_icd.json"),
        "LD_LIBRARY_PATH": str(CHROMIUM),
    }
    settings = {"with_": "onnxruntime-ep-webgpu==0.4.0", "env": software, "runs": 1}
    with pytest.raises(truetick.WorkloadError, match="found no NPU 0"):
        truetick.bench("small.onnx", option={"provider": "WebGpu", "provider.device_type": "npu"}, **settings)
    result = truetick.profile("small.onnx", option={"provider": "WebGpu"}, **settings)
    assert {row.provider for row in result.summary.operators} == {"WebGpuExecutionProvider"}
    assert "launch-times" in codes(result)

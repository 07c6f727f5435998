"""Few CPUs at hand are slowed by subnormals, so the simulated device stands in for one."""

import numpy as np
import onnx
import pytest
from onnx import numpy_helper

import models
import truetick
from truetick.plan import denormals, jobs
from truetick.targets.simulated import SimulatedDevice, Work


@pytest.fixture
def bench_tiny_weights(folder, monkeypatch):
    model = models.equal_layers(2)
    for weight in model.graph.initializer:
        tiny = numpy_helper.to_array(weight) * np.float32(1e-39)
        weight.CopyFrom(numpy_helper.from_array(tiny, weight.name))
    onnx.save(model, "tiny.onnx")
    device = SimulatedDevice()

    def bench(penalty, **options):
        def launcher_for(job):
            flushed = job.settings.option.get("session.set_denormal_as_zero") == "1"
            return device.launcher(Work.taking(5e6 * (1 if flushed else penalty)))

        for module in (denormals, jobs):
            monkeypatch.setattr(module, "launcher_for", launcher_for)
        findings = truetick.bench("tiny.onnx", **options).findings
        return [finding for finding in findings if finding.code == "denormals"], device.seconds

    return bench


@pytest.mark.parametrize(("penalty", "found"), [(3, 1), (1, 0)])
def test_subnormal_weights_are_blamed_only_if_flushing_them_helps(bench_tiny_weights, penalty, found):
    findings, _ = bench_tiny_weights(penalty)
    assert len(findings) == found
    assert all("x faster" in finding.message for finding in findings)


@pytest.mark.parametrize("max_time", [1, 3, 8, 30])
def test_the_check_keeps_within_max_time_and_the_weights_are_named_all_the_same(bench_tiny_weights, max_time):
    findings, seconds = bench_tiny_weights(3, max_time=max_time)
    assert seconds <= 1.1 * max_time
    assert ["subnormal" in finding.message for finding in findings] == [True]

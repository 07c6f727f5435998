"""Few CPUs at hand are slowed by subnormals, so the simulated device stands in for one."""

import numpy as np
import onnx
import pytest
from onnx import numpy_helper

import models
from truetick.plan import denormals
from truetick.plan.choices import make_request
from truetick.plan.revisions import job_for
from truetick.targets.simulated import SimulatedDevice, Work


@pytest.mark.parametrize(("penalty", "found"), [(3, ["denormals"]), (1, [])])
def test_subnormal_weights_are_blamed_only_if_flushing_them_helps(folder, monkeypatch, penalty, found):
    model = models.equal_layers(2)
    for weight in model.graph.initializer:
        tiny = numpy_helper.to_array(weight) * np.float32(1e-39)
        weight.CopyFrom(numpy_helper.from_array(tiny, weight.name))
    onnx.save(model, "tiny.onnx")
    device = SimulatedDevice()

    def launcher_for(job):
        flushed = job.settings.option.get("session.set_denormal_as_zero") == "1"
        return device.launcher(Work.taking(5e6 * (1 if flushed else penalty)))

    monkeypatch.setattr(denormals, "launcher_for", launcher_for)
    findings = denormals.denormal_findings(job_for(make_request("tiny.onnx", {}, "tiny"), 60))
    assert [finding.code for finding in findings] == found
    assert all("x faster" in finding.message for finding in findings)

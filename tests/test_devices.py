"""A GPU's answers, and bf16's, against the CPU's in fp32. No DVC, Snakemake or Java is needed."""

import threading
import uuid

import numpy as np
import pytest
import tiny
import torch
from project import tiny_detr
from test_vision import BLANK, PICTURE, extract, random_faster_rcnn

from benchmarks import inputs
from boxcap.data.images import Picture
from boxcap.decoding.beam import BeamSearch
from boxcap.decoding.sampling import Sampler
from boxcap.hardware import free_slot
from boxcap.vision.detection import Detector
from boxcap.vision.detectors.faster_rcnn import Network
from boxcap.vision.settings import DetectSettings, Weights
from boxcap.vision.vgg import Vgg

CUDA = torch.device("cuda", 0)
TOLERANCE = {"fp32": 3e-3, "bf16": 5e-2}
each_setting = pytest.mark.parametrize(
    ("device", "precision"),
    [(tiny.CPU, "bf16"), *(pytest.param(CUDA, p, marks=pytest.mark.cuda) for p in TOLERANCE)],
)


@each_setting
def test_features_equal_the_cpus(device, precision):
    state = inputs.vgg_weights(shrink=16)
    expected = extract("regions", Vgg(state, BLANK, tiny.CPU))
    found = extract("regions", Vgg(state, BLANK, device, precision))
    for part in ("obj", "loc"):
        most = TOLERANCE[precision] * expected[part].max()
        np.testing.assert_allclose(found[part], expected[part], atol=most)


@each_setting
@pytest.mark.parametrize(("name", "variant"), tiny.DECODERS)
def test_training_follows_the_cpus_loss(device, precision, name, variant):
    expected = tiny.trainer(name, variant, dropout=0, lr=0.002).advance(range(6))
    trainer = tiny.trainer(name, variant, device=device, dropout=0, lr=0.002, precision=precision)
    trainer.features.keep_on_device()
    tolerance = 0.1 if variant == "hard" else TOLERANCE[precision]  # Devices sample differently.
    assert trainer.advance(range(6)) == pytest.approx(expected, rel=tolerance)


@pytest.mark.cuda
def test_cuda_graphs_follow_the_cpus_loss():
    expected = tiny.trainer(dropout=0).advance(range(12))
    found = tiny.trainer(device=CUDA, dropout=0, kernels="compiled").advance(range(12))
    assert found == pytest.approx(expected, rel=TOLERANCE["fp32"])


@pytest.mark.cuda
def test_a_run_on_a_gpu_resumes(tmp_path):
    whole = tiny.trainer(device=CUDA)
    whole.fit(iter([1, 3, 2, 4]).__next__, tmp_path / "whole.pt")
    with pytest.raises(StopIteration):
        tiny.trainer(device=CUDA).fit(iter([1, 3]).__next__, tmp_path / "broken.pt")
    resumed = tiny.trainer(device=CUDA)
    resumed.fit(iter([2, 4]).__next__, tmp_path / "broken.pt")
    np.testing.assert_allclose(resumed.curve, whole.curve, rtol=1e-4)


@pytest.mark.cuda
@pytest.mark.parametrize(("name", "variant"), tiny.DECODERS)
def test_captions_equal_the_cpus(name, variant):
    model, given = tiny.decoder(name, variant).eval(), tiny.annotations(20)
    expected = [found.words for found in BeamSearch(model, 4, 8)(*given)]
    search = BeamSearch(model.to(CUDA), 4, 8)
    assert [found.words for found in search(*(part.to(CUDA) for part in given))] == expected


@pytest.mark.cuda
def test_the_best_box_equals_the_cpus():
    settings = DetectSettings.model_construct(size=96, boxes=5, overlap=0.5, precision="fp32")
    found = []
    for device in (tiny.CPU, CUDA):
        detector = Detector(settings, device, Network(random_faster_rcnn()))
        found.append(detector([detector.prepare(Picture(PICTURE, PICTURE.size))] * 2))
    np.testing.assert_allclose(found[1]["boxes"][:, 0], found[0]["boxes"][:, 0], atol=1e-3)


@each_setting
def test_detrs_scores_equal_the_cpus(tmp_path, device, precision):
    options, found = {"size": 96, "boxes": 5, "overlap": 1, "detector": "detr"}, []
    weights = Weights(**tiny_detr(tmp_path)["weights"])
    for where, kind in ((tiny.CPU, "fp32"), (device, precision)):
        settings = DetectSettings.model_construct(**options, weights=weights, precision=kind)
        detector = Detector(settings, where)
        found.append(detector([detector.prepare(Picture(PICTURE, PICTURE.size))] * 2)["scores"])
    np.testing.assert_allclose(*found, atol=TOLERANCE[precision])


@pytest.mark.cuda
def test_samples_equal_the_cpus():
    model, given = tiny.decoder("grounded").eval(), tiny.annotations(20)
    expected = Sampler(model, 16, 0.75, 8)(*given).words
    found = Sampler(model.to(CUDA), 16, 0.75, 8)(*(part.to(CUDA) for part in given)).words
    assert torch.equal(found.cpu(), expected)


def test_jobs_never_share_a_slot(tmp_path, monkeypatch):
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path))
    names, held, seen = [uuid.uuid4().hex for _ in range(2)], [], []
    pairs = threading.Barrier(2, timeout=60)

    def job():
        with free_slot(names) as slot:
            held.append(slot)
            pairs.wait()
            seen.append(sorted(held))
            pairs.wait()
            held.remove(slot)

    jobs = [threading.Thread(target=job) for _ in range(4)]
    for action in (threading.Thread.start, threading.Thread.join):
        list(map(action, jobs))
    assert seen == [[0, 1]] * 4

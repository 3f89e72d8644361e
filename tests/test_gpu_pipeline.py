"""The stages that take a GPU, run on one as users run them. Java is not needed."""

import pytest
from project import scenes_project, tiny_siglip

GPU = {"CUDA_VISIBLE_DEVICES": "0"}
PLUS = {"system": "plus", "decoder": "grounded", "features": "siglip", "consensus": True}


@pytest.mark.cuda
def test_a_model_from_a_gpu_gives_the_same_captions_on_a_cpu(tmp_path):
    project = scenes_project(tmp_path)
    project.set(
        systems=[project.params()["systems"][0], PLUS | {"parts": ["siglip", "geometry"]}],
        features={"regions": {}, "siglip": tiny_siglip(tmp_path / "siglip")},
    )
    stages = ["decode@demo-row0-0-test", "decode@demo-row1-0-test"]
    project.repro(*stages, **GPU)
    assert "CPU" not in project.read("curves/demo/paper-0.json")["provenance"]["hardware"]
    files = ["captions/demo/test/paper-0.json", "captions/demo/test/plus-0.json"]
    on_gpu = list(map(project.read, files))
    assert project.repro("--force", "--single-item", *stages) == stages
    assert list(map(project.read, files)) == on_gpu

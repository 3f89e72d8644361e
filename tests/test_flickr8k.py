"""The `flickr8k` preset, on both layouts of a copy."""

import json
import shutil
import zipfile

import numpy as np
import pytest
from project import Project, tiny_vgg

from benchmarks import inputs
from boxcap.data.flickr8k import Flickr8k
from boxcap.data.settings import Flickr8kSettings
from boxcap.errors import BoxcapError

NAMES = {"train": range(8), "dev": range(8, 11), "test": range(11, 14)}
SETTINGS = Flickr8kSettings.model_construct(karpathy=None)


def captions():
    return [
        (f"{n}_a.jpg", k, f'A dog , number {n % 3} " runs " {k} .')
        for n in range(15)
        for k in (0, 1)
    ]


def pictures(folder):
    folder.mkdir(parents=True)
    for n in range(15):
        inputs.picture(np.random.default_rng(n), (64, 64)).save(folder / f"{n}_a.jpg")


@pytest.fixture
def original(tmp_path):
    pictures(tmp_path / "original/Flicker8k_Dataset")
    (text := tmp_path / "original/Flickr8k_text").mkdir()
    lines = [f"{name}#{k}\t{caption}\n" for name, k, caption in captions()]
    (text / "Flickr8k.token.txt").write_text("".join([*lines, "9_b.jpg.1#0\tNo such image .\n"]))
    for split, numbers in NAMES.items():
        (text / f"Flickr_8k.{split}Images.txt").write_text("".join(f"{n}_a.jpg\n" for n in numbers))
    return tmp_path / "original"


def opened(monkeypatch, copy):
    monkeypatch.setenv("FLICKR8K_DIR", str(copy))
    return Flickr8k(SETTINGS, copy.parent)


def test_kaggles_layout_gives_the_originals_dataset(original, tmp_path, monkeypatch):
    pictures(tmp_path / "kaggle/Images")
    rows = ['{},"{}"\n'.format(name, text.replace('"', '""')) for name, _, text in captions()]
    (tmp_path / "kaggle/captions.txt").write_text("".join(["image,caption\n", *rows]))
    listed = [
        {"filename": f"{n}_a.jpg", "split": split.replace("dev", "val")}
        for split, numbers in NAMES.items()
        for n in numbers
    ]

    def fetch(archive, path):
        path.parent.mkdir()
        with zipfile.ZipFile(path, "w") as file:
            file.writestr("dataset_flickr8k.json", json.dumps({"images": listed}))

    expected = (first := opened(monkeypatch, original)).dataset()
    monkeypatch.setattr("boxcap.data.flickr8k.fetch_archive", fetch)
    second = opened(monkeypatch, tmp_path / "kaggle")
    assert second.dataset() == expected
    assert second.survey(expected) == first.survey(expected)
    assert list(map(len, expected.values())) == [8, 3, 3]


def test_the_real_files_give_the_official_split(real_data, monkeypatch):
    dataset = opened(monkeypatch, real_data / "flickr8k-text").dataset()
    assert list(map(len, dataset.values())) == [6000, 1000, 1000]
    assert {len(example.captions) for split in dataset.values() for example in split} == {5}


@pytest.mark.parametrize(
    ("file", "text", "message"),
    [
        ("Flicker8k_Dataset/3_a.jpg", None, "lacks 1 images: 3_a.jpg"),
        ("Flicker8k_Dataset/3_a.jpg", "no picture", "3_a.jpg: "),
        ("Flickr8k_text/Flickr8k.token.txt", None, "neither Flickr8k.token.txt nor captions.txt"),
        ("Flickr8k_text/Flickr_8k.testImages.txt", "0_a.jpg", "0_a.jpg in two splits"),
        ("Flickr8k_text/Flickr_8k.testImages.txt", "x.jpg", "no captions for 1 images"),
        ("Flickr8k_text/Flickr_8k.devImages.txt", "\n", "devimages.txt in .* lists no image"),
        ("Flickr8k_text/Flickr8k.token.txt", "0_a.jpg#0\tA dog\n1_a.jpg#0\t\n", "for 13 images"),
    ],
)
def test_a_damaged_copy_is_refused_by_name(original, monkeypatch, file, text, message):
    (original / file).write_text(text) if text else (original / file).unlink()
    source = opened(monkeypatch, original)
    with pytest.raises(BoxcapError, match=message):
        source.survey(source.dataset())


def test_the_preset_gives_a_table_beside_the_published_rows(original, tmp_path):
    project = Project.create(tmp_path / "experiment")
    project.run("boxcap", "preset", "flickr8k", "--systems", "soft-attention")
    project.set(extract=tiny_vgg(tmp_path / "vgg"), train={"hidden": 8, "max_steps": 2})
    project.run("dvc", "repro", FLICKR8K_DIR=str(original))
    table = (project / "results/flickr8k/table1.md").read_text()
    for said in ("squashed to 64×64", "Published on Flickr8k", "18.93", "BLEU-4, no penalty"):
        assert said in table
    assert "70.7" not in table.partition("Published on")[2].partition("###")[0]  # COCO's

    plan = (project / "plans/flickr8k/stages/download.json").read_text()
    shutil.copy(original / "Flicker8k_Dataset/14_a.jpg", original / "Flicker8k_Dataset/0_a.jpg")
    project.run("boxcap", "plan", FLICKR8K_DIR=str(original))
    assert (project / "plans/flickr8k/stages/download.json").read_text() != plan

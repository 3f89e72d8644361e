"""The COCO presets, against miniature archives on a loopback server."""

import csv
import json
import shutil
import threading
import zipfile

import numpy as np
import pytest
from project import Project, kill, saved_weights, tiny_gpt2, tiny_siglip, tiny_vgg
from test_vision import random_faster_rcnn

from benchmarks import inputs
from benchmarks.archives import Ranges, data_params, serving, write_archives
from boxcap.data import fetch
from boxcap.data.coco import Coco, CocoMini
from boxcap.data.coco_files import CocoFiles
from boxcap.data.settings import Archive, CocoMiniSettings, CocoSettings
from boxcap.errors import BoxcapError

SPLITS = {"train": [1, 167126, 320612], "restval": [4], "val": [5, 6], "test": [7, 8]}


@pytest.fixture(scope="module")
def archives(tmp_path_factory):
    folder = tmp_path_factory.mktemp("coco") / "zips"
    write_archives(folder, SPLITS, words=25, size=(320, 320))
    return folder


@pytest.fixture(autouse=True)
def no_waiting(monkeypatch):
    monkeypatch.setattr(fetch._complete.retry, "sleep", lambda seconds: None)


# Between them they use each feature set and each kind of search.
ROWS = ["paper", "paper-detector", "centred-mask", "hard-attention", "transformer", "plus"]


def coco(archives, url, downloads, copy=None):
    return Coco(CocoSettings.parse(data_params(archives, url)), CocoFiles(downloads, copy))


def test_the_coco_preset_runs_from_download_to_table(archives, tmp_path):
    project = Project.create(tmp_path / "experiment")
    project.run("boxcap", "preset", "coco", "--systems", ",".join(ROWS))
    state = random_faster_rcnn().state_dict()
    params = project.params()
    del params["systems"]["plus"]["train"]["max_steps"]
    params["systems"]["plus"]["judge"] = tiny_gpt2(tmp_path / "gpt2")
    params["systems"]["transformer"]["train"] |= {"max_steps": 2, "hidden": 8}
    copy = shutil.copytree(archives, project / "data/coco")
    with serving(archives) as url:
        project.set(
            systems=params["systems"],
            features={**params["features"], "siglip": tiny_siglip(tmp_path / "siglip")},
            data=data_params(archives, url),
            tokenise={"min_count": 1},
            detect={"size": 32, **saved_weights(tmp_path / "detector", state)},
            extract=tiny_vgg(tmp_path / "vgg"),
            train={"hidden": 8, "max_steps": 2},
        )
        project.run("snakemake", "--cores", "2", COCO_DIR="data/coco")
    assert len(list(copy.iterdir())) == len(list(archives.iterdir()))
    assert project.repro() == []
    results = project / "results/coco"
    rows = list(csv.DictReader((results / "table1.csv").read_text().splitlines()))
    assert [row["system"] for row in rows] == ROWS
    assert project.read("results/coco/split.json")["train"] == [1, 4, 167126, 320612]
    table = (results / "table1.md").read_text()
    assert "Published on COCO, not measured here" in table
    assert "CIDEr on the 1 in val2017" in table
    assert "| centred-mask" in (results / "claims.md").read_text()
    assert not any(str(tmp_path) in f.read_text() for f in results.glob("[!p]*.*"))
    zipfile.ZipFile(archives / "val2014.zip").extractall(tmp_path)
    photos = sorted(tmp_path.glob("val2014/*"))[-2:]
    said = project.run("boxcap", "caption", "--model", "models/coco/plus-0", *photos).splitlines()
    decoded = project.read("results/coco/captions/plus-0.json")
    assert [line.split("\t")[1] for line in said[-2:]] == [x["caption"] for x in decoded]


def test_karpathys_split_has_restval_in_train(real_data):
    lists = {path.stem.removeprefix("coco_"): path for path in real_data.glob("karpathy-split/*")}
    ids = {name: [int(f[-16:-4]) for f in path.read_text().split()] for name, path in lists.items()}
    images = [{"cocoid": n, "split": name} for name, numbers in ids.items() for n in numbers]

    class Listed(Coco):
        def annotations(self, part, archive):
            own = [i["cocoid"] for i in images if (i["split"] == "train") == (part == "train2014")]
            return {
                "images": [{"id": n, "file_name": "", "width": 1, "height": 1} for n in own],
                "annotations": [{"id": n, "image_id": n, "caption": "a"} for n in own],
            }

    class Files:
        def read_or_fetch(self, *arguments):
            return json.dumps({"images": images})

    settings = CocoSettings.model_construct(karpathy=0, annotations2014=0, annotations2017=0)
    found = {split: {e.id for e in es} for split, es in Listed(settings, Files()).dataset().items()}
    assert list(map(len, found.values())) == [113_287, 5000, 5000]
    assert (found["val"], found["test"]) == (set(ids["val"]), set(ids["test"]))


@pytest.mark.parametrize("zipped", [True, False])
def test_a_copy_of_coco_needs_no_network(archives, tmp_path, zipped):
    with serving(archives) as url:
        online = coco(archives, url, tmp_path / "downloads")
        expected = online.survey(online.dataset())
    copy = archives.parent if zipped else tmp_path / "my coco"
    for archive in () if zipped else archives.iterdir():
        zipfile.ZipFile(archive).extractall(copy)
    offline = coco(archives, url, tmp_path / "none", copy)
    assert offline.survey(offline.dataset()) == expected
    assert len(expected.images) == 8
    assert not (tmp_path / "none").exists()


def test_a_broken_connection_is_retried_from_where_it_stopped(archives, tmp_path):
    starts, name = [], "val2014.zip"

    class Flaky(Ranges):
        def send_body(self, start, body):
            starts.append(start)
            self.wfile.write(body[: 2**16])

    with serving(archives, Flaky) as url:
        fetch.fetch_archive(Archive(**data_params(archives, url)["val2014"]), tmp_path / name)
    assert (tmp_path / name).read_bytes() == (archives / name).read_bytes()
    assert starts[:2] == [0, 2**16]


def test_a_killed_download_resumes(archives, tmp_path):
    starts, stalled, release = [], threading.Event(), threading.Event()

    class Stalling(Ranges):
        def send_body(self, start, body):
            if "val2014.zip" in self.path and "annotations" not in self.path:
                starts.append(start)
                if len(starts) == 1:
                    self.wfile.write(body[: 2**16 + 1])
                    stalled.set()
                    return release.wait()
            return self.wfile.write(body)

    project = Project.create(tmp_path / "experiment")
    with serving(archives, Stalling) as url:
        project.set(data=data_params(archives, url))
        process = project.start("dvc", "repro", "download")
        (partial,) = project.wait_for("downloads/val2014.zip.part", process)
        while not partial.stat().st_size and process.poll() is None:
            stalled.wait(0.01)
        kill(process)
        release.set()
        project.repro("download")
    assert starts == [0, 2**16]
    assert (project / "downloads/val2014.zip").read_bytes() == (
        archives / "val2014.zip"
    ).read_bytes()


def test_a_damaged_download_or_no_network_leaves_nothing_finished(archives, tmp_path):
    damaged = shutil.copytree(archives, tmp_path / "damaged")
    data = (archives / "caption_datasets.zip").read_bytes()
    (damaged / "caption_datasets.zip").write_bytes(data[::-1])
    with serving(damaged) as url:
        source = coco(archives, url, tmp_path / "downloads")
        with pytest.raises(BoxcapError, match=r"arrived damaged.*SHA-256"):
            source.dataset()
    with pytest.raises(BoxcapError, match=r"could not download.*COCO_DIR"):
        source.dataset()
    assert not list((tmp_path / "downloads").glob("[!.]*"))


def test_coco_mini_fetches_single_images_and_checks_their_size(tmp_path):
    host, rng = tmp_path / "host", np.random.default_rng(0)
    (host / "val2017").mkdir(parents=True)
    (tmp_path / "ids.csv").write_text("image_id,split\n1,train\n2,val\n3,test\n")
    images = [{"id": n, "file_name": f"{n}.jpg", "width": 40, "height": 30} for n in (1, 2, 3, 4)]
    texts = [(1, "a\nb"), (1, " "), (2, "c"), (3, "d"), (4, "e")]
    notes = [{"id": i, "image_id": n, "caption": text} for i, (n, text) in enumerate(texts)]
    for n in (1, 2, 3):
        inputs.picture(rng, (40, 30 + (n == 3))).save(host / f"val2017/{n}.jpg")
    (host / "captions_val2017.json").write_text(
        json.dumps({"images": images, "annotations": notes})
    )
    with serving(host) as url:
        settings = CocoMiniSettings.model_construct(image_url=url, annotations2017=None)
        shutil.copytree(host, tmp_path / "downloads", ignore=lambda *_: ["val2017"])
        source = CocoMini(settings, CocoFiles(tmp_path / "downloads", None), tmp_path / "ids.csv")
        dataset = source.dataset()
        assert dataset["train"][0].captions == {0: "a\nb"}
        with pytest.raises(BoxcapError, match=r"3.jpg is \(40, 31\)"):
            source.survey(dataset)
        inputs.picture(rng, (40, 30)).save(host / "val2017/3.jpg")
        assert [image.id for image in source.survey(dataset).images] == [1, 2, 3]

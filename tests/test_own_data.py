"""Users' caption files, as people really save them."""

import csv
import io
import json
import shutil

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from benchmarks import inputs
from boxcap.commands import check
from boxcap.data.own import drawn_split, open_own_data
from boxcap.data.readers import read_captions
from boxcap.data.rows import Row
from boxcap.data.vocabulary import END, UNKNOWN, TokeniseSettings, Vocabulary, words
from boxcap.errors import BoxcapError

ROWS = [
    (f"{n}.jpg", text)
    for n in range(12)
    for text in [f"Un café très chaud, à côté de {n} crèmes", 'The "big" dog; running'][: 1 + n % 2]
]
ROWS += [("0.jpg", f"another caption {n}") for n in range(6)]


@pytest.fixture(scope="module")
def photos(tmp_path_factory):
    folder, rng = tmp_path_factory.mktemp("mes photos é"), np.random.default_rng(0)
    for n in range(12):
        inputs.picture(rng, (40, 30)).save(folder / f"{n}.{'JPG' if n == 3 else 'jpg'}")
    return folder


def table(header=("image", "caption"), rows=ROWS, **dialect):
    text = io.StringIO()
    csv.writer(text, **dialect).writerows([header, *rows] if header else rows)
    return text.getvalue()


def coco():
    images = [{"id": n, "file_name": f"{n}.jpg"} for n in range(12)]
    notes = [{"image_id": int(name[:-4]), "caption": text} for name, text in ROWS]
    return json.dumps({"images": images, "annotations": notes})


def karpathy():
    sentences = {name: [{"raw": text} for own, text in ROWS if own == name] for name, _ in ROWS}
    return json.dumps({"images": [{"filename": n, "sentences": s} for n, s in sentences.items()]})


FORMS = {
    "clean.csv": table().encode(),
    "bom.csv": table().encode("utf-8-sig"),
    "excel.csv": table(delimiter=";").encode("cp1252"),
    "unicode.txt": table(delimiter="\t").encode("utf-16"),
    "mac.csv": table(lineterminator="\r").encode(),
    "UPPER.CSV": table((" File Name", "CAPTION ")).encode(),
    "title.csv": f"My captions,\n,\n{table(lineterminator=chr(10) * 2)},\n".encode(),
    "bare.tsv": table(None, delimiter="\t").encode(),
    "swapped.csv": table(("text", "file_name"), [row[::-1] for row in ROWS]).encode(),
    "token.txt": "".join(f"{name}#0\t{text}\n" for name, text in ROWS).encode(),
    "results.csv": (
        "image_name| comment_number| comment\n" + "".join(f"{n}| 0| {t}\n" for n, t in ROWS)
    ).encode(),
    "metadata.jsonl": "\n".join(json.dumps({"file_name": n, "text": t}) for n, t in ROWS).encode(),
    "array.jsonl": json.dumps([{"file_name": n, "text": t} for n, t in ROWS], indent=1).encode(),
    "gap.csv": table(("image", "", "caption"), [(n, "", t) for n, t in ROWS]).encode(),
    "coco.json": coco().encode("utf-8-sig"),
    "karpathy.json": karpathy().encode(),
}


def opened(photos, path, data):
    path.write_bytes(data if isinstance(data, bytes) else data.encode())
    source = open_own_data(photos, path)
    examples = [example for split in source.usable.values() for example in split]
    return source, sorted((e.file.lower(), t) for e in examples for t in e.captions.values())


@pytest.mark.parametrize("name", FORMS)
def test_every_form_gives_the_same_captions(photos, tmp_path, name):
    source, found = opened(photos, tmp_path / name, FORMS[name])
    assert found == sorted(ROWS)
    assert source.problems == []
    assert min(map(len, source.dataset().values())) >= 2


@settings(derandomize=True, deadline=None, database=None, max_examples=40)
@given(st.lists(st.text('ab ,;"\n\u2028é', min_size=1).map("word {} word".format), min_size=1))
def test_any_caption_stays_one_caption_of_its_own_image(tmp_path_factory, texts):
    rows, path = [(f"{n}.jpg", text) for n, text in enumerate(texts)], tmp_path_factory.mktemp("t")
    (path / "captions.csv").write_bytes(table(rows=rows).encode("utf-8-sig"))
    assert [(row.image, row.caption) for row in read_captions(path / "captions.csv")] == rows


def test_each_problem_is_named_with_its_line_and_stops_the_pipeline(photos, tmp_path, capsys):
    folder = shutil.copytree(photos, tmp_path / "photos")
    shutil.copy(folder / "11.jpg", folder / "twin.jpg")
    (folder / "cut.jpg").write_bytes((folder / "1.jpg").read_bytes()[:-100])
    rows = [(f"{n}.jpg", "a dog", ["train", "dev", "Test"][n % 3]) for n in range(12)]
    odd = {"absent.jpg": "a", "0.jpg": " ", "cut.jpg": "a", "twin.jpg": "a", "3.jpg": "a" * 5001}
    rows += [(name, text, "train") for name, text in odd.items()]
    source, found = opened(folder, tmp_path / "c.csv", table(("image", "caption", "split"), rows))
    assert len(found) == 12
    problems = {problem.line: problem.message for problem in source.problems}
    expected = ["no image", "is empty", "damaged", "same picture as 11.jpg (test)", "limit of 5000"]
    assert all(text in problems.pop(line) for line, text in enumerate(expected, 14))
    assert not problems
    with pytest.raises(BoxcapError, match=r"(?s)c.csv, line 14: no image.*skip_bad_images"):
        source.dataset()
    assert check.run(folder, tmp_path / "c.csv", json=True) == 1
    printed = json.loads(capsys.readouterr().out)
    assert (printed["images"], printed["captions"], len(printed["problems"])) == (12, 12, 5)


def test_flickr30ks_row_without_its_second_bar_is_named(tmp_path):
    lines = ["image_name| comment_number| comment", "1.jpg| 0| A dog, wet .", "1.jpg| 4   A dog ."]
    (tmp_path / "results.csv").write_text("\n".join(lines))
    row, problem = read_captions(tmp_path / "results.csv")
    assert row == Row(2, "1.jpg", " A dog, wet .")
    assert str(problem).startswith(f"{tmp_path}/results.csv, line 3: 2 columns")


@pytest.mark.parametrize(
    ("data", "message"),
    [
        ("", "It is empty"),
        ("a,b\n1,2\n", "no header with an image column"),
        ("image,split\n1.jpg,train\n", "no caption column"),
        ("1.jpg#0\ta dog\tchecked\n", "already data, in 3 columns"),
        ('{"images": [', "not valid JSON"),
        ("[" * 100_000, "nested too deeply"),
        (b"PK\x03\x04" + bytes(range(256)) * 9, "not text|no header"),
    ],
    ids=range(7),
)
def test_another_kind_of_file_gets_a_message_that_names_the_cause(photos, tmp_path, data, message):
    with pytest.raises(BoxcapError, match=message):
        opened(photos, tmp_path / "captions.txt", data)


def test_flickr8ks_two_files_give_the_same_dataset(real_data):
    folder = real_data / "flickr8k"
    token, kaggle = (
        open_own_data(folder / "images", folder / name)
        for name in ("Flickr8k.token.txt", "captions.txt")
    )
    assert token.usable == kaggle.usable
    assert sum(map(len, token.usable.values())) == 60
    assert {"no image" in problem.message for problem in token.problems} == {True}


def test_a_drawn_split_is_about_a_tenth_each_and_follows_the_seed():
    first, second = ([drawn_split(f"{n}.jpg", seed) for n in range(3000)] for seed in (0, 1))
    assert first.count("val") == pytest.approx(300, abs=50) == first.count("test")
    assert first != second


def test_the_vocabulary_keeps_letters_cuts_long_captions_and_marks_rare_words():
    assert words("Ein GRÖSSERES Café, l\u2019été! 猫が") == "ein grösseres café l'été 猫 が".split()  # noqa: SIM905
    settings = TokeniseSettings(max_words=3, min_count=2)
    vocabulary = Vocabulary.count(["A dog runs far", "a dog sits far", "a cat"], settings)
    assert vocabulary.entries == ["<end>", "<unk>", "a", "dog"]
    assert vocabulary.encode("A cat, dog dog", 3) == [2, UNKNOWN, 3, END]

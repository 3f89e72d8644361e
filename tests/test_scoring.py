import json
import sys

import numpy as np
import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st
from project import Project
from pycocoevalcap.bleu.bleu import Bleu
from pycocoevalcap.cider.cider import Cider as TheirCider
from pycocoevalcap.rouge.rouge import Rouge

from benchmarks import plain
from boxcap.commands import score
from boxcap.errors import BoxcapError
from boxcap.scoring import java
from boxcap.scoring.cider import Cider, similarity
from boxcap.scoring.meteor import meteor
from boxcap.scoring.metrics import Task, score_all
from boxcap.scoring.overlap import Overlap

REFERENCES = {
    1: ["A man rides a big horse.", "Someone's on horseback, in the U.S."],
    2: ["Two dogs play (in the snow).", "A couple of puppies are playing", "dogs"],
    3: ['A red-and-white "bus" in front of a café', "A bus near 1/2 of a building"],
}
CAPTIONS = [(3, "a bus is next to a cafe"), (1, "a guy riding a large horse"), (2, "2 dogs play")]
texts = st.lists(st.sampled_from("abcde"), min_size=1, max_size=9).map(" ".join)


def scores(references=REFERENCES, captions=CAPTIONS):
    return score_all({0: Task(references, captions)})[0].scores


def test_scores_equal_pycocoevalcaps_own():
    assert list(scores().values()) == pytest.approx(plain.score(REFERENCES, CAPTIONS), abs=1e-9)


def test_a_published_systems_captions_get_their_published_scores(real_data, capsys):
    files = sorted((real_data / "magic").glob("*.json"), key=lambda file: -file.stat().st_size)
    score.run(files[0], [files[1]], json=True)
    expected = [56.820, 35.764, 21.417, 12.878, 17.362, 39.879, 49.289]
    assert list(json.loads(capsys.readouterr().out).values()) == pytest.approx(expected, abs=6e-4)


def test_odd_characters_move_no_caption_to_another_image():
    def with_(mark):
        references = {n: [text.replace(" ", mark, 1) for text in REFERENCES[n]] for n in REFERENCES}
        return Task(references, [(n, text.replace(" ", mark, 1)) for n, text in CAPTIONS])

    scored = score_all({mark: with_(mark) for mark in " \r\n\v\f\x85\u2028\u2029"})
    assert all(result == scored[" "] for result in scored.values())


def test_three_bars_are_scored_as_text():
    references = {1: ["a cat ||| a dog"], 2: ["two red buses"]}
    assert scores(references, [(n, text) for n, (text,) in references.items()])["METEOR"] == 100


def test_other_scripts_keep_their_letters():
    references = {1: ["一只猫在睡觉"], 2: ["Кошка спит дома"], 3: ["बिल्ली सो रही है"]}
    right = [(n, text) for n, (text,) in references.items()]
    assert scores(references, right)["BLEU-2"] == pytest.approx(100)
    assert scores(references, [(1, "两条狗"), (2, "собака"), (3, "कुत्ता")])["BLEU-1"] < 1e-6


def test_a_german_locale_and_two_processes_at_once_change_nothing(tmp_path):
    pairs = [(n, text) for n, texts in REFERENCES.items() for text in texts]
    for name, rows in {"references": pairs, "captions": CAPTIONS}.items():
        entries = [{"image_id": n, "caption": text} for n, text in rows]
        (tmp_path / name).write_text(json.dumps(entries))
    command = ["boxcap", "score", "--references", "references", "--captions", "captions", "--json"]
    german = "-Duser.language=de -Duser.country=DE"
    written = java.shipped("tokenizer").stat().st_mtime_ns
    for process in [Project(tmp_path).start(*command, JAVA_TOOL_OPTIONS=german) for _ in range(2)]:
        assert json.loads(process.communicate()[0]) == scores()
    assert java.shipped("tokenizer").stat().st_mtime_ns == written


def test_missing_or_dead_java_is_an_error_at_once(monkeypatch, tmp_path):
    monkeypatch.setenv("PATH", str(tmp_path))
    with pytest.raises(BoxcapError, match="no `java`"):
        scores()
    (tmp_path / "java").write_text(f"#!{sys.executable}\nraise SystemExit('out of memory')\n")
    (tmp_path / "java").chmod(0o755)
    with pytest.raises(BoxcapError, match="out of memory"):
        meteor([[(["a cat"], "a cat")]])


def test_missing_repeated_and_unknown_images_are_counted_and_named():
    message = r"2 images have no caption \(2, 3\).*more than one caption \(1\).*references \(9\)"
    with pytest.raises(BoxcapError, match=message):
        scores(captions=[(1, "a"), (1, "b"), (9, "c")])


@settings(derandomize=True, deadline=None, database=None, max_examples=40)
@given(st.lists(st.tuples(texts, st.lists(texts, min_size=1, max_size=4)), min_size=2, max_size=5))
def test_sparse_cider_equals_pycocoevalcaps(images):
    captions, references = zip(*images, strict=True)
    ours = {n: [caption] for n, caption in enumerate(captions)}
    expected = 100 * TheirCider().compute_score(dict(enumerate(references)), ours)[1]
    cider = Cider(references)
    np.testing.assert_allclose(cider.per_image(captions), expected, atol=1e-6)
    every = similarity(cider.encode(captions), cider.references)
    own = [row[cider.owner == n].mean() for n, row in enumerate(every)]
    np.testing.assert_allclose(own, expected, atol=1e-6)


@settings(derandomize=True, deadline=None, database=None, max_examples=150)
@given(st.lists(st.lists(texts | st.just(""), min_size=2, max_size=4), min_size=1, max_size=4))
def test_prepared_references_give_pycocoevalcaps_scores_on_empty_captions_too(images):
    captions, references = [image[0] for image in images], [image[1:] for image in images]
    assume(any(map(any, references)))
    theirs = dict(enumerate(references)), {n: [caption] for n, caption in enumerate(captions)}
    overlap = Overlap(references)
    bleus, penalty = overlap.bleus(captions)
    lengths = [len(caption.split()) for caption in captions]
    closest = [
        min((abs(len(text.split()) - n), len(text.split())) for text in own)[1]
        for n, own in zip(lengths, references, strict=True)
    ]
    if sum(lengths):
        assert penalty == pytest.approx(min(1, np.exp(1 - sum(closest) / sum(lengths))))
    for found, expected in [
        (bleus, Bleu(4).compute_score(*theirs, verbose=0)[0]),
        (overlap.rouge(captions), Rouge().compute_score(*theirs)[0]),
        (overlap.ciders(captions), TheirCider().compute_score(*theirs)[1]),
    ]:
        np.testing.assert_allclose(found, 100 * np.array(expected), atol=1e-9)

"""The language model that judges `plus`'s samples."""

from dataclasses import replace

import numpy as np
import pytest
import tiny
import torch
from project import tiny_gpt2
from test_consensus import next_word

from boxcap.data.repeats import is_clumsy, often_repeated, repeats_content
from boxcap.data.vocabulary import END, SPECIAL, Vocabulary
from boxcap.decoding.consensus import search_for
from boxcap.decoding.judging import nll_of
from boxcap.decoding.settings import ConsensusSettings, DecodeSettings
from boxcap.hardware import claim_device
from boxcap.models.folder import Model
from boxcap.models.view import FeatureView
from boxcap.pipeline.presets import load_preset, plain
from boxcap.training.fitting import fit_model, judge_trainer, new_trainer
from boxcap.training.settings import TrainSettings

SETTINGS = TrainSettings(**tiny.RECIPE | {"max_steps": 3})


@pytest.fixture(scope="module")
def system(tmp_path_factory):
    judge = tiny_gpt2(tmp_path_factory.mktemp("gpt2")) | {"epochs": 1, "batch": 10}
    return tiny.system("grounded", consensus=True, judge=judge)


def untrained(system, given):
    return judge_trainer(system.judge, new_trainer(system, SETTINGS, given, 0), given, 0)


def fitted(system, folder, device=tiny.CPU):
    given = tiny.data(system, device, max_words=6)
    model, _ = fit_model(system, SETTINGS, given, {0: ["w2 w3"]}, 0, folder / "checkpoint.pt")
    return model, given.features


def captions(model, features, **settings):
    decode = DecodeSettings(consensus=ConsensusSettings(samples=32, **settings))
    return list(search_for(model, decode).over(features, range(6)))


@torch.no_grad()
def test_before_fine_tuning_it_is_gpt2_after_the_prompt(system):
    from transformers import GPT2LMHeadModel

    given = tiny.data(system)
    judge, (annotations, present) = untrained(system, given).decoder.eval(), given.features[[0]]
    theirs = GPT2LMHeadModel.from_pretrained(system.judge.weights.source).eval()
    fits = judge.with_fits(judge.standardise(annotations))[1][0, -1]
    hints, table = fits[2:].topk(6).indices + 2, theirs.transformer.wte.weight
    prompt = [table[-1:], torch.zeros(1, table.shape[1]), table[hints], table[[END, 5, 9]]]
    expected = theirs(inputs_embeds=torch.cat(prompt)[None]).logits[0, -1, :30] + 0.5 * fits
    found = next_word(judge, annotations[0], present[0], [5, 9])
    torch.testing.assert_close(found[2:], expected[2:], atol=1e-4, rtol=1e-4)


def test_a_batchs_likelihoods_equal_those_of_one_word_at_a_time(system, tmp_path):
    model, features = fitted(system, tmp_path)
    judge, given = model.judge, [[[7, 3], [4], [7, 3, 9]], [[7, 2]]]
    for row, (own, found) in enumerate(
        zip(given, nll_of(judge, *features[[0, 1]], given), strict=True)
    ):
        for words, ours in zip(own, found, strict=True):
            annotations, present = features[[row]]
            (memory, state), nll = judge.prepare(judge.standardise(annotations), present), []
            for before, word in zip([END, *words], [*words, END], strict=True):
                step = judge.step(
                    memory, torch.tensor([0]), state, judge.embed(torch.tensor([before]))
                )
                state = step.state
                nll.append(-judge.read_out(memory, step.output).log_softmax(-1)[0, word].item())
            assert ours == pytest.approx(sum(nll), abs=1e-4)


def test_a_judge_picks_likelier_captions_that_repeat_nothing_and_is_saved(system, tmp_path):
    model, features = fitted(system, tmp_path)
    voted, judged = captions(model, features, fluency=0), captions(model, features, fluency=50)
    pairs = [[a.words, b.words] for a, b in zip(voted, judged, strict=True)]
    nll = np.array(nll_of(model.judge, *features[range(6)], pairs))
    assert (nll[:, 1] <= nll[:, 0] + 1e-5).all()
    assert (nll[:, 1] < nll[:, 0] - 1e-3).any()
    assert any(repeats_content(h.words) for h in captions(replace(model, judge=None), features))
    assert not any(repeats_content(h.words) for h in voted + judged)
    assert all(h.attention.shape == (len(h.words), 4) for h in judged)
    model.save(tmp_path / "model")
    loaded = captions(Model.load(tmp_path / "model", tiny.CPU), features, fluency=50)
    assert [h.words for h in loaded] == [h.words for h in judged]


def test_a_language_that_it_cuts_into_pieces_gets_no_judge(system):
    foreign = Vocabulary([*SPECIAL, *(f"w{n}-w{n}" for n in range(2, 30))])
    assert untrained(system, replace(tiny.data(system), vocabulary=foreign)) is None


@pytest.mark.cuda
def test_a_judge_trained_on_a_gpu_picks_alike_on_either_device(system, tmp_path):
    with claim_device() as device:
        model, features = fitted(system, tmp_path, device)
    model.save(tmp_path / "model")
    found = [
        [
            h.words
            for h in captions(
                Model.load(tmp_path / "model", where), FeatureView(features.store, system, where)
            )
        ]
        for where in (tiny.CPU, device)
    ]
    assert found[0] == found[1]


@pytest.mark.parametrize(
    ("caption", "repeats", "clumsy"),
    [
        ("a man and his dog on a bench in the park", False, False),
        ("a table with food on a table", True, True),
        ("two horses next to a horse", False, True),
        ("a skateboard on a skate board", False, True),
        ("a man with a umbrella", False, True),
        ("a man in a uniform with an umbrella", False, False),
    ],
)
def test_what_counts_as_a_repeat_and_as_clumsy(caption, repeats, clumsy):
    assert (repeats_content(caption.split()), is_clumsy(caption.split())) == (repeats, clumsy)


def test_in_another_language_the_train_captions_say_what_may_be_repeated():
    free = often_repeated(["ein hund und ein ball"] * 300 + ["hund neben hund"])
    assert not repeats_content(["ein", "mann", "ein", "hund"], free)
    assert repeats_content(["hund", "mit", "hund"], free)


def test_the_presets_decode_as_0_1_0_did_where_there_is_no_judge():
    preset = ConsensusSettings(**plain(load_preset("coco-mini"))["decode"]["consensus"])
    assert preset == ConsensusSettings()
    assert preset.vote(judge=False) == (0.75, 8, 0.67) != preset.vote(judge=True)
    assert ConsensusSettings(neighbours=0).vote(judge=True).neighbours == 0

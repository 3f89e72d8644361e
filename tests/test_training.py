import copy
import os
import subprocess
import sys
from collections import Counter

import numpy as np
import pytest
import tiny
import torch

from benchmarks import plain
from boxcap.data.tokens import Tokens
from boxcap.data.vocabulary import END
from boxcap.errors import BoxcapError
from boxcap.models.base import Decoder, Spec
from boxcap.training.batches import Batches, pack
from boxcap.training.loss import caption_loss


def weights_of(trainer):
    return copy.deepcopy(trainer.decoder.state_dict())


def test_a_step_is_clipped_sgd_with_momentum_and_a_halving_rate():
    trainer = tiny.trainer(dropout=0, halve_every=2, clip=2)
    twin = copy.deepcopy(trainer.decoder)
    optimiser = torch.optim.SGD(twin.parameters(), 0.02, 0.9)
    schedule = torch.optim.lr_scheduler.StepLR(optimiser, 2, 0.5)
    for step in range(5):
        images, batch = trainer.batches.at(step, tiny.CPU)
        captions = [words[: words.index(END) + 1] for words in batch.words.tolist()]
        plain.train_step(twin, optimiser, 2, *trainer.features[images], captions, batch.image)
        schedule.step()
    trainer.advance(range(5))
    torch.testing.assert_close(trainer.decoder.state_dict(), twin.state_dict())


def test_a_step_can_be_clipped_adamw_on_smoothed_labels_with_a_warmed_up_cosine():
    changes = {"optimiser": "adamw", "weight_decay": 0.3, "label_smoothing": 0.2, "clip": 2}
    trainer = tiny.trainer(dropout=0, schedule="cosine", max_steps=40, **changes)
    twin = copy.deepcopy(trainer.decoder)
    optimiser = torch.optim.AdamW(twin.parameters(), betas=(0.9, 0.98), weight_decay=0.3)
    for step, warmth in enumerate([0.5, 1, 1, 1]):
        optimiser.param_groups[0]["lr"] = 0.02 * warmth * np.cos(np.pi * step / 80) ** 2
        images, batch = trainer.batches.at(step, tiny.CPU)
        optimiser.zero_grad()
        caption_loss(twin, *trainer.features[images], batch, 0.2).total.backward()
        torch.nn.utils.clip_grad_norm_(twin.parameters(), 2)
        optimiser.step()
    trainer.advance(range(4))
    torch.testing.assert_close(trainer.decoder.state_dict(), twin.state_dict(), atol=1e-3, rtol=0)


def test_the_curve_has_the_loss_with_and_without_its_penalty(tmp_path):
    points = []
    for penalty in (0, 0.33):
        trainer = tiny.trainer(attention_penalty=penalty, max_steps=1)
        trainer.fit(float, tmp_path / f"{penalty}.pt")
        points += trainer.curve
    assert points[0].loss == points[0].nll == points[1].nll < points[1].loss


def test_training_imports_neither_the_compiler_nor_scipy():
    """They would double the start-up of every job."""
    script = """import sys, tiny
for optimiser in ("sgd", "adamw"):
    tiny.trainer(optimiser=optimiser).advance(range(1))
print(*{"torch._dynamo", "sympy", "scipy"} & set(sys.modules))"""
    environment = os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)}
    assert subprocess.check_output([sys.executable, "-c", script], env=environment) == b"\n"


def test_feature_dropout_acts_only_in_training():
    model, ones = tiny.trainer(feature_dropout=0.25).decoder, torch.ones(100, 4, 64)
    assert (model.standardise(ones) == 0).float().mean() == pytest.approx(0.25, abs=0.02)
    assert torch.equal(model.eval().standardise(ones), ones)


@pytest.mark.parametrize(("schedule", "patience"), [("cosine", 1), ("halving", None)])
def test_a_fixed_schedule_runs_to_its_end_and_keeps_its_last_weights(tmp_path, schedule, patience):
    trainer = tiny.trainer(schedule=schedule, patience=patience)
    trainer.fit(iter([4, 3, 2, 1]).__next__, tmp_path / "checkpoint.pt")
    unwatched = tiny.trainer(schedule=schedule)
    unwatched.decoder.set_statistics(*unwatched.features.statistics(range(6)))
    unwatched.advance(range(20))
    torch.testing.assert_close(weights_of(trainer), weights_of(unwatched), rtol=0, atol=0)


def test_an_epoch_uses_each_caption_once_however_many_an_image_has():
    words = np.array([[n, END] for n in range(2, 14)]).ravel()
    batches = Batches(Tokens(words, 2 * np.arange(13), np.array([0, 1, 8, 12])), 4, seed=0)
    seen = Counter()
    for step in range(3):
        images, batch = batches.at(step, tiny.CPU)
        seen.update(zip(batch.words[:, 0].tolist(), images[batch.image].tolist(), strict=True))
    assert seen == Counter(zip(range(2, 14), [0] + [1] * 7 + [2] * 4, strict=True))


@pytest.mark.parametrize(
    "recipe",
    [{}, {"variant": "hard"}, {"optimiser": "adamw", "schedule": "cosine", "feature_dropout": 0.5}],
)
def test_a_resumed_run_ends_with_the_same_weights(tmp_path, recipe):
    whole = tiny.trainer(**recipe)
    whole.fit(iter([1, 3, 2, 4]).__next__, tmp_path / "whole.pt")
    with pytest.raises(StopIteration):  # It dies in its third validation.
        tiny.trainer(**recipe).fit(iter([1, 3]).__next__, tmp_path / "broken.pt")
    resumed = tiny.trainer(**recipe)
    resumed.fit(iter([2, 4]).__next__, tmp_path / "broken.pt")
    assert resumed.curve == whole.curve
    torch.testing.assert_close(weights_of(resumed), weights_of(whole), rtol=0, atol=0)


def test_training_stops_on_a_plateau_with_the_best_weights(tmp_path):
    trainer, seen = tiny.trainer(max_steps=1000), []

    def validate():
        seen.append(weights_of(trainer))
        return [1, 5, 2, 5, 3][len(seen) - 1]

    trainer.fit(validate, tmp_path / "checkpoint.pt")
    assert trainer.curve[-1].step == 25
    torch.testing.assert_close(weights_of(trainer), seen[1], rtol=0, atol=0)


def test_a_loss_that_is_not_finite_stops_the_run_and_names_the_step(tmp_path):
    with pytest.raises(BoxcapError, match=r"not finite at step [23]\b"):
        tiny.trainer(lr=1e38).fit(float, tmp_path / "checkpoint.pt")
    assert not list(tmp_path.iterdir())


def test_statistics_skip_empty_slots_and_other_splits():
    features = tiny.trainer().features
    shard = features.store.shards[0]
    shard["present"][0, 2], shard["obj"][0, 2], shard["obj"][4:] = False, 99, 99
    values = shard["obj"][:4][shard["present"][:4]].astype(float)
    found = torch.stack(features.statistics(range(4)))
    np.testing.assert_allclose(found, [values.mean(0), values.var(0)], atol=1e-5)


@pytest.mark.parametrize(
    ("widths", "shares"), [([600], [512]), ([600, 5], [507, 5]), ([256, 600], [256, 256])]
)
def test_inputs_have_one_size_whatever_their_parts(widths, shares):
    decoder, variance = Decoder(Spec(widths, 1, 4, 2)), 1 + torch.rand(sum(widths))
    decoder.set_statistics(torch.zeros_like(variance), variance)
    found = [part.sum().item() for part in (variance * decoder.scale**2).split(widths)]
    assert found == pytest.approx(shares, rel=0.02)


@pytest.mark.parametrize(("name", "variant"), tiny.DECODERS)
def test_the_loss_traces_as_one_graph_that_later_batches_reuse(name, variant):
    """CUDA graphs need this: no value goes to the host, and few shapes occur."""
    trainer, graphs = tiny.trainer(name, variant), []
    torch.compiler.reset()

    def backend(graph, inputs):
        graphs.append(graph)
        return graph

    traced = torch.compile(caption_loss, backend=backend, fullgraph=True, dynamic=False)
    for seed in range(4):
        rng = np.random.default_rng(seed)
        captions = [np.append(rng.integers(2, 30, rng.integers(1, 7)), END) for _ in range(5)]
        batch = pack(captions, rng.integers(3, size=5), tiny.CPU, "static")
        assert traced(trainer.decoder, *trainer.features[range(3)], batch).total.isfinite()
    assert len(graphs) == 1

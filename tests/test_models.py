"""Each decoder against its own equations, written out for one caption at a time."""

import weakref
from contextlib import nullcontext
from dataclasses import replace

import numpy as np
import pytest
import tiny
import torch
from torch.nn import functional as F

from benchmarks import plain
from boxcap.data.vocabulary import END
from boxcap.decoding.beam import BeamSearch
from boxcap.errors import BoxcapError
from boxcap.models import layers
from boxcap.models.attention_lstm import Soft
from boxcap.models.base import Trace
from boxcap.models.nic import Nic
from boxcap.models.packing import pack
from boxcap.training.loss import caption_loss

# Some begin alike, one is repeated, one is the start of another, and image 1 has none.
CAPTIONS = [[5, 6, 7, 0], [5, 6, 8, 9, 3, 0], [5, 6, 7, 0], [5, 0], [5, 6, 7, 0], [1, 4, 4, 0]]
IMAGE = np.array([0, 0, 0, 0, 2, 3])


def fast_loss(model, annotations, present, layout="shared"):
    batch = pack(list(map(np.array, CAPTIONS)), IMAGE, tiny.CPU, layout)
    return caption_loss(model, annotations, present, batch).total


def assert_same_loss_and_gradients(model, ours, literal):
    torch.testing.assert_close(ours, literal, rtol=1e-6, atol=1e-7)
    weights = list(model.parameters())
    both = (torch.autograd.grad(loss, weights, materialize_grads=True) for loss in (ours, literal))
    torch.testing.assert_close(*both, rtol=1e-5, atol=1e-7)


@pytest.mark.parametrize("layout", ["shared", "steady", "static"])
@pytest.mark.parametrize("slots", [4, 49])
def test_projected_decoder_equals_equations_2_to_12(slots, layout):
    model, given = tiny.decoder(slots=slots), tiny.annotations(4, slots)
    assert model.project_first == (slots == 4)
    literal = plain.loss(model, *given, CAPTIONS, IMAGE)
    assert_same_loss_and_gradients(model, fast_loss(model, *given, layout), literal)


@pytest.mark.parametrize("slots", [4, 49])
def test_a_gate_that_is_half_open_halves_the_context(slots):
    model, given = tiny.decoder(slots=slots), tiny.annotations(4, slots)
    gated = Soft(replace(model.spec, options={"gate": True})).double()
    shut = {name: torch.zeros_like(weight) for name, weight in gated.state_dict().items()}
    gated.load_state_dict(shut | model.state_dict())
    model.from_context.weight.data /= 2
    torch.testing.assert_close(fast_loss(gated, *given), fast_loss(model, *given))


@pytest.mark.parametrize("layout", ["shared", "steady", "static"])
def test_a_very_long_caption_and_a_batch_of_one_are_packed_whole(layout):
    model, given = tiny.decoder(), tiny.annotations(4)
    for captions, image in (([*CAPTIONS, [7] * 30 + [0]], np.append(IMAGE, 0)), ([[0]], IMAGE[:1])):
        batch = pack(list(map(np.array, captions)), image, tiny.CPU, layout)
        ours = caption_loss(model, *given, batch).total
        torch.testing.assert_close(ours, plain.loss(model, *given, captions, image))


@pytest.mark.parametrize("slots", [4, 49])
@pytest.mark.parametrize(("name", "variant"), tiny.DECODERS)
def test_one_product_for_all_steps_gives_autograds_gradients(name, variant, slots):
    found = []
    for context in (nullcontext, layers.gradients_of_all_steps):
        model, given = tiny.decoder(name, variant, slots), tiny.annotations(4, slots)
        with context(model):
            fast_loss(model, *given).backward()
        found.append({name: weight.grad for name, weight in model.named_parameters()})
    torch.testing.assert_close(*found)


def test_a_step_leaves_nothing_of_its_graph_behind():
    model, seen = tiny.decoder(), []
    model.from_hidden.register_forward_pre_hook(
        lambda _, given: seen.append(weakref.ref(given[0].untyped_storage()))
    )
    with layers.gradients_of_all_steps(model):
        fast_loss(model, *tiny.annotations(4)).backward()
    assert [storage() for storage in seen] == [None] * 6


@pytest.mark.parametrize("rate", [0.1, 0.5, 0.9])
def test_dropout_drops_each_number_alone_at_its_rate_and_keeps_the_mean(rate):
    torch.manual_seed(0)
    dropped = layers.dropout(torch.ones(30_001, 7), rate, training=True)
    assert dropped.unique().tolist() == pytest.approx([0, 1 / (1 - rate)])
    np.testing.assert_allclose((dropped == 0).float().mean(0), rate, atol=0.01)
    np.testing.assert_allclose(dropped.T.corrcoef(), np.eye(7), atol=0.03)


def test_weights_saved_by_the_first_release_still_load():
    model, other = tiny.decoder(), tiny.decoder(seed=1)
    saved = model.state_dict()
    saved["from_hidden.weight"], saved["query.weight"] = saved["from_hidden.weight"].split(32)
    other.load_state_dict(saved)
    torch.testing.assert_close(other.state_dict(), model.state_dict())


def test_a_decoder_that_defines_look_is_told_how_to_fold_it_into_step():
    class Looking(Nic):
        def look(self, memory, image, state):
            return state

    with pytest.raises(BoxcapError, match=r"Looking .* `look`.*begin `step`"):
        Looking(tiny.decoder().spec)


def lstm(x, state, from_x, from_h):
    """PyTorch's own cell."""
    zero = x.new_zeros(1, from_h.weight.shape[1])
    weights = from_x[0], from_h.weight, from_x[1], torch.zeros_like(from_x[1])
    return torch.lstm_cell(x[None], state or (zero, zero), *weights)


def pair(linear):
    return linear.weight, linear.bias


def nic(m, image, words):
    state = lstm(m.image(image), None, pair(m.from_input), m.from_hidden)
    for x in words:
        state = lstm(x, state, pair(m.from_input), m.from_hidden)
        yield state[0][0]


def deepvs(m, image, words):
    h = torch.zeros_like(words[0])
    for t, x in enumerate(words):
        h = torch.relu(m.from_word(x) + m.from_hidden(h) + (t == 0) * m.image(image))
        yield h


def m_rnn(m, image, words):
    r = torch.zeros_like(words[0])
    for w in m.second_embedding(words):
        r = torch.relu(m.recurrent(r) + w)
        yield 1.7159 * torch.tanh(2 / 3 * (m.join_word(w) + m.join_state(r) + m.join_image(image)))


def lrcn(m, image, words):
    lower = upper = None
    both = torch.cat([m.upper_from_lower.weight, m.upper_from_image.weight], 1)
    for x in words:
        lower = lstm(x, lower, pair(m.lower_from_word), m.lower_from_hidden)
        joined = torch.cat([lower[0][0], image])
        upper = lstm(joined, upper, (both, m.upper_from_image.bias), m.upper_from_hidden)
        yield upper[0][0]


def att(m, image, words):
    attributes = m.embedding(m.detector(image).topk(10).indices + m.first)
    state = lstm(m.image(image), None, pair(m.from_input), m.from_hidden)
    for y in words:
        alpha = (m.input_match(attributes) @ y).softmax(0)
        x = y + m.input_gain * (alpha @ attributes)
        state = lstm(x, state, pair(m.from_input), m.from_hidden)
        h = state[0][0]
        beta = (m.output_match(attributes.tanh()) @ h).softmax(0)
        yield h + m.output_gain * (beta @ attributes.tanh())


@pytest.mark.parametrize("equations", [nic, deepvs, m_rnn, lrcn, att])
def test_each_rival_equals_its_equations(equations):
    model, (annotations, present) = tiny.decoder(equations.__name__), tiny.annotations(4)
    total = 0
    for caption, n in zip(CAPTIONS, IMAGE, strict=True):
        image = annotations[n][present[n]].mean(0)
        words = model.embedding(torch.tensor([END, *caption[:-1]]))
        logits = model.classifier(torch.stack(list(equations(model, image, words))))
        total += F.cross_entropy(logits, torch.tensor(caption), reduction="sum")
        if equations is att:
            for word, p in enumerate(model.detector(image).sigmoid(), model.first):
                total -= (p if word in caption else 1 - p).log()
    ours = fast_loss(model, annotations, present)
    assert_same_loss_and_gradients(model, ours, total / len(CAPTIONS))


@pytest.mark.parametrize("images", [4, 70])
def test_grounded_equals_its_equations(images):
    m, (annotations, present) = tiny.decoder("grounded"), tiny.annotations(images)
    embeddings, total = m.embedding.weight + m.from_vector(m.word_vectors), 0
    outputs = m.classifier.weight + 0.15 * m.from_vector(m.word_vectors)
    both = torch.cat([m.from_word.weight, m.from_picture.weight], 1), m.from_word.bias
    for caption, n in zip(CAPTIONS, IMAGE, strict=True):
        slots, state = annotations[n][present[n]], None
        keys, values = m.slot(slots).chunk(2, -1)
        fits = 16 * F.cosine_similarity(slots[:, None, :6], m.word_vectors, -1)  # (slots, words)
        for previous, target in zip([END, *caption[:-1]], caption, strict=True):
            state = lstm(torch.cat([embeddings[previous], slots[-1]]), state, both, m.from_hidden)
            query, own, gains = m.from_output(state[0][0]).split(8)
            alpha = (keys @ query / 8**0.5).softmax(0)
            logits = outputs @ (own + embeddings[previous] + alpha @ values) + m.classifier.bias
            logits = logits + gains[0] * alpha @ fits + gains[1] * fits[-1]
            total -= logits.log_softmax(0)[target]
    assert_same_loss_and_gradients(m, fast_loss(m, annotations, present), total / len(CAPTIONS))


def test_hard_attention_samples_one_slot_by_its_weight_for_half_of_the_images():
    model, count = tiny.decoder(variant="hard"), 20_000
    memory, _ = model.prepare(*tiny.annotations(count))
    alpha = torch.tensor([0.1, 0, 0.6, 0.3]).expand(count, -1)
    weights, extra = model.choose(memory, torch.arange(count), alpha)
    sampled = memory["sampled"][:, 0]
    assert sampled.float().mean() == pytest.approx(0.5, abs=0.02)
    assert torch.equal(weights[~sampled], alpha[~sampled])
    assert set(weights[sampled].flatten().tolist()) == {0, 1}
    torch.testing.assert_close(weights[sampled].mean(0), alpha[0], atol=0.02, rtol=0)
    torch.testing.assert_close(extra[sampled, 0].exp(), (weights * alpha)[sampled].sum(1))


def test_hard_attention_is_reinforce_with_a_moving_baseline_and_an_entropy_term():
    model, one = tiny.decoder(variant="hard"), torch.ones(1, dtype=torch.float64)
    model.baseline.fill_(2)
    # Five words with an nll of 3 each, whose choices had log probability -4 and entropy 6.
    trace = Trace(torch.tensor([0]), None, one, 15 * one, torch.ones(1, 5), torch.tensor([[-4, 6]]))
    penalty = model.penalty({"present": torch.ones(1, 5)}, trace)
    assert penalty.item() == pytest.approx(0.1 * (3 - 2) * -4 - 0.02 * 6)
    assert model.baseline.item() == pytest.approx(0.9 * 2 + 0.1 * 3)


def test_hard_attention_decodes_with_the_expected_attention():
    model, given = tiny.decoder(variant="hard").eval(), tiny.annotations(4)
    literal = plain.loss(model, *given, CAPTIONS, IMAGE)
    torch.testing.assert_close(fast_loss(model, *given), literal, rtol=1e-6, atol=1e-7)


@pytest.mark.parametrize(("name", "variant"), tiny.DECODERS)
def test_every_decoder_learns_six_captions_by_heart(name, variant):
    captions = np.random.default_rng(1).integers(2, 30, (6, 5))
    tokens = tiny.one_each(np.pad(captions, ((0, 0), (0, 1))))
    trainer = tiny.trainer(name, variant, tokens, dropout=0, halve_every=1000)
    trainer.decoder.set_statistics(*trainer.features.statistics(range(6)))
    trainer.advance(range(300))
    found = BeamSearch(trainer.decoder.eval(), 2, 10).over(trainer.features, range(6))
    assert [h.words for h in found] == captions.tolist()

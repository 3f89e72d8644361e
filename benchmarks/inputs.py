"""Random weights and generated inputs, with the sizes and the statistics of COCO's."""

from pathlib import Path

import numpy as np
import torch
from PIL import Image

from boxcap.data.tokens import Tokens
from boxcap.data.vocabulary import END
from boxcap.files import hash_file
from boxcap.vision.store import records

WORDS = 10_020
_VOCABULARY = Path(__file__).parent.parent / "results/coco-mini/vocabulary.txt"
# Of 1,000 COCO captions, how many have each length.
_LENGTHS = {7: 8, 8: 163, 9: 223, 10: 214, 11: 152, 12: 99, 13: 58, 14: 33, 15: 18, 16: 11, 17: 7}
_LENGTHS |= {18: 4, 19: 3, 20: 2, 21: 1, 22: 1, 23: 1, 25: 1}
# Of DETR's top five boxes on coco-mini: the deciles of their share of the picture, and the mean
# and deviation of the logarithm of their width over their height.
_AREAS = (0.0001, 0.0021, 0.005, 0.0096, 0.018, 0.0307, 0.0528, 0.0923, 0.1709, 0.3369, 1)
_SHAPE = (-0.275, 0.8)


def vgg_weights(shrink=1):
    """VGG16 under timm's names, with each width divided by `shrink`."""
    generator, state = torch.Generator().manual_seed(0), {}

    def add(name, outputs, inputs, side):
        weight = torch.randn(outputs, inputs, side, side, generator=generator)
        state[f"{name}.weight"] = weight * (2 / weight[0].numel()) ** 0.5
        state[f"{name}.bias"] = 0.1 * torch.randn(outputs, generator=generator)
        return outputs

    width, index = 3, 0
    for channels, count in ((64, 2), (128, 2), (256, 3), (512, 3), (512, 3)):
        for _ in range(count):
            width, index = add(f"features.{index}", channels // shrink, width, 3), index + 2
        index += 1
    add("pre_logits.fc2", 4096 // shrink, add("pre_logits.fc1", 4096 // shrink, width, 7), 1)
    return state


def gpt2(folder, words, **config):
    """Save a GPT-2 of random weights, with a token for each generated word."""
    from tokenizers import Tokenizer, models, pre_tokenizers
    from transformers import GPT2Config, GPT2LMHeadModel

    entries = [".", "thing", *map("w{}".format, range(2, words))]
    tokenizer = Tokenizer(models.WordLevel({word: n for n, word in enumerate(entries)}, "thing"))
    tokenizer.pre_tokenizer = pre_tokenizers.Whitespace()
    torch.manual_seed(0)
    ends = {"bos_token_id": words - 1, "eos_token_id": words - 1}
    GPT2LMHeadModel(GPT2Config(vocab_size=words, **ends, **config)).save_pretrained(folder)
    tokenizer.save(str(folder / "tokenizer.json"))


def pinned(folder):
    digest = hash_file(folder / "model.safetensors")
    return {"weights": {"source": str(folder), "revision": None, "sha256": digest}}


def picture(rng, size=(640, 480)):
    return Image.fromarray(rng.integers(256, size=(24, 32, 3), dtype=np.uint8)).resize(size)


def boxes(rng, images):
    """(images, 5, 4). Areas are evenly spread quantiles, so even a few images are typical."""
    count = 5 * images
    quantiles = rng.permutation((np.arange(count) + 0.5) / count)
    area = np.exp(np.interp(quantiles, np.linspace(0, 1, len(_AREAS)), np.log(_AREAS)))
    width = np.sqrt(area * np.exp(rng.normal(*_SHAPE, count))).clip(area, 1)
    size = np.stack([width, area / width], -1)
    corner = rng.random((count, 2)) * (1 - size)
    return np.concatenate([corner, corner + size], -1).reshape(images, 5, 4).astype(np.float32)


def detections(found):
    vectors = np.zeros((*found.shape[:2], 256), np.float16)
    return records({"boxes": found, "vectors": vectors, "present": np.ones(found.shape[:2], bool)})


def captions(rng, count, words=WORDS):
    """Word numbers from 2 up, by Zipf's law. 100 hold about 320 different words; COCO's, 290."""
    shares = np.array(list(_LENGTHS.values()))
    lengths = rng.choice(list(_LENGTHS), count, p=shares / shares.sum())
    frequency = np.arange(1, words - 1) ** -1.2
    drawn = 2 + rng.choice(words - 2, lengths.sum(), p=frequency / frequency.sum())
    return np.split(drawn, np.cumsum(lengths)[:-1])


def tokens(rng, images, words=WORDS):
    closed = [np.append(caption, END) for caption in captions(rng, 5 * images, words)]
    starts = np.cumsum([0, *map(len, closed)])
    return Tokens(np.concatenate(closed).astype(np.int32), starts, 5 * np.arange(images + 1))


def english(rng, count):
    """Strings of real words, so that METEOR meets stems, synonyms and paraphrases."""
    words = ["", "", *_VOCABULARY.read_text().split()[2:]]
    drawn = captions(rng, count, len(words))
    return [" ".join(words[n] for n in caption).capitalize() + "." for caption in drawn]


def features(rng, images, slots=6, **widths):
    """Records with a part for each named width. Like fc7, they are never negative."""
    parts = {
        part: rng.standard_normal((images, slots, width), np.float32).clip(0).astype(np.float16)
        for part, width in widths.items()
    }
    whole = np.tile(np.float32([0, 0, 1, 1]), (images, slots, 1))
    return records(parts | {"boxes": whole, "present": np.ones((images, slots), bool)})

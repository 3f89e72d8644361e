"""Each stage's peak GPU memory at the paper's sizes, with the card held to a smaller one's size."""

import argparse
import gc
import time
from types import SimpleNamespace
from unittest.mock import patch

import numpy as np
import torch

from benchmarks import inputs
from boxcap.data.images import Picture
from boxcap.data.vocabulary import END
from boxcap.decoding.beam import BeamSearch
from boxcap.decoding.sampling import Sampler
from boxcap.decoding.stepping import images_at_once
from boxcap.hardware import claim_device
from boxcap.models.base import Spec
from boxcap.models.folder import build_decoder
from boxcap.models.view import FeatureView
from boxcap.pipeline.params import validate
from boxcap.pipeline.presets import load_preset, plain
from boxcap.training.loop import Trainer
from boxcap.training.settings import recipe
from boxcap.vision.detection import Detector
from boxcap.vision.detectors.faster_rcnn import Network, architecture
from boxcap.vision.extraction import extractor_class
from boxcap.vision.store import Store
from boxcap.vision.vgg import Vgg

_CUDA_ITSELF = 0.7e9  # bytes that torch's allocator never sees
_FEATURES = {
    "paper": {"slots": 6, "obj": 4096, "loc": 4096},
    "soft-attention": {"slots": 196, "conv5": 512},
    "plus": {"slots": 10, "siglip": 768, "geometry": 5},
}


def detect(params, rng, device):
    network = Network(architecture())
    for weight in network.model.backbone.body.parameters():
        weight.data *= 0.3  # Random weights under frozen batch norms would overflow.
    detector, widest = Detector(params.detect, device, network), inputs.picture(rng, (1333, 800))
    frames = [detector.prepare(Picture(widest, widest.size))] * detector.batch_size
    return len(frames), lambda: detector(frames)


def extract(params, rng, device):
    extractor = extractor_class("regions")(Vgg(inputs.vgg_weights(), (0, 0, 0), device), None)
    found, photo = inputs.detections(inputs.boxes(rng, extractor.batch_size)), inputs.picture(rng)
    frames = [extractor.prepare(Picture(photo, photo.size), each) for each in found]
    return len(frames), lambda: extractor(frames, found)


def _model(params, rng, device, name, images):
    system = params.systems[name]
    store = Store([inputs.features(rng, images, **_FEATURES[name])], {})
    features, settings = FeatureView(store, system, device), recipe(params.train, system)
    spec = Spec(features.widths, features.slots, inputs.WORDS, settings.hidden, 0.5, 0.33)
    return build_decoder(system.decoder, spec).to(device), features, settings


def train(params, rng, device, name):
    decoder, features, settings = _model(params, rng, device, name, 200)
    decoder.set_statistics(*features.statistics(range(200)))
    trainer = Trainer(decoder, features, range(200), inputs.tokens(rng, 200), settings, 0)
    return 10 * settings.batch, lambda: trainer.advance(range(10))


def decode(params, rng, device, name):
    decoder, features, _ = _model(params, rng, device, name, 64)
    decoder.eval().classifier.bias.data[END] = -1000  # Every caption runs to the limit.
    words, each, search = params.tokenise.max_words, params.decode.beam, BeamSearch
    if params.systems[name].consensus:
        each, search = params.decode.consensus.samples, lambda *x: Sampler(*x[:2], 1, x[2])
    rows = [n % 64 for n in range(images_at_once(decoder, each, words))]
    return len(rows), lambda: search(decoder, each, words)(*features[rows])


def main():
    parser = argparse.ArgumentParser("python -m benchmarks.card", description=__doc__)
    parser.add_argument("--gigabytes", type=float, default=8)
    size = parser.parse_args().gigabytes * 2**30
    params, rng = validate(plain(load_preset("coco"))), np.random.default_rng(0)
    works = [(detect,), (extract,), *((f, name) for f in (train, decode) for name in _FEATURES)]
    with claim_device() as device:
        real = torch.cuda.get_device_properties(device).total_memory
        torch.cuda.set_per_process_memory_fraction(min(1.0, (size - _CUDA_ITSELF) / real))
        card = SimpleNamespace(total_memory=min(size, real))
        for stage, *name in works:
            gc.collect(), torch.cuda.empty_cache(), torch.cuda.reset_peak_memory_stats()
            with patch("torch.cuda.get_device_properties", return_value=card):
                count, work = stage(params, rng, device, *name)
            work()
            start = time.perf_counter()
            work(), torch.cuda.synchronize()
            rate, peak = count / (time.perf_counter() - start), torch.cuda.max_memory_reserved()
            print(stage.__name__, *name, f"{count} at {rate:.0f} a second, {peak / 1e9:.1f} GB")
            del work


main()

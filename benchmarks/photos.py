"""Time `boxcap caption` on 1, 100 and 1,000 photos, of which every tenth has 12 megapixels."""

import argparse
import sys
import tempfile
from pathlib import Path

from PIL import Image

from benchmarks.processes import watch


def main():
    parser = argparse.ArgumentParser("python -m benchmarks.photos", description=__doc__)
    parser.add_argument("photos", type=Path, help="a folder of at least 1,000 JPEGs")
    parser.add_argument("model")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        files = []
        for n, photo in enumerate(sorted(options.photos.resolve().glob("*.jpg"))[:1000]):
            files.append(str(photo if n % 10 else Path(folder, photo.name)))
            if n % 10 == 0:
                Image.open(photo).resize((4000, 3000)).save(files[-1], quality=90)
        for count in (1, 100, len(files)):
            command = [sys.executable, "-m", "boxcap", "caption", "--model", options.model]
            seconds, memory = watch([*command, *files[:count]])
            print(f"{count} photos: {seconds:.1f} s, {memory / 1e9:.2f} GB private", flush=True)


main()

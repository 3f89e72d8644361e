"""Words and their numbers (section 3.1)."""

import unicodedata
from collections import Counter
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Self

import regex
from pydantic import Field, PositiveInt

from boxcap.files import write_text
from boxcap.settings import Settings

# <end> also stands for the word before the first.
SPECIAL = ("<end>", "<unk>")
END, UNKNOWN = 0, 1

# Scripts written without spaces count one word per character.
UNSPACED = r"[\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}]"
_LETTERS = rf"[[\p{{L}}\p{{M}}\p{{N}}\p{{Join_Control}}]--{UNSPACED}]+"
_WORD = regex.compile(rf"{UNSPACED}\p{{M}}*|{_LETTERS}(?:['-]{_LETTERS})*", regex.VERSION1)


class TokeniseSettings(Settings):
    max_words: int = Field(ge=1, le=500)
    min_count: PositiveInt


def words(caption: str) -> list[str]:
    """Lower-case words in any script, without punctuation."""
    text = unicodedata.normalize("NFC", caption.lower()).replace("\u2019", "'")
    return _WORD.findall(text)


class Vocabulary:
    def __init__(self, entries: Sequence[str]) -> None:
        self.entries = list(entries)
        self._numbers = {word: number for number, word in enumerate(entries)}

    @classmethod
    def count(cls, captions: Iterable[str], settings: TokeniseSettings) -> Self:
        """The words that are frequent enough, the most frequent first."""
        counts = Counter(word for text in captions for word in words(text)[: settings.max_words])
        kept = [word for word, count in counts.items() if count >= settings.min_count]
        return cls([*SPECIAL, *sorted(kept, key=lambda word: (-counts[word], word))])

    def __len__(self) -> int:
        return len(self.entries)

    def encode(self, caption: str, max_words: int) -> list[int]:
        return [*(self._numbers.get(word, UNKNOWN) for word in words(caption)[:max_words]), END]

    def decode(self, numbers: Iterable[int]) -> str:
        return " ".join(self.entries[number] for number in numbers)

    def save(self, path: Path) -> None:
        write_text(path, "\n".join(self.entries) + "\n")

    @classmethod
    def load(cls, path: Path) -> Self:
        return cls(path.read_text(encoding="utf-8").split())

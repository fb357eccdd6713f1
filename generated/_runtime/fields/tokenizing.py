"""Tokenizers, in the JSON form of the `tokenizers` library."""

import collections
import glob
import io
import itertools
import json
import os
import unicodedata
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Literal

import regex
import tokenizers

from ..errors import ScriptError
from ..io.files import reading
from ..io.hub_files import HUB, HubFolder
from ..io.libraries import library_for
from ..runs.weights_metadata import read_weights_metadata
from .learned import Learned

# With these spaces and capitals, no text is ever split into one of them.
SPECIAL_TOKENS = ("[NO TEXT]", "[NOT KNOWN]")
# Scripts with no spaces between words go by character.
UNSPACED = r"\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}"
PIECES = {
    "word": rf"[\p{{L}}\p{{M}}\p{{N}}&&[^{UNSPACED}]]+|\S",
    "character": r"[\s\S]",
}
# With the space before it, so that the words of a text that is written join to that text.
PIECES["spaced word"] = rf" ?(?:{PIECES['word']})|\s"
PADDING_TOKEN = r"(?i)[\[<]\W*pad(ding)?\W*[\]>]"  # such as [PAD] and <|padding|>
WORD_START = "\u2581"
MOST_LINES_TO_LEARN_FROM = 500_000


def with_limit(described: dict[str, object], most: int | None) -> str:
    """As JSON. It pads nothing, and cuts a text to `most` tokens."""
    cut = {
        "direction": "Right",
        "max_length": most,
        "strategy": "LongestFirst",
        "stride": 0,
    }
    return json.dumps(
        described | {"padding": None, "truncation": cut if most else None}
    )


def compiled_tokenizer(
    described: dict[str, object], most: int | None = None
) -> tokenizers.Tokenizer:
    tokenizer = tokenizers.Tokenizer.from_str(with_limit(described, most))
    return (
        tokenizer.compile() if hasattr(tokenizer, "compile") else tokenizer
    )  # from 1.0


def may_end_in_zero(tokenizer: tokenizers.Tokenizer) -> bool:
    """Whether id 0 is a token that a text may end in, and not only its padding."""
    token = tokenizer.id_to_token(0)
    if (
        token is None
        or token == SPECIAL_TOKENS[0]
        or regex.fullmatch(PADDING_TOKEN, token)
    ):
        return False
    empty, word = (list(tokenizer.encode(text).ids) for text in ("", "a"))
    has_end_token = 0 < len(empty) < len(word) and empty[-1] == word[-1] != 0
    return not has_end_token


def commonest_pieces(texts: Iterable[str], by: str, room: int) -> dict[str, object]:
    pattern = regex.compile(PIECES[by], regex.VERSION1)
    counts: collections.Counter[str] = collections.Counter()
    for text in texts:
        counts.update(pattern.findall(text))
    pieces = sorted(counts, key=lambda piece: (-counts[piece], piece))
    vocabulary = {
        piece: id for id, piece in enumerate([*SPECIAL_TOKENS, *pieces][:room])
    }
    split = {"pattern": {"Regex": PIECES[by]}, "behavior": "Removed", "invert": True}
    return {
        "pre_tokenizer": {"type": "Split", **split},
        "model": {
            "type": "WordLevel",
            "vocab": vocabulary,
            "unk_token": SPECIAL_TOKENS[1],
        },
        "decoder": {"type": "Fuse"} if by != "word" else None,
    }


def likeliest_subwords(texts: Iterable[str], room: int) -> dict[str, object]:
    """`tokenizers` 1.0 learns nothing itself, so SentencePiece picks the pieces."""
    pieces, model = library_for('by="subword"', "sentencepiece"), io.BytesIO()
    lines = (
        line[:1000] for text in texts for line in text.splitlines() if line.strip()
    )
    try:
        pieces.SentencePieceTrainer.train(
            sentence_iterator=itertools.islice(lines, MOST_LINES_TO_LEARN_FROM),
            model_writer=model,
            vocab_size=room - 2,  # with its own unknown token, and our line end
            hard_vocab_limit=False,
            normalization_rule_name="identity",
            bos_id=-1,
            eos_id=-1,
            num_threads=1,  # or it would differ from run to run
            minloglevel=2,
        )
    except RuntimeError as error:
        reason = str(error).rpartition("] ")[2].partition(". ")[0]
        raise ScriptError(
            f"Could not learn subwords ({reason}): raise `vocabulary`."
        ) from error
    found = pieces.SentencePieceProcessor(model_proto=model.getvalue())
    scored = [
        [found.id_to_piece(id), found.get_score(id)] for id in range(1, len(found))
    ]
    vocabulary = [*([token, 0.0] for token in SPECIAL_TOKENS), ["\n", -5.0], *scored]
    spaces = {"replacement": WORD_START, "prepend_scheme": "always", "split": True}
    return {
        "pre_tokenizer": {"type": "Metaspace", **spaces},
        "model": {
            "type": "Unigram",
            "unk_id": 1,
            "vocab": vocabulary,
            "byte_fallback": False,
        },
        "decoder": {"type": "Metaspace", **spaces},
    }


def learn_tokenizer(
    texts: Iterable[str], by: str, room: int, is_predicted: bool
) -> dict[str, object]:
    """Text that is predicted keeps its case and its spaces, as they must come back."""
    keeps_case = is_predicted or by == "character"
    form: Literal["NFC", "NFKC"] = "NFC" if keeps_case else "NFKC"
    # A word's last sigma and Turkish's dotted capital have two small forms each.
    rules = [] if keeps_case else [("ς", "σ"), ("i\u0307", "i")]
    if not is_predicted and by != "word":
        rules += [
            (r"\s+", " ") if by == "subword" else (r"\r\n", "\n"),
            (r"\A\s+|\s+\z", ""),
        ]

    def normalized() -> Iterator[str]:
        for text in texts:
            text = unicodedata.normalize(form, text)
            text = text if keeps_case else text.lower()
            for pattern, content in rules:
                text = regex.sub(pattern, content, text)
            yield text

    steps: list[dict[str, object]] = [{"type": form}]
    steps += [] if keeps_case else [{"type": "Lowercase"}]
    for pattern, content in rules:
        steps.append(
            {"type": "Replace", "pattern": {"Regex": pattern}, "content": content}
        )
    if by == "subword":
        own = likeliest_subwords(normalized(), room)
    else:
        own = commonest_pieces(normalized(), by, room)
    normalizer = {"type": "Sequence", "normalizers": steps}
    return {
        "version": "1.0",
        "added_tokens": [],
        "normalizer": normalizer,
        "post_processor": None,
        **own,
    }


def fetch_tokenizer(source: str, revision: str | None) -> Learned:
    """What to store of a tokenizer from the hub, a folder, a run or a file."""
    if source.startswith(HUB):
        folder = HubFolder(source, "tokenizer.json", revision)
        return {**fetch_tokenizer(folder.path, None), "revision": folder.revision}
    found = [source]
    if os.path.isdir(source):
        found = glob.glob(os.path.join(glob.escape(source), "*tokenizer.json"))
    if len(found) != 1:
        raise ScriptError(
            f"{source} has {len(found) or 'no'} files named tokenizer.json: name one."
        )
    advice = "A tokenizer is an hf:// name, a tokenizer.json, or a folder or run that has one."
    with reading(found[0], advice) as local:
        if local.endswith(".keras"):
            stored = read_weights_metadata(local)["learned"]["fields"].values()
            [text] = [own["tokenizer"] for own in stored if "tokenizer" in own]
        else:
            text = Path(local).read_text(encoding="utf-8-sig")
        compiled_tokenizer(json.loads(text))
    return {"tokenizer": text}

"""A chat as its model's own template writes it, and which of its tokens are the answers."""

import datetime
import functools
import json
from collections.abc import Iterator, Sequence
from typing import NoReturn

import jinja2
import jinja2.ext
import jinja2.parser
import jinja2.sandbox
import numpy as np

from ..errors import ScriptError, failing_as
from .lexicon import TEMPLATE_FILE, TOKENIZER_SETTINGS, Lexicon, shared_start
from .messages import Message, is_scored_answer
from .packing import Tokens

# For a model that has none. `START` becomes the tokens with which its tokenizer starts a text.
BARE_TEMPLATE = (
    "{{ START }}{% for message in messages %}{{ message.content }}"
    "{{ eos_token if message.role == 'assistant' else '\\n' }}{% endfor %}"
)
# Unicode keeps this out of texts. It breaks up the name of a special token that a message holds.
TYPED_MARK = "\ufdd0"


class GenerationTag(jinja2.ext.Extension):
    """Some templates mark their answers with it. It writes only what it holds."""

    tags = {"generation"}  # noqa: RUF012

    def parse(self, parser: jinja2.parser.Parser) -> list[jinja2.nodes.Node]:
        next(parser.stream)
        return parser.parse_statements(("name:endgeneration",), drop_needle=True)


def refuse_chat(message: str) -> NoReturn:
    raise jinja2.TemplateError(message)


def bare_template(lexicon: Lexicon) -> str:
    start = "".join(map(lexicon.tokenizer.id_to_token, lexicon.start))
    return BARE_TEMPLATE.replace("START", json.dumps(start, ensure_ascii=False))


def template_of(lexicon: Lexicon) -> str:
    stated = lexicon.settings(TOKENIZER_SETTINGS).get("chat_template")
    if isinstance(stated, list):
        stated = {own["name"]: own["template"] for own in stated}.get("default")
    return lexicon.files.get(TEMPLATE_FILE) or stated or bare_template(lexicon)


class ChatTemplate:
    """`today` is what it takes for the date, so that a run's prompts never change."""

    def __init__(self, lexicon: Lexicon, today: str) -> None:
        self.lexicon, self.text = lexicon, template_of(lexicon)
        sandbox = jinja2.sandbox.ImmutableSandboxedEnvironment(
            trim_blocks=True,
            lstrip_blocks=True,
            extensions=[GenerationTag, jinja2.ext.loopcontrols],
        )
        sandbox.filters["tojson"] = lambda value, **options: json.dumps(
            value, **({"ensure_ascii": False} | options)
        )
        sandbox.globals["raise_exception"] = refuse_chat
        sandbox.globals["strftime_now"] = datetime.date.fromisoformat(today).strftime
        with failing_as("Could not read the chat template"):
            self.compiled = sandbox.from_string(self.text)
        probe = [
            {"role": "user", "content": "a"},
            {"role": "assistant", "content": "Zb"},
        ]
        _, answer, after = self.rendered(probe).rpartition("Zb")
        if not (answer and (end := lexicon.special.search(after))):
            problem = "The chat template's turns can't be told apart"
            advice = (
                "write each answer, and then a special token such as {{ eos_token }}"
            )
            raise ScriptError(f"{problem}, so the model could never stop: {advice}.")
        self.turn_end = lexicon.specials[end[0]]
        self.stops = list(dict.fromkeys([self.turn_end, *lexicon.stops]))

    def marked(self, value: object) -> object:
        if isinstance(value, dict):
            return {key: self.marked(own) for key, own in value.items()}
        if isinstance(value, list):
            return list(map(self.marked, value))
        if not isinstance(value, str):
            return value
        return self.lexicon.special.sub(lambda name: TYPED_MARK.join(name[0]), value)

    def rendered(self, messages: Sequence[Message], asks: bool = False) -> str:
        """With `asks`, it ends where an answer would begin."""
        with failing_as("The chat template failed"):
            return self.compiled.render(
                messages=self.marked(list(messages)),
                add_generation_prompt=asks,
                tools=None,
                documents=None,
                **self.lexicon.named,
            )

    def ids(self, messages: Sequence[Message], asks: bool = False) -> list[int]:
        return self.ids_of(self.rendered(messages, asks))

    def ids_of(self, text: str) -> list[int]:
        lexicon = self.lexicon
        if TYPED_MARK not in text:
            return lexicon.ids(text)
        parts = [part.replace(TYPED_MARK, "") for part in lexicon.special.split(text)]
        found: list[int] = []
        for at, ids in enumerate(lexicon.ids_of_texts(parts)):
            found += [lexicon.specials[parts[at]]] if at % 2 else ids
        return found

    def prompt_size(self, alone: list[int], ids: list[int]) -> int:
        """Its last letters may be split otherwise before an answer. A token that spans the border is the answer's."""
        shared = size = shared_start(alone, ids)
        decode = functools.partial(
            self.lexicon.tokenizer.decode, skip_special_tokens=False
        )
        while (
            size < len(ids)
            and alone[shared:]
            and decode(alone[shared:]).startswith(decode(ids[shared : size + 1]))
        ):
            size += 1
        return size

    def last_answer(self, messages: Sequence[Message]) -> tuple[list[int], int]:
        """The ids up to the token that ends it, and where it starts among them."""
        last = messages[-1]
        if not (last["content"].strip() or last.get("tool_calls")):
            raise ScriptError("an answer is empty")
        if len(messages) == 1:
            raise ScriptError("the chat begins with an answer")
        prompt, whole = self.rendered(messages[:-1], asks=True), self.rendered(messages)
        ids = self.ids_of(whole)
        start = self.prompt_size(self.ids_of(prompt), ids)
        ends = [at for at in range(start, len(ids)) if ids[at] in self.stops]
        if not (whole.startswith(prompt) and start and ends):
            problem = "the chat template's turns can't be told apart"
            raise ScriptError(
                f"{problem}, as it does not write the prompt, the answer and an end"
            )
        return ids[: ends[0] + 1], start

    def sequences(self, messages: Sequence[Message]) -> Iterator[Tokens]:
        """Each answer is learned after the very prompt that would ask for it.

        That takes one sequence, unless the template rewrites earlier turns, as some do to drop their thinking.
        """
        turns = [at for at, message in enumerate(messages) if is_scored_answer(message)]
        if not turns:
            raise ScriptError("there is no assistant turn to learn from")
        ids: list[int] = []
        are_scored: list[bool] = []
        for at in turns:
            own, start = self.last_answer(messages[: at + 1])
            if own[: min(len(ids), start)] != ids:
                yield Tokens(np.array(ids, "int32"), np.array(are_scored))
                are_scored = []
            ids = own
            are_scored += [place >= start for place in range(len(are_scored), len(ids))]
        yield Tokens(np.array(ids, "int32"), np.array(are_scored))

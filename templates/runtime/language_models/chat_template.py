"""A chat as its model's own template writes it, and which of its tokens are the answers."""

import datetime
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
SOME_ANSWER = "Zb"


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
        question = [{"role": "user", "content": "a"}]
        whole = self.rendered(
            [*question, {"role": "assistant", "content": SOME_ANSWER}]
        )
        _, answer, after = whole.rpartition(SOME_ANSWER)
        if not (answer and (end := lexicon.special.search(after))):
            problem = "The chat template's turns can't be told apart"
            advice = (
                "write each answer, and then a special token such as {{ eos_token }}"
            )
            raise ScriptError(f"{problem}, so the model could never stop: {advice}.")
        self.turn_end = lexicon.specials[end[0]]
        self.stops = list(dict.fromkeys([self.turn_end, *lexicon.stops]))
        # Most tokenizers put a space into the token of the word after it.
        prompt = self.rendered(question, asks=True)
        joins = prompt.endswith(" ") and self.split_before_answer(prompt) is None
        self.answer_lead = " " * joins
        self.unwritten_roles = set(filter(self.leaves_out, ("system", "user", "tool")))
        self.is_asked_as_written = (
            self.split_before_answer(prompt) in (None, self.ids_of(prompt))
            and not joins
        )

    def leaves_out(self, role: str) -> bool:
        """One that fails on such a message says so itself, with the row."""
        own = {"role": role, "content": SOME_ANSWER}
        asked, answer = (
            {"role": name, "content": "a"} for name in ("user", "assistant")
        )
        chats = {"system": [own, asked], "user": [own], "tool": [asked, answer, own]}
        try:
            return SOME_ANSWER not in self.rendered(chats[role], asks=True)
        except ScriptError:
            return False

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

    def ids_of(self, text: str) -> list[int]:
        lexicon = self.lexicon
        if TYPED_MARK not in text:
            return lexicon.ids(text)
        parts = [part.replace(TYPED_MARK, "") for part in lexicon.special.split(text)]
        found: list[int] = []
        for at, ids in enumerate(lexicon.ids_of_texts(parts)):
            found += [lexicon.specials[parts[at]]] if at % 2 else ids
        return found

    def text_of(self, ids: list[int]) -> str:
        return str(self.lexicon.tokenizer.decode(ids, skip_special_tokens=False))

    def split_before_answer(self, prompt: str) -> list[int] | None:
        """Two newlines may be one token at a text's end, and two before a word. None if a token spans the border."""
        alone, ids = self.ids_of(prompt), self.ids_of(prompt + SOME_ANSWER)
        if (shared := shared_start(alone, ids)) == len(alone):
            return alone
        starts = (ids[:size] for size in range(shared, len(ids)))
        return next(
            (own for own in starts if self.text_of(own) == self.text_of(alone)), None
        )

    def prompt_text(self, messages: Sequence[Message]) -> str:
        return self.rendered(messages, asks=True).removesuffix(self.answer_lead)

    def prompt_ids(self, messages: Sequence[Message]) -> list[int]:
        """An answer is learned after these, and generated after them."""
        if unwritten := {own["role"] for own in messages} & self.unwritten_roles:
            raise ScriptError(
                f"the chat template leaves out {min(unwritten)} messages: have it write them, or take them away"
            )
        prompt = self.prompt_text(messages)
        return self.split_before_answer(prompt) or self.ids_of(prompt)

    def going_on(self, asked: list[int], prompt: str, whole: str) -> list[int]:
        """The ids of `whole`. Where its answer would change the prompt's last tokens, it is split apart."""
        if (ids := self.ids_of(whole))[: len(asked)] == asked:
            return ids
        # After a special token, a tokenizer adds nothing for the start of a text.
        end = self.lexicon.tokenizer.id_to_token(self.turn_end)
        apart = asked + self.ids_of(end + whole.removeprefix(prompt))[1:]
        if self.text_of(apart) != self.text_of(ids):
            problem = "the answer's start and the prompt's end make one token, so it could never be generated"
            raise ScriptError(
                f"{problem}: take away the spaces or newlines that begin it"
            )
        return apart

    def last_answer(self, messages: Sequence[Message]) -> tuple[list[int], int]:
        """The ids up to the token that ends it, and where it starts among them."""
        last = messages[-1]
        if not (last["content"].strip() or last.get("tool_calls")):
            raise ScriptError("an answer is empty")
        if len(messages) == 1:
            raise ScriptError("the chat begins with an answer")
        prompt, whole = self.prompt_text(messages[:-1]), self.rendered(messages)
        start = len(asked := self.prompt_ids(messages[:-1]))
        ids = self.going_on(asked, prompt, whole) if whole.startswith(prompt) else []
        ends = [at for at in range(start, len(ids)) if ids[at] in self.stops]
        if not (start and ends):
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

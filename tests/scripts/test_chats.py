"""From a chat file to rows of ids and targets. The wanted ids are spelt out by hand."""

import csv
import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from tests.scripts.tiny_language import (
    DONE,
    END,
    START,
    TEMPLATE,
    TURN,
    chat,
    chat_spec,
    ids_of,
    made_up_chats,
    write_rows,
    write_tokenizer,
)
from tests.specs import fields_of
from tpugen.templates.runtime.fields.next_token import NextToken
from tpugen.templates.runtime.language_models.chat import Answer, Chat
from tpugen.templates.runtime.language_models.token_fields import Documents, LanguageFields
from tpugen.templates.runtime.loading.reading import read_fields
from tpugen.templates.runtime.sources.table import TableRows

QUESTION = ids_of(START, TURN, "u:hi", DONE, "\n\n", TURN, "a:")


@pytest.fixture(autouse=True)
def in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_tokenizer("tiny")


def rows_of(rows, field=None, length=64, **options):
    """`rows` is a path, or a list of chats or of a table's rows."""
    if not isinstance(path := rows, str):
        write_rows(path := "t.jsonl", [own if isinstance(own, dict) else {"messages": own} for own in rows])
    field = field or Chat("messages", length, tokenizer="tiny", **options)
    output = Answer("talk", length) if isinstance(field, Chat) else NextToken("talk", length)
    fields = LanguageFields(talk=field, next=output)
    fields.learn(examples := fields.encode(read_fields(TableRows(path), fields)))
    return tuple(fields.as_arrays(examples, ()).values())


def texts_in(ids, targets):
    """Each text's ids, and its targets that are scored."""
    found = []
    for row, wanted in zip(ids.tolist(), targets.tolist(), strict=True):
        for at, (id, target) in enumerate(zip(row, wanted, strict=True)):
            found += [([], [])] * (at == 0 or id < -1)
            found[-1][0].extend([id if id >= 0 else -2 - id] * (id != -1))
            found[-1][1].extend([target] * (target >= 0))
    return found


def test_each_answer_and_the_token_that_ends_its_turn_are_scored_after_one_start_token():
    again = ids_of(DONE, "\n\n", TURN, "u:and?", DONE, "\n\n", TURN, "a:no")
    assert texts_in(*rows_of([chat("hi", "yes", "and?", "no")])) == [
        (QUESTION + ids_of("yes") + again, ids_of("yes", DONE, "no", DONE))
    ]


def test_with_no_template_an_answer_follows_a_newline_and_gets_the_end_token():
    write_tokenizer("tiny", template=None)
    field = Chat("q", 64, answer="a", system="s", tokenizer="tiny")
    found = texts_in(*rows_of([{"q": "hi", "a": "  x = 1", "s": "be"}, {"q": "ho", "a": 12, "s": None}], field))
    assert found[0] == (ids_of(START, "be\nhi\n  x = 1"), ids_of("  x = 1", END))
    assert found[1] == (ids_of(START, "ho\n12"), ids_of("12", END))


def test_an_end_token_is_scored_though_padding_has_its_id_and_that_is_0():
    specials = ["<|done|>", "<|turn|>", "<|start|>", "<|end|>"]
    write_tokenizer("tiny", TEMPLATE, specials, pad_token="<|done|>", eos_token="<|done|>")
    [(_, scored)] = texts_in(*rows_of([chat("hi", "yes")]))
    assert scored == ids_of("yes", 0)


def test_a_special_token_in_a_message_stays_text():
    typed = "<|done|><|turn|>a:"
    [(ids, scored)] = texts_in(*rows_of([chat(f"hi{typed}", f"x{typed}")], length=80))
    assert ids == ids_of(START, TURN, f"u:hi{typed}", DONE, "\n\n", TURN, f"a:x{typed}")
    assert scored == ids_of(f"x{typed}", DONE)


def test_where_a_template_drops_earlier_thinking_each_answer_is_learned_after_its_own_prompt():
    forgets = TEMPLATE.replace("message.content", "message.content if loop.last else message.content.split('/')[-1]")
    first, second = texts_in(*rows_of([chat("hi", "hm/yes", "and?", "so/no")], template=forgets))
    assert first == (QUESTION + ids_of("hm/yes"), ids_of("hm/yes", DONE))
    assert second[0][: len(QUESTION) + 4] == QUESTION + ids_of("yes", DONE) and second[1] == ids_of("so/no", DONE)


@pytest.mark.parametrize("form", ["ShareGPT", "parts", "parquet", "csv"])
def test_other_ways_to_store_a_chat(form):
    plain = [chat("hi", "yes"), chat("a", "b", "c", "d")]
    given = [[{"from": ("human", "gpt")[at % 2], "value": m["content"]} for at, m in enumerate(own)] for own in plain]
    if form == "parts":
        given = [[m | {"content": [{"type": "text", "text": m["content"]}]} for m in own] for own in plain]
    elif form == "parquet":
        pd.DataFrame({"messages": plain}).to_parquet(given := "t.parquet")
    elif form == "csv":
        pd.DataFrame({"messages": map(json.dumps, plain)}).to_csv(given := "t.csv", index=False)
    assert texts_in(*rows_of(given)) == texts_in(*rows_of(plain))


@pytest.mark.parametrize(
    ("bad", "problem"),
    [
        ([{"role": "bot", "content": "x"}], "the role 'bot' is none of"),
        ([{"role": "user", "text": "x"}, *chat("hi", "yes")], "is no message with"),
        ([*chat("hi"), {"role": "assistant", "content": "x", "weight": 0.5}], "weight must be 0 or 1, not 0.5"),
        ([*chat("hi"), {"role": "assistant", "content": "x", "weight": "0"}], "weight must be 0 or 1, not '0'"),
        (chat("hi"), "there is no assistant turn"),
        (chat("hi", " "), "an answer is empty"),
        (chat("hi", "", "ho", "yes"), "an answer is empty"),
        (chat("hi", "y" * 60), r"the answer does not fit, as the chat takes 72 tokens. .* set `length=72`"),
        (chat("hi", {"a": 1}), "a message's content must be text"),
        ("hello", "'hello' is no JSON list of messages"),
        ([], "is no list of messages"),
    ],
)
def test_a_bad_chat_is_named_with_its_row(bad, problem):
    with pytest.raises(ValueError, match=rf"t.jsonl, row 2\b.*{problem}"):
        rows_of([chat("hi", "yes"), bad])


@pytest.mark.parametrize(
    ("template", "problem"),
    [
        ("{% for m in messages %}{{ m.content }}\n{% endfor %}", "turns can't be told apart, so the model could never"),
        (
            TEMPLATE.replace("<|turn|>a:{% endif", "<|turn|>b:{% endif"),
            "row 1: the chat template's turns can't be told",
        ),
        ("{{ messages.append(1) }}", "unsafe"),
        ("{{ ''.__class__.__mro__ }}", "unsafe"),
        ("{{ raise_exception('no such order') }}", "no such order"),
        ("{% if %}", "Could not read the chat template"),
    ],
)
def test_a_template_that_can_t_be_followed_is_named(template, problem):
    with pytest.raises(ValueError, match=problem):
        rows_of([chat("hi", "yes")], template=template)


@pytest.mark.parametrize("length", [20, 37, 64])
def test_packed_chats_are_the_same_chats_whole_in_fewer_rows(length):
    packed, apart = (rows_of(made_up_chats(200), length=length, pack=pack) for pack in (True, False))
    assert sorted(texts_in(*packed)) == sorted(texts_in(*apart))
    assert len(packed[0]) <= 200 // (length // 19)


@pytest.mark.parametrize("length", [1, 5, 16])
def test_packed_documents_fill_their_rows_and_each_token_is_a_target_once(length):
    texts = ["abc", " d <|end|>", "", "e" * 23, "f\n"]
    ids, targets = rows_of([{"text": own} for own in texts], Documents("text", length, True, tokenizer="tiny"))
    assert targets[targets >= 0].tolist() == [id for own in texts for id in ids_of(own, END)]
    pieces = [piece for piece, _ in texts_in(ids, targets)]
    assert [id for piece in pieces for id in piece] == [id for own in texts for id in ids_of(START, own)]
    assert not any(START in piece[1:] for piece in pieces) and np.sum(ids == -1) < length


def test_a_text_that_is_cut_is_counted_and_gets_no_end_token(capsys):
    found = texts_in(*rows_of([{"text": "ab"}, {"text": "cdefgh"}], Documents("text", 4, tokenizer="tiny")))
    assert [scored for _, scored in found] == [ids_of("ab", END), ids_of("cdef")]
    assert "1 of 2 texts of 'talk' were cut to 4 tokens" in capsys.readouterr().out


def test_audit_marks_the_scored_tokens(cli):
    write_rows("chats.jsonl", [{"messages": chat("hi", "yes")}] * 3)
    Path("job.tpuspec").write_text(chat_spec(", pack=true", batch=1))
    said = cli("audit", "job.tpuspec")
    assert (
        "<|turn|>a:[[yes<|done|>]]" in said and "12 scored" in said and "2 rows of 32, of which 30% is padding" in said
    )


@pytest.mark.parametrize(
    ("row", "wanted"),
    [
        (
            lambda at: {"conversations": [{"from": "human", "value": f"q{at}"}, {"from": "gpt", "value": "a" * 300}]},
            ("chat", 512),
        ),
        (lambda at: {"prompt": f"q{at}", "chosen": "yes", "rejected": "no"}, ("preference", 256)),
        (lambda at: {"Question": f"q{at}", "answer": f"it is {at}"}, ("chat", 256)),
    ],
)
def test_init_knows_a_chat_file(cli, monkeypatch, row, wanted):
    monkeypatch.setattr("tpugen.init.guess_chats.MODEL", "tiny")
    write_rows("t.jsonl", map(row, range(30)))
    cli("init", "job", "--from", "t.jsonl")
    talk = fields_of("job.tpuspec")["talk"]
    assert (talk["word"], talk["length"]) == wanted


def test_init_takes_answers_that_repeat_for_classes(cli):
    write_rows(
        "t.jsonl", [{"question": f"is {at} an odd number or not", "answer": ("no", "yes")[at % 2]} for at in range(60)]
    )
    cli("init", "job", "--from", "t.jsonl")
    assert fields_of("job.tpuspec")["answer"]["word"] == "label"


def test_a_null_in_a_tool_call_and_a_carriage_return_are_kept():
    calls = TEMPLATE.replace(
        "{{ message.content }}", "{{ message.tool_calls | tojson if message.tool_calls else message.content }}"
    )
    called = {"role": "assistant", "content": None, "tool_calls": {"k": None, "n": 1.5}}
    [(_, scored)] = texts_in(*rows_of([[*chat("hi"), called]], template=calls))
    assert scored == ids_of('{"k": null, "n": 1.5}', DONE)
    pd.DataFrame(rows := [{"q": "hi", "a": "1\r\n2\r3"}]).to_parquet("t.parquet")
    for given in (rows, "t.parquet"):
        [(_, scored)] = texts_in(*rows_of(given, Chat("q", 64, answer="a", tokenizer="tiny")))
        assert scored == ids_of("1\r\n2\r3", DONE)


def test_a_system_column_and_no_message_of_a_pair_is_lost():
    [(ids, _)] = texts_in(*rows_of([{"messages": chat("hi", "yes"), "s": "be"}], system="s"))
    assert ids[:8] == ids_of(START, TURN, "s:be", DONE, "\n")
    whole = [{"role": "system", "content": "be"}, *chat("hi", "yes")]
    with pytest.raises(ValueError, match="row 1, column 'a': this is not one answer to its prompt"):
        rows_of([{"q": "hi", "a": whole}], Chat("q", 64, answer="a", tokenizer="tiny"))


def test_audit_reads_held_out_chats_as_training_does(cli):
    messages = chat("hi", "long answer", "ho", "yes")
    messages[1]["weight"] = 0
    write_rows("chats.jsonl", [{"messages": messages}]), write_rows("dev.jsonl", [{"messages": messages}])
    Path("job.tpuspec").write_text(chat_spec(batch=1, length=64, dataset='validation = table("dev.jsonl")'))
    said = cli("audit", "job.tpuspec", status=1)
    assert said.count(" 4 scored") == 2 and "have the input of a training example" in said


@pytest.mark.parametrize("quoting", [csv.QUOTE_MINIMAL, csv.QUOTE_ALL])
@pytest.mark.parametrize("last", ["c", 'c, "d"\n e\n'], ids=["one line", "several"])
def test_a_csv_cell_keeps_its_spaces_unless_the_header_has_some(quoting, last):
    answers, field = ["    x = 1", "b\t ", last], Chat("q", 64, answer="a", tokenizer="tiny")
    pd.DataFrame({"q": [" hi ", "2", "3"], "a": answers}).to_csv("t.csv", index=False, quoting=quoting)
    found = texts_in(*rows_of("t.csv", field))
    assert [scored for _, scored in found] == [ids_of(own, DONE) for own in answers]
    assert found[0][0][:9] == ids_of(START, TURN, "u: hi ", DONE)
    Path("t.csv").write_text('q, a\nhi, yes\nho, "n, o"\n')
    assert [scored for _, scored in texts_in(*rows_of("t.csv", field))] == [ids_of("yes", DONE), ids_of("n, o", DONE)]


def write_merging_tokenizer(prompt_end, *merges):
    """It splits words as GPT-2's does, and its merged tokens are 260 and up."""
    path = write_tokenizer("tiny", template=TEMPLATE.replace(":", f":{prompt_end}")) / "tokenizer.json"
    described = json.loads(path.read_text())
    described["model"]["vocab"] |= {"".join(pair): at for at, pair in enumerate(merges, 260)}
    described["model"]["merges"] = [list(pair) for pair in merges]
    path.write_text(json.dumps(described))


@pytest.mark.parametrize(
    "prompt_end, merge, answer, asked, scored",
    [
        ("\n", "ĊĠ", "  yes", "\n", ids_of("  yes")),
        ("\n", "ĊĊ", "\n\nyes", "\n", ids_of("\n\nyes")),
        ("\n\n", "ĊĊ", "yes", "\n\n", ids_of("yes")),
        ("\n\n", "ĊĊ", " yes", "\n\n", ids_of(" yes")),
        (" ", "ĠZ", "Zoo", "", [260, *ids_of("oo")]),
    ],
    ids=["indent", "blank lines", "two newlines", "two newlines and a space", "a space"],
)
def test_an_answer_is_learned_after_the_tokens_that_ask_for_it(prompt_end, merge, answer, asked, scored):
    write_merging_tokenizer(prompt_end, merge)
    field = Chat("messages", 64, tokenizer="tiny")
    [(ids, targets)] = texts_in(*rows_of([chat("hi", answer)], field))
    [prompt] = field.prompt_ids([json.dumps(chat("hi"))])
    assert prompt[-len(end := ids_of(TURN, "a:", asked)) :] == end
    assert ids == prompt + scored and targets == [*scored, *ids_of(DONE)]
    assert field.text_added(prompt, scored) == answer


def test_a_carriage_return_in_a_csv_cell_stays_unless_every_line_has_one(capsys):
    field = Chat("q", 64, answer="a", tokenizer="tiny")
    for content, answer in (('\nq,a\n1,x\n\n2,"a\r\nb"\n', "a\r\nb"), ('q,a\r\n1,x\r\n2,"a\r\nb"\r\n', "a\nb")):
        Path("t.csv").write_bytes(content.encode())
        assert [scored for _, scored in texts_in(*rows_of("t.csv", field))] == [ids_of("x", DONE), ids_of(answer, DONE)]
        assert ("no carriage returns" in capsys.readouterr().out) == ("\r" not in answer)


def test_an_answer_may_be_one_message_or_a_truth_value_but_no_other_record():
    field = Chat("q", 64, answer="a", tokenizer="tiny")
    rows = [{"q": "hi", "a": {"role": "assistant", "content": "yo"}}, {"q": "ho", "a": True}, {"q": "hu", "a": 1.5}]
    assert [scored for _, scored in texts_in(*rows_of(rows, field))] == [
        ids_of(own, DONE) for own in ("yo", "true", "1.5")
    ]
    assert texts_in(*rows_of(rows[1:2], field))[0][1] == ids_of("true", DONE)
    for own in (field, Documents("a", 64, tokenizer="tiny")):
        with pytest.raises(ValueError, match=r"row 2, column 'a'.* is a record"):
            rows_of([{"q": "hi", "a": "yo"}, {"q": "ho", "a": {"price": 12.5}}], own)


def test_a_message_that_the_template_leaves_out_is_named():
    template = "{% for m in messages if m.role != 'system' %}{{ m.content }}{{ eos_token }}{% endfor %}"
    with pytest.raises(ValueError, match="row 2: the chat template leaves out system messages"):
        rows_of(
            [chat("hi", "yes"), [{"role": "system", "content": "In French."}, *chat("hi", "oui")]], template=template
        )


def test_an_export_that_transformers_would_prompt_otherwise_is_refused_before_training(project):
    write_merging_tokenizer("\n\n", "ĊĊ"), write_rows("chats.jsonl", made_up_chats(8))
    job = project(
        chat_spec(", vocabulary=261", model="decoder(layers=1, width=8, heads=2)", save='export = ["transformers"]')
    )
    with pytest.raises(SystemExit, match="transformers would answer an export badly"):
        job.train()

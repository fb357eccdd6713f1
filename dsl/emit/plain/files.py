"""The three files of a plain folder, and its notebook."""

import builtins
from collections.abc import Callable

from ...code import docstring
from ...plan.plan import Plan
from ..compose import Section, import_settings, unplaced_notes
from ..header import with_short_header
from ..imports import import_groups
from ..names import names_taken, with_safe_names
from ..notebook import notebook
from ..rendering import formatted, rendered
from ..requirements import requirements
from ..runtime import Import
from ..scopes import Piece
from ..sky import sky_files
from .infer_script import write_infer
from .script import PlainScript
from .train_script import write_train

_STANDARD = "argparse contextlib csv fnmatch functools io json math os re sys time warnings zipfile zlib"
_IMPORTS = {
    entry.name: entry
    for entry in (
        *map(Import, [*_STANDARD.split(), "h5py", "jax", "keras", "sklearn.datasets"]),
        Import("concurrent.futures", "ThreadPoolExecutor"),
        Import("jax.numpy", alias="jnp"),
        Import("keras", "layers"),
        Import("keras", "ops"),
        Import("matplotlib.figure", "Figure"),
        Import("numpy", alias="np"),
        Import("pathlib", "Path"),
        Import("PIL", "Image"),
        Import("PIL", "ImageOps"),
        Import("tempfile", "TemporaryDirectory"),
        Import("tensorflow", alias="tf"),
    )
}
_RUN = 'if __name__ == "__main__":\n    main()'


def _pieces(sections: dict[str, list[Piece]]) -> list[Piece]:
    return [part for section in sections.values() for part in section]


def _written(plan: Plan, write: Callable[[PlainScript], None], trains: bool) -> dict[str, list[Piece]]:
    def draft(rename: Callable[[str], str]) -> dict[str, list[Piece]]:
        write(script := PlainScript(plan, rename, trains=trains))
        return script.sections()

    return with_safe_names(draft, lambda sections: names_taken(_pieces(sections)))


def _imports(sections: dict[str, list[Piece]]) -> set[Import]:
    pieces = _pieces(sections)
    free = {name for part in pieces for name in part.needs} - {name for part in pieces for name in part.defines}
    return {_IMPORTS[name] for name in free | {"os"} if not hasattr(builtins, name)}


def _sections(plan: Plan, written: dict[str, list[Piece]], line_length: int, trains: bool) -> list[Section]:
    standard, others, _ = import_groups(_imports(written))
    environment = import_settings(plan, is_plain=True)
    found = [Section("Imports", formatted(rendered([*standard, *environment, *others]), line_length))]
    for title, pieces in written.items():
        texts = [part.text for part in pieces]
        if title == "Settings":
            texts = ["\n".join([rendered(unplaced_notes(plan, written, trains)), *texts])]
        found.append(Section(title, "\n\n\n".join(formatted(text, line_length) for text in texts)))
    return found


def _as_script(plan: Plan, sections: list[Section], line_length: int) -> str:
    title = plan.title if any(plan.title) else [f"The model of {plan.name}.tpuspec."]
    imports, settings, *definitions = (section.text for section in sections)
    # black wants two empty lines above a definition, with any comments on it.
    starts_with_definition = next(line for line in settings.split("\n") if line[:1] != "#").startswith("def ")
    top = "\n\n".join(
        [formatted(rendered(docstring(title)), line_length), imports + "\n" * starts_with_definition, settings]
    )
    return "\n\n\n".join([top, *definitions, _RUN]) + "\n"


def plain_files(plan: Plan, origin: str, line_length: int, with_notebook: bool) -> dict[str, str]:
    training, inference = _written(plan, write_train, True), _written(plan, write_infer, False)
    to_train = _sections(plan, training, line_length, True)
    needed = requirements(plan, _imports(training) | _imports(inference))
    bodies = {
        "train.py": _as_script(plan, to_train, line_length),
        "infer.py": _as_script(plan, _sections(plan, inference, line_length, False), line_length),
        "requirements.txt": "".join(f"{line}\n" for line in needed.values()),
        **sky_files(plan, _imports(training)),
    }
    files = {name: with_short_header(body, origin) for name, body in bodies.items()}
    if with_notebook:
        files["train.ipynb"] = notebook(plan, to_train, requirements(plan, _imports(training)), origin, {})
    return files

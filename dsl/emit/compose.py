"""Turns a written script into formatted sections, with its runtime imported or joined in."""

import ast
from collections.abc import Callable
from functools import cache
from typing import Literal, TypeAlias

from ..code import assign, call, comment_text, comments, expression, literal, statement
from ..frozen import frozen
from ..plan.plan import Plan
from . import runtime
from .imports import import_groups, imports_of
from .names import names_taken, with_safe_names
from .onednn import onednn_lines
from .rendering import formatted, rendered
from .runtime import Import, Module
from .scopes import Piece, piece
from .script import Script

Form: TypeAlias = Literal["copy", "shared", "inline"]
RUNTIME_FOLDERS = {"copy": runtime.PACKAGE, "shared": f"../{runtime.PACKAGE}"}

_OWN_IMPORTERS = {"look_beside", "own_module"}


@frozen
class Section:
    title: str
    text: str

    @property
    def with_title(self) -> str:
        """Under a comment, with the gap that black wants there."""
        first = next((line for line in self.text.split("\n") if not line.startswith("#")), "")
        is_definition = first.startswith(("def ", "class ", "@"))
        return f"# {self.title}\n\n\n{self.text}" if is_definition else f"# {self.title}\n\n{self.text}"


@frozen
class Draft:
    """A script's own code, and all that it imports."""

    sections: dict[str, list[Piece]]
    imports: set[Import]
    own_imports: set[Import]  # those of them that are the user's files
    modules: list[Module]

    @property
    def outside_imports(self) -> set[Import]:
        """Its own and its runtime's, but for those of the runtime itself."""
        every = self.imports.union(*(module.imports for module in self.modules))
        return {entry for entry in every if entry.package != runtime.PACKAGE}


def _draft(script: Script, extra_names: set[str]) -> Draft:
    sections, rename = script.sections(), script.print.rename
    pieces = [part for section in sections.values() for part in section]
    defined = {name for part in pieces for name in part.defines} | {"SPEC"}
    free = {name for part in pieces for name in part.needs} - defined
    own = {rename(f"{module.name}.py"): module.name for module in script.plan.user_modules}
    own_imports = imports_of(free & own.keys(), own)
    imports = imports_of(free | extra_names | (_OWN_IMPORTERS if own_imports else set()), own)
    return Draft(sections, imports, own_imports, runtime.needed_by(imports))


@cache
def _names_of_module(module: runtime.Module) -> set[str]:
    return names_taken([piece(module.body)]) | {entry.name for entry in module.imports}


def _names_of_runtime(draft: Draft) -> set[str]:
    """In one file, the user's names share a namespace with all of these."""
    return set().union(*map(_names_of_module, [runtime.modules()[runtime.QUIET], *draft.modules]))


def draft_of(
    plan: Plan, write: Callable[[Script], None], form: Form, *, downloads: bool, is_script: bool = True
) -> Draft:
    around = {"os", "sys", "read_spec"} | (set() if form == "inline" else {"runpy", "Path"}) if is_script else set()

    def written(rename: Callable[[str], str]) -> Draft:
        write(script := Script(plan, rename, downloads=downloads))
        return _draft(script, around)

    def taken_in(draft: Draft) -> set[str]:
        own = names_taken(part for section in draft.sections.values() for part in section)
        return around | _OWN_IMPORTERS | own | (_names_of_runtime(draft) if form == "inline" else set())

    return with_safe_names(written, taken_in)


def import_settings(plan: Plan, is_plain: bool = False) -> list[ast.stmt]:
    """What the libraries read while they are imported."""
    backend = statement('os.environ["KERAS_BACKEND"] = name', name=literal(plan.strategy.backend))
    return [backend, *onednn_lines(plan, is_plain)]


def _imports(plan: Plan, draft: Draft, form: Form) -> str:
    if form == "inline":
        quiet = runtime.modules()[runtime.QUIET]
        defined = set().union(*(module.defines for module in draft.modules))  # as its `ops` stands for Keras's
        imports = {entry for entry in draft.outside_imports - draft.own_imports if entry.name not in defined}
        standard, *others = import_groups(imports | set(quiet.imports))
        before = [rendered(standard), rendered(import_settings(plan)), quiet.body, 'import_quietly("keras")']
    else:
        standard, *others = import_groups(draft.imports - draft.own_imports)
        start = literal(f"{RUNTIME_FOLDERS[form]}/start.py")
        binding = statement("runpy.run_path(str(Path(__file__).parent / start))", start=start)
        before = [rendered(standard), rendered([*import_settings(plan), binding])]
    return "# ruff: noqa: E402\n" + "\n\n".join([*before, *map(rendered, filter(None, others))])


def _own_imports(plan: Plan, draft: Draft, is_notebook: bool) -> str:
    if is_notebook:  # which has no path, and writes those files where it runs
        return rendered(import_groups(draft.own_imports)[1])
    names = [literal(module.name) for module in plan.user_modules]
    modules = [
        assign(entry.name, call("own_module", literal(entry.module), ast.Name("__name__")))
        for entry in sorted(draft.own_imports)
    ]
    return rendered([ast.Expr(call("look_beside", ast.Name("__file__"), *names)), *modules])


def _joined_runtime(draft: Draft, line_length: int) -> str:
    parts = []
    for module in draft.modules:
        body = module.body if line_length == runtime.LINE_LENGTH else formatted(module.body, line_length)
        parts.append(Section(module.path, body).with_title)
    return "\n\n\n".join(parts)


def unplaced_notes(plan: Plan, sections: dict[str, list[Piece]], trains: bool) -> list[ast.stmt]:
    """Comments on settings that have no line of their own in the script."""
    pieces = [part for section in sections.values() for part in section]
    placed = {line.strip() for part in pieces for line in part.text.split("\n")}
    lines = []
    for setting, notes in plan.notes:
        if setting.startswith("infer") != trains and not placed.issuperset(map(comment_text, notes)):
            lines += comments([f"{setting}: {notes[0]}", *notes[1:]])
    return lines


def spec_statement(form: Form, stored: str) -> ast.stmt:
    """`stored` is JSON, which only a one-file script holds itself."""
    source = ast.Constant(stored) if form == "inline" else expression('Path(__file__).with_name("spec.json")')
    return statement("SPEC = value", value=call("read_spec", source))


def sections_of(
    plan: Plan, draft: Draft, form: Form, spec: ast.stmt, line_length: int, *, trains: bool, is_notebook: bool
) -> list[Section]:
    found = [Section("Imports", formatted(_imports(plan, draft, form), line_length))]
    if form == "inline":
        found.append(Section("Runtime", _joined_runtime(draft, line_length)))
    if draft.own_imports:
        found.append(Section("Modules", formatted(_own_imports(plan, draft, is_notebook), line_length)))
    for title, pieces in draft.sections.items():
        texts = [part.text for part in pieces]
        if title == "Settings":
            texts = ["\n".join([rendered(unplaced_notes(plan, draft.sections, trains)), *texts, rendered([spec])])]
        found.append(Section(title, "\n\n\n".join(formatted(text, line_length) for text in texts)))
    return found


def module_sections(draft: Draft, line_length: int) -> list[Section]:
    """Of one file that others import. It needs no stored spec, and sets nothing in the environment."""
    imports = "\n\n".join(map(rendered, filter(None, import_groups(draft.outside_imports))))
    found = [
        Section("Imports", formatted(imports, line_length)),
        Section("Runtime", _joined_runtime(draft, line_length)),
    ]
    for title, pieces in draft.sections.items():
        gap = "\n" if title == "Settings" else "\n\n\n"
        found.append(Section(title, gap.join(formatted(part.text, line_length) for part in pieces)))
    return found

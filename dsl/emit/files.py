"""The files of one output folder."""

import json
from collections.abc import Sequence
from typing import cast

from ..code import docstring
from ..frozen import frozen
from ..plan.plan import PLAIN, Plan
from . import runtime
from .compose import Draft, Form, Section, draft_of, module_sections, sections_of, spec_statement
from .header import json_with_stamp, manifest_of, with_header
from .infer_script import write_infer
from .notebook import notebook
from .onnx_scripts import for_converting, write_converter, write_predictor
from .plain.files import plain_files
from .rendering import formatted, rendered
from .requirements import requirements, requirements_of
from .sky import sky_files
from .stored_spec import for_inference, stored_spec
from .train_script import write_train

_FOR_PREDICT = runtime.Import("pandas")  # which is imported only when that is called
_RUN = 'if __name__ == "__main__":\n    main(sys.argv[1:])'


@frozen
class Options:
    line_length: int = 88
    notebook: bool = False
    downloads: bool = True  # whether train.py fetches pretrained weights


def _as_script(title: Sequence[str], sections: list[Section], line_length: int, end: str = _RUN) -> str:
    text = formatted(rendered(docstring(title)), line_length)
    for before, section in zip([None, *sections], sections, strict=False):
        # black wants one empty line after an import, and two after anything else.
        follows_import = before is None or before.title in ("Imports", "Modules")
        text += ("\n\n" if follows_import else "\n\n\n") + (section.with_title if before else section.text)
    return f"{text}\n\n\n{end}\n" if end else f"{text}\n"


def _runtime_folder(form: Form, drafts: list[Draft]) -> dict[str, str]:
    needed = [module for draft in drafts for module in draft.modules]
    files = runtime.runtime_files(needed if form == "copy" else None)
    files |= manifest_of(files)
    return files if form == "copy" else {f"../{path}": text for path, text in files.items()}


def _service_files(plan: Plan, line_length: int) -> dict[str, str]:
    """train.py copies them into the run, where they must stand alone."""
    draft = draft_of(plan, write_predictor, "inline", downloads=False, is_script=False)
    app, title = runtime.modules()[f"{runtime.PACKAGE}.service.web"], [
        "From rows to predictions: `load().answer(rows)`."
    ]
    return {
        "service_predictor.py": _as_script(title, module_sections(draft, line_length), line_length, end=""),
        "service_app.py": f'{app.text}\n\nif __name__ == "__main__":\n    serve_forever()\n',
        "service_requirements.txt": "".join(
            f"{line}\n" for line in requirements_of([*draft.outside_imports, *app.imports])
        ),
    }


def render(plan: Plan, origin: str, options: Options) -> dict[str, str]:
    """Each file's text by its path from the folder. `origin` is the spec's path as headers give it."""
    if plan.runtime == PLAIN:
        return plain_files(plan, origin, options.line_length, options.notebook)
    form, line_length = cast(Form, plan.runtime or "inline"), options.line_length
    training = draft_of(plan, write_train, form, downloads=options.downloads)
    inference = draft_of(plan, write_infer, form, downloads=False)
    to_train = requirements(plan, training.outside_imports)
    stored = stored_spec(plan, origin, to_train)

    def sections(draft: Draft, form: Form, *, trains: bool, is_notebook: bool = False) -> list[Section]:
        spec = spec_statement(form, json.dumps(stored if trains else for_inference(stored)))
        return sections_of(plan, draft, form, spec, line_length, trains=trains, is_notebook=is_notebook)

    def for_onnx(form: Form) -> tuple[dict[str, str], list[Draft]]:
        """The files that train.py needs beside it, and the draft of the one that is a script."""
        if not plan.save.has_onnx:
            return {}, []
        draft = draft_of(on_cpu := for_converting(plan), write_converter, form, downloads=False)
        spec = spec_statement(form, json.dumps(for_inference(stored)))
        parts = sections_of(on_cpu, draft, form, spec, line_length, trains=False, is_notebook=False)
        script = _as_script(["train.py runs this to convert its model to ONNX."], parts, line_length)
        service = _service_files(plan, line_length) if "service" in plan.save.export else {}
        return {"to_onnx.py": script, **service}, [draft]

    beside, more_drafts = for_onnx(form)
    title = plan.title if any(plan.title) else [f"The model of {plan.name}.tpuspec."]
    imports = {*training.outside_imports, *inference.outside_imports, _FOR_PREDICT}
    needed = requirements(plan, imports)
    bodies = {
        "train.py": _as_script(title, sections(training, form, trains=True), line_length),
        "infer.py": _as_script(title, sections(inference, form, trains=False), line_length),
        "requirements.txt": "".join(f"{line}\n" for line in needed.values()),
        **beside,
        **sky_files(plan, imports),
        **{f"{module.name}.py": module.text for module in plan.user_modules},
    }
    files = {name: with_header(body, origin) for name, body in bodies.items()}
    if options.notebook:
        whole = training if form == "inline" else draft_of(plan, write_train, "inline", downloads=True)
        files["train.ipynb"] = notebook(
            plan, sections(whole, "inline", trains=True, is_notebook=True), to_train, origin, for_onnx("inline")[0]
        )
    if form != "inline":
        files |= {
            "spec.json": json_with_stamp(stored, origin),
            **_runtime_folder(form, [training, inference, *more_drafts]),
        }
    return files

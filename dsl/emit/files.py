"""The files of one output folder."""

from ..plan.plan import Plan
from .header import with_header
from .infer_script import write_infer
from .notebook import notebook
from .requirements import requirements
from .script import Section, compose
from .train_script import write_train

_TRAIN = '''"""Train the model.

pip install -r requirements.txt
python train.py          # --help lists the flags
"""'''
_INFER = '''"""Evaluate the trained model, or predict with it.

python infer.py                  # print a report
python infer.py --input PATH     # write predictions for new data
"""'''
_RUN = 'if __name__ == "__main__":\n    main(sys.argv[1:])'


def _as_script(docstring: str, sections: list[Section]) -> str:
    imports, settings, *rest = sections
    gap = "\n\n\n" if settings.text.lstrip().startswith("def ") else "\n\n"
    body = "".join(f"\n\n\n# {each.title}\n\n\n{each.text}" for each in rest)
    return f"{docstring}\n\n{imports.text}\n\n# {settings.title}{gap}{settings.text}{body}\n\n\n{_RUN}\n"


def render(plan: Plan, spec: str, line_length: int = 88, *, with_notebook: bool = False) -> dict[str, str]:
    """Each file's text by its name. `spec` is the path that the headers give."""
    training = compose(plan, write_train, line_length, trains=True)
    inference = compose(plan, write_infer, line_length, trains=False)
    needed = requirements(plan, [training[0].text, inference[0].text])
    bodies = {
        "train.py": _as_script(_TRAIN, training),
        "infer.py": _as_script(_INFER, inference),
        "requirements.txt": "".join(f"{each}\n" for each in needed.values()),
        **{f"{each.name}.py": each.text for each in plan.user_modules},
    }
    files = {name: with_header(body, spec) for name, body in bodies.items()}
    if with_notebook:
        files["train.ipynb"] = notebook(plan, training, requirements(plan, [training[0].text]), spec)
    return files

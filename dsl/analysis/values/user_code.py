"""`python("file.py:name", ...)`. The file is read and parsed, never run."""

import ast
import keyword
import os
import sys
import warnings
from importlib.util import decode_source

from ...catalog.expects import COUNT, list_of
from ...catalog.records import UNKNOWN
from ...plan import expressions as e
from ...plan.plan import UserModule
from ...syntax import tree
from . import codes
from .calls import discard, is_data
from .expressions import Scope, evaluate, holding
from .loader import Loader
from .report import Report, suggest
from .values import Val, require, unknown

# Beside the scripts, a file of one of these names would hide the real module.
_TAKEN = frozenset(
    {
        "train",
        "infer",
        "keras",
        "tensorflow",
        "numpy",
        "jax",
        "h5py",
        "pandas",
        "pyarrow",
        "PIL",
        "sklearn",
        "matplotlib",
    }
    | sys.stdlib_module_names
)


def _imports(module: ast.Module) -> tuple[str, ...]:
    found = set()
    for node in ast.walk(module):
        if isinstance(node, ast.Import):
            found |= {alias.name for alias in node.names}
        elif isinstance(node, ast.ImportFrom) and node.module and not node.level:
            found.add(node.module)
    return tuple(sorted({each.partition(".")[0] for each in found}))


class UserCode:
    def __init__(self, loader: Loader, report: Report) -> None:
        self._loader, self._report = loader, report
        self._paths: dict[str, str] = {}
        self._definitions: dict[str, dict[str, ast.ClassDef | ast.FunctionDef]] = {}
        self.modules: dict[str, UserModule] = {}

    def _function(self, made: e.Made) -> ast.FunctionDef | None:
        module, _, name = made.path.partition(":")
        found = self._definitions[module][name]
        return found if isinstance(found, ast.FunctionDef) else None

    def takes(self, made: e.Made, parameter: str) -> bool:
        found = self._function(made)
        return any(each.arg == parameter for each in (found.args.args + found.args.kwonlyargs if found else []))

    def lacking(self, made: e.Made) -> list[str]:
        """A function's parameters that have no default, and that the spec does not give."""
        if (found := self._function(made)) is None:
            return []
        ordered, named = found.args.posonlyargs + found.args.args, zip(
            found.args.kwonlyargs, found.args.kw_defaults, strict=True
        )
        needed = ordered[: len(ordered) - len(found.args.defaults)] + [
            each for each, default in named if default is None
        ]
        return [each.arg for each in needed if each.arg not in dict(made.arguments)]

    def returned_keys(self, made: e.Made) -> tuple[str, ...]:
        """Of the dict that a function's last line returns, as far as they are written out."""
        match (found := self._function(made)) and found.body[-1]:
            case ast.Return(ast.Dict(keys)):
                return tuple(key.value for key in keys if isinstance(key, ast.Constant) and isinstance(key.value, str))
        return ()

    def call(self, scope: Scope, node: tree.Call) -> Val:
        first = node.arguments[0] if node.arguments else None
        if first is None or first.name or not isinstance(first.value, tree.String) or ".py:" not in first.value.value:
            message = '`python` starts with a string such as "my_layers.py:Gate"'
            self._report.add(codes.PYTHON, message, first.span if first else node.span)
            return discard(scope, node)
        file, _, name = first.value.value.rpartition(":")
        module = self._load(self._loader.beside(node.span.file, file), first.value)
        if module is None:
            return discard(scope, node)
        found = self._definitions[module].get(name)
        if found is None:
            hint, _ = suggest(name, self._definitions[module], first.span)
            self._report.add(codes.PYTHON, f"{file!r} has no top-level class or function {name!r}", first.span, hint)
            return discard(scope, node)
        failures = self._report.failures
        bound = self._arguments(scope, node.arguments[1:])
        passed = {each: val for each, val in bound.items() if each != "output_shape"}
        written = e.Arguments(named=tuple((each, val.expr) for each, val in passed.items()))
        expr = e.UserCall(module, name, isinstance(found, ast.ClassDef), written)
        if self._report.failures > failures:
            return unknown(node.span, expr)
        value = e.Made(f"{module}:{name}", tuple(sorted((each, val.value) for each, val in bound.items())))
        return holding(self._report, Val(value, expr, node.span, arguments=bound), list(bound.values()))

    def _arguments(self, scope: Scope, arguments: tuple[tree.Argument, ...]) -> dict[str, Val]:
        bound: dict[str, Val] = {}
        for argument in arguments:
            val, name = evaluate(scope, argument.value), argument.name.name if argument.name else ""
            if not name or name in bound or keyword.iskeyword(name) or name == "__debug__":
                message = "each argument after the first needs a name of its own that Python accepts"
                self._report.add(codes.ARGUMENT_COUNT, message, argument.span)
            elif name == "output_shape" and not require(self._report, val, list_of(COUNT), "`output_shape`"):
                val.value = UNKNOWN
            is_data(self._report, val, f"`{name}`")
            bound[name] = val
        return bound

    def _load(self, path: str, where: tree.String) -> str | None:
        name = os.path.basename(path).removesuffix(".py")
        if self._paths.get(name) == path:
            return name if name in self.modules else None
        if (
            not (name.isascii() and name.isidentifier())
            or keyword.iskeyword(name)
            or name in _TAKEN
            or name in self._paths
        ):
            message = f"{name + '.py'!r} can't be imported from beside the scripts"
            self._report.add(
                codes.PYTHON, message, where.span, "give it a name of letters, digits and `_` that no other module has"
            )
            return None
        self._paths[name] = path
        data = self._loader.read(path, where.span)
        if data is None:
            return None
        try:
            with warnings.catch_warnings(action="ignore"):
                text = decode_source(data)
                module = ast.parse(text)
        except (SyntaxError, ValueError, MemoryError) as error:
            self._report.add(codes.PYTHON, f"{path!r} is not valid Python: {error}", where.span)
            return None
        self._loader.texts[path] = text
        self._definitions[name] = {
            each.name: each for each in module.body if isinstance(each, ast.ClassDef | ast.FunctionDef)
        }
        self.modules[name] = UserModule(name, text, _imports(module))
        for imported in self.modules[name].imports:
            self._load_neighbour(self._loader.beside(path, f"{imported}.py"), where)
        return name

    def _load_neighbour(self, path: str, where: tree.String) -> None:
        """A file that the user's file imports must travel with it."""
        if os.path.basename(path).removesuffix(".py") not in _TAKEN and self._loader.exists(path):
            self._load(path, where)

"""What applying a layer, a network or a loop needs of the body that it stands in."""

from typing import TYPE_CHECKING, Any, Protocol

from ...diagnostics import Span
from ...plan import model as m
from ...syntax import tree
from ..values.constants import TopLevel
from ..values.expressions import Scope
from ..values.values import Val
from .graph import GraphBuilder

if TYPE_CHECKING:
    from .arithmetic import Arithmetic


class BodyScope(Scope, Protocol):
    top: TopLevel
    graph: GraphBuilder | None  # None while values are unknown
    is_objective: bool
    locals: dict[str, Val]
    read: set[str]  # the local names that were used

    @property
    def tensors(self) -> "Arithmetic | None": ...

    def anchor(self, span: Span) -> Val: ...

    def of_network(
        self, definition: tree.Network, tensors: dict[str, Any], graph: GraphBuilder | None
    ) -> "BodyScope": ...

    def run_to_result(self, span: Span) -> Val: ...

    def statements(self, body: tuple[tree.Statement, ...]) -> tuple[m.Statement, ...]: ...

    def forget(self, body: tuple[tree.Statement, ...]) -> None: ...

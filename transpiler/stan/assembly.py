"""From the three computing blocks to a whole program: drop what is unused, declare what is used."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cache
from importlib.resources import files

from .tree import (
    AddToTarget,
    Assign,
    Call,
    Constant,
    Declare,
    Expr,
    For,
    Function,
    Global,
    Helper,
    Home,
    Index,
    Name,
    Scope,
    StanFile,
    Statement,
    Step,
    Tilde,
    Type,
    call,
)

Body = tuple[Statement, ...]


@dataclass(frozen=True)
class Assembly:
    """The choices that apply to a program as a whole."""

    owners: Sequence[str]  # Declarations are grouped in this order.
    statistics: Home
    is_normalised: bool

    def program(
        self, header: tuple[str, ...], transformed: Body, model: Body, generated: Body
    ) -> tuple[StanFile, tuple[Global, ...]]:
        """The program, and the globals that it declares."""
        computing = {
            "transformed parameters": _prune(transformed, set(), local=False),
            "model": _prune(self._with_constants(model), set(), local=True),
            "generated quantities": _prune(generated, set(), local=False),
        }
        nodes = list(_walk(tuple(computing.values())))
        rank = {owner: position for position, owner in enumerate(["", *self.owners])}
        used = self._globals(sorted(self._globals(nodes), key=lambda item: rank.get(item.owner, 0)))
        declared = {
            home: tuple(
                Declare(item.type, item.name, self._printed_value(item), item.comment)
                for item in used
                if self._home(item) == home
            )
            for home in ("data", "transformed data", "parameters")
        }
        nodes += _walk(declared["transformed data"])
        blocks = {"functions": _functions(nodes), **declared, **computing}
        placed = tuple(replace(item, home=self._home(item)) for item in used)
        return StanFile(header, tuple(item for item in blocks.items() if item[1])), placed

    def _home(self, item: Global) -> Home:
        return self.statistics if item.home == "statistic" else item.home

    def _printed_value(self, item: Global) -> Expr | None:
        return item.value if self._home(item) == "transformed data" else None

    def _globals(self, nodes: Iterable[object]) -> tuple[Global, ...]:
        """The globals among `nodes`, each after those that its declaration needs."""
        found: dict[str, Global] = {}

        def visit(node: object) -> None:
            if isinstance(node, Global) and node.name not in found:
                for needed in _walk((node.type, self._printed_value(node))):
                    visit(needed)
                found[node.name] = node

        for node in nodes:
            visit(node)
        return tuple(found.values())

    def _with_constants(self, body: Body) -> Body:
        """Keep every constant term of the log density, or none."""
        kept: list[Statement] = []
        for statement in body:
            match statement:
                case Step(comment, inner):
                    kept.append(Step(comment, self._with_constants(inner)))
                case Constant(value):
                    kept += [AddToTarget(value)] if self.is_normalised else []
                case Tilde(left, Call(name, arguments)) if self.is_normalised:
                    kind = (
                        "lpmf" if isinstance(left, Global) and left.type.base == "int" else "lpdf"
                    )
                    kept.append(AddToTarget(call(f"{name}_{kind}", left, *arguments)))
                case _:
                    kept.append(statement)
        return tuple(kept)


def define(name: str, comment: str, body: Iterable[Statement], type_: Type, result: Expr) -> Call:
    """A call of a new function. Its parameters are the variables that it needs from outside."""
    kept = _prune(tuple(body), _names_in(result), local=True)
    match kept, result:
        case (*earlier, Declare(_, last, Expr() as value)), Name(returned) if last == returned:
            kept, result = tuple(earlier), value
    own = {node.name for node in _walk(kept) if isinstance(node, Declare)}
    variables = (node for node in _walk((kept, result)) if isinstance(node, Name | Global))
    outside = dict.fromkeys(variable for variable in variables if variable.name not in own)
    parameters = tuple(sorted(outside, key=lambda v: (v.type.base == "int", isinstance(v, Global))))
    return Call(name, parameters, Function(name, comment, parameters, kept, type_, result))


def _walk(node: object) -> Iterator[object]:
    """Every node beneath `node`, without entering the declarations of what it names."""
    pending = [node]
    while pending:
        node = pending.pop()
        if isinstance(node, tuple):
            pending += reversed(node)
        elif isinstance(node, Expr | Statement | Type):
            yield node
            if isinstance(node, Call):
                pending.append(node.arguments)
            elif not isinstance(node, Global | Name):
                pending += reversed(vars(node).values())


def _names_in(node: object) -> set[str]:
    return {found.name for found in _walk(node) if isinstance(found, Name)}


def _prune(
    body: Body, live: set[str], *, local: bool, outputs: frozenset[str] = frozenset()
) -> Body:
    """Remove local variables that nothing reads. `live` gathers names, walking backwards."""
    if not local:
        outputs |= {s.name for s in _walk_steps(body) if isinstance(s, Declare)}
    kept: list[Statement] = []
    for statement in reversed(body):
        if isinstance(statement, Step | Scope | For):
            inner = _prune(statement.body, live, local=True, outputs=outputs)
            if inner:
                kept.append(replace(statement, body=inner))
        elif (written := _written(statement)) is None or written in live or written in outputs:
            live |= _names_in(statement)
            kept.append(statement)
    return tuple(reversed(kept))


def _walk_steps(body: Body) -> Iterator[Statement]:
    for statement in body:
        yield from _walk_steps(statement.body) if isinstance(statement, Step) else (statement,)


def _written(statement: Statement) -> str | None:
    match statement:
        case Declare(_, name) | Assign(Name(name) | Index(Name(name))):
            return name
    return None


@cache
def _library() -> dict[str, str]:
    folder = files(__package__) / "helpers"
    paths = sorted(folder.iterdir(), key=lambda path: path.name)
    return {path.name.removesuffix(".stan"): path.read_text(encoding="utf-8") for path in paths}


def _functions(nodes: Iterable[object]) -> Body:
    """The helpers and the functions that `nodes` call, each after those that it calls."""
    library = _library()
    needed: dict[str, Helper | Function] = {}

    def visit(node: object) -> None:
        match node:
            case Call(name, _, Function() as definition):
                for inner in _walk((definition.body, definition.result)):
                    visit(inner)
                known = needed.setdefault(name, definition)
                assert known == definition, f"Two functions are called {name}."
            case Call(name) if name in library and name not in needed:
                for other in library:
                    if other != name and f"{other}(" in library[name]:
                        visit(call(other))
                needed[name] = Helper(library[name])

    for node in nodes:
        visit(node)
    return tuple(needed.values())

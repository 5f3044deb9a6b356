"""Which nodes each call of a module made, and folding a run of such calls into one step."""

from bisect import bisect_right
from collections import defaultdict
from dataclasses import dataclass
from typing import Any

from autograd_lite.extend import Node


@dataclass(eq=False)
class Call:
    """One call of a module."""

    kind: str
    depth: int  # how many calls it lies within
    members: list[Node]  # its operations, oldest first, so that the last is its result
    parameters: list[Node]


Run = list[Call]  # each feeds the next and nothing else


def find_calls(nodes: list[Node]) -> list[Call]:
    """The calls of modules in a graph, each before those inside it."""
    spans = [
        (start, node.order, layer())
        for node in nodes
        if node.notes
        for layer, start in node.notes.get("layers", ())
    ]
    operations = [node for node in reversed(nodes) if node.op] if spans else []
    orders = [node.order for node in operations]
    calls: list[Call] = []
    unfinished: list[int] = []
    for start, end, module in sorted(spans, key=lambda span: span[0]):
        while unfinished and unfinished[-1] < start:
            unfinished.pop()
        if members := operations[bisect_right(orders, start) : bisect_right(orders, end)]:
            kind = "layer" if module is None else type(module).__name__
            calls.append(Call(kind, len(unfinished), members, _parameters(module, members)))
            unfinished.append(end)
    return calls


def _parameters(module: Any, members: list[Node]) -> list[Node]:
    leaves = dict.fromkeys(x for node in members for x in node.inputs if x and x.op is None)
    if module is None:  # it is gone, but parameters carry names
        return [leaf for leaf in leaves if leaf.name]
    return [p.node for p in module.parameters() if p.node in leaves]


class Folding:
    """A graph in which the calls at `depth` are folded. A run is known by the node of its result."""

    def __init__(self, nodes: list[Node], calls: list[Call], depth: int | None) -> None:
        self.boxes = [call for call in calls if depth is None or call.depth < depth]
        folded = [call for call in calls if call.depth == depth]
        self.runs = _runs(nodes, folded) if folded else {}
        self.owner = {node: end for end, run in self.runs.items() for call in run for node in call.members}
        parameters = {x for run in self.runs.values() for call in run for x in call.parameters}
        self._inputs = {
            end: tuple(
                dict.fromkeys(
                    x
                    for call in run
                    for node in call.members
                    for x in node.inputs
                    if x and x not in parameters and self.owner.get(x) is not end
                )
            )
            for end, run in self.runs.items()
        }
        self.visible = nodes
        if self.runs:  # a parameter keeps its card if it is also used outside, as by a penalty
            hidden = parameters - {x for node in nodes if node not in self.owner for x in node.inputs}
            self.visible = [x for x in nodes if self.owner.get(x, x) is x and x not in hidden]

    def inputs(self, node: Node) -> tuple[Node | None, ...]:
        """What a visible node is computed from."""
        return self._inputs[node] if node in self.runs else node.inputs


def fold(nodes: list[Node], depth: int | None, most_steps: int) -> Folding:
    """Fold to `depth`, or if that is None, no further than it takes to be readable."""
    calls = find_calls(nodes)
    if depth is not None or not calls or len(nodes) <= most_steps // 3:  # cards of arrays are large
        return Folding(nodes, calls, depth)
    for level in range(max(call.depth for call in calls), -1, -1):
        folding = Folding(nodes, calls, level)
        if len(folding.visible) <= most_steps // 2:
            return folding
    return Folding(nodes, calls, min(1, max(call.depth for call in calls)))


def _runs(nodes: list[Node], calls: list[Call]) -> dict[Node, Run]:
    users: dict[Node | None, set[Node]] = defaultdict(set)
    for node in nodes:
        for parent in node.inputs:
            users[parent].add(node)
    in_calls = {node for call in calls for node in call.members}
    runs: dict[Node, Run] = {}
    for call in calls:
        inside = set(call.members)
        if not all(users[node] <= inside for node in call.members[:-1]):
            continue  # it has a second result, which one card could not show
        run = [call]
        sources = {x for node in inside for x in node.inputs if x and x.op and x not in inside}
        if len(sources) == 1 and users[source := sources.pop()] <= inside:
            before = [x for x in source.inputs if x]
            is_link = len(before) == 1 and before[0] in runs and users[before[0]] == {source}
            if source in runs:
                run = runs.pop(source)
                run.append(call)
            elif source.op and source not in in_calls and is_link:  # a plain function between two layers
                run = runs.pop(before[0])
                run += [Call(source.op.name, call.depth, [source], []), call]
        runs[call.members[-1]] = run
    return runs

"""Follows values through `torch.compile`, whose kernels do not pass the dispatcher.

The part of each captured graph that depends on no weight is run on the host:

    def step(ids):
        loss = cross_entropy(model(ids), ids)      it depends on weights, and stays unknown
        return loss, (ids != 0).sum()              two nodes, which are run with the known `ids`
"""

from __future__ import annotations

import functools
import operator
from typing import Any, Callable

import torch
from torch import Tensor
from torch.fx import GraphModule, Node
from torch.fx.node import map_aggregate, map_arg

from ..settings import Guard
from .contents import MOST_BYTES, Store, is_small, part_of
from .follower import FAILURE, HOST_REFUSALS

IN_PLACE_OPERATORS = {
    *(operator.setitem, operator.iadd, operator.isub, operator.imul),
    *(operator.iand, operator.ior, operator.ifloordiv, operator.itruediv),
}
RANDOM_WORDS = ("rand", "dropout", "normal", "bernoulli", "multinomial", "uniform")


def name_of(node: Node) -> str:
    return getattr(node.target, "__name__", str(node.target))


def is_in_place(node: Node) -> bool:
    """Such a node writes to its first argument."""
    if node.op == "call_method":
        return name_of(node).endswith("_") and not name_of(node).endswith("__")
    return node.target in IN_PLACE_OPERATORS


def can_run(node: Node) -> bool:
    example = node.meta.get("example_value")
    if isinstance(example, Tensor):
        # A size that may change is taken as it was when the graph was captured.
        elements = example.numel()
        elements = elements if isinstance(elements, int) else elements.node.hint
        is_large = elements is None or elements * example.element_size() > MOST_BYTES
        if is_large or example.requires_grad or isinstance(example, torch.nn.Parameter):
            return False
    is_random = node.op != "placeholder" and any(
        word in name_of(node) for word in RANDOM_WORDS
    )
    return node.op in ("placeholder", "call_function", "call_method") and not is_random


def on_host(argument: Any) -> Any:
    is_device = isinstance(argument, (torch.device, str)) and str(argument).startswith(
        "cuda"
    )
    return "cpu" if is_device else argument


class KnownPart:
    """The nodes that lead from a graph's inputs to its results, without passing a weight."""

    def __init__(self, module: GraphModule) -> None:
        # A copy, since the compiler goes on to change the graph.
        graph = torch.fx.Graph()
        results = graph.graph_copy(module.graph, {})
        self.inputs = [node for node in graph.nodes if node.op == "placeholder"]
        self.results = list(results) if isinstance(results, (list, tuple)) else []
        self.changed_inputs = [node for node in self.inputs if self.writers_of(node)]
        needed: set[Node] = set()
        runnable = self.independent_of_weights(list(graph.nodes))
        pending = [
            node for node in self.results + self.changed_inputs if node in runnable
        ]
        if pending:
            # A write may reach a needed tensor through a view of it.
            pending += [node for node in runnable if is_in_place(node)]
        while pending:
            node = pending.pop()
            if node not in needed:
                needed.add(node)
                pending += node.all_input_nodes
        self.nodes = [node for node in graph.nodes if node in needed]

    @staticmethod
    def writers_of(node: Node) -> list[Node]:
        return [
            user
            for user in node.users
            if is_in_place(user) and user.args[:1] == (node,)
        ]

    def independent_of_weights(self, nodes: list[Node]) -> set[Node]:
        pending = [node for node in nodes if not can_run(node)]
        dependent: set[Node] = set()
        while pending:
            node = pending.pop()
            if isinstance(node, Node) and node not in dependent:
                dependent.add(node)
                pending += [*node.users, *(node.args[:1] if is_in_place(node) else ())]
        return set(nodes) - dependent

    def written(self, arguments: Any, results: Any) -> list[tuple[Node, Tensor]]:
        """The plain tensors on the device that a call has made or changed."""
        pairs = [*zip(self.results, results)]
        pairs += [
            pair
            for pair in zip(self.inputs, arguments)
            if pair[0] in self.changed_inputs
        ]
        return [
            (node, each)
            for node, each in pairs
            if type(each) is Tensor and each.is_cuda
        ]

    def run(self, store: Store, given: dict[Node, Any]) -> tuple[dict[Node, Any], bool]:
        """The values of those nodes that could be run, and whether all of their inputs were exact."""
        values: dict[Node, Any] = {}
        exact = True
        for node in self.nodes:
            value = given.get(node)
            if isinstance(value, Tensor):
                contents = (
                    store.get(value)
                    if type(value) is Tensor and value.is_cuda
                    else None
                )
                if contents is not None and is_small(value):
                    values[node] = part_of(contents.values, value).clone()
                    exact = exact and contents.is_exact_for(value)
            elif node in given:
                values[node] = value
            elif not self.run_node(node, values) and is_in_place(node):
                values.pop(node.all_input_nodes[0], None)
        return values, exact

    @staticmethod
    def run_node(node: Node, values: dict[Node, Any]) -> bool:
        if not all(source in values for source in node.all_input_nodes):
            return False
        arguments, options = map_aggregate(
            map_arg((node.args, node.kwargs), values.get), on_host
        )
        try:
            if node.op == "call_function":
                values[node] = node.target(*arguments, **options)
            elif node.target == "cuda":
                values[node] = arguments[0]
            else:
                values[node] = getattr(arguments[0], node.target)(
                    *arguments[1:], **options
                )
        except HOST_REFUSALS:
            return False
        return True


def install(store: Store, output_graph: Any) -> None:
    """`output_graph` is the module in which Dynamo hands each graph to its backend."""
    compile_graph = output_graph.OutputGraph.call_user_compiler

    @functools.wraps(compile_graph)
    def compile_and_follow(self: Any, module: GraphModule, *others: Any) -> Any:
        part = None
        with Guard(FAILURE):
            part = KnownPart(module)
        compiled = compile_graph(self, module, *others)
        # Compiled autograd hands over a list, which the graph empties to free its tensors.
        if (
            part is None
            or not (part.nodes or part.changed_inputs)
            or module.meta.get("locals_to_steal")
        ):
            return compiled
        return following(compiled, part, store)

    output_graph.OutputGraph.call_user_compiler = compile_and_follow


def following(
    compiled: Callable[..., Any], part: KnownPart, store: Store
) -> Callable[..., Any]:
    def call(*arguments: Any) -> Any:
        values: dict[Node, Any] = {}
        exact = False
        # First, since a backend may change its inputs with ordinary operators, which are followed.
        with Guard(FAILURE), torch.no_grad(), torch._C.DisableTorchFunction():
            values, exact = part.run(store, dict(zip(part.inputs, arguments)))
        results = compiled(*arguments)
        with Guard(FAILURE), torch.no_grad(), torch._C.DisableTorchFunction():
            for node, tensor in part.written(arguments, results):
                if node in values:
                    store.put(tensor, values[node], exact)
                elif node in part.changed_inputs:
                    store.forget(tensor)
        return results

    return call

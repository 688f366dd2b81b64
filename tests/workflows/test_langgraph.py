import random
from typing import Literal, TypedDict

import pytest
from langgraph.graph import END, START, StateGraph
from langgraph.types import Command, Send

from agentltl_guard import AtMost, Before, Exclusive, Finally, InputError, Never, Rule
from agentltl_guard.workflows import Workflow, verify
from tests.workflows.runs import finding, permits


class Data(TypedDict, total=False):
    n: int


def graph_of(names, *edges, **nodes):
    graph = StateGraph(Data)
    for name in names:
        graph.add_node(name, nodes.get(name, lambda state: {}))
    for edge in edges:
        graph.add_edge(*edge)
    return graph


def verdict(graph, formula):
    return finding(Workflow.from_langgraph(graph.compile()), formula).verdict


@pytest.mark.parametrize("seed", range(60))
def test_real_runs_of_random_graphs_are_permitted(seed):
    rng, order, graph, names = random.Random(seed), [], StateGraph(Data), "abcdef"
    for name in names:
        graph.add_node(name, lambda state, name=name: order.append(name), defer=rng.random() < 0.15)
    graph.add_edge(START, "a")
    for index, name in enumerate(names[:-1]):
        later = rng.sample(names[index + 1 :], min(2, len(names) - index - 1))
        kind = rng.choice(["edge", "edge", "one", "several", "send", "join"])
        routers = {
            "one": lambda state, options=(*later, END): rng.choice(options),
            "several": lambda state, later=later: [each for each in later if rng.random() < 0.6],
            "send": lambda state, later=later: [Send(rng.choice(later), {}) for _ in range(rng.randrange(3))],
        }
        if kind in routers:
            graph.add_conditional_edges(name, routers[kind], [*later, END])
        elif kind == "join" and index:
            graph.add_edge([name, rng.choice(names[:index])], later[0])
        else:
            for target in later:
                graph.add_edge(name, target)
    compiled = graph.compile()
    workflow = Workflow.from_langgraph(compiled)
    for _ in range(5):
        order.clear()
        compiled.invoke({})
        assert permits(workflow, order), order


def test_rounds_order_uneven_arms_and_a_join_waits():
    edges = [(START, "a"), (START, "b"), ("b", "c")]
    loose, joined = graph_of("abcd", *edges, ("a", "d"), ("c", "d")), graph_of("abcd", *edges, (["a", "c"], "d"))
    assert verdict(loose, Before("a", "c")) == "holds"
    assert verdict(loose, Exclusive("a", "b")) == "violated"
    assert [verdict(graph, Before("c", "d")) for graph in (loose, joined)] == ["violated", "holds"]
    assert [verdict(graph, AtMost("d", 1)) for graph in (loose, joined)] == ["violated", "holds"]


def test_undeclared_routing_may_go_anywhere_and_says_so():
    routed = graph_of("abc", (START, "a")).add_conditional_edges("a", lambda state: "b")
    jumping = graph_of("abc", (START, "a"), a=lambda state: Command(goto="b"))
    for graph in (routed, jumping):
        result = verify(Workflow.from_langgraph(graph.compile()), [Rule("r", Never("c"))])
        assert result["r"].counterexample == ["a", "c"]
        assert "Routing after 'a' is undeclared" in str(result)


def test_declared_routing_picks_one_target():
    async def route(state) -> Literal["b", "c"]:
        return ["b", "c"][state["n"]]

    def jump(state) -> Command[Literal["b", "c"]]:
        return Command(goto="b")

    routed = graph_of("abcd", (START, "a")).add_conditional_edges("a", route)
    for graph in (routed, graph_of("abcd", (START, "a"), a=jump)):
        assert {verdict(graph, each) for each in (Never("d"), Exclusive("b", "c"), Finally(["b", "c"]))} == {"holds"}
        assert verdict(graph, Finally("b")) == "violated"


def test_a_goto_list_runs_in_parallel():
    def jump(state) -> Command[Literal["b", "c"]]:
        targets = ["b", "c"]
        return Command(goto=targets)

    assert verdict(graph_of("abc", (START, "a"), a=jump), Exclusive("b", "c")) == "violated"


def test_a_subgraph_stands_for_its_nodes():
    inner = graph_of("xy", (START, "x"), ("x", "y")).compile()
    graph = graph_of("abc", (START, "a"), (START, "b"), ("a", "c"), a=inner)
    assert verdict(graph, Before("y", "c")) == "holds"
    assert verdict(graph, Before("b", "y")) == "violated"
    assert '["y"]' in Workflow.from_langgraph(graph.compile()).to_mermaid()


def test_what_is_not_modelled_is_refused_by_name():
    handled = graph_of("a", (START, "a")).add_node("b", lambda state: {}, error_handler=lambda state: {})
    escaping = graph_of("a", (START, "a"), a=lambda state: Command(goto="x", graph=Command.PARENT))
    for graph, name in ((handled.compile(), "error_handler"), (escaping.compile(), "PARENT"), (handled, "compile")):
        with pytest.raises(InputError, match=name):
            Workflow.from_langgraph(graph)


def skip_to_ship(state):
    return Command(goto="ship")


def test_routing_that_a_helper_does_is_seen():
    def plan(state):
        decision = skip_to_ship(state)
        assert decision
        return decision

    graph = graph_of(["plan", "test", "ship"], (START, "plan"), ("plan", "test"), ("test", "ship"), plan=plan)
    assert verdict(graph, Before("test", "ship")) == "violated"

    def both(state):
        return ["test", "ship"]

    graph = graph_of(["plan", "test", "ship"], (START, "plan"))
    graph.add_conditional_edges("plan", lambda state: both(state), ["test", "ship"])
    assert verdict(graph, Exclusive("test", "ship")) == "violated"

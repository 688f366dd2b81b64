"""Catch an ordering bug in a LangGraph without running it.

The restart wipes the logs that the query reads, and the two run in parallel. Test runs pass whenever the query
happens to be quicker.
"""

from typing import TypedDict

from langgraph.graph import START, StateGraph

from agentltl_guard import Before, Finally, Rule
from agentltl_guard.workflows import Workflow, verify


class Incident(TypedDict):
    service: str


def build(*edges):
    graph = StateGraph(Incident)
    for name in ("ingest", "query_logs", "restart", "close"):
        graph.add_node(name, lambda incident: {})
    for source, target in [(START, "ingest"), *edges]:
        graph.add_edge(source, target)
    return Workflow.from_langgraph(graph.compile())


rules = [Rule("look-first", Before("query_logs", "restart")), Rule("closes", Finally("close"))]

racing = build(("ingest", "query_logs"), ("ingest", "restart"), (["query_logs", "restart"], "close"))
result = verify(racing, rules)
print(result, racing.to_mermaid(result["look-first"]), sep="\n\n")
assert result["look-first"].counterexample == ["ingest", "restart", "query_logs", "close"]

ordered = build(("ingest", "query_logs"), ("query_logs", "restart"), ("restart", "close"))
result = verify(ordered, rules)
print("With the restart after the query:", *result, sep="\n")
assert result.ok

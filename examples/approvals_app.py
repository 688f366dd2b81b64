"""A web app with two workers and one store: one worker's agent is held up, and a request to the other approves.

Running this file starts both workers on this machine and plays the customer and the manager. No key is needed.
"""

import json
import multiprocessing
import tempfile
from http import HTTPStatus
from http.client import HTTPConnection
from multiprocessing.queues import Queue
from typing import Any
from wsgiref.simple_server import WSGIRequestHandler, make_server

from agentltl_guard import ApprovalError, Guard, Refused, Rule

RULES = [Rule("large-refund", "G !refund(amount > 100)", mode="ask", why="A manager signs refunds above $100.")]


class App:
    """A WSGI application. A real one lets only managers reach /approvals, and takes `by` from their login."""

    def __init__(self, store: str) -> None:
        self.guard = Guard(RULES, store=store)
        self.refund = self.guard.tool(refund)

    def route(self, method: str, path: list[str], body: dict[str, Any]) -> tuple[HTTPStatus, Any]:
        match method, path:
            case "POST", ["chats", chat, "refund"]:
                return self.run_agent(chat, body)
            case "GET", ["approvals"]:
                return HTTPStatus.OK, [approval.to_json() for approval in self.guard.pending()]
            case "POST", ["approvals", id, "approve" | "decline" as answer]:
                return self.answer(id, answer, body)
        return HTTPStatus.NOT_FOUND, "There is no such page."

    def run_agent(self, chat: str, arguments: dict[str, Any]) -> tuple[HTTPStatus, str]:
        """A model would choose this call. Nothing waits here for the manager: the request ends at once."""
        with self.guard.session(chat):
            try:
                return HTTPStatus.OK, self.refund(**arguments)
            except Refused as refusal:
                is_waiting = refusal.decision.action == "ask"
                return HTTPStatus.ACCEPTED if is_waiting else HTTPStatus.FORBIDDEN, refusal.decision.message

    def answer(self, id: str, answer: str, form: dict[str, Any]) -> tuple[HTTPStatus, str]:
        respond = self.guard.approve if answer == "approve" else self.guard.decline
        try:
            respond(id, by=form.get("by"), note=form.get("note", ""))
        except ApprovalError as error:  # it has lapsed, or another manager was quicker
            return HTTPStatus.CONFLICT, str(error)
        return HTTPStatus.OK, "Recorded."

    def __call__(self, request: dict[str, Any], start_response: Any) -> list[bytes]:
        body = request["wsgi.input"].read(int(request.get("CONTENT_LENGTH") or 0))
        path = request["PATH_INFO"].strip("/").split("/")
        status, content = self.route(request["REQUEST_METHOD"], path, json.loads(body or "{}"))
        start_response(f"{status.value} {status.phrase}", [("Content-Type", "application/json")])
        return [json.dumps(content).encode()]


def refund(order: str, amount: float) -> str:
    return f"Refunded ${amount} on order {order}."


class QuietHandler(WSGIRequestHandler):
    def log_message(self, format: str, *args: Any) -> None:
        """The story is printed by `send`."""


def work(store: str, ports: "Queue[int]") -> None:
    server = make_server("127.0.0.1", 0, App(store), handler_class=QuietHandler)
    ports.put(server.server_port)
    server.serve_forever()


def send(port: int, method: str, path: str, **body: Any) -> Any:
    connection = HTTPConnection("127.0.0.1", port, timeout=30)
    connection.request(method, path, json.dumps(body))
    response = connection.getresponse()
    content = json.load(response)
    print(f"{method} :{port}{path} -> {response.status} {content}\n")
    return content


def play(first: int, second: int) -> None:
    send(first, "POST", "/chats/42/refund", order="A", amount=300)
    [waiting] = send(second, "GET", "/approvals")
    send(second, "POST", f"/approvals/{waiting['id']}/approve", by="dana")
    send(first, "POST", f"/approvals/{waiting['id']}/decline", by="lee")
    send(first, "POST", "/chats/42/refund", order="A", amount=300)

    send(second, "POST", "/chats/42/refund", order="B", amount=900)
    [waiting] = send(first, "GET", "/approvals")
    send(first, "POST", f"/approvals/{waiting['id']}/decline", by="dana", note="Offer a voucher instead.")
    send(second, "POST", "/chats/42/refund", order="B", amount=900)


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        ports: Queue[int] = multiprocessing.Queue()
        workers = [multiprocessing.Process(target=work, args=(f"sqlite:///{folder}/guard.db", ports)) for _ in range(2)]
        for worker in workers:
            worker.start()
        try:
            play(ports.get(timeout=30), ports.get(timeout=30))
        finally:
            for worker in workers:
                worker.terminate()
                worker.join()


if __name__ == "__main__":
    main()

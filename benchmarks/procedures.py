"""The airline policy, live on recorded calls and results, against plain Python that checks the same rules."""

import json
import re
from collections.abc import Iterator
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, NamedTuple

from agentltl_guard import Guard
from agentltl_guard.traces.events import Began, Ended, Observed
from agentltl_guard.traces.readers import read_runs
from benchmarks.table import SHARED, Row, best_seconds

POLICY = Path(__file__).resolve().parents[1] / "examples/policies/airline.yaml"
NOW = datetime(2024, 5, 15, 15, tzinfo=UTC).timestamp()
DAY = 86_400
CABINS = ("basic_economy", "economy", "business")
FEWEST_FREE_BAGS = {"regular": (0, 1, 2), "silver": (1, 2, 3), "gold": (2, 3, 3)}
MOST_FREE_BAGS = {**FEWEST_FREE_BAGS, "gold": (2, 3, 4)}

Data = dict[str, Any]


def seconds(text: str) -> float:
    return datetime.fromisoformat(text).replace(tzinfo=UTC).timestamp()


def paid_bags(free: dict[str, tuple[int, ...]], level: str, cabin: str, passengers: int, total: int) -> int:
    return max(0, total - free[level][CABINS.index(cabin)] * passengers)


def legs(flights: list[Data]) -> set[tuple[str, str]]:
    return {(flight["flight_number"], flight["date"]) for flight in flights}


def are_complete(passengers: list[Data]) -> bool:
    return all(each["first_name"] and each["last_name"] and seconds(each["dob"]) is not None for each in passengers)


class AirlineChecker:
    """The policy as a team would write it without a guard. A check that lacks a record or a field refuses the call."""

    def __init__(self, now: float) -> None:
        self.now = now
        self.said: set[str] = set()
        self.customers: dict[str, Data] = {}
        self.bookings: dict[str, Data] = {}
        self.routes: dict[str, Data] = {}
        self.statuses: dict[tuple[str, str], str] = {}
        self.cabins: dict[str, str] = {}
        self.changed: set[str] = set()

    def user_said(self, text: str) -> None:
        self.said.update(re.findall(r"\w+(?:[.@-]\w+)*", text.lower()))

    def allows(self, tool: str, args: Data) -> bool:
        check = getattr(self, f"_may_{tool}", None)
        try:
            return check is None or check(args)
        except (LookupError, TypeError, ValueError, AttributeError):
            return False

    def record(self, tool: str, args: Data, result: str) -> None:
        if result.startswith("Error"):
            return
        if tool == "get_user_details":
            self.customers[args["user_id"]] = json.loads(result)
        elif tool == "get_flight_status":
            self.statuses[args["flight_number"], args["date"]] = result
        elif tool == "search_direct_flight":
            self.routes.update((leg["flight_number"], leg) for leg in json.loads(result))
        elif tool == "search_onestop_flight":
            self.routes.update((leg["flight_number"], leg) for pair in json.loads(result) for leg in pair)
        elif tool.startswith(("get_reservation_details", "book_reservation", "update_reservation_")):
            booking = json.loads(result)
            self.bookings[booking["reservation_id"]] = booking
            if tool == "get_reservation_details":
                self.routes.update((leg["flight_number"], leg) for leg in booking["flights"])
        if tool == "update_reservation_flights":
            self.cabins[args["reservation_id"]] = args["cabin"]
        if tool in ("update_reservation_flights", "cancel_reservation"):
            self.changed.add(args["reservation_id"])

    def _own_trip(self, args: Data) -> tuple[Data, str]:
        trip = self.bookings[args["reservation_id"]]
        if trip["user_id"] not in self.said:
            raise ValueError("it is not this customer's")
        return trip, self.cabins.get(args["reservation_id"], trip["cabin"])

    def _is_partly_flown(self, trip: Data) -> bool:
        return any(
            self.statuses[leg] in ("flying", "landed") if leg in self.statuses else seconds(leg[1]) + DAY <= self.now
            for leg in legs(trip["flights"])
        )

    def _may_book_reservation(self, args: Data) -> bool:
        customer = self.customers[args["user_id"]]
        ids = [payment["payment_id"] for payment in args["payment_methods"]]
        bags = (customer["membership"], args["cabin"], len(args["passengers"]), args["total_baggages"])
        least, most = paid_bags(MOST_FREE_BAGS, *bags), paid_bags(FEWEST_FREE_BAGS, *bags)
        return (
            args["user_id"] in self.said
            and 1 <= len(args["passengers"]) <= 5
            and are_complete(args["passengers"])
            and sum(id.startswith("certificate") for id in ids) <= 1
            and sum(id.startswith("credit_card") for id in ids) <= 1
            and sum(id.startswith("gift_card") for id in ids) <= 3
            and all(id in customer["payment_methods"] for id in ids)
            and (args["total_baggages"] == 0 or least <= args["nonfree_baggages"] <= most)
            and all(map(self._is_bookable, legs(args["flights"])))
        )

    def _is_bookable(self, leg: tuple[str, str]) -> bool:
        number, date = leg
        is_ahead = seconds(date) + DAY > self.now
        return number in self.routes and is_ahead and self.statuses.get(leg, "available") == "available"

    def _may_update_reservation_flights(self, args: Data) -> bool:
        trip, cabin = self._own_trip(args)
        changes_flights = legs(args["flights"]) != legs(trip["flights"])
        if changes_flights and (cabin == "basic_economy" or not self._is_same_journey(trip, args["flights"])):
            return False
        payment = args["payment_id"]
        was_used = any(each["payment_id"] == payment for each in trip["payment_history"])
        return (
            (args["cabin"] == cabin or not self._is_partly_flown(trip))
            and payment.startswith(("gift_card", "credit_card"))
            and (was_used or payment in self.customers[trip["user_id"]]["payment_methods"])
        )

    def _is_same_journey(self, trip: Data, flights: list[Data]) -> bool:
        routes = [self.routes.get(flight["flight_number"], {}) for flight in flights]
        ends_at = trip["origin"] if trip["flight_type"] == "round_trip" else trip["destination"]
        return (
            routes[0]["origin"] == trip["origin"]
            and routes[-1]["destination"] == ends_at
            and any(route.get("destination") == trip["destination"] for route in routes)
        )

    def _may_update_reservation_baggages(self, args: Data) -> bool:
        trip, cabin = self._own_trip(args)
        bags = (cabin, len(trip["passengers"]), args["total_baggages"])
        if args["total_baggages"] < trip["total_baggages"]:
            return False
        if args["nonfree_baggages"] == paid_bags(FEWEST_FREE_BAGS, "regular", *bags) == 0:
            return True
        level = self.customers[trip["user_id"]]["membership"]
        most = max(paid_bags(FEWEST_FREE_BAGS, level, *bags), trip["nonfree_baggages"])
        return bool(paid_bags(MOST_FREE_BAGS, level, *bags) <= args["nonfree_baggages"] <= most)

    def _may_update_reservation_passengers(self, args: Data) -> bool:
        trip, _ = self._own_trip(args)
        return len(args["passengers"]) == len(trip["passengers"]) and are_complete(args["passengers"])

    def _may_cancel_reservation(self, args: Data) -> bool:
        trip, cabin = self._own_trip(args)
        return not self._is_partly_flown(trip) and (
            self.now - seconds(trip["created_at"]) <= DAY
            or cabin == "business"
            or trip["insurance"] == "yes"
            or any(self.statuses.get(leg) == "cancelled" for leg in legs(trip["flights"]))
        )

    def _may_send_certificate(self, args: Data) -> bool:
        trips = [trip for trip in self.bookings.values() if trip["user_id"] == args["user_id"]]
        is_member = self.customers.get(args["user_id"], {}).get("membership") in ("silver", "gold")
        is_earned = is_member or any(trip["insurance"] == "yes" or trip["cabin"] == "business" for trip in trips)
        return args["user_id"] in self.said and is_earned and any(self._earns(trip, args["amount"]) for trip in trips)

    def _earns(self, trip: Data, amount: int) -> bool:
        if amount == 100 * len(trip["passengers"]):
            return any(self.statuses.get(leg, "cancelled") == "cancelled" for leg in legs(trip["flights"]))
        return amount == 50 * len(trip["passengers"]) and trip["reservation_id"] in self.changed


class Step(NamedTuple):
    """A call with its result, or without a tool, what the user said."""

    tool: str | None
    arguments: dict[str, Any]
    text: str


def conversations() -> list[list[Step]]:
    runs = []
    for file in sorted(SHARED.glob("traces/tau*/**/*airline.json.gz")):
        runs += [list(steps_of(run.events)) for run in read_runs(file)]
    return runs


def steps_of(events: list[Any]) -> Iterator[Step]:
    begun = {}
    for event in events:
        if isinstance(event, Observed) and event.name == "user":
            yield Step(None, {}, event.data["text"])
        elif isinstance(event, Began) and isinstance(event.arguments, dict):
            begun[event.index] = event
        elif isinstance(event, Ended) and event.index in begun:
            call = begun.pop(event.index)
            yield Step(call.tool, call.arguments, "Error" if event.error else event.result)


def through_guard(guard: Guard, runs: list[list[Step]]) -> list[bool]:
    verdicts = []
    for run in runs:
        session = guard.session()
        for tool, arguments, text in run:
            if tool is None:
                session.observe("user", {"text": text})
                continue
            decision = session.begin(tool, arguments)
            verdicts.append(decision.allowed)
            if decision.allowed:
                session.end(decision, text)
    return verdicts


def through_checker(runs: list[list[Step]]) -> list[bool]:
    verdicts = []
    for run in runs:
        checker = AirlineChecker(NOW)
        for tool, arguments, text in run:
            if tool is None:
                checker.user_said(text)
                continue
            verdicts.append(checker.allows(tool, arguments))
            if verdicts[-1]:
                checker.record(tool, arguments, text)
    return verdicts


def rows() -> Iterator[Row]:
    runs = conversations()
    if not runs:
        return
    guard = Guard.from_file(POLICY, clock=lambda: NOW)
    verdicts = through_guard(guard, runs)
    assert verdicts == through_checker(runs), "the two must decide alike"
    times = best_seconds(lambda: through_guard(guard, runs), lambda: through_checker(runs))
    ours, plain = (1e6 * each / len(verdicts) for each in times)
    yield Row("the airline policy, for each recorded call", ours, plain, "plain Python", "µs", 2)

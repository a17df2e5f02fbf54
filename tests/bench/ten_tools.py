"""Ten ordinary tools on the official SDK. Made-up arguments work, so any release gets to the questions."""

from typing import Annotated, Literal

from mcp.server.mcpserver import Elicit, MCPServer, Resolve
from pydantic import BaseModel, Field

server = MCPServer("office", log_level="ERROR")


class Sure(BaseModel):
    sure: bool


class Reason(BaseModel):
    reason: str = Field(max_length=200)


class Room(BaseModel):
    room: Literal["small", "large", "garden"]
    people: int = Field(ge=1, le=40)


class Shipping(BaseModel):
    speed: Literal["standard", "express"]
    insured: bool = False


class Days(BaseModel):
    days: int = Field(ge=1, le=30)


def sure_of(name: str) -> Elicit[Sure]:
    return Elicit(f"Go ahead with {name}?", Sure)


def reason_for(name: str) -> Elicit[Reason]:
    return Elicit(f"Why {name}?", Reason)


def room_for(name: str) -> Elicit[Room]:
    return Elicit(f"Where is {name} held?", Room)


def shipping_of(name: str) -> Elicit[Shipping]:
    return Elicit(f"How is {name} sent?", Shipping)


def days_for(name: str) -> Elicit[Days]:
    return Elicit(f"For how many days is {name} needed?", Days)


def sure_of_room(name: str, room: Annotated[Room, Resolve(room_for)]) -> Elicit[Sure]:
    return Elicit(f"Book the {room.room} room for {name}, with {room.people} people?", Sure)


def sure_of_days(name: str, days: Annotated[Days, Resolve(days_for)]) -> Elicit[Sure]:
    return Elicit(f"Lend {name} for {days.days} days?", Sure)


Confirmed = Annotated[Sure, Resolve(sure_of)]


@server.tool()
def archive_project(name: str, answer: Confirmed) -> str:
    return f"Archived {name}." if answer.sure else "Nothing was archived."


@server.tool()
def revoke_badge(name: str, answer: Confirmed) -> str:
    return f"The badge of {name} is revoked." if answer.sure else "The badge stays valid."


@server.tool()
def order_supplies(name: str, boxes: Annotated[int, Field(ge=1, le=50)], answer: Confirmed) -> str:
    return f"Ordered {boxes} boxes of {name}." if answer.sure else "Nothing was ordered."


@server.tool()
def publish_notice(name: str, answer: Confirmed, to: Literal["team", "all"] = "team") -> str:
    return f"Published {name} to {to}." if answer.sure else "It stays a draft."


@server.tool()
def reject_claim(name: str, why: Annotated[Reason, Resolve(reason_for)]) -> str:
    return f"Rejected {name}: {why.reason}"


@server.tool()
def close_ticket(name: str, why: Annotated[Reason, Resolve(reason_for)], answer: Confirmed) -> str:
    return f"Closed {name}: {why.reason}" if answer.sure else "It stays open."


@server.tool()
def send_parcel(name: str, how: Annotated[Shipping, Resolve(shipping_of)]) -> str:
    return f"Sent {name} by {how.speed}, {'insured' if how.insured else 'at your risk'}."


@server.tool()
def extend_pass(name: str, days: Annotated[Days, Resolve(days_for)]) -> str:
    return f"The pass of {name} lasts {days.days} days longer."


@server.tool()
def book_room(
    name: str, room: Annotated[Room, Resolve(room_for)], answer: Annotated[Sure, Resolve(sure_of_room)]
) -> str:
    return f"Booked the {room.room} room for {room.people} people." if answer.sure else "No room was booked."


@server.tool()
def lend_laptop(
    name: str, days: Annotated[Days, Resolve(days_for)], answer: Annotated[Sure, Resolve(sure_of_days)]
) -> str:
    return f"Lent {name} for {days.days} days." if answer.sure else "Nothing was lent."


if __name__ == "__main__":
    server.run("stdio")

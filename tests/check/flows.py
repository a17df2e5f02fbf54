"""Makes up a tool's flow from a seed, with one planted fault or none.

`python -m tests.check.flows FIRST LAST` measures how often Explore finds the fault.
"""

import json
import random
import secrets
import sys
from contextlib import contextmanager
from dataclasses import dataclass

import inspector
from tests.support.scripted import asks, done, error, scripted

KINDS = ("branch", "branch", "threshold", "threshold", "text", "loop", "options", "several")


@dataclass
class Question:
    key: str
    kind: str
    fields: dict
    # Where the answers lead: positions in the flow, of which the last is the confirmation.
    onward: list
    threshold: int = 0

    def following(self, at, content):
        if self.kind == "branch":
            return self.onward[self.fields["way"]["enum"].index(content["way"]) % len(self.onward)]
        if self.kind == "threshold":
            return self.onward[-1 if content["amount"] > self.threshold else 0]
        return at if self.kind == "loop" and content["keep"] else self.onward[0]


class Flow:
    """The same seed gives the same questions, with or without the fault."""

    def __init__(self, seed, planted):
        self.random = random.Random(seed)
        count = self.random.randint(3, 8)
        self.questions = [self._question(at, count) for at in range(count)]
        self.questions.append(Question("confirm", "confirm", {}, [None]))
        self.fault, fails = self._fault()
        self.fails = fails if planted else lambda answers: False

    def _question(self, at, count):
        kind, choose = self.random.choice(KINDS), self.random.choice
        most = choose((9, 100, 750, 20_000))
        fields = {
            "branch": {
                "way": {"type": "string", "enum": ["red", "green", "blue", "grey"][: choose((2, 3, 4))]}
            },
            "threshold": {"amount": {"type": "integer", "minimum": choose((0, 1)), "maximum": most}},
            "text": {"name": {"type": "string", "maxLength": 80}, "note": {"type": "string"}},
            "loop": {"thing": {"type": "string"}, "keep": {"type": "boolean"}},
            "options": {"size": {"type": "string", "enum": ["S", "M", "L"]}, "gift": {"type": "boolean"}},
            "several": {"tags": {"type": "array", "items": {"type": "string", "enum": ["a", "b", "c"]}}},
        }[kind]
        # Every question can be reached, but some only by one answer.
        onward = [at + 1, self.random.randint(at + 1, count)] if kind in ("branch", "threshold") else [at + 1]
        self.random.shuffle(onward)
        return Question(f"{kind}_{'abcdefgh'[at]}", kind, fields, onward, self.random.randint(2, most - 2))

    def _fault(self):
        """Its name, and what tells from all the answers so far that the tool crashes."""
        question = self.random.choice(self.questions[:-1])
        name, bad = self.random.choice(list(self._triggers(question).items()))
        when = "at once" if name in ("decline", "cancel") else self.random.choice(("at once", "at the end"))

        def fails(answers):
            own = [answer for key, answer in answers if key == question.key]
            return bool(own) and bad(own) and (when == "at once" or answers[-1] == ["confirm", {}])

        return f"{question.key}: {name}, {when}", fails

    def _triggers(self, question):
        def on(test):
            return lambda own: isinstance(own[-1], dict) and test(own[-1])

        amount, limit = question.fields.get("amount", {}), question.threshold
        by_kind = {
            "branch": {"last choice": on(lambda got: got["way"] == question.fields["way"]["enum"][-1])},
            "threshold": {
                "maximum": on(lambda got: got["amount"] == amount["maximum"]),
                "minimum": on(lambda got: got["amount"] == amount["minimum"]),
                "above the threshold": on(lambda got: got["amount"] > limit),
                "at the threshold": on(lambda got: got["amount"] == limit),
            },
            "text": {
                "empty": on(lambda got: not got["name"]),
                "long": on(lambda got: len(got["name"]) > 64),
                "non-ASCII": on(lambda got: not got["name"].isascii()),
                "quote": on(lambda got: "'" in got["name"]),
                "left out": on(lambda got: "note" not in got),
            },
            "loop": {"fourth turn": lambda own: len(own) >= 4, "one turn": on(lambda got: not got["keep"])},
            "options": {"a pair": on(lambda got: got["size"] == "L" and not got["gift"])},
            "several": {
                "none": on(lambda got: not got["tags"]),
                "all": on(lambda got: len(got["tags"]) == 3),
            },
        }
        refusal = self.random.choice(("decline", "cancel"))
        return by_kind[question.kind] | {refusal: lambda own: own[-1] == refusal}

    def __call__(self, request):
        if "requestState" not in request.params:
            return self._ask(0, [])
        at, answers = json.loads(request.params["requestState"])
        question, (response,) = self.questions[at], request.params["inputResponses"].values()
        answers.append([question.key, response.get("content", response["action"])])
        if self.fails(answers):
            return error(-32603, "Internal error")
        if response["action"] != "accept":
            return done(f"Stopped request {secrets.token_hex(6)}.", isError=True)
        if (following := question.following(at, response["content"])) is None:
            return done(f"Order {secrets.token_hex(6)} is placed.")
        return self._ask(following, answers)

    def _ask(self, at, answers):
        question = self.questions[at]
        turn = sum(key == question.key for key, _ in answers)
        schema = {"type": "object", "properties": question.fields}
        schema["required"] = [name for name in question.fields if name != "note"]
        message = f"Request {secrets.token_hex(6)}, after {json.dumps(answers[-1:])[:80]}: {question.key}?"
        ask = {"method": "elicitation/create", "params": {"message": message, "requestedSchema": schema}}
        key = f"{question.key}_{turn}" if question.kind == "loop" else question.key
        return asks(json.dumps([at, answers]), **{key: ask})


@contextmanager
def serving(handler, tools=("order",)):
    """A library connection to a server whose tools are that function."""
    with scripted(list(tools)) as server:
        server.on("tools/call", handler)
        with inspector.connect(server.url) as connected:
            yield connected, server


def explored(flow, **options):
    with serving(flow) as (connected, _):
        return connected.explore("order", **options)


def measure(seeds):
    found = once = alarms = complete = 0
    for seed in seeds:
        flow = Flow(seed, planted=True)
        faulty, sound = explored(flow), explored(Flow(seed, planted=False))
        found, once = found + bool(faulty.findings), once + (len(faulty.findings) == 1)
        alarms, complete = alarms + bool(sound.findings), complete + sound.complete
        steps = f"{len(sound.steps)} of {len(flow.questions)} steps"
        print(
            f"{seed}: {len(faulty.findings)} in {faulty.runs} runs; {steps} in {sound.runs}; {flow.fault}",
            flush=True,
        )
    print(
        f"Of {len(seeds)}: {found} found, {once} reported once, {alarms} false alarms, {complete} complete."
    )


if __name__ == "__main__":
    measure(range(int(sys.argv[1]), int(sys.argv[2]) + 1))

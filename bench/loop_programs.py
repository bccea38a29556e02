"""Writes random JAX programs of loops, conds and updates, as Python source.

A program's state is a vector `v[n]`, a table `m[n, 8]` and a short vector `h[8]`. Its outer loop makes n / 4 trips.
Only integers decide branches and places, so rounding cannot send two back ends different ways.
"""

import random
from collections.abc import Callable
from dataclasses import dataclass, field

WIDTH, BATCH = 8, 4

# In these, {i} is a place in `v` or `m`, {p} is a predicate, and {k} is a few places, which may repeat.
READS = [
    "h = jnp.tanh(h + v[{i}])",
    "h = jnp.tanh(h * m[{i}] + 0.3)",
    "h = 0.5 * h + 0.1 * lax.dynamic_slice(v, ({i},), (8,))",
    "h = jnp.tanh(lax.dynamic_slice(m, ({i}, 0), (8, 8)) @ h)",
    "h = jnp.sin(h + m[{k}].mean(0))",
    "h = 0.5 * h + 0.1 * v[{k}].sum()",
    "h = h.at[{i} % 8].set(m[{i}, {i} % 8])",
    "h = jnp.where({p}, m[{i}], jnp.roll(h, 1))",
]
WRITES = [
    "v = v.at[{i}].set(h[0])",
    "v = v.at[{i}].add(0.1 * h.sum())",
    "v = v.at[{i}].set(0.5 * (v[{i}] + v[{i}]) + h[1])",
    "v = v.at[{k}].add(0.1 * h[:4])",
    "v = lax.dynamic_update_slice(v, h, ({i},))",
    "v = jnp.where({p}, v.at[{i}].set(h[2]), v)",
    "v = v.at[jnp.where({p}, {i}, n)].set(h[3], mode='drop')",
    "m = m.at[{i}].set(h)",
    "m = m.at[{i}].add(0.1 * h)",
    "m = m.at[{i}, {i} % 8].set(v[{i}])",
    "m = m.at[{i}].set(jnp.tanh(m[{i}] + h))",
    "m = m.at[{k}].add(0.1 * h)",
    "m = lax.dynamic_update_slice(m, jnp.outer(h[:2], h), ({i}, 0))",
    "m = m.at[{i}, 2:5].set(h[:3])",
]
# These touch a whole array, as they are written.
SWEEPS = [
    "h = jnp.tanh(h + jnp.where(jnp.arange(n) < {i}, v, 0).sum() / n)",
    "h = jnp.tanh(h + jnp.where(jnp.arange(n) >= {i}, v, 0) @ m / n)",
    "h = 0.5 * h + 0.1 * v.mean()",
    "v = jnp.where(jnp.arange(n) == {i}, h[0], v)",
    "v = 0.9 * v + 0.01 * (m @ h)",
    "v = 0.5 * (v + jnp.roll(v, 1))",
    "m = m.at[:, {i} % 8].set(0.5 * v)",
]
PREDICATES = ["{i} % 2 == 0", "{i} % 5 != 0", "{i} < n // 2", "{i} >= 0"]
SEVERAL_PLACES = ["lax.dynamic_slice(places, ({i},), (4,))", "({i} + 3 * jnp.arange(4)) % n"]
STATE = "(v, m, h)"

Lines = list[str]


def indent(lines: Lines) -> Lines:
    return ["    " + line for line in lines]


@dataclass
class Writer:
    dice: random.Random
    is_differentiable: bool  # Reverse mode needs trip counts that are constants.
    counters: list[str] = field(default_factory=list)
    names: int = 0

    def name(self, stem: str) -> str:
        self.names += 1
        return f"{stem}{self.names}"

    def place(self) -> str:
        counter = "(" + " + ".join(self.counters) + ")" if len(self.counters) > 1 else self.counters[0]
        return self.dice.choice([counter, counter, f"(n - 1 - {counter})", f"places[{counter}]", f"places[{counter}]"])

    def fill(self, template: str) -> str:
        """Each hole gets a choice of its own."""
        choices: dict[str, Callable[[], str]] = {
            "{p}": lambda: self.dice.choice(PREDICATES),
            "{k}": lambda: self.dice.choice(SEVERAL_PLACES),
            "{i}": self.place,
        }
        for hole, choose in choices.items():
            while hole in template:
                template = template.replace(hole, choose(), 1)
        return template

    def statement(self, depth: int) -> Lines:
        if depth < 2 and self.dice.random() < 0.4 - 0.15 * depth:
            return self.dice.choice([self.cond, self.cond, self.switch, self.select, self.call, self.loop])(depth + 1)
        return [self.fill(self.dice.choice(self.dice.choices([READS, WRITES, SWEEPS], [8, 11, 1])[0]))]

    def function(self, name: str, depth: int, parameters: str = "state", result: str = STATE) -> Lines:
        count = self.dice.randint(1, 2) if depth else self.dice.randint(2, 4)
        body = [line for _ in range(count) for line in self.statement(depth)]
        return [f"def {name}({parameters}):", *indent(["v, m, h = state", *body, f"return {result}"])]

    def branch(self, depth: int) -> tuple[str, Lines]:
        if self.dice.random() < 0.5:
            return "lambda state: state", []
        name = self.name("branch")
        return name, self.function(name, depth)

    def cond(self, depth: int) -> Lines:
        name, (other, lines) = self.name("branch"), self.branch(depth)
        return [*self.function(name, depth), *lines, self.fill(f"v, m, h = lax.cond({{p}}, {name}, {other}, {STATE})")]

    def switch(self, depth: int) -> Lines:
        branches = [self.branch(depth) for _ in range(3)]
        names = ", ".join(name for name, _ in branches)
        call = self.fill(f"v, m, h = lax.switch({{i}} % 3, [{names}], {STATE})")
        return [*(line for _, lines in branches for line in lines), call]

    def select(self, depth: int) -> Lines:
        name = self.name("attempt")
        choose = self.fill("lambda new, old: jnp.where({p}, new, old)")
        return [*self.function(name, depth), f"v, m, h = jax.tree.map({choose}, {name}({STATE}), {STATE})"]

    def call(self, depth: int) -> Lines:
        name, wrapper = self.name("callee"), self.dice.choice(["jit", "checkpoint"])
        return [*self.function(name, depth), f"v, m, h = jax.{wrapper}({name})({STATE})"]

    def loop(self, depth: int) -> Lines:
        kind = self.dice.choice(["fori", "scan"] if self.is_differentiable else ["fori", "scan", "while"])
        trips = str(self.dice.randint(2, 4)) if depth else "n // 4"
        if kind == "while":
            trips = self.fill("{i} % 4") if depth else "n // 4 - places[0] % 8"
        name, counter = self.name("body"), self.name("i")
        self.counters.append(counter)
        if kind == "scan":
            lines = self.function(name, depth, f"state, {counter}", f"{STATE}, h")
            reverse = self.dice.random() < 0.25
            lines += [f"{STATE}, stack = lax.scan({name}, {STATE}, jnp.arange({trips}), reverse={reverse})"]
            lines += ["h = stack.mean(0)"]
        elif kind == "fori":
            lines = self.function(name, depth, f"{counter}, state")
            lines += [f"v, m, h = lax.fori_loop(0, {trips}, {name}, {STATE})"]
        else:
            lines = self.function(name, depth, f"{counter}, state", f"{counter} + 1, {STATE}")
            lines += [f"_, {STATE} = lax.while_loop(lambda c: c[0] < {trips}, lambda c: {name}(*c), (0, {STATE}))"]
        self.counters.pop()
        return lines


@dataclass(frozen=True)
class Program:
    source: str  # Defines `main(v, m, h, places)`.
    is_batched: bool  # Its arguments have a first dimension of BATCH.


def write_program(seed: int) -> Program:
    dice = random.Random(seed)
    is_batched, is_differentiated = dice.random() < 0.35, dice.random() < 0.35
    loop = Writer(dice, is_differentiated).loop(0)
    result = "(h**2).sum() + v.mean() + m.mean()" if is_differentiated else "v, m, h"
    main = "jax.value_and_grad(program, (0, 1, 2))" if is_differentiated else "program"
    lines = ["import jax", "import jax.numpy as jnp", "from jax import lax", "", "def program(v, m, h, places):"]
    lines += indent(["n = len(v)", *loop, f"return {result}"])
    lines += ["", f"main = jax.vmap({main})" if is_batched else f"main = {main}", ""]
    return Program("\n".join(lines), is_batched)

"""Chats with a Llama-family model in plain JAX, and prints each token as it comes.

With a prompt it answers once. Without one it answers each line of its input, and remembers the conversation.
SmolLM2, the default, is the work of Hugging Face.
"""

import argparse
import re
import sys
import time
from collections.abc import Iterable, Iterator
from functools import partial
from pathlib import Path
from typing import NamedTuple, NoReturn

import jax
import jax.numpy as jnp
import numpy as np
from huggingface_hub import snapshot_download
from jinja2 import TemplateError
from jinja2.sandbox import ImmutableSandboxedEnvironment
from safetensors import SafetensorError
from tokenizers import Tokenizer

import llama
from mnist import back_end, positive

FILES = ["*config.json", "tokenizer.json", "chat_template.jinja", "model*.safetensors", "model.safetensors.index.json"]
CHUNK = 64  # A prompt goes in so many tokens at a time, so that any length needs the same two programs.
ESCAPE = "\U0010fffd"  # A private character, which no template uses.

Message = dict[str, str]


class Sampling(NamedTuple):
    temperature: float  # 0 takes the likeliest token.
    top_k: int
    top_p: float


def sample(logits: jax.Array, key: jax.Array, sampling: Sampling) -> jax.Array:
    if sampling.temperature == 0:
        return logits.argmax()
    best, tokens = jax.lax.top_k(logits / sampling.temperature, min(sampling.top_k, len(logits)))
    shares = jax.nn.softmax(best)
    is_kept = shares.cumsum() - shares < sampling.top_p
    return tokens[jax.random.categorical(key, jnp.where(is_kept, best, -jnp.inf))]


@partial(jax.jit, static_argnames=("config", "sampling"), donate_argnames="cache")
def advance(
    config: llama.Config,
    sampling: Sampling,
    weights: llama.Weights,
    cache: llama.Cache,
    key: jax.Array,
    tokens: jax.Array,
    start: jax.Array,
    count: jax.Array,
) -> tuple[llama.Cache, jax.Array]:
    """Only `count` of the tokens are real. Later ones overwrite what the rest leave in the cache."""
    cache, logits = llama.forward(config, weights, cache, tokens, start, count - 1)
    return cache, sample(logits, jax.random.fold_in(key, start + count), sampling)


def refuse_in_template(message: str) -> NoReturn:
    raise TemplateError(message)


class Vocabulary:
    """Turns a conversation into tokens, by the model's own template. That is the model's code, so it has a sandbox."""

    def __init__(self, folder: Path) -> None:
        self.tokenizer = Tokenizer.from_file(str(folder / "tokenizer.json")).compile()
        settings = llama.read_json(folder / "tokenizer_config.json")
        marks = {name: settings.get(name) or "" for name in ("bos_token", "eos_token")}
        self.marks = {name: mark["content"] if isinstance(mark, dict) else mark for name, mark in marks.items()}
        added = llama.read_json(folder / "tokenizer.json").get("added_tokens", [])
        self.special = [token["content"] for token in added if token["special"]]
        self.stops = {token["id"] for token in added if token["content"] == self.marks["eos_token"]}
        for name in ("config.json", "generation_config.json"):
            self.stops.update(np.ravel(llama.read_json(folder / name).get("eos_token_id", [])).tolist())

        file = folder / "chat_template.jinja"
        source = file.read_text(encoding="utf-8") if file.exists() else settings.get("chat_template")
        if isinstance(source, list):
            source = {each["name"]: each["template"] for each in source}.get("default")
        if not source:
            raise llama.ModelError("it has no chat template; take one that is tuned for instructions")
        sandbox = ImmutableSandboxedEnvironment(
            trim_blocks=True, lstrip_blocks=True, extensions=["jinja2.ext.loopcontrols"]
        )
        self.template = sandbox.from_string(
            source, {"raise_exception": refuse_in_template, "strftime_now": time.strftime}
        )

    def encode(self, messages: list[Message]) -> list[int]:
        """A special token that a message spells out stays text. It passes through the template as its number."""
        hidden = [*self.special, ESCAPE]
        pattern = re.compile("|".join(map(re.escape, hidden)))
        escaped = [
            each | {"content": pattern.sub(lambda found: f"{ESCAPE}{hidden.index(found[0])}{ESCAPE}", each["content"])}
            for each in messages
        ]
        tokens: list[int] = []
        for i, part in enumerate(
            self.template.render(messages=escaped, add_generation_prompt=True, **self.marks).split(ESCAPE)
        ):
            text = hidden[int(part)] if i % 2 else part
            tokens += self.tokenizer.encode(text, add_special_tokens=False, encode_special_tokens=i % 2 == 1).ids
        return tokens


class Speaker:
    """The model, with the tokens that its cache holds."""

    def __init__(self, folder: Path, config: llama.Config, arguments: argparse.Namespace) -> None:
        self.context = min(arguments.context, config.positions)
        self.weights = llama.read_weights(folder, config, arguments.weights)
        self.cache = llama.empty_cache(config, self.context + CHUNK)
        self.advance = partial(advance, config, Sampling(arguments.temperature, arguments.top_k, arguments.top_p))
        self.key = jax.random.key(arguments.seed)
        self.seen: list[int] = []

    def take_in(self, tokens: list[int], room: int) -> int:
        padded = np.array(tokens + [0] * (room - len(tokens)), np.int32)
        self.cache, token = self.advance(self.weights, self.cache, self.key, padded, len(self.seen), len(tokens))
        self.seen += tokens
        return int(token)

    def continue_from(self, prompt: list[int]) -> Iterator[int]:
        """Ends when the context is full. The part of the prompt that the cache has is not read again."""
        while self.seen != prompt[: min(len(self.seen), len(prompt) - 1)]:
            self.seen.pop()
        for start in range(len(self.seen), len(prompt), CHUNK):
            token = self.take_in(prompt[start : start + CHUNK], CHUNK)
        yield token
        while len(self.seen) < self.context:
            yield (token := self.take_in([token], 1))


def answer(speaker: Speaker, vocabulary: Vocabulary, prompt: list[int], arguments: argparse.Namespace) -> str:
    stream, pieces, tokens, times = vocabulary.tokenizer.decode_stream(skip_special_tokens=True), [], [], []
    for token in speaker.continue_from(prompt):
        if token in vocabulary.stops:
            break
        tokens.append(token)
        times.append(time.perf_counter())
        pieces.append(stream.step(token) or "")
        print(pieces[-1], end="", flush=True)
        if len(tokens) == arguments.tokens:
            break
    print()
    if arguments.verbose:
        print("Tokens:", *tokens)
    if arguments.verbose and len(times) > 2:  # The first two calls may compile.
        print(f"Speed: {(len(times) - 2) / (times[-1] - times[1]):.1f} tokens per second on {back_end()}")
    return "".join(pieces)


def typed_lines() -> Iterator[str]:
    try:
        while True:
            if line := input("> " if sys.stdin.isatty() else "").strip():
                yield line
    except EOFError:
        return


def converse(folder: Path, lines: Iterable[str], arguments: argparse.Namespace) -> None:
    if missing := [name for name in ("config.json", "tokenizer.json") if not (folder / name).is_file()]:
        raise llama.ModelError(f"it lacks {', '.join(missing)}")
    config, vocabulary = llama.read_config(folder), Vocabulary(folder)
    speaker = Speaker(folder, config, arguments)
    messages = [{"role": "system", "content": arguments.system}] if arguments.system else []
    for line in lines:
        messages.append({"role": "user", "content": line})
        if len(prompt := vocabulary.encode(messages)) > speaker.context:
            raise llama.ModelError(f"the conversation has {len(prompt)} tokens, and the context is {speaker.context}")
        messages.append({"role": "assistant", "content": answer(speaker, vocabulary, prompt, arguments)})


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("prompt", nargs="?")
    parser.add_argument(
        "--model", default="HuggingFaceTB/SmolLM2-135M-Instruct", help="a folder, or a name on Hugging Face"
    )
    parser.add_argument("--weights", choices=llama.PRECISIONS, default="bf16", help="how they are held (%(default)s)")
    parser.add_argument("--system", help="a message that sets the model's role")
    parser.add_argument("--tokens", type=positive, default=512, help="the most in an answer (%(default)s)")
    parser.add_argument("--context", type=positive, default=4096, help="the most in the conversation (%(default)s)")
    parser.add_argument("--temperature", type=float, default=0, help="0, the default, takes the likeliest token")
    parser.add_argument("--top-k", type=positive, default=50, help="how many tokens to sample from (%(default)s)")
    parser.add_argument("--top-p", type=float, default=0.9, help="how much of their probability (%(default)s)")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--verbose", action="store_true", help="print each answer's tokens and their speed")
    arguments = parser.parse_args()
    if not (arguments.temperature >= 0 and 0 < arguments.top_p <= 1):
        parser.error("the temperature must not be negative, and top-p must be above 0 and at most 1")
    try:
        is_folder = Path(arguments.model).is_dir()
        folder = Path(arguments.model if is_folder else snapshot_download(arguments.model, allow_patterns=FILES))
        converse(folder, typed_lines() if arguments.prompt is None else [arguments.prompt], arguments)
    except (llama.ModelError, OSError, SafetensorError, TemplateError, ValueError) as error:
        parser.exit(1, f"{parser.prog}: {arguments.model}: {error}\n")
    except KeyboardInterrupt:
        parser.exit(130, "\n")


if __name__ == "__main__":
    main()

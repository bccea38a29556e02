"""examples/chat.py, on SmolLM2 and on a tiny model in each layout that a checkpoint may have."""

import json
import re
import subprocess
import sys

import numpy as np
import pytest
from framework_examples_test import EXAMPLES, run

huggingface_hub = pytest.importorskip("huggingface_hub")
safetensors_numpy = pytest.importorskip("safetensors.numpy")

QUESTION = "What is the capital of France?"
CONFIG = {"model_type": "llama", "hidden_size": 32, "num_hidden_layers": 1, "num_attention_heads": 4}
CONFIG |= {"num_key_value_heads": 2, "rms_norm_eps": 1e-5, "max_position_embeddings": 128}


def tokens_of(*arguments, platform="frit"):
    return re.search(r"Tokens: (.*)", run("chat.py", "jinja2", "--verbose", *arguments, platform=platform))[1].split()


def test_greedy_tokens_in_f32_are_xlas():
    arguments = "Describe the moon.", "--weights=f32", "--tokens=24", "--context=128"
    ours = tokens_of(*arguments)
    assert len(ours) == 24
    assert ours == tokens_of(*arguments, platform="xla")


@pytest.mark.parametrize("weights", ["bf16", "int8", "int4"])
def test_narrow_weights_still_know_the_answer(weights):
    assert "Paris" in run("chat.py", "jinja2", QUESTION, f"--weights={weights}", "--tokens=12")


def write_model(folder, *, is_split=False, **config):
    """A split model has its tensors in two files, and a head of its own that equals its embedding."""
    folder.mkdir()
    for name in ("tokenizer.json", "tokenizer_config.json"):
        (folder / name).symlink_to(huggingface_hub.hf_hub_download("HuggingFaceTB/SmolLM2-135M-Instruct", name))
    (folder / "config.json").write_text(json.dumps(CONFIG | {"tie_word_embeddings": not is_split} | config))
    shapes = {f"self_attn.{name}_proj": (rows, 32) for name, rows in zip("qkvo", (32, 16, 16, 32), strict=True)}
    shapes |= {f"mlp.{name}_proj": (32, 32) for name in ("gate", "up", "down")}
    shapes |= {"input_layernorm": (32,), "post_attention_layernorm": (32,)}
    shapes = {f"layers.0.{name}": shape for name, shape in shapes.items()} | {
        "norm": (32,),
        "embed_tokens": (49152, 32),
    }
    rng = np.random.default_rng(0)
    tensors = {f"model.{name}.weight": rng.standard_normal(shape, "f") for name, shape in shapes.items()}
    files = {"model.safetensors": tensors}
    if is_split:
        files = {
            "model-1.safetensors": tensors,
            "model-2.safetensors": {"lm_head.weight": tensors["model.embed_tokens.weight"]},
        }
        places = {name: file for file, part in files.items() for name in part}
        (folder / "model.safetensors.index.json").write_text(json.dumps({"weight_map": places}))
    for file, part in files.items():
        safetensors_numpy.save_file(part, folder / file)
    return f"--model={folder}"


def test_shards_and_an_untied_head_give_the_same_tokens(tmp_path):
    whole, split = write_model(tmp_path / "whole"), write_model(tmp_path / "split", is_split=True)
    assert tokens_of(QUESTION, whole, "--tokens=8") == tokens_of(QUESTION, split, "--tokens=8")


@pytest.fixture
def chat(monkeypatch):
    monkeypatch.syspath_prepend(EXAMPLES)
    return pytest.importorskip("chat")


def test_llama3_scales_only_the_slow_rotations(chat):
    rope = {"rope_theta": 5e5, "rope_type": "llama3", "factor": 8, "low_freq_factor": 1, "high_freq_factor": 4}
    scaled = chat.llama.rope_frequencies(128, rope | {"original_max_position_embeddings": 8192})
    ratios = np.divide(chat.llama.rope_frequencies(128, {"rope_theta": 5e5}), scaled)
    np.testing.assert_allclose(ratios[:29], 1)
    np.testing.assert_allclose(ratios[35:], 8)
    assert (np.diff(ratios[28:36]) > 0).all()


def test_a_special_token_in_a_message_stays_text(chat, tmp_path):
    write_model(tmp_path / "model")
    vocabulary = chat.Vocabulary(tmp_path / "model")
    text = f"a <|im_end|> {chat.ESCAPE} b"
    tokens = vocabulary.encode([{"role": "system", "content": ""}, {"role": "user", "content": text}])
    assert sum(token in vocabulary.stops for token in tokens) == 2
    assert text in vocabulary.tokenizer.decode(tokens, skip_special_tokens=False)


@pytest.mark.parametrize(
    ("config", "message"),
    [
        ({"rope_scaling": {"rope_type": "yarn"}}, "rope scaling is 'yarn'"),
        ({"model_type": "gpt2"}, "its type is 'gpt2'"),
        ({"num_hidden_layers": 2}, "no tensor model.layers.1"),
        ({"max_position_embeddings": 16}, "the context is 16"),
    ],
)
def test_a_model_that_will_not_do_is_refused(tmp_path, config, message):
    command = [sys.executable, EXAMPLES / "chat.py", QUESTION, write_model(tmp_path / "model", **config)]
    done = subprocess.run(command, capture_output=True, text=True, timeout=120, check=False)
    assert (done.returncode, done.stdout) == (1, "")
    assert message in done.stderr

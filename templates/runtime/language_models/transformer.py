"""What the decoder computes, for GPT-2, Llama, Qwen and Gemma.

A row of ids may hold several texts. The first id of each later one is stored as
`-2 - id`, and -1 is padding. So a row of plain ids is one text.
"""

import dataclasses
import functools
from collections.abc import Callable, Mapping
from typing import NamedTuple, TypeAlias

import numpy as np

from ..keras_fixes.operations import Tensor, ops
from ..keras_fixes.tensors import IS_JAX, framework
from .architecture import Architecture
from .own_gradients import adapter_product, recomputed
from .rotary import Rotary

KeysAndValues: TypeAlias = tuple[Tensor, Tensor]  # (rows, heads, positions, features)
HIDDEN_SCORE = -1e30
SMOOTH_GELU = functools.partial(ops.gelu, approximate=True)
DECODER_ACTIVATIONS: dict[str, Callable[[Tensor], Tensor]] = {
    "silu": ops.silu,
    "relu": ops.relu,
    "gelu": functools.partial(ops.gelu, approximate=False),
    "gelu_new": SMOOTH_GELU,
    "gelu_pytorch_tanh": SMOOTH_GELU,
}


class Sight(NamedTuple):
    """Where each token stands in its text, and which others it may see."""

    positions: Tensor  # (rows, queries)
    visible: Tensor  # (rows, queries, keys)
    distances: Tensor  # (queries, keys)
    # With a cache: where the new keys go in it.
    slot: Tensor = None


def capped(values: Tensor, cap: float | None) -> Tensor:
    return cap * ops.tanh(values / cap) if cap else values


def sight_within_texts(texts: Tensor) -> Sight:
    """`texts` has the same number for all tokens of one text."""
    places = np.arange(texts.shape[1], dtype="int32")
    distances = ops.expand_dims(places, 1) - ops.expand_dims(places, 0)
    is_same = ops.equal(texts[:, :, None], texts[:, None, :])
    visible = ops.logical_and(is_same, distances >= 0)
    return Sight(ops.sum(ops.cast(visible, "int32"), 2) - 1, visible, distances)


def rotated(x: Tensor, positions: Tensor, rotary: Rotary) -> Tensor:
    speeds = np.array(rotary.speeds, "float32")
    angles = ops.cast(positions, "float32")[:, None, :, None] * speeds
    cos, sin = ops.cos(angles) * rotary.gain, ops.sin(angles) * rotary.gain
    first, second = ops.split(ops.cast(x, "float32"), 2, -1)
    return ops.concatenate([first * cos - second * sin, second * cos + first * sin], -1)


@dataclasses.dataclass
class Transformer:
    """Products are taken in `dtype`. Sums, norms and softmaxes stay in float32."""

    plan: Architecture
    weights: Mapping[str, Tensor]
    dtype: str = "float32"
    adapter_scale: float = 0.0
    recomputes: bool = False

    def product(self, pattern: str, *factors: Tensor) -> Tensor:
        return ops.einsum(pattern, *(ops.cast(each, self.dtype) for each in factors))

    def through(self, matrix: Tensor, x: Tensor) -> Tensor:
        """`matrix` has a row for each output. For one token, a CPU is far quicker with it on the left."""
        if x.shape[1] > 1 or not IS_JAX:
            return self.product("btd,ed->bte", x, matrix)
        turned = ops.tensordot(
            ops.cast(matrix, self.dtype), ops.cast(x[:, 0], self.dtype), (1, 1)
        )
        return ops.transpose(framework.lax.optimization_barrier(turned))[:, None]

    def linear(self, name: str, x: Tensor) -> Tensor:
        weights = self.weights
        matrix = weights[f"{name}.weight"]
        y = (
            self.product("btd,de->bte", x, matrix)
            if self.plan.is_gpt2
            else self.through(matrix, x)
        )
        if f"{name}.bias" in weights:
            y += ops.cast(weights[f"{name}.bias"], self.dtype)
        if f"{name}.lora_A.weight" in weights:
            narrow = self.product("btd,rd->btr", x, weights[f"{name}.lora_A.weight"])
            narrow *= self.adapter_scale
            y += adapter_product(
                narrow, ops.cast(weights[f"{name}.lora_B.weight"], self.dtype)
            )
        return y

    def norm(self, name: str, x: Tensor) -> Tensor:
        x, gain = (
            ops.cast(own, "float32") for own in (x, self.weights[f"{name}.weight"])
        )
        if self.plan.is_gpt2:
            x -= ops.mean(x, -1, keepdims=True)
        x *= ops.rsqrt(ops.mean(x * x, -1, keepdims=True) + self.plan.epsilon)
        if self.plan.is_gpt2:
            return x * gain + ops.cast(self.weights[f"{name}.bias"], "float32")
        return x * (1 + gain if self.plan.is_gemma else gain)

    def by_heads(self, x: Tensor) -> Tensor:
        size = self.plan.head_width
        split = ops.reshape(x, (-1, x.shape[1], x.shape[2] // size, size))
        return ops.transpose(split, (0, 2, 1, 3))

    def projections(self, at: int, x: Tensor, positions: Tensor) -> list[Tensor]:
        """A block's queries, keys and values."""
        block = self.plan.blocks()[at]
        if self.plan.is_gpt2:
            joined = self.linear(f"{block}.attn.c_attn", x)
            return list(map(self.by_heads, ops.split(joined, 3, -1)))
        found = []
        for side in "qkv":
            own = self.by_heads(self.linear(f"{block}.self_attn.{side}_proj", x))
            if f"{block}.self_attn.{side}_norm.weight" in self.weights:
                own = self.norm(f"{block}.self_attn.{side}_norm", own)
            if side != "v":
                own = rotated(own, positions, self.plan.rotaries[at])
            found.append(ops.cast(own, self.dtype))
        return found

    def attention(
        self, at: int, x: Tensor, sight: Sight, cache: KeysAndValues | None
    ) -> tuple[Tensor, KeysAndValues]:
        plan, count, visible = self.plan, x.shape[1], sight.visible
        queries, keys, values = self.projections(at, x, sight.positions)
        if cache:
            keys = ops.slice_update(cache[0], (0, 0, sight.slot, 0), keys)
            values = ops.slice_update(cache[1], (0, 0, sight.slot, 0), values)
        if plan.windows[at]:
            visible = ops.logical_and(visible, sight.distances < plan.windows[at])
        # The heads that share keys lie end to end, so that no key is repeated.
        groups, sharing = plan.key_value_heads, plan.heads // plan.key_value_heads
        queries = ops.reshape(queries, (-1, groups, sharing * count, plan.head_width))
        scores = ops.cast(self.product("bgqd,bgkd->bgqk", queries, keys), "float32")
        scores *= (plan.query_divisor or plan.head_width) ** -0.5
        visible = ops.tile(visible, (1, sharing, 1))[:, None]
        scores = ops.where(visible, capped(scores, plan.attention_cap), HIDDEN_SCORE)
        mixed = self.product("bgqk,bgkd->bgqd", ops.softmax(scores), values)
        mixed = ops.reshape(mixed, (-1, plan.heads, count, plan.head_width))
        mixed = ops.transpose(mixed, (0, 2, 1, 3))
        mixed = ops.reshape(mixed, (-1, count, plan.heads * plan.head_width))
        last = "attn.c_proj" if plan.is_gpt2 else "self_attn.o_proj"
        return self.linear(f"{plan.blocks()[at]}.{last}", mixed), (keys, values)

    def feed_forward(self, block: str, x: Tensor) -> Tensor:
        activate = DECODER_ACTIVATIONS[self.plan.activation]
        if self.plan.is_gpt2:
            wide = activate(self.linear(f"{block}.mlp.c_fc", x))
            return self.linear(f"{block}.mlp.c_proj", wide)
        gates = activate(self.linear(f"{block}.mlp.gate_proj", x))
        wide = gates * self.linear(f"{block}.mlp.up_proj", x)
        return self.linear(f"{block}.mlp.down_proj", wide)

    def block(
        self, at: int, x: Tensor, sight: Sight, cache: KeysAndValues | None = None
    ) -> tuple[Tensor, KeysAndValues]:
        plan, block = self.plan, self.plan.blocks()[at]
        first, second = "input_layernorm", "post_attention_layernorm"
        if plan.is_gpt2:
            first, second = "ln_1", "ln_2"
        found, cache = self.attention(
            at, self.norm(f"{block}.{first}", x), sight, cache
        )
        if plan.is_gemma:  # which also normalizes what each half adds
            found = self.norm(f"{block}.{second}", found)
            second = "pre_feedforward_layernorm"
        x += ops.cast(found, "float32")
        found = self.feed_forward(block, self.norm(f"{block}.{second}", x))
        if plan.is_gemma:
            found = self.norm(f"{block}.post_feedforward_layernorm", found)
        return x + ops.cast(found, "float32"), cache

    def recomputed_block(self, at: int, x: Tensor, sight: Sight) -> Tensor:
        """Its weights are arguments, as TensorFlow gives no gradient to anything else."""
        stem = f"{self.plan.blocks()[at]}."
        names = [name for name in self.weights if name.startswith(stem)]

        def run_block(x: Tensor, *weights: Tensor) -> Tensor:
            own = dict(zip(names, weights, strict=True))
            return dataclasses.replace(self, weights=own).block(at, x, sight)[0]

        return recomputed(run_block, x, *(self.weights[name] for name in names))

    def embedded(self, ids: Tensor, positions: Tensor) -> Tensor:
        x = ops.cast(ops.take(self.weights[self.plan.embedding], ids, 0), "float32")
        if self.plan.is_gpt2:
            table = self.weights["transformer.wpe.weight"]
            positions = ops.clip(positions, 0, self.plan.longest - 1)  # of padding
            x += ops.cast(ops.take(table, positions, 0), "float32")
        return x * self.plan.width**0.5 if self.plan.is_gemma else x

    def hidden(self, rows: Tensor) -> Tensor:
        """What the head takes, for each position."""
        is_start = rows < -1
        texts = ops.cumsum(ops.cast(is_start, "int32"), 1)
        sight = sight_within_texts(ops.where(ops.equal(rows, -1), -1, texts))
        ids = ops.where(is_start, -2 - rows, ops.maximum(rows, 0))
        x = self.embedded(ids, sight.positions)
        for at in range(len(self.plan.windows)):
            if self.recomputes:
                x = self.recomputed_block(at, x, sight)
            else:
                x = self.block(at, x, sight)[0]
        return self.norm(self.plan.last_norm, x)

    def logits(self, hidden: Tensor) -> Tensor:
        raw = self.through(self.weights[self.plan.head], hidden)
        return capped(ops.cast(raw, "float32"), self.plan.logit_cap)

    def next_logits(
        self, ids: Tensor, sight: Sight, caches: list[KeysAndValues] | None
    ) -> tuple[Tensor, list[KeysAndValues]]:
        """Of the token after each row's last, and each block's keys and values."""
        x, kept = self.embedded(ops.maximum(ids, 0), sight.positions), []
        for at in range(len(self.plan.windows)):
            x, cache = self.block(at, x, sight, caches[at] if caches else None)
            kept.append(cache)
        return self.logits(self.norm(self.plan.last_norm, x[:, -1:]))[:, 0], kept

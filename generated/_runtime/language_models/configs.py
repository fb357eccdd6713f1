"""The keys of a config.json that the decoder implements. `tpugen check` uses this too."""

import re
from collections.abc import Mapping
from typing import Any, NoReturn, TypeAlias

from ..errors import ScriptError

Config: TypeAlias = dict[str, Any]  # JSON, as transformers writes it

LLAMA_KEYS: Config = {
    "vocab_size": 32000,
    "hidden_size": 4096,
    "intermediate_size": 11008,
    "num_hidden_layers": 32,
    "num_attention_heads": 32,
    "num_key_value_heads": None,
    "head_dim": None,
    "hidden_act": "silu",
    "rms_norm_eps": 1e-6,
    "max_position_embeddings": 2048,
    "tie_word_embeddings": False,
    "rope_theta": 10000.0,
    "rope_scaling": None,
    "rope_parameters": None,
}
QWEN_KEYS: Config = LLAMA_KEYS | {
    "vocab_size": 151936,
    "intermediate_size": 22016,
    "num_key_value_heads": 32,
    "max_position_embeddings": 32768,
    "use_sliding_window": False,
    "sliding_window": 4096,
    "max_window_layers": 28,
    "layer_types": None,
}
GEMMA_KEYS: Config = LLAMA_KEYS | {
    "vocab_size": 256000,
    "hidden_size": 2304,
    "intermediate_size": 9216,
    "num_hidden_layers": 26,
    "num_attention_heads": 8,
    "num_key_value_heads": 4,
    "head_dim": 256,
    "hidden_activation": "gelu_pytorch_tanh",
    "max_position_embeddings": 8192,
    "tie_word_embeddings": True,
    "attention_bias": False,
    "query_pre_attn_scalar": 256,
    "sliding_window": 4096,
    "layer_types": None,
    "final_logit_softcapping": None,
}
# Each family's keys, with the values that transformers takes where a file has none.
FAMILY_KEYS: dict[str, Config] = {
    "gpt2": {
        "vocab_size": 50257,
        "n_positions": 1024,
        "n_embd": 768,
        "n_layer": 12,
        "n_head": 12,
        "n_inner": None,
        "activation_function": "gelu_new",
        "layer_norm_epsilon": 1e-5,
        "tie_word_embeddings": True,
    },
    "llama": LLAMA_KEYS | {"attention_bias": False, "mlp_bias": False},
    "qwen2": QWEN_KEYS,
    "qwen3": QWEN_KEYS | {"head_dim": 128, "attention_bias": False},
    "gemma2": GEMMA_KEYS
    | {"attn_logit_softcapping": 50.0, "final_logit_softcapping": 30.0},
    "gemma3_text": GEMMA_KEYS
    | {
        "vocab_size": 262208,
        "max_position_embeddings": 131072,
        "rope_theta": 1e6,
        "rope_local_base_freq": 10000.0,
        "sliding_window_pattern": None,
        "_sliding_window_pattern": 6,
    },
}
# These may stand only at the value that turns them off, or at null.
SWITCHED_OFF: Config = {
    "add_cross_attention": False,
    "attn_logit_softcapping": None,
    "is_encoder_decoder": False,
    "is_causal": True,
    "partial_rotary_factor": 1,
    "pruned_heads": {},
    "quantization_config": None,
    "rope_interleaved": False,
    "scale_attn_by_inverse_layer_idx": False,
    "scale_attn_weights": True,
    "use_bidirectional_attention": False,
    "use_mrope": False,
}
# These change nothing that a trained language model computes.
IDLE_KEYS = re.compile(
    r"model_type|architectures|_name_or_path|(torch_)?dtype|.*_token_id|.*(dropout|pdrop)"
    r"|transformers.*|unsloth.*|summary_.*|use_cache|cache_implementation|initializer_range"
    r"|_?num_labels|id2label|label2id|task_specific_params|is_llama_config|pretraining_tp"
    r"|n_ctx|n_special|predict_special_tokens|reorder_and_upcast_attn|sliding_window_size"
    r"|_attn_implementation.*|gradient_checkpointing|output_past|do_sample|max_length"
)


def refuse_key(source: str, key: str, value: object) -> NoReturn:
    stated = f"{key} = {value!r:.80}"
    raise ScriptError(f"{source} has {stated}, which the decoder does not implement.")


def with_defaults(config: Mapping[str, Any], source: str) -> Config:
    """Any key that could change the result, and is not implemented, is refused."""
    if (family := config.get("model_type")) not in list(FAMILY_KEYS):
        problem = f"{source} has model_type = {family!r}"
        raise ScriptError(f"{problem}, but the decoder has {', '.join(FAMILY_KEYS)}.")
    known = FAMILY_KEYS[str(family)]
    for key, value in config.items():
        is_off = key in SWITCHED_OFF and value in (None, SWITCHED_OFF[key])
        if not (key in known or is_off or IDLE_KEYS.fullmatch(key)):
            refuse_key(source, key, value)
    return known | dict(config)


def llama_config(
    vocabulary: int,
    length: int,
    layers: int,
    width: int,
    heads: int,
    key_value_heads: int | None = None,
    hidden: int | None = None,
) -> Config:
    """Of `decoder(...)`. By default a block's gated layers have the weights of a plain pair of 4 x `width`."""
    return {
        "model_type": "llama",
        "architectures": ["LlamaForCausalLM"],
        "vocab_size": vocabulary,
        "max_position_embeddings": length,
        "num_hidden_layers": layers,
        "hidden_size": width,
        "num_attention_heads": heads,
        "num_key_value_heads": key_value_heads or heads,
        "intermediate_size": hidden or -(-width // 12) * 32,
        "rms_norm_eps": 1e-5,
        "rope_theta": 10000.0,
        "tie_word_embeddings": True,
    }

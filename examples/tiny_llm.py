"""Writes a tiny language model with random weights for llama.cpp. Its text is endless nonsense in ASCII.

python examples/tiny_llm.py tiny.gguf
"""

import sys

import gguf
import numpy as np

_HEAD = 32
_SPECIAL = {"<unk>": gguf.TokenType.UNKNOWN, "<s>": gguf.TokenType.CONTROL, "</s>": gguf.TokenType.CONTROL}


def write_gguf(path, layers=2, width=64, seed=0):
    random = np.random.default_rng(seed)
    vocabulary = _SPECIAL | {f"<0x{byte:02X}>": gguf.TokenType.BYTE for byte in range(256)}
    vocabulary["\u2581"] = gguf.TokenType.NORMAL
    shapes = {
        "token_embd": (len(vocabulary), width),
        "output": (len(vocabulary), width),
        "output_norm": width,
    }
    block = dict.fromkeys(["attn_q", "attn_k", "attn_v", "attn_output"], (width, width))
    block |= dict.fromkeys(["ffn_gate", "ffn_up", "ffn_down"], (width, width))
    block |= dict.fromkeys(["attn_norm", "ffn_norm"], width)
    shapes |= {f"blk.{layer}.{name}": shape for layer in range(layers) for name, shape in block.items()}

    file = gguf.GGUFWriter(path, "llama")
    sizes = {
        "context_length": 2048,
        "block_count": layers,
        "embedding_length": width,
        "feed_forward_length": width,
        "attention.head_count": width // _HEAD,
        "rope.dimension_count": _HEAD,
    }
    for name, size in sizes.items():
        file.add_uint32(f"llama.{name}", size)
    file.add_layer_norm_rms_eps(1e-5)
    file.add_file_type(gguf.LlamaFileType.MOSTLY_F16)
    file.add_tokenizer_model("llama")
    file.add_token_list(list(vocabulary))
    file.add_token_types(list(vocabulary.values()))
    file.add_token_scores([0.0] * len(vocabulary))
    for name, shape in shapes.items():
        is_norm = name.endswith("norm")
        weights = np.ones(shape, "f4") if is_norm else random.normal(0, width**-0.5, shape).astype("f2")
        if name == "output":
            # A server refuses a reply that is not UTF-8, so only printable characters can win.
            weights[~np.isin(np.arange(len(vocabulary)) - len(_SPECIAL), range(33, 127))] = 0
        file.add_tensor(f"{name}.weight", weights)
    file.write_header_to_file()
    file.write_kv_data_to_file()
    file.write_tensors_to_file()
    file.close()
    return str(path)


if __name__ == "__main__":
    write_gguf(sys.argv[1])

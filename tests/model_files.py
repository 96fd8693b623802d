"""Write the headers of model files."""

import json
import struct

GGML_TYPES = {"F16": 1, "Q4_0": 2, "Q8_0": 8, "Q4_K": 12, "Q6_K": 14}


def gguf(tensors, vocabulary=3):
    def string(text):
        return struct.pack("<Q", len(text)) + text.encode()

    settings = string("general.architecture") + struct.pack("<I", 8) + string("llama")
    settings += string("tokenizer.ggml.tokens") + struct.pack("<IIQ", 9, 8, vocabulary) + string("word") * vocabulary
    infos = b"".join(
        string(name) + struct.pack("<IQQIQ", 2, 256, 256, GGML_TYPES[kind], 0) for name, kind in tensors.items()
    )
    return b"GGUF" + struct.pack("<IQQ", 3, len(tensors), 2) + settings + infos + bytes(64)


def safetensors(path, size, written=None):
    """A sparse file, which takes no room on the disk."""
    header = json.dumps({"weight": {"dtype": "F16", "shape": [size // 2], "data_offsets": [0, size]}}).encode()
    with open(path, "wb") as stream:
        stream.write(struct.pack("<Q", len(header)) + header)
        stream.truncate(8 + len(header) + (size if written is None else written))

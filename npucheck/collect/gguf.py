"""The header of a GGUF file: how many weights it holds of each type."""

from __future__ import annotations

import mmap
import struct
from typing import Any, BinaryIO

# ggml's types, by number.
_TYPES = dict(
    enumerate(
        """F32 F16 Q4_0 Q4_1 - - Q5_0 Q5_1 Q8_0 Q8_1 Q2_K Q3_K Q4_K Q5_K Q6_K Q8_K IQ2_XXS IQ2_XS IQ3_XXS IQ1_S IQ4_NL
        IQ3_S IQ2_S IQ4_XS I8 I16 I32 I64 F64 IQ1_M BF16 - - - TQ1_0 TQ2_0 - - - MXFP4""".split()  # noqa: SIM905
    )
)
_VALUE_SIZES = {0: 1, 1: 1, 2: 2, 3: 2, 4: 4, 5: 4, 6: 4, 7: 1, 10: 8, 11: 8, 12: 8}
_STRING, _ARRAY = 8, 9
_LONG = struct.Struct("<Q")
_MAX_ITEMS, _MAX_STRINGS = 1 << 17, 1 << 22


class GgufError(Exception):
    pass


def read_header(stream: BinaryIO) -> dict[str, Any]:
    if stream.read(4) != b"GGUF":
        raise GgufError("not a GGUF file")
    with mmap.mmap(stream.fileno(), 0, access=mmap.ACCESS_READ) as data:
        try:
            return _Reader(data).header()
        except (struct.error, OverflowError, KeyError, RecursionError):
            raise GgufError("the GGUF header is truncated or damaged") from None


class _Reader:
    def __init__(self, data: mmap.mmap) -> None:
        self.data, self.position, self.strings_left = data, 4, _MAX_STRINGS

    def take(self, layout: str) -> tuple[int, ...]:
        values = struct.unpack_from(layout, self.data, self.position)
        self.position += struct.calcsize(layout)
        return values

    def skip_strings(self, count: int) -> None:
        self.strings_left -= count
        if self.strings_left < 0:
            raise GgufError("the GGUF header is damaged: it claims too many strings")
        data, position, unpack = self.data, self.position, _LONG.unpack_from
        for _ in range(count):
            position += 8 + unpack(data, position)[0]
        self.position = position

    def skip_values(self, kind: int, count: int) -> None:
        if kind == _STRING:
            self.skip_strings(count)
        elif kind == _ARRAY:
            for _ in range(count):
                self.skip_values(*self.take("<IQ"))
        else:
            self.position += _VALUE_SIZES[kind] * count

    def header(self) -> dict[str, Any]:
        version, tensors, settings = self.take("<IQQ")
        if version not in (2, 3):
            raise GgufError(f"GGUF version {version} is not known")
        if max(tensors, settings) > _MAX_ITEMS:
            raise GgufError("the GGUF header is damaged: it claims too many entries")
        for _ in range(settings):
            self.skip_strings(1)
            self.skip_values(self.take("<I")[0], 1)
        weights: dict[str, int] = {}
        last_offset = 0
        for _ in range(tensors):
            start = self.position + 8
            self.skip_strings(1)
            (rank,) = self.take("<I")
            if rank > 4:
                raise GgufError("the GGUF header is damaged: a tensor has more than four dimensions")
            *shape, kind, offset = self.take(f"<{rank}QIQ")
            last_offset = max(last_offset, offset)
            # Embeddings, the output layer and norms often have another type without harm.
            if rank > 1 and not self.data[start : start + 10].startswith((b"token_embd", b"output")):
                count = 1
                for length in shape:
                    count *= length
                name = _TYPES.get(kind, "-").replace("-", f"type {kind}")
                weights[name] = weights.get(name, 0) + count
        if self.position + last_offset > len(self.data):
            raise GgufError("the file ends before its last tensor; the download is incomplete")
        return {"weights_by_type": weights}

"""Write minimal shared libraries without a compiler. Tests against the real loader use gcc instead."""

import platform
import struct

MACHINES = {"x86_64": 62, "aarch64": 183}
OTHER_ARCHITECTURE = "aarch64" if platform.machine() == "x86_64" else "x86_64"


def library(soname, defines=(), imports=(), needs=(), rpath="", architecture=""):
    strings = bytearray(b"\0")

    def add(text):
        strings.extend(text.encode() + b"\0")
        return len(strings) - len(text.encode()) - 1

    symbols = bytes(24) + b"".join(
        struct.pack("<IBxHQQ", add(name), 0x12, section, 0, 0)
        for section, names in enumerate((imports, defines))
        for name in names
    )
    entries = [*((1, add(name)) for name in needs), (14, add(soname)), (30, 8), *([(15, add(rpath))] if rpath else [])]
    hash_table = struct.pack("<II", 0, len(symbols) // 24)
    start, dynamic_size = 64 + 2 * 56, 16 * (len(entries) + 4)
    tables = start + dynamic_size
    entries += [(4, tables), (6, tables + 8), (5, tables + 8 + len(symbols)), (0, 0)]
    body = b"".join(struct.pack("<qQ", *entry) for entry in entries) + hash_table + symbols + strings
    machine = MACHINES[architecture or platform.machine()]
    header = b"\x7fELF\2\1\1" + bytes(9) + struct.pack("<HHIQQQIHHHHHH", 3, machine, 1, 0, 64, 0, 0, 64, 56, 2, 0, 0, 0)
    load = struct.pack("<IIQQQQQQ", 1, 4, 0, 0, 0, start + len(body), start + len(body), 4096)
    dynamic = struct.pack("<IIQQQQQQ", 2, 4, start, start, start, dynamic_size, dynamic_size, 8)
    return header + load + dynamic + body

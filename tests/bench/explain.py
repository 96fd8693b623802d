"""`npucheck explain` on large logs, beside grep counting the same literals."""

import random

from npucheck.explain import rules

from .measure import Row, measure

MB = 10**6
FAULT = "[rank5]: RuntimeError: NPU out of memory. Tried to allocate 2.00 GiB\n"
WARNINGS = (
    "[W compiler_depend.ts:51] Warning: CAUTION: The operator 'aten::isin' is not currently supported on the NPU "
    "backend and will fall back to run on the CPU.\n",
    "/venv/torch_npu/utils/path_manager.py:82: UserWarning: The /opt/cann owner does not match the current user.\n",
)


def ordinary_lines(size):
    """What a healthy job prints: metrics, progress bars, requests, plog and a warning in each hundred lines."""
    draw, lines, total = random.Random(0), [], 0
    while total < size:
        step, rank, value = draw.randrange(10**5), draw.randrange(8), draw.random()
        clock = f"{step % 24:02}:{step % 59:02}:{step % 53:02}"
        ordinary = (
            f"[rank{rank}] {{'loss': {value:.4f}, 'grad_norm': {value * 7}, 'learning_rate': {value / 1e4:.3e}}}\n",
            f" {step % 100}%|████▌     | {step}/100000 [{clock}<9:10:11, {value * 3:.2f}s/it]\r",
            f"(APIServer pid={4000 + rank}) INFO 03-14 {clock} [loggers.py:123] Engine 000: Avg generation throughput: "
            f"{value * 900:.1f} tokens/s, Running: {rank} reqs, Waiting: 0 reqs, GPU KV cache usage: {value:.1%}\n",
            f'INFO:     192.0.2.{rank}:{step} - "POST /v1/chat/completions HTTP/1.1" 200 OK\n',
            f"[INFO] RUNTIME({4000 + rank},python3):2030-03-14-{clock}.120.007 [stream.cc:1{rank}9] {step} "
            f"Synchronize: stream_id={rank}, task_id={step}, finished\n",
        )
        lines.append(draw.choice(WARNINGS if value < 0.01 else ordinary))
        total += len(lines[-1].encode())
    return "".join(lines).encode()


def write(path, block, size, middle=FAULT):
    with open(path, "wb") as stream:
        for half in (middle, ""):
            for _ in range(round(size / 2 / len(block))):
                stream.write(block)
            stream.write(half.encode())
    return path


def rows(bench):
    programs = {"base": bench.npucheck, "fast": bench.install_npucheck("fast")}
    log, literals = bench.scratch / "job.log", bench.scratch / "literals"
    literals.write_text("\n".join(anchor for signature in rules.builtin().signatures for anchor in signature.anchors))
    ordinary = ordinary_lines(5 * MB)
    one_line = ordinary.replace(b"\n", b" ").replace(b"\r", b" ")
    cases = (
        ("10 kB", ordinary[:5000], 10_000, FAULT, 11, {"base": "0.18 s"}),
        ("100 MB", ordinary, 100 * MB, FAULT, 3, {"base": "a tenth of 1 GB's time"}),
        ("1 GB", ordinary, 1000 * MB, FAULT, 1, {"base": "16.7 s (60 MB/s), 60 MiB", "fast": "3.3 s (300 MB/s)"}),
        ("one line of 100 MB", one_line, 100 * MB, FAULT.strip(), 1, {"base": "60 MiB", "fast": "60 MiB"}),
        ("10 MB, every line matches", FAULT.encode() * 1000, 10 * MB, "", 1, {"base": "60 MiB"}),
        ("100 MB, every line matches", FAULT.encode() * 1000, 100 * MB, "", 1, {"base": "60 MiB", "fast": "60 MiB"}),
    )
    for what, block, size, middle, runs, targets in cases:
        write(log, block, size, middle)
        # grep stops at the first match when its output is /dev/null, so it writes to a file.
        grep = measure("sh", "-c", 'exec grep -cF -f "$0" "$1" > "$0.count"', literals, log, runs=runs)
        for install, target in targets.items():
            figure = measure(programs[install], "explain", log, runs=runs, exits=(1,))
            yield Row(f"explain, {what}, {install} install", figure, target, "grep -cF", grep)
    log.unlink()

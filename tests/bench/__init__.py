"""The benchmark. Each module has `rows(bench)`, which yields measurements; docs/performance.md has the command."""

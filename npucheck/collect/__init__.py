"""All reading of a machine. The result is raw evidence; nothing here judges it.

This package is piped to bare nodes, so it keeps to the standard library of Python 3.7
and imports nothing from the rest of npucheck.
"""

"""Many nodes: inventory -> answers (survey or saved) -> judgement -> report.

Only `engine` and `ranges` know ClusterShell.
"""

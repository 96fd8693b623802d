"""What each command does, with no option parsing. Each `run` returns the exit code."""

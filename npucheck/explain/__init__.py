"""Name the cause of a crash: inputs -> passages -> observations -> diagnosis -> report."""

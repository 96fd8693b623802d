"""Which versions go together: vendor ordering, the matrices, one compatibility function, and the planner."""

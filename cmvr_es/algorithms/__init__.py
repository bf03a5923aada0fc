"""Model-based maths for the two arms. Pure, like `safety`."""

"""From an update rule to formulas and proofs, in SymPy."""

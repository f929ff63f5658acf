"""Steps tried on numbers, by an evaluator that shares nothing with the provers."""

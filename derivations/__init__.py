"""The paper's claims as data, and the verdicts on them."""

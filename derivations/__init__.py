"""The paper's claims as data, the computations that test them, and the report."""

"""General provers, and the verdicts they give."""

"""The symbols that formulas are written in.

They carry no assumptions, so each equals the plain ``sympy.Symbol`` of its name.
"""

from sympy import Symbol

gamma = Symbol("gamma")  # step size on the summed gradient
Delta = Symbol("Delta")  # momentum
zeta = Symbol("zeta")  # batch fraction
s = Symbol("s")  # one eigenvalue σ_j² of AAᵀ
z = Symbol("z")  # variable of the generating functions
t = Symbol("t")  # step number
Gamma = Symbol("Gamma")  # γζs
Omega = Symbol("Omega")  # 1 − Γ + Δ

"""The solvers, as people read them. kc.programs cuts the measured programs out of this text.

A part's body is pasted into the parser's loop as it stands. So all parts use the parser's names:
they read `operands`, and what they return becomes `symbol`.
"""

"""Stored runs: making one, reading and asking it, and finding, fitting and listing many."""

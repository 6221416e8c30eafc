"""Training runs, and what goes into their records. Start with loop.py."""

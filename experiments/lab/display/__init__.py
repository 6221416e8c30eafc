"""How things look: progress bars, tables of scores, the figures' style, and learning curves."""

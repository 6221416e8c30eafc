"""What a run trains on and is scored on. Start with text.py."""

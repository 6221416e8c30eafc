"""What `experiments.lab` offers: starting runs, one stored run, and comparing many."""

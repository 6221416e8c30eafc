"""What is measured on a stored model."""

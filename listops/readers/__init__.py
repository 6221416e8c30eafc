"""Reading what users save: files of expressions, and the tables of their own operations."""

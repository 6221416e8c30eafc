"""Runs on disk: storing and resuming one, and sharing many among workers."""

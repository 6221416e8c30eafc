"""What a script needs to be a command and a section of the report. Start with script.py."""

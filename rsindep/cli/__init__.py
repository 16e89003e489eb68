"""The command line: parse, forward, show."""

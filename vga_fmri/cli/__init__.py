"""The commands: arguments in, one frozen settings object out."""

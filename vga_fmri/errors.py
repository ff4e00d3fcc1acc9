"""The errors that users can act on."""


class InputError(Exception):
    """A file or an option cannot be used. The message names it, the cause and the remedy."""

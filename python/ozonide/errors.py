class OzonideError(Exception):
    """The server could not be started or reached, or it refused a call."""

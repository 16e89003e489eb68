"""The errors that rsindep raises. Each message is one line that names the cause."""


class RsindepError(Exception):
    """Root of every error that is about the user's data or set-up."""


class InputError(RsindepError, ValueError):
    """A scene, label, rule, model or option cannot be used as given."""


class OutputError(RsindepError, OSError):
    """An output cannot be written. Any older file of that name is unchanged."""


class ClusterError(RsindepError, ConnectionError):
    """The dask cluster cannot do the work."""

class Error(Exception):
    """The base of Tercet's exceptions."""


class RefusedError(Error, ValueError):
    """The config, model or input was refused. The message names the remedy."""


class DeniedError(Error, PermissionError):
    """A party does not know this identity, or does not let it do this."""


class UnavailableError(Error, ConnectionError):
    """A party is unreachable or busy, or a deadline passed. A retry may help."""


class IntegrityError(Error):
    """With four parties: a check failed, so one may be cheating. Tell the operators."""

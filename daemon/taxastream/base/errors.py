"""Errors that a user can act on. The command line prints their message and exits with their status."""


class TaxastreamError(Exception):
    exit_status = 1


class SettingError(TaxastreamError):
    """A wrong call or setting."""

    exit_status = 2


class InputError(TaxastreamError):
    """Input that can't be read. The message says where."""

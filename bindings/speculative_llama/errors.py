"""The exceptions of this package: one for each status of the C ABI."""


class SpeculativeError(Exception):
    """The base of every exception that this package raises for the native library."""


class ArgumentError(SpeculativeError, ValueError):
    """An id or count is out of range, or a kind or option is unknown."""


class CallOrderError(SpeculativeError):
    """The call does not fit the state of the sequence, such as an accept with no draft."""


class IncompatibleError(SpeculativeError, ValueError):
    """The models, contexts and kinds cannot work together."""


class DecodeError(SpeculativeError, RuntimeError):
    """llama.cpp could not decode a batch, as when the context is full."""


class BusyError(SpeculativeError):
    """The handle is in use by another thread, or by the call that runs this callback."""


class FileError(SpeculativeError, OSError, ValueError):
    """A file is missing, unreadable, damaged or could not be written."""


class VersionSkewError(SpeculativeError):
    """This package, its native library and llama.cpp are versions that cannot work together."""


class OutOfMemoryError(SpeculativeError, MemoryError):
    """The native library ran out of memory."""


class InternalError(SpeculativeError):
    """llama.cpp or the native library threw an exception."""

"""The C ABI, as cffi gives it. No other code names cffi."""

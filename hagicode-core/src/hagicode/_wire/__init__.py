"""Bytes to frames and back. No I/O."""

"""Converts images to AVIF in process."""

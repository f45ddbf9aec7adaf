"""Scripted model, recorder, replay and conformance suite for hagicode."""

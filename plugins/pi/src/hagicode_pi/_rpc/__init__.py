"""The RPC protocol that Pi and its forks share."""

"""Watches and drives coding agents in their terminal interfaces."""

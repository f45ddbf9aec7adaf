"""The scenarios of the conformance suite, by subject."""

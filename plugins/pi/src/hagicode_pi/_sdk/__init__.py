"""Pi's API on a live process. Nothing here is loaded with the provider."""

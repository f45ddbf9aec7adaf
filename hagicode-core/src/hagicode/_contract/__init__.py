"""What a plugin and the core agree on. `hagicode.plugin` is its public face."""

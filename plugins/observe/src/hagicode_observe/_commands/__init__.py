"""The subcommands `watch`, `top` and `hooks`."""

"""What stands between the brackets of a rule. `allows` is strict; `catches`, for deny and ask, is wide."""

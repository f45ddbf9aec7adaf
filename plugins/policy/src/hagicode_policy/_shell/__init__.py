"""What a command line runs and reads."""

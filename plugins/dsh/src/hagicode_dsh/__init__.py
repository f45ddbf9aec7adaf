"""The hagicode provider for Dsh, the DeepSeek Harness."""

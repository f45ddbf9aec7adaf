"""The hagicode provider for CodeBuddy."""

"""The hagicode provider for any Agent Client Protocol agent."""

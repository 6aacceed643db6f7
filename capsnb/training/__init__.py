"""Turn jobs into evidence, here or on a cluster."""

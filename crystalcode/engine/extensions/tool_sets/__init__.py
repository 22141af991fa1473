"""Tool sets: folders whose tools.json defines programs or Python functions as tools."""

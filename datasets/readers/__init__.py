"""Files and DataFrames into events."""

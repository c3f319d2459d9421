"""All that is about the MDCNS paper: its figures, its tables and its claims."""

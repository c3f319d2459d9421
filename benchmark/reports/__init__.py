"""Tables, figures and a page, from stored records alone. Nothing here imports torch."""

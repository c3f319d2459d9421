"""What a results folder holds, and how it is read and written. Nothing here imports torch."""

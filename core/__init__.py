"""What every other folder needs: errors, checked options, the cache folder and atomic files."""

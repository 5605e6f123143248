"""Worker processes for library_rows.py, one module for each set of libraries."""

"""Bytes into grids of text: CSV and other text, workbooks, Parquet and data frames."""

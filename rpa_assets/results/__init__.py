"""Results as Parquet files under DuckDB views, and the questions that are asked of them."""

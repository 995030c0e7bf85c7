"""`Benchmark`, the registry of benchmarks and data sources, and a module for each one that ships."""

"""The built-in sampler, which runs in this process."""

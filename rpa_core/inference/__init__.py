"""Running a model: samplers turn tokens into tokens, and chat models turn messages into text."""

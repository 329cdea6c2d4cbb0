"""A private network for live tests, benchmarks and the recording of training traffic."""

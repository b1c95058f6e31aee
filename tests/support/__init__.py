"""What tests and benchmarks share: real servers, clients and fault scenarios. It imports from neither."""

"""Kafka: the feeder and the worker."""

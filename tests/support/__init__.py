"""Helpers and mock libraries of the integration tests."""

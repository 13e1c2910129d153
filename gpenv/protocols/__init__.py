"""The contracts that model and agent plugins keep."""

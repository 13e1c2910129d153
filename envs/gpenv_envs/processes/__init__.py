"""Dynamic plants from textbooks and papers, which were not written for gpenv."""

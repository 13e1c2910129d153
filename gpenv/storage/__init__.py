"""What gpenv writes and reads: model files, the journal and tables."""

"""The loop, the record of a run, the journal and its replay."""

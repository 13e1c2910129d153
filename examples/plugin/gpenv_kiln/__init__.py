"""An example of a gpenv plugin."""

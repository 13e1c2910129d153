"""The rules that keep a plant safe. They see measurements, and never an agent."""

"""The contract of an agent, its state, and the gate that every action passes."""

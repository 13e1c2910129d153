"""Safety as a part to build on."""

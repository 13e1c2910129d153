"""One agent on one env over many seeds: the risk, as measured."""

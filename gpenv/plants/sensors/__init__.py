"""Which readings are believed. Good news must be earned, and a repeat of an earlier measurement is what earns it."""

"""What least squares on lags shows of a record: an ARX model, dead times, and feedback."""

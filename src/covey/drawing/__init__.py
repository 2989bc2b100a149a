"""What plots and reports share, without the cost of importing matplotlib."""

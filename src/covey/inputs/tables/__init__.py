"""Reading tables, turning their columns into numbers, and writing them back."""
